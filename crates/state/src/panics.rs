//! A fault in one piece of work must cost only that work.

use std::panic::AssertUnwindSafe;

use futures_util::{FutureExt, TryFutureExt};

/// What a panic said.
#[derive(Debug, thiserror::Error)]
#[error("helve met a fault of its own ({0}), which is a bug to report")]
pub struct Panic(String);

/// Shared state is only ever locked for plain reads and writes, so it is sound afterwards.
pub fn catch_panic<'a, T>(
    work: impl Future<Output = T> + Send + 'a,
) -> impl Future<Output = Result<T, Panic>> {
    // Sessions, turns and calls nest through here. Unboxed, their futures would add up on the
    // stack, and a subagent would overflow a thread of the usual size.
    let work = AssertUnwindSafe(work.boxed());
    work.catch_unwind().map_err(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(payload.downcast_ref::<&str>().copied());
        let message = message.unwrap_or("no message");
        tracing::error!("caught a panic: {message}");
        Panic(message.to_owned())
    })
}
