//! Everything that is put to the user goes as a permission request, the one dialog that every
//! editor has.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    ToolCallUpdate, ToolCallUpdateFields,
};
use helve_protocol::{
    Answer, Command, PermissionChange, PermissionUpdate, Question, SessionHandle,
};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::conversation::Conversation;
use crate::updates;

const ALLOW: &str = "allow";
const ALWAYS: &str = "always";
const REJECT: &str = "reject";

/// The part of AskUserQuestion's input that an editor can show.
#[derive(Deserialize)]
struct Interview {
    questions: Vec<Asked>,
}

#[derive(Deserialize)]
struct Asked {
    question: String,
    options: Vec<Offered>,
}

#[derive(Deserialize)]
struct Offered {
    label: String,
}

/// `None` if the user cancelled, and so has said neither yes nor no.
pub(crate) async fn trust(conversation: &Conversation) -> Option<bool> {
    let title = format!(
        "Trust {}? Its own settings can run hooks and servers, and allow commands.",
        conversation.opening.project
    );
    let options = vec![
        PermissionOption::new(ALLOW, "Trust it", PermissionOptionKind::AllowAlways),
        PermissionOption::new(
            REJECT,
            "Go on without its settings",
            PermissionOptionKind::RejectOnce,
        ),
    ];
    let chosen = choose(conversation, titled("trust", title), options).await?;
    Some(chosen == ALLOW)
}

pub(crate) async fn ask(
    conversation: Arc<Conversation>,
    session: SessionHandle,
    question: Box<Question>,
) {
    let answer = match Interview::deserialize(&question.call.input) {
        Ok(asked) if question.call.name == "AskUserQuestion" => {
            interview(&conversation, &question, asked).await
        }
        _ => approve(&conversation, &question).await,
    };
    let answer = answer.unwrap_or(Answer::deny(String::new()));
    session.send(Command::Answer {
        question: question.id,
        answer,
    });
}

async fn approve(conversation: &Conversation, question: &Question) -> Option<Answer> {
    let mut options = vec![PermissionOption::new(
        ALLOW,
        "Allow",
        PermissionOptionKind::AllowOnce,
    )];
    if !question.suggestions.is_empty() {
        let effects: Vec<_> = question.suggestions.iter().map(effect).collect();
        let label = format!("Allow, and {}", effects.join(", "));
        options.push(PermissionOption::new(
            ALWAYS,
            label,
            PermissionOptionKind::AllowAlways,
        ));
    }
    options.push(PermissionOption::new(
        REJECT,
        "Reject",
        PermissionOptionKind::RejectOnce,
    ));
    let chosen = choose(conversation, updates::asked(question), options).await?;
    let updated_permissions = match chosen.as_str() {
        ALLOW => Vec::new(),
        ALWAYS => question.suggestions.clone(),
        _ => return None,
    };
    Some(Answer::Allow {
        updated_input: None,
        updated_permissions,
        note: None,
    })
}

async fn interview(
    conversation: &Conversation,
    question: &Question,
    interview: Interview,
) -> Option<Answer> {
    let option = |offered: Offered| {
        PermissionOption::new(
            offered.label.clone(),
            offered.label,
            PermissionOptionKind::AllowOnce,
        )
    };
    let mut answers = Map::new();
    for asked in interview.questions {
        let call = titled(&question.call.id, asked.question.clone());
        let options = asked.options.into_iter().map(option).collect();
        answers.insert(
            asked.question,
            choose(conversation, call, options).await?.into(),
        );
    }
    let mut input = question.call.input.as_object()?.clone();
    input.insert("answers".to_owned(), Value::Object(answers));
    Some(Answer::Allow {
        updated_input: Some(input.into()),
        updated_permissions: Vec::new(),
        note: None,
    })
}

fn titled(call_id: &str, title: String) -> ToolCallUpdate {
    ToolCallUpdate::new(call_id.to_owned(), ToolCallUpdateFields::new().title(title))
}

/// The id of the option that the user chose, or `None` if the request was cancelled.
async fn choose(
    conversation: &Conversation,
    call: ToolCallUpdate,
    options: Vec<PermissionOption>,
) -> Option<String> {
    let request = RequestPermissionRequest::new(conversation.opening.id.to_string(), call, options);
    let response = conversation.editor.send_request(request).block_task().await;
    let response = response
        .inspect_err(|error| tracing::warn!("the editor gave no answer: {error}"))
        .ok()?;
    match response.outcome {
        RequestPermissionOutcome::Selected(selected) => Some(selected.option_id.0.to_string()),
        _ => None,
    }
}

fn effect(update: &PermissionUpdate) -> String {
    match &update.change {
        PermissionChange::AddRules { rules, .. } => {
            let rules: Vec<_> = rules.iter().map(ToString::to_string).collect();
            format!("save {}", rules.join(", "))
        }
        PermissionChange::SetMode { mode } => format!("switch to {mode}"),
        PermissionChange::AddDirectories { directories } => {
            format!("open {}", directories.join(", "))
        }
        _ => "change the rules".to_owned(),
    }
}
