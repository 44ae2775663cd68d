//! One turn: ask the model, run its calls, and go round until it has no more.

mod calls;
mod display;
mod prompt;
mod request;

use std::time::Instant;

use helve_protocol::{
    Block, Delivery, Event, HookEvent, Prompt, StopReason, TurnEnd, TurnSummary, text_of,
};
use helve_provider::Client;
use helve_tool_api::{CancellationToken, Host};
use serde_json::json;

use crate::agent::{Agent, TurnState};
use crate::compaction::{self, Cause};
use crate::lock;
use crate::slips::{Remedy, Slip, Slips};

const MAX_CONTINUATIONS: u32 = 5;
const MAX_ANSWER_REMINDERS: u32 = 2;
const MAX_STOP_BLOCKS: u32 = 8;

pub(crate) struct Turn<'a> {
    agent: &'a Agent,
    client: &'a mut Client,
    cancel: &'a CancellationToken,
    summary: TurnSummary,
    continuations: u32,
    answer_reminders: u32,
    wrong_answers: u32,
    stop_blocks: u32,
    slips: Slips,
    /// Whether a call that changes something has succeeded.
    has_worked: bool,
}

pub(crate) async fn run(
    agent: &Agent,
    prompt: Option<Prompt>,
    cancel: &CancellationToken,
) -> TurnSummary {
    within_turn(agent, cancel, async |turn| turn.converse(prompt).await).await
}

/// Announces a turn, does `work` in it, and sums it up.
pub(crate) async fn within_turn(
    agent: &Agent,
    cancel: &CancellationToken,
    work: impl AsyncFnOnce(&mut Turn<'_>) -> Result<(), TurnEnd>,
) -> TurnSummary {
    let (started, mut client) = (Instant::now(), agent.client.lock().await);
    agent.emit(Event::TurnStarted);
    let (summary, continuations, answer_reminders, wrong_answers, stop_blocks) = Default::default();
    let client = &mut client;
    let mut turn = Turn {
        agent,
        client,
        cancel,
        summary,
        continuations,
        answer_reminders,
        wrong_answers,
        stop_blocks,
        slips: Slips::default(),
        has_worked: false,
    };
    let end = work(&mut turn).await.err().unwrap_or_default();
    if let TurnEnd::Failed(failure) = &end {
        let answer = &turn.summary.answer;
        let fields = || json!({ "error": failure.kind, "error_details": failure.message, "last_assistant_message": answer });
        cancel
            .run_until_cancelled(agent.fire_lazily(
                HookEvent::StopFailure,
                Some(failure.kind),
                fields,
            ))
            .await;
    }
    lock(&agent.state).turn = TurnState::default();
    let (context_tokens, spending) = (agent.context_tokens(), lock(&agent.shared.spending).clone());
    let summary = TurnSummary {
        end,
        duration: started.elapsed(),
        context_tokens,
        spending,
        ..turn.summary
    };
    agent.emit(Event::TurnEnded(Box::new(summary.clone())));
    summary
}

impl Turn<'_> {
    async fn converse(&mut self, prompt: Option<Prompt>) -> Result<(), TurnEnd> {
        let agent = self.agent;
        self.summary.prompt_id = prompt.as_ref().map(|prompt| prompt.id);
        let deferred = lock(&agent.journal).conversation.deferred_call();
        if let Some(call) = deferred {
            self.run_calls(vec![call], &Default::default()).await?;
        }
        unless_cancelled(self.cancel, agent.refresh_settings()).await?;
        self.prepare_model().await?;
        if let Some(prompt) = prompt {
            let is_silent = prompt.delivery == Delivery::Silent;
            if !self.accept(prompt).await? || is_silent {
                return Ok(());
            }
        } else {
            unless_cancelled(self.cancel, agent.brief_fully("session_start")).await?;
        }

        let mut is_continuing = false;
        loop {
            self.check_limits()?;
            self.read_inbox().await?;
            let mut reply = self.ask_model().await?;
            if !is_continuing {
                self.summary.answer.clear();
            }
            self.summary.answer += &text_of(&reply.content);
            let calls = reply.content.drain(..).filter_map(|block| match block {
                Block::ToolUse(call) => Some(call),
                _ => None,
            });
            let calls: Vec<_> = calls.collect();
            is_continuing = calls.is_empty() && self.should_continue(reply.stop_reason)?;
            let is_over = if calls.is_empty() {
                !is_continuing
                    && !self.gives_second_chance()?
                    && !self.asks_for_answer()?
                    && self.may_stop().await?
            } else {
                self.run_calls(calls, &reply.broken_calls).await?
                    && (self.summary.structured_output.is_none() || self.may_stop().await?)
            };
            if is_over {
                return Ok(());
            }
        }
    }

    pub(crate) async fn compact(&mut self, cause: Cause<'_>) -> Result<(), TurnEnd> {
        unless_cancelled(
            self.cancel,
            Box::pin(compaction::compact(self.agent, self.client, cause)),
        )
        .await?
    }

    /// A hook may refuse a compaction that is not yet forced. The turn then goes on without.
    async fn make_room(&mut self, coming: &[Block]) -> Result<(), TurnEnd> {
        if !compaction::is_due(self.agent, coming) {
            return Ok(());
        }
        match self.compact(Cause::NearlyFull).await {
            Err(TurnEnd::StoppedByHook(_)) => Ok(()),
            other => other,
        }
    }

    fn check_limits(&self) -> Result<(), TurnEnd> {
        if self.cancel.is_cancelled() {
            return Err(TurnEnd::Interrupted);
        }
        let max_turns = self
            .agent
            .role
            .max_turns
            .filter(|&limit| self.summary.requests >= limit);
        let end = self
            .agent
            .shared
            .spent_budget()
            .map(TurnEnd::OverBudget)
            .or(max_turns.map(TurnEnd::MaxTurns));
        end.map_or(Ok(()), Err)
    }

    fn read_notes(&self) {
        let notes = self.agent.inbox.take_notes();
        if !notes.is_empty() {
            self.agent.note(&notes.join("\n\n"));
        }
    }

    async fn read_inbox(&mut self) -> Result<(), TurnEnd> {
        self.read_notes();
        while let Some(prompt) = self.agent.inbox.take_joining_prompt() {
            match self.accept(prompt).await {
                Err(refusal @ TurnEnd::StoppedByHook(_)) => {
                    self.agent.emit(Event::warning(refusal.to_string()))
                }
                other => drop(other?),
            }
        }
        Ok(())
    }

    /// Whether a reply with no calls was cut short, and the model has been asked for the rest.
    fn should_continue(&mut self, stop_reason: StopReason) -> Result<bool, TurnEnd> {
        match stop_reason {
            StopReason::EndTurn | StopReason::ToolUse => return Ok(false),
            StopReason::Refusal => {
                return Err(TurnEnd::failed(
                    "The model declined to answer. Rephrase, or try another model.",
                ));
            }
            StopReason::MaxTokens
            | StopReason::ModelContextWindowExceeded
            | StopReason::PauseTurn => {}
        }
        self.continuations += 1;
        if self.continuations > MAX_CONTINUATIONS {
            let advice =
                "The replies keep reaching the output limit. Raise CLAUDE_CODE_MAX_OUTPUT_TOKENS.";
            return Err(TurnEnd::failed(advice));
        }
        self.agent.note(
            "Your reply was cut off at the output limit. Go on from exactly where it stopped.",
        );
        Ok(true)
    }

    /// Whether a reply with no calls is no answer either, and the model has been asked again.
    fn gives_second_chance(&mut self) -> Result<bool, TurnEnd> {
        let agent = self.agent;
        let answer = &self.summary.answer;
        // News that woke the session may need no words.
        if answer.trim().is_empty() && self.summary.prompt_id.is_none() {
            return Ok(false);
        }
        match self.slips.review_answer(answer, |name| agent.offers(name)) {
            None => Ok(false),
            Some(Remedy::Tell(advice)) => {
                agent.note(&advice);
                Ok(true)
            }
            Some(Remedy::GiveUp(Slip::Empty)) if self.has_worked => {
                agent.emit(Event::warning(
                    "The model did some work, and gave no account of it.",
                ));
                Ok(false)
            }
            Some(Remedy::GiveUp(slip)) => Err(TurnEnd::failed(slip.to_string())),
        }
    }

    /// Whether a value is owed, and the model has been reminded of it.
    fn asks_for_answer(&mut self) -> Result<bool, TurnEnd> {
        let Some(tool) = self
            .agent
            .tools()
            .into_iter()
            .find(|tool| tool.traits().gives_answer)
        else {
            return Ok(false);
        };
        self.answer_reminders += 1;
        if self.answer_reminders > MAX_ANSWER_REMINDERS {
            return Err(TurnEnd::NoStructuredOutput);
        }
        self.agent.note(&format!(
            "Text is not read here. Give your answer by calling {}.",
            tool.name()
        ));
        Ok(true)
    }

    async fn may_stop(&mut self) -> Result<bool, TurnEnd> {
        let agent = self.agent;
        let kind = agent.agent().map(|info| info.kind.as_str());
        let teammate = agent.agent().and_then(|info| info.teammate.as_deref());
        let event = match (kind, teammate) {
            (None, _) => HookEvent::Stop,
            (_, None) => HookEvent::SubagentStop,
            _ => HookEvent::TeammateIdle,
        };
        let fields = || {
            if let Some(name) = teammate {
                return json!({ "teammate_name": name, "team_name": agent.workspace().team_name() });
            }
            let transcript = lock(&agent.journal)
                .path()
                .filter(|_| kind.is_some())
                .map(ToString::to_string);
            json!({
                "stop_hook_active": self.stop_blocks > 0, "last_assistant_message": self.summary.answer,
                "background_tasks": agent.tasks(), "session_crons": agent.stored("cron/"),
                "agent_transcript_path": transcript,
            })
        };
        let ruling = unless_cancelled(self.cancel, agent.fire_lazily(event, kind, fields)).await?;
        if let Some(reason) = ruling.halted {
            agent.emit(Event::info(reason));
            return Ok(true);
        } else if ruling.blocked.is_none() && ruling.context.is_empty() {
            return Ok(true);
        }
        self.stop_blocks += 1;
        let cap = agent
            .config()
            .env
            .parse("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP")
            .unwrap_or(MAX_STOP_BLOCKS);
        if self.stop_blocks > cap {
            agent.emit(Event::warning(format!(
                "A {event} hook blocked {cap} times running, so it is overruled."
            )));
            return Ok(true);
        }
        agent.note_context(event, &ruling);
        if let Some(reason) = ruling.blocked {
            agent.emit(Event::info(format!("{event} hook: {reason}")));
            agent.note(&format!(
                "A {event} hook says that you are not done:\n{reason}"
            ));
        }
        Ok(false)
    }
}

async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = T>,
) -> Result<T, TurnEnd> {
    cancel
        .run_until_cancelled(work)
        .await
        .ok_or(TurnEnd::Interrupted)
}
