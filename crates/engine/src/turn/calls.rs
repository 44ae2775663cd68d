//! Running one reply's calls: side by side where they only read, and otherwise in order.

use std::collections::{BTreeMap, VecDeque};

use futures_util::{StreamExt, stream};
use helve_protocol::{
    Authority, Block, Detail, Event, FinishedCall, HookEvent, ToolResult, ToolUse, TurnEnd, text_of,
};
use helve_tool_api::{Attendance, Host, ToolError};
use helve_transcript::Entry;
use serde_json::json;

use super::{Turn, unless_cancelled};
use crate::agent::Agent;
use crate::gate::{self, CallOptions, CallOutcome};
use crate::journal::reminder;
use crate::slips::Remedy;

const SIDE_BY_SIDE: usize = 10;
const MAX_WRONG_ANSWERS: u32 = 5;

impl Turn<'_> {
    /// Returns whether a call has ended the turn. `broken` holds the reasons why some must not run.
    pub(super) async fn run_calls(
        &mut self,
        calls: Vec<ToolUse>,
        broken: &BTreeMap<String, String>,
    ) -> Result<bool, TurnEnd> {
        let (agent, cancel) = (self.agent, self.cancel);
        let is_headless =
            agent.workspace().attendance != Attendance::Person && agent.agent().is_none();
        let terms = CallOptions {
            may_defer: calls.len() == 1 && is_headless,
            ..CallOptions::new(Authority::Model)
        };
        let width = agent
            .config()
            .env
            .parse("CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY")
            .unwrap_or(SIDE_BY_SIDE)
            .max(1);
        let mut batch_report = agent.listens(HookEvent::PostToolBatch).then(Vec::new);
        let (mut waiting, mut halt, mut is_over) = (VecDeque::from(calls), None, false);

        while !waiting.is_empty() {
            let _ = unless_cancelled(cancel, agent.refresh_settings()).await;
            let readers = if waiting.len() > 1 {
                waiting
                    .iter()
                    .take_while(|call| agent.only_reads(call))
                    .count()
            } else {
                0
            };
            let is_halted = halt.is_some();
            let pass = async |call: ToolUse| match broken.get(&call.id) {
                Some(reason) => CallOutcome::new(call, ToolError(reason.clone()).into()),
                None if is_halted => CallOutcome::new(
                    call,
                    ToolError::from("The turn ended before this call ran.").into(),
                ),
                None => gate::pass(agent, call, terms, cancel).await,
            };
            let group: Vec<_> = waiting
                .drain(..readers.max(1))
                .map(|call| Box::pin(pass(call)))
                .collect();
            let mut results = stream::iter(group).buffered(width);
            while let Some(mut passed) = results.next().await {
                if let Some(TurnEnd::Deferred(call)) = passed.halt {
                    agent.record(Entry::Deferred {
                        call_id: call.id.clone(),
                    });
                    return Err(TurnEnd::Deferred(call));
                }
                let error = passed
                    .output
                    .failed
                    .then(|| text_of(&passed.output.content));
                match self.slips.review_call(&passed.call, error.as_deref()) {
                    Some(Remedy::Tell(advice)) => passed.notes.push(advice),
                    Some(Remedy::GiveUp(slip)) => {
                        passed.halt.get_or_insert(TurnEnd::failed(slip.to_string()));
                    }
                    None => {}
                }
                self.has_worked =
                    self.has_worked || (error.is_none() && !agent.only_reads(&passed.call));
                halt = halt.or(passed.halt.take());
                is_over |= passed.output.ends_turn || passed.output.final_value.is_some();
                if let Some(report) = &mut batch_report {
                    let ToolUse {
                        name, input, id, ..
                    } = &passed.call;
                    let response = text_of(&passed.output.content);
                    report.push(json!({ "tool_name": name, "tool_input": input, "tool_use_id": id, "tool_response": response }));
                }
                self.finish_call(passed).await;
            }
        }
        halt.map_or(Ok(()), Err)?;
        if let Some(report) = batch_report {
            let firing = agent.fire(
                HookEvent::PostToolBatch,
                None,
                json!({ "tool_calls": report }),
            );
            let ruling = unless_cancelled(cancel, firing).await?;
            agent.note_context(HookEvent::PostToolBatch, &ruling);
            ruling.objection().map_or(Ok(()), |reason| {
                Err(TurnEnd::StoppedByHook(reason.to_owned()))
            })?;
        }
        let limit = agent
            .config()
            .env
            .parse("MAX_STRUCTURED_OUTPUT_RETRIES")
            .unwrap_or(MAX_WRONG_ANSWERS);
        if !is_over && self.wrong_answers >= limit.max(1) {
            return Err(TurnEnd::NoStructuredOutput);
        }
        Ok(is_over)
    }

    async fn finish_call(&mut self, passed: CallOutcome) {
        let agent = self.agent;
        let CallOutcome {
            call,
            subject,
            output,
            denied,
            notes,
            ..
        } = passed;
        if denied {
            self.summary.denials.push(call.clone());
        }
        if output.failed
            && agent
                .tool(&call.name)
                .is_some_and(|tool| tool.traits().gives_answer)
        {
            self.wrong_answers += 1;
        }
        self.summary.structured_output =
            output.final_value.or(self.summary.structured_output.take());
        let result = ToolResult {
            tool_use_id: call.id.clone(),
            content: output.content,
            is_error: output.failed,
        };
        let change = if let Detail::Change(change) = &output.detail {
            Some(change.clone())
        } else {
            None
        };
        agent.record(Entry::Result {
            result: result.clone(),
            subject: subject.clone(),
            change,
            seen: output.seen,
        });
        notes.iter().for_each(|note| agent.note(note));
        agent.emit(Event::CallFinished(Box::new(FinishedCall {
            call,
            subject,
            result,
            detail: output.detail,
            denied,
        })));
        if let Some(file) = output.touched {
            self.cancel.run_until_cancelled(agent.touch(&file)).await;
        }
    }

    /// A call that no model made.
    pub(crate) async fn run_call(
        &mut self,
        call: ToolUse,
        authority: Authority,
        shared: bool,
    ) -> Result<(), TurnEnd> {
        let agent = self.agent;
        unless_cancelled(self.cancel, agent.refresh_settings()).await?;
        let terms = CallOptions {
            is_shown: true,
            ..CallOptions::new(authority)
        };
        let CallOutcome {
            call,
            subject,
            mut output,
            denied,
            notes,
            ..
        } = gate::pass(agent, call, terms, self.cancel).await;
        // With no model of its own, the session's news is for whoever makes the calls.
        let news = if agent.has_model() {
            Vec::new()
        } else {
            agent.inbox.take_notes()
        };
        output
            .content
            .extend(notes.into_iter().chain(news).map(Block::text));
        let told = format!(
            "The user ran {}: {subject}\n{}",
            call.name,
            text_of(&output.content)
        );
        let content = if shared {
            vec![reminder(&told)]
        } else {
            Vec::new()
        };
        if shared || (output.seen.is_some() && agent.shared.transcript.is_none()) {
            agent.record(Entry::Note {
                content,
                topic: None,
                seen: output.seen,
            });
        }
        let result = ToolResult {
            tool_use_id: call.id.clone(),
            content: output.content,
            is_error: output.failed,
        };
        agent.emit(Event::CallFinished(Box::new(FinishedCall {
            call,
            subject,
            result,
            detail: output.detail,
            denied,
        })));
        if self.cancel.is_cancelled() {
            Err(TurnEnd::Interrupted)
        } else {
            Ok(())
        }
    }
}

impl Agent {
    pub(crate) fn only_reads(&self, call: &ToolUse) -> bool {
        let prepared = self
            .tool(&call.name)
            .and_then(|tool| tool.prepare(call.input.clone(), self).ok());
        prepared.is_some_and(|prepared| prepared.only_reads())
    }
}
