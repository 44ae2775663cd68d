//! Everything that is put to the user goes as a permission request, the one dialog that every editor has.

use std::sync::Arc;

use agent_client_protocol::v1::schema::RequestPermissionRequest;
use helve_protocol::{Answer, Command, PermissionChange, PermissionUpdate, Question};
use serde_json::{Map, Value, json};

use crate::conversation::Conversation;
use crate::{typed, updates};

/// Each is an id, a label and a kind.
type Choice = (String, String, &'static str);

pub(crate) async fn trust(conversation: &Conversation) -> bool {
    let title = format!(
        "Trust {}? Its own settings can run hooks and servers, and allow commands.",
        conversation.opening.project
    );
    let choices = [
        ("allow", "Trust it", "allow_always"),
        ("reject", "Go on without its settings", "reject_once"),
    ];
    let choices = choices.map(|(id, label, kind)| (id.to_owned(), label.to_owned(), kind));
    choose(
        conversation,
        json!({ "toolCallId": "trust", "title": title }),
        &choices,
    )
    .await
    .as_deref()
        == Some("allow")
}

pub(crate) async fn ask(conversation: Arc<Conversation>, question: Box<Question>) {
    let answer = match question.call.input["questions"]
        .as_array()
        .filter(|_| question.call.name == "AskUserQuestion")
    {
        Some(questions) => interview(&conversation, &question, questions).await,
        None => approve(&conversation, &question).await,
    };
    let answer = answer.unwrap_or(Answer::deny(String::new()));
    conversation.send(Command::Answer {
        question: question.id,
        answer,
    });
}

async fn approve(conversation: &Conversation, question: &Question) -> Option<Answer> {
    let always = (!question.suggestions.is_empty()).then(|| {
        let effects: Vec<_> = question.suggestions.iter().map(effect).collect();
        (
            "always".to_owned(),
            format!("Allow, and {}", effects.join(", ")),
            "allow_always",
        )
    });
    let [once, reject] = [
        ("allow", "Allow", "allow_once"),
        ("reject", "Reject", "reject_once"),
    ]
    .map(|(id, label, kind)| (id.into(), label.into(), kind));
    let choices: Vec<_> = [Some(once), always, Some(reject)]
        .into_iter()
        .flatten()
        .collect();
    let updated_permissions = match choose(conversation, updates::asked(question), &choices)
        .await?
        .as_str()
    {
        "allow" => Vec::new(),
        "always" => question.suggestions.clone(),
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
    questions: &[Value],
) -> Option<Answer> {
    let mut answers = Map::new();
    for asked in questions {
        let labels = asked["options"]
            .as_array()?
            .iter()
            .filter_map(|option| option["label"].as_str());
        let choices: Vec<_> = labels
            .map(|label| (label.to_owned(), label.to_owned(), "allow_once"))
            .collect();
        let call = json!({ "toolCallId": question.call.id, "title": asked["question"] });
        answers.insert(
            asked["question"].as_str()?.to_owned(),
            choose(conversation, call, &choices).await?.into(),
        );
    }
    let updated_input = Some(json!({ "questions": questions, "answers": answers }));
    Some(Answer::Allow {
        updated_input,
        updated_permissions: Vec::new(),
        note: None,
    })
}

/// `None` if the request was cancelled.
async fn choose(conversation: &Conversation, call: Value, choices: &[Choice]) -> Option<String> {
    let options: Value = choices
        .iter()
        .map(|(id, label, kind)| json!({ "optionId": id, "name": label, "kind": kind }))
        .collect();
    let request =
        json!({ "sessionId": conversation.opening.id, "toolCall": call, "options": options });
    let response = conversation
        .editor
        .send_request(typed::<RequestPermissionRequest>(request).ok()?)
        .block_task()
        .await;
    Some(
        json!(response.ok()?)["outcome"]["optionId"]
            .as_str()?
            .to_owned(),
    )
}

fn effect(update: &PermissionUpdate) -> String {
    match &update.change {
        PermissionChange::AddRules { rules, .. } => {
            format!(
                "save {}",
                rules
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        PermissionChange::SetMode { mode } => format!("switch to {mode}"),
        PermissionChange::AddDirectories { directories } => {
            format!("open {}", directories.join(", "))
        }
        _ => "change the rules".to_owned(),
    }
}
