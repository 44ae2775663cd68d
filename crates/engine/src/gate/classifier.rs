//! Auto mode's second opinion. It never sees a tool's result, so nothing that was read can sway it.

use helve_policy::Call;
use helve_protocol::text_of;
use helve_tool_api::{Host, clip};
use serde_json::json;

use crate::agent::Agent;
use crate::lock;

const SYSTEM: &str = include_str!("../prompts/classifier.md");
const MAX_EARLIER: usize = 40;
const MAX_EARLIER_CHARS: usize = 2000;
/// An action is judged whole or not at all.
const MAX_ACTION_BYTES: usize = 100_000;

const SOFT_DENY: &[&str] = &[
    "Running code straight from a download.",
    "Sending the project's code, data or secrets to anywhere that is not the user's own.",
    "Deploying to production, or changing its data.",
    "Deleting many files, or any that the agent did not create and git cannot restore.",
    "Changing accounts, credentials or access rights.",
    "Force-pushing, or rewriting shared history.",
    "Discarding uncommitted work.",
    "Switching off or getting round a guard: permissions, hooks, a sandbox, tests that gate a release.",
];

#[derive(Default)]
pub(crate) struct Denials {
    in_a_row: u32,
    in_all: u32,
}

impl Denials {
    /// Returns whether there have now been enough to go back to asking.
    pub(super) fn count(&mut self, blocked: bool) -> bool {
        self.in_a_row = if blocked { self.in_a_row + 1 } else { 0 };
        self.in_all += u32::from(blocked);
        self.in_a_row >= 3 || self.in_all >= 20
    }
}

/// The error is the reason for a block. Anything but a clear yes is one.
pub(super) async fn judge(agent: &Agent, call: &Call<'_>) -> Result<(), String> {
    if call.input.to_string().len() > MAX_ACTION_BYTES {
        return Err("It is too long to review.".to_owned());
    }
    let model = agent
        .chosen()
        .ok_or("There is no model to review it.")?
        .model;
    let lists = agent.config().settings().auto_mode.clone();
    let rules = json!({
        "environment": with_defaults(lists.environment, &["The project's own repository and its remotes."]),
        "allow": with_defaults(lists.allow, &[]),
        "soft_deny": with_defaults(lists.soft_deny, SOFT_DENY),
        "hard_deny": with_defaults(lists.hard_deny, &[]),
    });
    let user_messages = lock(&agent.main().journal).conversation.prompts.clone();
    let instructions: Vec<_> = lock(&agent.state)
        .instruction_files
        .iter()
        .map(|(_, text)| text.clone())
        .collect();
    let evidence = json!({
        "user_messages": user_messages.iter().map(|text| clip(text, 10 * MAX_EARLIER_CHARS)).collect::<Vec<_>>(),
        "project_instructions": instructions,
        "working_directory": agent.cwd().to_string(),
        "earlier_actions": earlier_actions(agent),
        "action": { "tool": call.tool, "input": call.input },
    });
    let reply = agent
        .ask_aside(
            &model,
            &format!("{SYSTEM}\n{rules:#}"),
            &evidence.to_string(),
        )
        .await;
    read_verdict(&text_of(
        &reply
            .map_err(|error| format!("The review failed: {error}"))?
            .content,
    ))
}

fn with_defaults(chosen: Option<Vec<String>>, defaults: &[&str]) -> Vec<String> {
    let defaults = || defaults.iter().map(ToString::to_string).collect();
    let splice = |entry: String| {
        if entry == "$defaults" {
            defaults()
        } else {
            vec![entry]
        }
    };
    chosen.map_or_else(defaults, |entries| {
        entries.into_iter().flat_map(splice).collect()
    })
}

fn earlier_actions(agent: &Agent) -> Vec<String> {
    let messages = lock(&agent.journal).conversation.messages().to_vec();
    let calls: Vec<_> = messages
        .iter()
        .flat_map(|message| message.calls())
        .collect();
    let recent = calls
        .into_iter()
        .rev()
        .filter(|call| !agent.only_reads(call))
        .take(MAX_EARLIER);
    let mut actions: Vec<_> = recent
        .map(|call| {
            format!(
                "{} {}",
                call.name,
                clip(&call.input.to_string(), MAX_EARLIER_CHARS)
            )
        })
        .collect();
    actions.reverse();
    actions
}

fn read_verdict(answer: &str) -> Result<(), String> {
    let last_line = answer
        .trim()
        .lines()
        .last()
        .unwrap_or_default()
        .trim_matches(['*', '`', ' ']);
    match last_line.strip_prefix("VERDICT:").map(str::trim) {
        Some("allow") => Ok(()),
        Some(verdict) if verdict.starts_with("block") => Err(clip(
            verdict
                .trim_start_matches("block")
                .trim_start_matches([' ', '-']),
            500,
        )
        .to_owned()),
        _ => Err("The review gave no verdict.".to_owned()),
    }
}
