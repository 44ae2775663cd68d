//! Starting each run when it is due.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinSet;

use super::{Shared, report, runner};
use crate::store::Store;

/// A sleeping machine stops timers but not the calendar, so the clock is read again this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// Never returns. Dropping it ends the runs that it started.
pub(super) async fn run(shared: &Arc<Shared>) {
    let store = &shared.store;
    let mut running = JoinSet::new();
    loop {
        let queueing = store.off_thread(|store| store.queue_due(Timestamp::now()));
        let next_due = queueing.await.inspect_err(report).unwrap_or_default();
        while let Ok(Some(run)) = store
            .off_thread(Store::start_next)
            .await
            .inspect_err(report)
        {
            running.spawn(runner::carry_out(shared.clone(), run));
        }
        let sleep = next_due
            .map_or(LONGEST_SLEEP, time_until)
            .min(LONGEST_SLEEP);
        tokio::select! {
            () = tokio::time::sleep(sleep) => {}
            () = shared.changed.notified() => {}
            Some(_) = running.join_next() => {}
        }
    }
}

/// Zero if it has passed.
fn time_until(time: Timestamp) -> Duration {
    Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default()
}
