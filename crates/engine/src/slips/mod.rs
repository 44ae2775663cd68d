//! Second chances for a model that slips: it says nothing, writes a call as text, or repeats a
//! call that fails.

mod written_call;

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use helve_protocol::{Block, Reply, StopReason, ToolUse, text_of};
use helve_tool_api::Output;

/// How often a model is asked again, with no real call in between.
const MAX_RETRIES: u32 = 3;
const REPEATS_POINTED_OUT_FROM: u32 = 3;
const MAX_REPEATS: u32 = 10;

/// One turn's record of slips.
#[derive(Default)]
pub(crate) struct Slips {
    retries: u32,
    /// The model has been told that a call in its text does not run.
    was_told_of_written_call: bool,
    /// How often each call has failed in the same way, by digest, since there was any progress.
    failures: HashMap<u64, u32>,
    /// Reads that were made between failures, with what they gave. To repeat one is no progress.
    reads: HashSet<u64>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Remedy {
    /// The model is told this, and goes on.
    Tell(String),
    GiveUp(Slip),
}

/// A slip that the model keeps making, in words for the user.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Slip {
    #[error("The model keeps giving empty replies. Try again, or choose another model.")]
    Empty,
    #[error(
        "The model keeps writing calls as text that cannot be read. Check that its server \
         parses tool calls, or choose another model."
    )]
    WrittenCall,
    #[error(
        "The model made the same failing call to {tool} {MAX_REPEATS} times, so it was stopped. \
         Give it a hint, or choose another model."
    )]
    Loop { tool: String },
}

impl Slips {
    /// Turns calls written as text into real ones, once the model has been asked and has written
    /// one again. The first might be an echo of a file, but a model that insists knows no other
    /// way to call.
    pub(crate) fn mend(&mut self, reply: &mut Reply, is_tool: impl Fn(&str) -> bool) {
        let has_calls = reply
            .content
            .iter()
            .any(|it| matches!(it, Block::ToolUse(_)));
        // A model that can make real calls does not mean the ones in its text.
        self.was_told_of_written_call &= !has_calls;
        if !self.was_told_of_written_call || reply.stop_reason != StopReason::EndTurn {
            return;
        }
        let text = text_of(&reply.content);
        let Some(written) = written_call::find(&text, is_tool) else {
            return;
        };
        if written.calls.is_empty() {
            return;
        }
        reply.content.retain(|block| block.as_text().is_none());
        if !written.words.is_empty() {
            reply.content.push(Block::text(written.words));
        }
        reply
            .content
            .extend(written.calls.into_iter().map(Block::ToolUse));
        reply.stop_reason = StopReason::ToolUse;
    }

    /// Judges a reply that has no calls. `None` means that it is an answer.
    pub(crate) fn review_answer(
        &mut self,
        text: &str,
        is_tool: impl Fn(&str) -> bool,
    ) -> Option<Remedy> {
        let (slip, advice) = if written_call::without_thinking(text).is_empty() {
            let advice = "Your reply was empty. Make the next call, or give the user your answer.";
            (Slip::Empty, advice)
        } else {
            written_call::find(text, is_tool)?;
            self.was_told_of_written_call = true;
            let advice = "That call was written as text, so nothing ran. If you meant it, make it \
                          again as a real tool call, with valid JSON arguments. If it is only an \
                          example, put it between backticks in a sentence.";
            (Slip::WrittenCall, advice)
        };
        self.retries += 1;
        Some(if self.retries > MAX_RETRIES {
            Remedy::GiveUp(slip)
        } else {
            Remedy::Tell(advice.to_owned())
        })
    }

    /// Counts a finished call. `changes` says whether it may have changed something.
    pub(crate) fn review_call(
        &mut self,
        call: &ToolUse,
        output: &Output,
        changes: bool,
    ) -> Option<Remedy> {
        self.retries = 0;
        if !output.failed && self.failures.is_empty() {
            return None;
        }
        let mut digest = DefaultHasher::new();
        (&call.name, &call.input, text_of(&output.content)).hash(&mut digest);
        let digest = digest.finish();
        if !output.failed {
            if changes || self.reads.insert(digest) {
                self.failures.clear();
            }
            return None;
        }
        let count = self.failures.entry(digest).or_default();
        *count += 1;
        match *count {
            ..REPEATS_POINTED_OUT_FROM => None,
            MAX_REPEATS.. => Some(Remedy::GiveUp(Slip::Loop {
                tool: call.name.clone(),
            })),
            count => Some(Remedy::Tell(format!(
                "You have made this same {} call {count} times, and it has failed in the same way \
                 each time. Read the error, and do something different or say what blocks you.",
                call.name
            ))),
        }
    }
}
