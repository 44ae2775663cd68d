//! Taking up what a resumed log shows as unfinished. Each step appends before it forgets, so a
//! second kill in the midst of this loses nothing either.

use helve_protocol::{Dequeued, Input};
use helve_transcript::{Entry, Unfinished};

use crate::actor::Actor;

/// Prompts are queued again. A command was meant for a moment that has passed, so it is only named.
pub(super) fn queue(main: &Actor, inputs: Vec<Input>) {
    let mut prompts = Vec::new();
    for input in inputs {
        let id = input.id();
        let what = match input {
            Input::Prompt(prompt) => {
                prompts.push(prompt);
                continue;
            }
            Input::Compact { .. } => "/compact".to_owned(),
            Input::Call { call, .. } => format!("{} {}", call.name, call.input),
        };
        main.config().warn(format!(
            "This was still queued when the conversation was closed, and has not run: {what}"
        ));
        main.log().append(Entry::Dequeued {
            id,
            why: Dequeued::Withdrawn,
        });
    }
    match prompts.len() {
        0 => {}
        1 => main.config().warn(
            "A message was still queued when the conversation was closed. It goes before your \
             next one."
                .to_owned(),
        ),
        count => main.config().warn(format!(
            "{count} messages were still queued when the conversation was closed. They go before \
             your next one."
        )),
    }
    main.shared().queue.restore(prompts);
}

/// Returns whether a call was waiting for an answer, and can be put to a client again.
pub(super) fn work(main: &Actor, unfinished: Unfinished) -> bool {
    for text in unfinished.news {
        main.inbox().post_unlogged(text);
    }
    for task in unfinished.tasks {
        main.tasks().report_lost(task);
    }
    // A call that has started may have asked from within, and must not run twice.
    let waiting = unfinished.questions.iter().find(|question| {
        let id = &question.call.id;
        question.agent.is_none()
            && !unfinished.started_calls.contains(id)
            && main.log().read(|conversation| conversation.is_open(id))
    });
    if let Some(question) = waiting {
        main.log().append(Entry::Deferred {
            call_id: question.call.id.clone(),
        });
    }
    for question in &unfinished.questions {
        main.log().append(Entry::Settled {
            question: question.id,
        });
    }
    waiting.is_some() && main.can_ask()
}
