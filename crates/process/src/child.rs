use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use nix::unistd::Pid;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Receiver;

use crate::supervisor::{Capped, Ticket};
use crate::tree;

const CHUNK: usize = 64 * 1024;
/// A pipe holds at most this much, so anything beyond it was written after the exit.
const PIPE_CAPACITY: usize = 1024 * 1024;

/// A running process. Dropping it ends its whole tree.
#[derive(Debug)]
pub struct Child {
    process: tokio::process::Child,
    /// Present until the process has exited or been stopped.
    running: Option<(Pid, Ticket)>,
    stdout: Option<Receiver>,
    stderr: Option<Receiver>,
    buffer: Vec<u8>,
    /// The exit, and how much may still be read after it.
    exited: Option<(Exit, usize)>,
    capped: Option<Capped>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// An exit status as a shell reports it: 128 plus the number of a fatal signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub i32);

impl From<std::process::ExitStatus> for Exit {
    fn from(status: std::process::ExitStatus) -> Self {
        let by_signal = status.signal().map(|signal| 128 + signal);
        Self(status.code().or(by_signal).unwrap_or(-1))
    }
}

/// All that a short-lived process printed.
#[derive(Debug, Default)]
pub struct Captured {
    /// `None` if it was stopped at the time limit.
    pub exit: Option<Exit>,
    pub stdout: String,
    pub stderr: String,
}

impl Child {
    pub(crate) fn new(
        mut process: tokio::process::Child,
        input: Option<Vec<u8>>,
        ticket: Ticket,
        capped: Option<Capped>,
    ) -> io::Result<Self> {
        if let Some(input) = input
            && let Some(mut stdin) = process.stdin.take()
        {
            // A child is free to exit without reading.
            tokio::spawn(async move { stdin.write_all(&input).await });
        }
        let receiver = |fd: io::Result<OwnedFd>| Receiver::from_owned_fd(fd?);
        Ok(Self {
            running: process
                .id()
                .map(|id| (Pid::from_raw(id.cast_signed()), ticket)),
            stdout: process
                .stdout
                .take()
                .map(|pipe| receiver(pipe.into_owned_fd()))
                .transpose()?,
            stderr: process
                .stderr
                .take()
                .map(|pipe| receiver(pipe.into_owned_fd()))
                .transpose()?,
            process,
            buffer: Vec::with_capacity(CHUNK),
            exited: None,
            capped,
        })
    }

    /// The memory cap as the user wrote it, if it has killed a process since this one started.
    pub fn memory_cap_hit(&self) -> Option<&str> {
        self.capped.as_ref()?.hit()
    }

    /// A server's standard input, which stays open until this is dropped.
    pub fn take_stdin(&mut self) -> Option<tokio::process::ChildStdin> {
        self.process.stdin.take()
    }

    /// Waits for the next piece of output and hands it to `sink`, or returns the exit once all that
    /// was printed before it has been handed over. A pipe that some grandchild keeps open is not
    /// waited for. Safe to cancel.
    pub async fn step(&mut self, mut sink: impl FnMut(Stream, &[u8])) -> io::Result<Option<Exit>> {
        // A child that always has more to say must not starve other tasks.
        tokio::task::coop::consume_budget().await;
        if let Some((exit, allowance)) = self.exited {
            let drained = self.drain_once(&mut sink);
            self.exited = Some((exit, allowance.saturating_sub(drained)));
            return Ok((drained == 0 || drained >= allowance).then_some(exit));
        }
        let stream = tokio::select! {
            () = readable(&self.stdout) => Stream::Stdout,
            () = readable(&self.stderr) => Stream::Stderr,
            status = self.process.wait() => {
                let exit = Exit::from(status?);
                if let Some((pid, _)) = &self.running {
                    tracing::debug!(pid = pid.as_raw(), "exited with status {}", exit.0);
                }
                (self.running, self.exited) = (None, Some((exit, 2 * PIPE_CAPACITY)));
                return Ok(None);
            }
        };
        let pipe = if stream == Stream::Stdout {
            &mut self.stdout
        } else {
            &mut self.stderr
        };
        self.buffer.clear();
        match pipe
            .as_ref()
            .map(|pipe| pipe.try_read_buf(&mut self.buffer))
        {
            Some(Ok(1..)) => sink(stream, &self.buffer),
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => *pipe = None,
        }
        Ok(None)
    }

    /// Runs to the end, keeping the first `max_bytes` of each stream.
    pub async fn capture(mut self, limit: Duration, max_bytes: usize) -> io::Result<Captured> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let mut keep = |stream, bytes: &[u8]| {
            let kept = if stream == Stream::Stdout {
                &mut stdout
            } else {
                &mut stderr
            };
            kept.extend(bytes.iter().take(max_bytes.saturating_sub(kept.len())));
        };
        let run = async {
            loop {
                if let Some(exit) = self.step(&mut keep).await? {
                    return io::Result::Ok(exit);
                }
            }
        };
        let exit = tokio::time::timeout(limit, run).await.ok().transpose()?;
        if exit.is_none() {
            tracing::warn!(pid = self.process.id(), "still running after {limit:?}");
        }
        self.stop().await;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Captured {
            exit,
            stdout: text(&stdout),
            stderr: text(&stderr),
        })
    }

    /// Ends the tree if the process still runs, and waits until it is gone.
    pub async fn stop(&mut self) {
        if let Some(ending) = self.terminate() {
            let _ = tokio::task::spawn_blocking(ending).await;
        }
    }

    fn terminate(&mut self) -> Option<impl FnOnce() + Send + use<>> {
        let (leader, ticket) = self.running.take()?;
        tracing::debug!(pid = leader.as_raw(), "stopping it and all that it started");
        Some(move || {
            tree::terminate(&[leader]);
            drop(ticket);
        })
    }

    /// Reads past the runtime, which may not yet have noticed that a pipe is readable.
    fn drain_once(&mut self, sink: &mut impl FnMut(Stream, &[u8])) -> usize {
        let mut chunk = [0; 8 * 1024];
        for (stream, pipe) in [
            (Stream::Stdout, &mut self.stdout),
            (Stream::Stderr, &mut self.stderr),
        ] {
            match pipe
                .as_ref()
                .map(|pipe| nix::unistd::read(pipe.as_fd(), &mut chunk))
            {
                Some(Ok(0)) => *pipe = None,
                Some(Ok(count)) => {
                    sink(stream, &chunk[..count]);
                    return count;
                }
                Some(Err(_)) | None => {}
            }
        }
        0
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return self.terminate().into_iter().for_each(|ending| ending());
        };
        if let Some(ending) = self.terminate() {
            // Not the runtime's pool, which drops queued work when it shuts down.
            let _ = std::thread::Builder::new().spawn(ending);
        }
        // What was left running with `&` would die of SIGPIPE if nobody read its output.
        for mut pipe in [self.stdout.take(), self.stderr.take()]
            .into_iter()
            .flatten()
        {
            runtime.spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
}

async fn readable(pipe: &Option<Receiver>) {
    match pipe {
        Some(pipe) => drop(pipe.readable().await),
        None => std::future::pending().await,
    }
}
