//! A server's questions for the user. A hook may answer first, and may amend the answer after.

use helve_protocol::{Answer, ElicitationMode, HookDecision, HookInput, Question, ToolUse};
use helve_tool_api::Agent;
use serde_json::{Map, Value, json};

use crate::oauth::open_browser;
use crate::server::Server;

const SKIP: &str = "Leave it out";
const QUESTIONS_AT_ONCE: usize = 4;

pub(crate) async fn answer(server: &Server, request: &Value) -> Value {
    let (agent, name, schema) = (&server.agent, server.name(), &request["requestedSchema"]);
    let mode = if request["url"].is_string() {
        ElicitationMode::Url
    } else {
        ElicitationMode::Form
    };
    let asked = HookInput::Elicitation {
        mcp_server_name: name.to_owned(),
        message: request["message"].clone(),
        mode,
        url: request["url"].clone(),
        elicitation_id: request["elicitationId"].clone(),
        requested_schema: schema.clone(),
    };
    let mut answer = match by_hook(agent.fire(asked).await) {
        Some(answer) => answer,
        None => by_user(name, request, agent)
            .await
            .unwrap_or(json!({ "action": "decline" })),
    };
    let answered = HookInput::ElicitationResult {
        mcp_server_name: name.to_owned(),
        action: answer["action"].clone(),
        content: answer["content"].clone(),
        mode,
    };
    answer = by_hook(agent.fire(answered).await).unwrap_or(answer);
    if answer["action"] != "accept" || mode == ElicitationMode::Url {
        return json!({ "action": answer["action"] });
    }
    let defaults = properties(schema)
        .filter_map(|(name, property)| Some((name.clone(), property.get("default")?.clone())));
    let content: Map<_, _> = defaults
        .chain(answer["content"].as_object().cloned().unwrap_or_default())
        .collect();
    json!({ "action": "accept", "content": content })
}

fn by_hook(decision: HookDecision) -> Option<Value> {
    let declined = decision.blocked.map(|_| json!({ "action": "decline" }));
    declined.or(decision.changes.elicitation.map(|answer| json!(answer)))
}

/// A form is put as AskUserQuestion's questions, which every front end can show. `None` declines.
async fn by_user(server: &str, request: &Value, agent: &Agent) -> Option<Value> {
    let (reason, url) = (
        format!(
            "The MCP server {server} asks: {}",
            request["message"].as_str()?
        ),
        request["url"].as_str(),
    );
    let fields: Vec<_> = properties(&request["requestedSchema"]).collect();
    let ask = async |name: &str, input, subject: &str| match agent
        .ask(Question::new(
            ToolUse::new(name, input),
            subject.to_owned(),
            reason.clone(),
        ))
        .await?
    {
        Answer::Allow { updated_input, .. } => Some(updated_input.unwrap_or_default()),
        Answer::Deny { .. } => None,
    };
    if fields.is_empty() {
        ask(
            if url.is_some() {
                "Open a page"
            } else {
                "Confirm"
            },
            json!({ "url": url }),
            url.unwrap_or(server),
        )
        .await?;
        url.inspect(|url| open_browser(url, agent));
    }
    let mut content = Map::new();
    for fields in fields.chunks(QUESTIONS_AT_ONCE) {
        let questions: Vec<_> = fields
            .iter()
            .map(|(name, property)| question(&reason, name, property))
            .collect();
        let answered = ask("AskUserQuestion", json!({ "questions": questions }), server).await?;
        for ((name, property), question) in fields.iter().zip(&questions) {
            let text = answered["answers"][question["question"].as_str()?]
                .as_str()
                .filter(|&text| text != SKIP);
            content.extend(text.map(|text| ((*name).clone(), as_value(text, property))));
        }
    }
    Some(json!({ "action": "accept", "content": content }))
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn question(reason: &str, name: &str, property: &Value) -> Value {
    let title = property["title"].as_str().unwrap_or(name);
    let item = property.get("items").unwrap_or(property);
    let titled = ["oneOf", "anyOf"]
        .into_iter()
        .filter_map(|key| item[key].as_array())
        .flatten()
        .map(|it| it["const"].clone());
    let mut choices: Vec<_> = item["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .cloned()
        .chain(titled)
        .collect();
    if property["type"] == "boolean" {
        choices = vec![true.into(), false.into()];
    } else if choices.is_empty() {
        choices.extend(
            property
                .get("default")
                .cloned()
                .into_iter()
                .chain([SKIP.into()]),
        );
    }
    let option = |choice: &Value| json!({ "label": choice.as_str().map_or(choice.to_string(), str::to_owned), "description": "" });
    json!({
        "question": format!("{reason}\n{name}: {}", property["description"].as_str().unwrap_or(title)),
        "header": title, "multiSelect": property["type"] == "array", "options": choices.iter().map(option).collect::<Value>(),
    })
}

fn as_value(text: &str, property: &Value) -> Value {
    match property["type"].as_str() {
        Some("array") => text.split(", ").collect(),
        Some("boolean" | "number" | "integer") => {
            serde_json::from_str(text).unwrap_or_else(|_| text.into())
        }
        _ => text.into(),
    }
}
