//! One reply from the model, by way of compaction if the conversation has outgrown it.

use std::time::Instant;

use helve_protocol::{Block, Delta, Event, Reply, Retry, StreamEvent, TurnEnd, Usage};
use helve_provider::{Progress, ProviderError, Request};
use helve_tool_api::Host;
use helve_transcript::Entry;

use super::{Turn, display};
use crate::agent::Chosen;
use crate::compaction::{self, Cause};
use crate::lock;

impl Turn<'_> {
    pub(super) async fn ask_model(&mut self) -> Result<Reply, TurnEnd> {
        let agent = self.agent;
        self.make_room(&[]).await?;
        let holds_text = self.holds_text_back();
        let reply = loop {
            agent.brief();
            match self.request(holds_text).await? {
                Ok(reply) => break reply,
                // Compacting leaves no reply to compact, so this goes round once at most.
                Err(error)
                    if error.is_too_long()
                        && compaction::has_replies(agent)
                        && compaction::is_automatic(agent) =>
                {
                    lock(&agent.state).stated_window = error.stated_window();
                    self.compact(Cause::TooLong).await?;
                }
                Err(error) => {
                    if error.is_too_long() {
                        // What cannot fit even alone must not spoil every later request.
                        agent.record(Entry::Retraction);
                    }
                    return Err(compaction::failure(&error));
                }
            }
        };
        agent.record(Entry::Reply {
            model: reply.model.clone(),
            content: reply.content.clone(),
            usage: reply.usage,
        });
        self.summary.requests += 1;
        self.summary.usage += reply.usage;
        self.summary.stop_reason = Some(reply.stop_reason);
        if holds_text {
            self.display(&reply).await;
        }
        agent.emit(Event::Replied(reply.clone()));
        Ok(reply)
    }

    async fn request(&mut self, holds_text: bool) -> Result<Result<Reply, ProviderError>, TurnEnd> {
        let agent = self.agent;
        let Chosen { model, options } = agent
            .chosen()
            .ok_or_else(|| TurnEnd::failed("This session has no model."))?;
        let models: Vec<_> = [&model]
            .into_iter()
            .chain(&agent.shared.fallbacks)
            .cloned()
            .collect();
        let (tools, messages) = (
            agent.specs(),
            lock(&agent.journal).conversation.for_request(),
        );
        let request = Request {
            system: &agent.role.system,
            tools: &tools,
            messages: &messages,
            options: &options,
        };

        let mut partial = String::new();
        let mut on_progress = |progress| match progress {
            Progress::Stream(event) => {
                if let StreamEvent::ContentBlockDelta {
                    delta: Delta::Text { text },
                    ..
                } = &event
                {
                    partial += text;
                }
                if !(holds_text && display::is_text(&event)) {
                    agent.emit(Event::Stream(event));
                }
            }
            Progress::Retry {
                attempt,
                max_retries,
                delay,
                status,
                kind,
                cause,
            } => {
                partial.clear();
                agent.emit(Event::Retrying(Retry {
                    attempt,
                    max_retries,
                    delay,
                    status,
                    kind,
                    cause,
                }));
            }
            Progress::Fallback { from, to } => {
                partial.clear();
                agent.emit(Event::warning(format!(
                    "{from} is not available, so {to} answers this request."
                )));
            }
        };
        let started = Instant::now();
        let answer = self
            .cancel
            .run_until_cancelled(self.client.complete(&models, request, &mut on_progress))
            .await;
        self.summary.api_duration += started.elapsed();
        let Some(answer) = answer else {
            if !partial.trim().is_empty() {
                let (model, content) = (model.name().to_owned(), vec![Block::text(&partial)]);
                agent.record(Entry::Reply {
                    model,
                    content,
                    usage: Usage::default(),
                });
                agent.note("The user interrupted that reply.");
            } else if self.summary.requests == 0
                && agent.workspace().attendance == helve_tool_api::Attendance::Person
            {
                // The terminal hands an unanswered prompt back for editing.
                agent.record(Entry::Retraction);
            }
            self.summary.answer = partial;
            return Err(TurnEnd::Interrupted);
        };
        answer
            .iter()
            .for_each(|reply| agent.shared.spend(reply, &models, &options));
        Ok(answer)
    }
}
