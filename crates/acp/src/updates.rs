//! helve's events as the protocol's updates, and the protocol's content as helve's.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use helve_protocol::{
    Block, Change, ChangeKind, Delta, Detail, Event, FinishedCall, Hunk, PermissionMode, Prompt,
};
use helve_protocol::{Question, StreamEvent, ToolUse, text_of};
use helve_tool_api::clip;
use serde_json::{Value, json};

const MAX_RESULT_CHARS: usize = 10_000;

pub(crate) fn live(event: &Event) -> Vec<Value> {
    let update = match event {
        Event::Started(info) => {
            let command = |it: &helve_protocol::CommandInfo| json!({ "name": it.name, "description": it.description, "input": { "hint": it.argument_hint } });
            let compact = json!({ "name": "compact", "description": "Replace the conversation with a summary" });
            let commands: Value = info.commands.iter().map(command).chain([compact]).collect();
            let commands = json!({ "sessionUpdate": "available_commands_update", "availableCommands": commands });
            return live(&Event::ModeChanged(info.mode))
                .into_iter()
                .chain([commands])
                .collect();
        }
        Event::Stream(StreamEvent::ContentBlockDelta { delta, .. }) => match delta {
            Delta::Text { text } => chunk("agent_message_chunk", text),
            Delta::Thinking { thinking } => chunk("agent_thought_chunk", thinking),
            _ => return Vec::new(),
        },
        Event::Replied(reply) => {
            let calls = reply.content.iter().filter_map(|block| {
                if let Block::ToolUse(call) = block {
                    Some(call)
                } else {
                    None
                }
            });
            return calls.map(|call| announce(call, "")).collect();
        }
        Event::CallStarted { id, tool, subject } => {
            json!({ "sessionUpdate": "tool_call_update", "toolCallId": id, "status": "in_progress", "title": title(tool, subject) })
        }
        Event::CallProgress { id, tail } => {
            json!({ "sessionUpdate": "tool_call_update", "toolCallId": id, "content": [verbatim(tail)] })
        }
        Event::CallFinished(finished) => outcome(finished),
        Event::Subagent { event, .. }
            if matches!(
                **event,
                Event::Replied(_) | Event::CallStarted { .. } | Event::CallFinished(_)
            ) =>
        {
            return live(event);
        }
        Event::Checklist(items) => {
            let entries = items
                .iter()
                .map(|item| json!({ "content": item.subject, "priority": "medium", "status": item.status }));
            json!({ "sessionUpdate": "plan", "entries": entries.collect::<Value>() })
        }
        Event::ModeChanged(mode) => {
            json!({ "sessionUpdate": "current_mode_update", "currentModeId": mode })
        }
        Event::Retrying(retry) => aside(&format!("{}. Trying again.", retry.cause)),
        Event::Compacted(_) => aside("The conversation was compacted."),
        Event::Notice(notice) => aside(&notice.text),
        Event::Refused(reason) => aside(reason),
        _ => return Vec::new(),
    };
    vec![update]
}

pub(crate) fn replayed(event: &Event) -> Vec<Value> {
    match event {
        Event::PromptAccepted(prompt) => {
            vec![chunk("user_message_chunk", &text_of(&prompt.content))]
        }
        Event::Replied(reply) => reply
            .content
            .iter()
            .filter_map(Block::as_text)
            .map(|text| chunk("agent_message_chunk", text))
            .collect(),
        Event::CallFinished(finished) => vec![
            announce(&finished.call, &finished.subject),
            outcome(finished),
        ],
        _ => Vec::new(),
    }
}

pub(crate) fn asked(question: &Question) -> Value {
    let mut content = match &question.preview {
        Detail::Change(change) => diffs(change),
        Detail::Json(preview) => preview["plan"].as_str().map(text).into_iter().collect(),
        _ => Vec::new(),
    };
    content.push(text(&question.reason));
    let ToolUse {
        id, name, input, ..
    } = &question.call;
    json!({ "toolCallId": id, "title": title(name, &question.subject), "kind": kind(name), "rawInput": input, "content": content })
}

pub(crate) fn modes(current: PermissionMode) -> Value {
    let modes = [
        ("default", "Manual", "Asks before it edits or runs anything"),
        (
            "acceptEdits",
            "Accept edits",
            "Edits the project's files without asking",
        ),
        ("plan", "Plan", "Reads and plans, and changes nothing"),
        ("auto", "Auto", "A second model approves what is safe"),
        (
            "dontAsk",
            "Never ask",
            "Refuses whatever your rules do not allow",
        ),
    ];
    let modes = modes.map(
        |(id, name, description)| json!({ "id": id, "name": name, "description": description }),
    );
    json!({ "currentModeId": current, "availableModes": modes })
}

pub(crate) fn prompt(items: &Value) -> Prompt {
    let (mut content, mut typed) = (Vec::new(), String::new());
    for item in items.as_array().into_iter().flatten() {
        let field = |pointer: &str| {
            item.pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        content.push(match field("/type") {
            "text" => {
                typed += field("/text");
                Block::text(field("/text"))
            }
            "resource_link" => {
                let path = url::Url::parse(field("/uri"))
                    .ok()
                    .and_then(|url| url.to_file_path().ok());
                let mention = path.map_or(field("/uri").to_owned(), |path| {
                    format!(" @\"{}\" ", path.display())
                });
                typed += &mention;
                Block::text(mention)
            }
            "resource" => Block::text(format!(
                "[Attached: {}]\n{}",
                field("/resource/uri"),
                field("/resource/text")
            )),
            _ => {
                let bytes = BASE64_STANDARD
                    .decode(field("/data"))
                    .map_err(|error| error.to_string());
                let picture = bytes.and_then(|bytes| helve_media::prepare_picture(&bytes));
                picture.map_or_else(
                    |why| Block::text(format!("[An attachment is left out, because {why}.]")),
                    |it| it.block,
                )
            }
        });
    }
    Prompt {
        typed,
        ..Prompt::new(content)
    }
}

/// From lists of named things to the maps of `.mcp.json`.
pub(crate) fn servers(listed: &Value) -> Value {
    let by_name = |list: &Value, value: &dyn Fn(&Value) -> Value| -> Value {
        list.as_array()
            .into_iter()
            .flatten()
            .filter_map(|item| Some((item["name"].as_str()?.to_owned(), value(item))))
            .collect()
    };
    let entry = |server: &Value| {
        let pairs = |key: &str| by_name(&server[key], &|pair| pair["value"].clone());
        match server.get("url") {
            Some(url) => json!({ "type": server["type"], "url": url, "headers": pairs("headers") }),
            None => {
                json!({ "command": server["command"], "args": server["args"], "env": pairs("env") })
            }
        }
    };
    json!({ "mcpServers": by_name(listed, &entry) })
}

fn announce(call: &ToolUse, subject: &str) -> Value {
    let path = call.input["file_path"]
        .as_str()
        .filter(|path| path.starts_with('/'));
    json!({
        "sessionUpdate": "tool_call", "toolCallId": call.id, "title": title(&call.name, subject), "kind": kind(&call.name),
        "status": "pending", "rawInput": call.input, "locations": path.iter().map(|path| json!({ "path": path })).collect::<Value>(),
    })
}

fn outcome(
    FinishedCall {
        call,
        subject,
        result,
        detail,
        ..
    }: &FinishedCall,
) -> Value {
    let content = match detail {
        Detail::Change(change) => diffs(change),
        _ => vec![verbatim(clip(&text_of(&result.content), MAX_RESULT_CHARS))],
    };
    let status = if result.is_error {
        "failed"
    } else {
        "completed"
    };
    json!({ "sessionUpdate": "tool_call_update", "toolCallId": call.id, "title": title(&call.name, subject), "status": status, "content": content })
}

fn diffs(change: &Change) -> Vec<Value> {
    let side = |hunk: &Hunk, mark| {
        hunk.lines
            .iter()
            .filter_map(|line| line.strip_prefix([' ', mark]))
            .map(|line| format!("{line}\n"))
            .collect::<String>()
    };
    let diff = |hunk: &Hunk| {
        let old = (change.r#type != ChangeKind::Create).then(|| side(hunk, '-'));
        json!({ "type": "diff", "path": change.file_path.to_string(), "oldText": old, "newText": side(hunk, '+') })
    };
    change.structured_patch.iter().map(diff).collect()
}

/// Only the editor's icon depends on this.
fn kind(tool: &str) -> &'static str {
    match tool {
        "Read" => "read",
        "Edit" | "Write" | "NotebookEdit" => "edit",
        "Glob" | "Grep" | "LSP" => "search",
        "Bash" | "PowerShell" | "Monitor" => "execute",
        "WebFetch" | "WebSearch" => "fetch",
        "EnterPlanMode" | "ExitPlanMode" => "switch_mode",
        _ => "other",
    }
}

fn title(tool: &str, subject: &str) -> String {
    format!("{tool} {subject}").trim_end().to_owned()
}

fn chunk(kind: &str, text: &str) -> Value {
    json!({ "sessionUpdate": kind, "content": { "type": "text", "text": text } })
}

fn aside(text: &str) -> Value {
    chunk("agent_thought_chunk", &format!("\n\nhelve: {text}\n\n"))
}

fn text(text: &str) -> Value {
    json!({ "type": "content", "content": { "type": "text", "text": text } })
}

/// Editors draw text as Markdown, so output goes in a fence longer than any run of backticks in it.
fn verbatim(output: &str) -> Value {
    let fence = "`".repeat(
        output
            .split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            .max(2)
            + 1,
    );
    text(&format!("{fence}\n{output}\n{fence}"))
}
