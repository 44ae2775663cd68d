//! Standard input and output as lines of bounded length.

use std::io;

use agent_client_protocol::Lines;
use futures_util::{Sink, SinkExt, Stream, TryStreamExt};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec, LinesCodecError};

const MAX_LINE_BYTES: usize = 64 << 20;

pub(crate) fn lines()
-> Lines<impl Sink<String, Error = io::Error>, impl Stream<Item = io::Result<String>>> {
    let plain = |error| match error {
        LinesCodecError::MaxLineLengthExceeded => {
            io::Error::other("a line of input is over 64 MiB")
        }
        LinesCodecError::Io(error) => error,
    };
    let outgoing = SinkExt::<String>::sink_map_err(
        FramedWrite::new(tokio::io::stdout(), LinesCodec::new()),
        plain,
    );
    Lines::new(
        outgoing,
        FramedRead::new(
            tokio::io::stdin(),
            LinesCodec::new_with_max_length(MAX_LINE_BYTES),
        )
        .map_err(plain),
    )
}
