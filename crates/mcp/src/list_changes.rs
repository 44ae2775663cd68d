//! Answering a server's notices that its tools or prompts have changed, at a bounded rate.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::mpsc;

use crate::server::Server;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// One connection's notices. Dropping it ends the task that answers them.
pub(crate) struct ListChanges(mpsc::Sender<()>);

impl ListChanges {
    pub(crate) fn follow(server: &Arc<Server>) -> Self {
        // There is room for one notice, since one listing answers any number.
        let (sender, notices) = mpsc::channel(1);
        tokio::spawn(answer(notices, Arc::downgrade(server)));
        Self(sender)
    }

    pub(crate) fn notice(&self) {
        // A full queue means that a listing is due already.
        let _ = self.0.try_send(());
    }
}

/// A lone notice is answered at once. While notices keep coming, the pauses grow.
async fn answer(mut notices: mpsc::Receiver<()>, server: Weak<Server>) {
    let mut pause = FIRST_PAUSE;
    while notices.recv().await.is_some() {
        match server.upgrade() {
            Some(server) => server.refresh().await,
            None => return,
        }
        tokio::time::sleep(pause).await;
        pause = if notices.is_empty() {
            FIRST_PAUSE
        } else {
            LONGEST_PAUSE.min(pause * 2)
        };
    }
}
