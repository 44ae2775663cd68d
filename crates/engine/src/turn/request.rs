//! One reply from the model, by way of compaction if the conversation has outgrown it.

use std::time::Instant;

use helve_protocol::{Block, Delta, Event, Reply, Retry, StreamEvent, TurnEnd, Usage};
use helve_provider::{LongWait, Progress, ProviderError, Request};
use helve_tool_api::{Attendance, Host};
use helve_transcript::Entry;

use super::{Turn, display};
use crate::agent::Chosen;
use crate::compaction::{self, Cause};
use crate::lock;
use crate::shared::describe;

impl Turn<'_> {
    pub(super) async fn ask_model(&mut self) -> Result<Reply, TurnEnd> {
        let agent = self.agent;
        self.prepare_model().await?;
        self.make_room(&[]).await?;
        let holds_text = self.holds_text_back();
        let mut reply = loop {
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
                Err(ref error)
                    if self.may_wait()
                        && let Some(wait) = error.long_wait() =>
                {
                    self.wait_out(error, wait).await?;
                    self.prepare_model().await?;
                    self.make_room(&[]).await?;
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
        self.slips.mend(&mut reply, |name| agent.offers(name));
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

    /// A server's own word on its model, such as its window, must come before a request is sized.
    pub(super) async fn prepare_model(&self) -> Result<(), TurnEnd> {
        let agent = self.agent;
        let Some(Chosen { model, options }) = agent.chosen() else {
            return Ok(());
        };
        let prepared = self.cancel.run_until_cancelled(model.prepare()).await;
        let Some(has_changed) = prepared else {
            self.retract_if_unanswered();
            return Err(TurnEnd::Interrupted);
        };
        if has_changed && agent.parent().is_none() {
            agent.emit(Event::ModelChanged(describe(&model, &options)));
        }
        Ok(())
    }

    /// A person sees the countdown and can end it. A script would seem to hang, unless it has
    /// asked to wait. A subagent's wait would show nowhere, so it reports to its parent instead.
    fn may_wait(&self) -> bool {
        let workspace = self.agent.workspace();
        let is_watched =
            workspace.attendance == Attendance::Person && self.agent.parent().is_none();
        is_watched || workspace.env.is_on("CLAUDE_CODE_RETRY_WATCHDOG")
    }

    /// Returns when the wait is over, or as soon as the user chooses another model.
    async fn wait_out(&self, error: &ProviderError, wait: &LongWait) -> Result<(), TurnEnd> {
        let model_chosen = self.agent.model_chosen.notified();
        self.agent.emit(Event::Retrying(Retry {
            attempt: 1,
            max_retries: 1,
            delay: wait.delay,
            status: error.status(),
            kind: error.kind(),
            cause: wait.cause.clone(),
        }));
        tokio::select! {
            () = tokio::time::sleep(wait.delay) => Ok(()),
            () = model_chosen => Ok(()),
            () = self.cancel.cancelled() => {
                self.retract_if_unanswered();
                Err(TurnEnd::Interrupted)
            }
        }
    }

    /// The terminal hands an unanswered prompt back for editing.
    fn retract_if_unanswered(&self) {
        if self.summary.requests == 0 && self.agent.workspace().attendance == Attendance::Person {
            self.agent.record(Entry::Retraction);
        }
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
            system: &agent.system(),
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
            Progress::Warning(text) => agent.emit(Event::warning(text)),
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
            } else {
                self.retract_if_unanswered();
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
