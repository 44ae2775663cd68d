//! `SendFeedback`, which only drafts, and `/feedback`, with which the user sends.

use std::sync::atomic::{AtomicUsize, Ordering};

use helve_config::settings::FeedbackDrafts;
use helve_protocol::{Env, Event};
use helve_tool_api::{
    Agent, Attendance, Context, Output, Plan, Tool, ToolError, Traits, async_trait,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::drafts::{self, Draft};
use crate::client::post;

const MAX_NOTICES: usize = 3;

pub(super) fn is_enabled(env: &Env) -> bool {
    !env.is_on("DISABLE_FEEDBACK_COMMAND")
}

#[derive(Default)]
pub(super) struct SendFeedback {
    notices: AtomicUsize,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    title: String,
    /// The part of helve that it is about.
    area: String,
    /// What happened, what was expected, and how to see it again.
    details: String,
}

#[async_trait]
impl Tool for SendFeedback {
    type Input = Input;

    fn name(&self) -> &str {
        "SendFeedback"
    }

    fn description(&self) -> &str {
        "Drafts feedback about helve itself, when one of its tools misbehaves or the user wants something \
         reported. The draft stays on this machine until the user sends it. Leave out secrets and their code."
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn suits(&self, agent: &Agent) -> bool {
        let workspace = agent.workspace();
        workspace.attendance == Attendance::Person
            && is_enabled(&workspace.env)
            && workspace.env.switch("CLAUDE_CODE_SEND_FEEDBACK") != Some(false)
            && agent.config().settings().tools.feedback_drafts != FeedbackDrafts::Off
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(&input.title, []))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let agent = &context.agent;
        let draft = Draft::add(&input.title, &input.area, &input.details, agent)?;
        if agent.config().settings().tools.feedback_drafts != FeedbackDrafts::Quiet
            && self.notices.fetch_add(1, Ordering::Relaxed) < MAX_NOTICES
        {
            agent.emit(Event::info(offer(&draft)));
        }
        Ok(Output::text(format!(
            "Draft {} is saved. Nothing is sent unless the user sends it.",
            draft.id
        )))
    }
}

fn offer(Draft { id, title, .. }: &Draft) -> String {
    format!(
        "Feedback drafted, not sent: {title}\n/feedback show {id} · /feedback send {id} · /feedback discard {id}"
    )
}

pub(super) async fn command(
    name: &str,
    arguments: &str,
    context: &Context,
) -> Result<String, ToolError> {
    let agent = &context.agent;
    let drafts = drafts::all(agent);
    if arguments.is_empty() {
        return Ok(listing(&drafts));
    }
    let (verb, rest) = first_word(arguments);
    let (id, rest) = first_word(rest);
    match (
        verb,
        drafts.into_iter().find(|draft| draft.id.to_string() == id),
    ) {
        ("show", Some(draft)) => Ok(draft.markdown()),
        ("edit", Some(draft)) => Draft {
            details: rest.to_owned(),
            ..draft
        }
        .save(agent)
        .map(|()| format!("Draft {id} is changed.")),
        ("discard", Some(draft)) => draft
            .remove(agent)
            .map(|()| format!("Draft {id} is discarded.")),
        ("send", Some(draft)) if matches!(rest, "" | "--transcript") => {
            send(&draft, !rest.is_empty(), context).await
        }
        ("send", Some(_)) => Err("Only --transcript may follow the id.".into()),
        ("show" | "edit" | "discard" | "send", None)
            if rest.is_empty()
                || id.bytes().all(|byte| byte.is_ascii_hexdigit()) && id.len() == 6 =>
        {
            Err(format!("There is no draft `{id}`. /feedback lists them.").into())
        }
        _ => Ok(offer(&Draft::add(
            arguments.lines().next().unwrap_or_default(),
            name,
            arguments,
            agent,
        )?)),
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

fn listing(drafts: &[Draft]) -> String {
    if drafts.is_empty() {
        return "There are no drafts. /feedback TEXT writes one.".to_owned();
    }
    let lines: String = drafts
        .iter()
        .map(|it| format!("{}  {} ({})\n", it.id, it.title, it.area))
        .collect();
    lines + "/feedback show ID · edit ID TEXT · send ID [--transcript] · discard ID"
}

async fn send(
    draft: &Draft,
    with_transcript: bool,
    context: &Context,
) -> Result<String, ToolError> {
    let agent = &context.agent;
    let transcript = with_transcript
        .then(|| helve_files::read_text(&draft.transcript, 16))
        .transpose();
    let transcript =
        transcript.map_err(|error| format!("The transcript cannot be sent: {error}"))?;
    let outcome = match agent.config().settings().tools.feedback.clone() {
        Some(address) => {
            let body = json!({
                "title": draft.title, "area": draft.area, "details": draft.details,
                "version": env!("CARGO_PKG_VERSION"), "transcript": transcript,
            });
            post(
                &address,
                "application/json",
                body.to_string().into_bytes(),
                context,
            )
            .await?;
            "The feedback is sent.".to_owned()
        }
        None => {
            let file = drafts::folder(agent).join(format!(
                "{}-{}.md",
                draft.created.strftime("%F"),
                draft.id
            ));
            let appendix = transcript
                .map(|lines| format!("\n## Transcript\n\n```json\n{}\n```\n", lines.trim_end()));
            helve_files::write_private(
                &file,
                (draft.markdown() + &appendix.unwrap_or_default()).as_bytes(),
            )
            .map_err(|error| error.to_string())?;
            format!("No `feedback.url` is set, so it is written to {file}")
        }
    };
    draft.remove(agent).map(|()| outcome)
}
