//! Standard input and output as lines of bounded length.

use std::io;
use std::sync::Arc;

use agent_client_protocol::Lines;
use futures_util::{Sink, Stream, TryStreamExt, sink};
use tokio::io::{AsyncWriteExt, Stdout};
use tokio::sync::Mutex;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

const MAX_LINE_BYTES: usize = 64 << 20;

/// Standard output, which is locked for as long as a line is being written.
#[derive(Clone)]
pub(crate) struct Output(Arc<Mutex<Stdout>>);

impl Output {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(tokio::io::stdout())))
    }

    /// Waits while the editor is not reading. The protocol's library queues without bound, so
    /// whoever sends much must wait here.
    pub(crate) async fn ready(&self) {
        drop(self.0.lock().await);
    }

    async fn write(self, line: String) -> io::Result<Self> {
        let mut stdout = self.0.lock().await;
        stdout.write_all((line + "\n").as_bytes()).await?;
        stdout.flush().await?;
        drop(stdout);
        Ok(self)
    }
}

pub(crate) fn lines(
    output: Output,
) -> Lines<impl Sink<String, Error = io::Error>, impl Stream<Item = io::Result<String>>> {
    let codec = LinesCodec::new_with_max_length(MAX_LINE_BYTES);
    let incoming = FramedRead::new(tokio::io::stdin(), codec).map_err(|error| match error {
        LinesCodecError::MaxLineLengthExceeded => {
            io::Error::other("a line of input is over 64 MiB")
        }
        LinesCodecError::Io(error) => error,
    });
    Lines::new(Box::pin(sink::unfold(output, Output::write)), incoming)
}
