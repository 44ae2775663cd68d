//! `helve permissions`.

use anyhow::{Result, bail};
use helve::launch::{Launcher, Purpose};
use helve_policy::{Rule, Verdict};
use helve_protocol::ToolUse;
use helve_tool_api::AnyTool;
use serde_json::{Map, Value, json};

use super::{say, warn};
use helve_engine::Explanation;

/// The parameters that a rule's specifier can stand for, the likeliest first.
const SUBJECTS: &[&str] = &[
    "command",
    "file_path",
    "notebook_path",
    "filePath",
    "path",
    "url",
    "subagent_type",
    "skill",
    "name",
    "query",
];

#[derive(clap::Subcommand)]
pub(crate) enum Action {
    /// Print allow, ask or deny for a call, and why
    Check {
        /// Written like a rule: 'Bash(git push origin main)', 'Edit(src/main.rs)', 'mcp__db__query'
        call: String,
    },
}

pub(super) async fn run(Action::Check { call }: Action, launcher: &Launcher) -> Result<u8> {
    let (name, specifier) = match call
        .trim()
        .strip_suffix(')')
        .and_then(|open| open.split_once('('))
    {
        Some((name, specifier)) => (name.trim(), Some(specifier)),
        None => (Rule::parse(&call).map(|_| call.trim())?, None),
    };
    let setup = launcher.only_for(Purpose::Calls).setup()?;
    let input = match setup.kit.tools.iter().find(|tool| tool.answers_to(name)) {
        Some(tool) => input_for(tool, specifier)?,
        None if name.starts_with("mcp__") => json!({}),
        None => bail!(AnyTool::unknown(name, &setup.kit.tools).0),
    };
    let Explanation { decision, problems } =
        helve_engine::explain(setup, ToolUse::new(name, input)).await?;
    say(match decision.verdict {
        Verdict::Allow => "allow",
        Verdict::Ask | Verdict::Classify => "ask",
        Verdict::Deny => "deny",
    })?;
    say(&decision.reason.to_string())?;
    if decision.verdict == Verdict::Classify {
        say("In auto mode a model answers in your place.")?;
    }
    for problem in problems {
        warn(&problem);
    }
    Ok(0)
}

/// The least input that makes a valid call about `specifier`.
fn input_for(tool: &AnyTool, specifier: Option<&str>) -> Result<Value> {
    let schema = tool.spec().input_schema;
    let placeholder = |name: &str| {
        let property = &schema["properties"][name];
        match property["type"].as_str() {
            _ if property["enum"].is_array() => property["enum"][0].clone(),
            Some("integer" | "number") => json!(1),
            Some("array") => json!([]),
            _ => json!(name),
        }
    };
    let required = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let mut input: Map<_, _> = required
        .map(|name| (name.to_owned(), placeholder(name)))
        .collect();
    let subject = SUBJECTS
        .iter()
        .find(|&&name| schema["properties"].get(name).is_some());
    match (subject, specifier) {
        (Some(&subject), Some(text)) => {
            let host = text.strip_prefix("domain:").filter(|_| subject == "url");
            input.insert(
                subject.to_owned(),
                host.map_or(text.to_owned(), |host| format!("https://{host}/"))
                    .into(),
            );
        }
        (Some(&subject), None) if input.contains_key(subject) => {
            bail!("say which call: {}({subject})", tool.name())
        }
        _ => {}
    }
    Ok(input.into())
}
