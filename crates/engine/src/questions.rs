//! Questions that wait for the front end.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use helve_protocol::{Answer, Event, Question};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use crate::lock;

#[derive(Default)]
pub(crate) struct Questions {
    next_id: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
}

/// Withdraws its question if that is dropped unanswered.
struct Open<'a> {
    id: u64,
    questions: &'a Questions,
    events: &'a UnboundedSender<Event>,
}

impl Questions {
    pub(crate) async fn ask(
        &self,
        question: Question,
        events: &UnboundedSender<Event>,
    ) -> Option<Answer> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        lock(&self.waiting).insert(id, sender);
        let _open = Open {
            id,
            questions: self,
            events,
        };
        events
            .send(Event::Asked(Box::new(Question { id, ..question })))
            .ok()?;
        answer.await.ok()
    }

    pub(crate) fn answer(&self, id: u64, answer: Answer) {
        if let Some(sender) = lock(&self.waiting).remove(&id) {
            let _ = sender.send(answer);
        }
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if lock(&self.questions.waiting).remove(&self.id).is_some() {
            let _ = self.events.send(Event::Withdrawn { question: self.id });
        }
    }
}
