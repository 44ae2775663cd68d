//! Events as the JSON that scripts and the Agent SDKs read.

use helve_protocol::{
    Block, Detail, Event, FinishedCall, HookEvent, HookRun, Listing, ListingKind, Reply, Report,
};
use helve_protocol::{SessionInfo, TaskKind, TurnEnd, TurnSummary, text_of, total_cost};
use serde_json::{Value, json};

use crate::Options;

/// The level of Claude Code's protocol that helve speaks. The SDKs warn below 2.0.0.
const PROTOCOL_LEVEL: &str = "2.1.0";

pub(crate) fn lines(event: &Event, options: &Options) -> Vec<Value> {
    let state = |state: &str| {
        options
            .reports_state
            .then(|| system("session_state_changed", json!({ "state": state })))
    };
    let lines = match event {
        Event::Started(info) => [Some(init(info)), None],
        Event::TurnStarted => [state("running"), None],
        Event::TurnEnded(turn) => [Some(result(turn)), state("idle")],
        Event::PromptAccepted(prompt) if options.replays_user_messages => {
            let message = json!({ "role": "user", "content": prompt.content });
            let line = json!({ "type": "user", "message": message, "parent_tool_use_id": null, "isReplay": true, "uuid": prompt.id });
            [Some(line), None]
        }
        Event::Subagent { agent, event } => conversation(event, Some(&agent.call_id), options),
        _ => match status(event, options) {
            Some(line) => [Some(line), None],
            None => conversation(event, None, options),
        },
    };
    lines.into_iter().flatten().collect()
}

fn conversation(event: &Event, parent: Option<&str>, options: &Options) -> [Option<Value>; 2] {
    let has_text = parent.is_none() || options.forwards_subagent_text;
    let (line, denial) = match event {
        Event::Stream(event) if options.includes_partial_messages && has_text => (
            Some(json!({ "type": "stream_event", "event": event })),
            None,
        ),
        Event::Replied(reply) => (assistant(reply, has_text), None),
        Event::CallFinished(finished) => (
            Some(tool_result(finished)),
            finished.denied.then(|| denial(finished)),
        ),
        _ => (None, None),
    };
    [
        denial,
        line.map(|line| with(line, json!({ "parent_tool_use_id": parent }))),
    ]
}

fn status(event: &Event, options: &Options) -> Option<Value> {
    let is_shown = |run: &HookRun| {
        options.includes_hook_events
            || matches!(run.event, HookEvent::SessionStart | HookEvent::Setup)
    };
    let hook = |run: &HookRun| json!({ "hook_id": run.id, "hook_name": run.name, "hook_event": run.event });
    let (subtype, fields) = match event {
        Event::Retrying(retry) => {
            let fields = json!({
                "attempt": retry.attempt, "max_retries": retry.max_retries, "retry_delay_ms": retry.delay.as_millis(),
                "error_status": retry.status, "error": retry.kind,
            });
            ("api_retry", fields)
        }
        Event::Compacting => ("status", json!({ "status": "compacting" })),
        Event::ModeChanged(mode) => ("status", json!({ "status": null, "permissionMode": mode })),
        Event::Compacted(it) => (
            "compact_boundary",
            json!({ "compact_metadata": { "trigger": it.trigger, "pre_tokens": it.tokens_before } }),
        ),
        Event::TaskStarted(task) if task.kind != TaskKind::Hook => {
            let fields = json!({ "task_id": task.id, "description": task.description, "task_type": task.kind });
            (
                "task_started",
                with(fields, json!({ "tool_use_id": task.call_id })),
            )
        }
        Event::TaskEnded {
            task,
            status,
            summary,
        } if task.kind != TaskKind::Hook => {
            let file = task
                .output_file
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default();
            let fields = json!({ "task_id": task.id, "status": status, "output_file": file, "summary": summary });
            (
                "task_notification",
                with(fields, json!({ "tool_use_id": task.call_id })),
            )
        }
        Event::HookStarted(run) if is_shown(run) => ("hook_started", hook(run)),
        Event::HookFinished { run, outcome } if is_shown(run) => {
            let fields = json!({
                "stdout": outcome.stdout, "stderr": outcome.stderr, "output": format!("{}{}", outcome.stdout, outcome.stderr),
                "exit_code": outcome.exit_code, "outcome": if outcome.succeeded { "success" } else { "error" },
            });
            ("hook_response", with(hook(run), fields))
        }
        Event::Notice(notice) => (
            "informational",
            json!({ "content": notice.text, "level": notice.level }),
        ),
        _ => return None,
    };
    Some(system(subtype, fields))
}

fn init(info: &SessionInfo) -> Value {
    let of_kind = |kind| {
        info.listings
            .iter()
            .filter(move |listing| listing.kind == kind)
    };
    let names = |kind| {
        of_kind(kind)
            .map(|listing| &listing.name)
            .collect::<Vec<_>>()
    };
    let plugins = of_kind(ListingKind::Plugin)
        .map(|plugin| json!({ "name": plugin.name, "path": plugin.status }));
    let fields = json!({
        "cwd": info.project.to_string(),
        "model": info.model.as_ref().map(|model| &model.name),
        "tools": info.tools.iter().map(|name| if name == "Agent" { "Task" } else { name }).collect::<Vec<_>>(),
        "mcp_servers": servers(&info.listings),
        "permissionMode": info.mode,
        "apiKeySource": info.model.as_ref().map(|model| &model.key_source),
        "claude_code_version": PROTOCOL_LEVEL,
        "helve_version": env!("CARGO_PKG_VERSION"),
        "slash_commands": info.commands.iter().map(|it| it.name.as_str()).chain(["compact"]).collect::<Vec<_>>(),
        "output_style": info.output_style,
        "skills": names(ListingKind::Skill),
        "agents": names(ListingKind::Agent),
        "plugins": plugins.collect::<Value>(),
    });
    system("init", fields)
}

fn assistant(reply: &Reply, has_text: bool) -> Option<Value> {
    let content: Vec<_> = reply
        .content
        .iter()
        .filter(|block| has_text || matches!(block, Block::ToolUse(_)))
        .collect();
    let message = json!({
        "id": reply.id, "type": "message", "role": "assistant", "model": reply.model, "content": content,
        "stop_reason": reply.stop_reason, "stop_sequence": null, "usage": reply.usage,
    });
    (has_text || !content.is_empty()).then(|| json!({ "type": "assistant", "message": message }))
}

fn tool_result(FinishedCall { result, detail, .. }: &FinishedCall) -> Value {
    let is_text = result.content.iter().all(|block| block.as_text().is_some());
    let content = if is_text {
        json!(text_of(&result.content))
    } else {
        json!(result.content)
    };
    let block = json!({ "type": "tool_result", "tool_use_id": result.tool_use_id, "content": content, "is_error": result.is_error });
    let mut line = json!({ "type": "user", "message": { "role": "user", "content": [block] } });
    if *detail != Detail::None {
        line["tool_use_result"] = serde_json::to_value(detail).unwrap_or_default();
    }
    line
}

fn denial(FinishedCall { call, result, .. }: &FinishedCall) -> Value {
    system(
        "permission_denied",
        json!({ "tool_name": call.name, "tool_use_id": call.id, "message": text_of(&result.content) }),
    )
}

pub(crate) fn is_error(end: &TurnEnd) -> bool {
    !matches!(
        end,
        TurnEnd::Completed | TurnEnd::StoppedByHook(_) | TurnEnd::Deferred(_)
    )
}

pub(crate) fn result(turn: &TurnSummary) -> Value {
    let (subtype, terminal_reason) = match &turn.end {
        TurnEnd::Completed => ("success", "completed"),
        TurnEnd::StoppedByHook(_) => ("success", "hook_stopped"),
        TurnEnd::Deferred(_) => ("success", "tool_deferred"),
        TurnEnd::Failed(_) => ("success", "api_error"),
        TurnEnd::Interrupted => ("error_during_execution", "aborted_streaming"),
        TurnEnd::MaxTurns(_) => ("error_max_turns", "max_turns"),
        TurnEnd::OverBudget(_) => ("error_max_budget_usd", "budget_exhausted"),
        TurnEnd::NoStructuredOutput => ("error_max_structured_output_retries", "model_error"),
    };
    let by_model = turn.spending.iter().map(|(name, spent)| {
        let usage = json!({
            "inputTokens": spent.usage.input_tokens, "outputTokens": spent.usage.output_tokens,
            "cacheReadInputTokens": spent.usage.cache_read_input_tokens,
            "cacheCreationInputTokens": spent.usage.cache_creation_input_tokens,
            "webSearchRequests": 0, "costUSD": spent.cost_usd,
            "contextWindow": spent.model.context_window, "maxOutputTokens": spent.model.max_output_tokens,
        });
        (name.clone(), usage)
    });
    let denials = turn
        .denials
        .iter()
        .map(|it| json!({ "tool_name": it.name, "tool_use_id": it.id, "tool_input": it.input }));
    let common = json!({
        "type": "result", "subtype": subtype, "is_error": is_error(&turn.end),
        "duration_ms": turn.duration.as_millis(), "duration_api_ms": turn.api_duration.as_millis(),
        "user_message_uuid": turn.prompt_id, "num_turns": turn.requests, "stop_reason": turn.stop_reason, "terminal_reason": terminal_reason,
        "total_cost_usd": total_cost(&turn.spending), "usage": turn.usage, "modelUsage": by_model.collect::<Value>(),
        "permission_denials": denials.collect::<Value>(),
    });
    let particular = match (&turn.end, &turn.structured_output) {
        (TurnEnd::Completed, Some(value)) => {
            json!({ "result": value.to_string(), "structured_output": value })
        }
        (TurnEnd::Completed, None) => json!({ "result": turn.answer }),
        (TurnEnd::StoppedByHook(_), _) => json!({ "result": turn.end.to_string() }),
        (TurnEnd::Failed(failure), _) => {
            json!({ "result": failure.message, "api_error_status": failure.status })
        }
        (TurnEnd::Deferred(call), _) => {
            json!({ "result": "", "stop_reason": "tool_deferred", "deferred_tool_use": call })
        }
        (end, _) => json!({ "errors": [end.to_string()] }),
    };
    with(common, particular)
}

pub(crate) fn servers(listings: &[Listing]) -> Value {
    let servers = listings
        .iter()
        .filter(|listing| listing.kind == ListingKind::McpServer);
    let describe = |server: &Listing| {
        let error = if server.status == "failed" {
            json!({ "error": server.description })
        } else {
            Value::Null
        };
        with(
            json!({ "name": server.name, "status": server.status }),
            error,
        )
    };
    servers.map(describe).collect()
}

pub(crate) fn capabilities(report: &Report) -> Value {
    let agents = report
        .listings
        .iter()
        .filter(|listing| listing.kind == ListingKind::Agent);
    let model = |(name, description): &(String, String)| json!({ "value": name, "displayName": name, "description": description });
    json!({
        "commands": report.commands,
        "agents": agents.map(|it| json!({ "name": it.name, "description": it.description })).collect::<Value>(),
        "models": report.model_choices.iter().map(model).collect::<Value>(),
        "output_style": report.output_style, "available_output_styles": report.output_styles, "account": {},
        "hook_on_failure_supported": true,
    })
}

pub(crate) fn context_usage(report: &Report) -> Value {
    let window = report
        .model
        .as_ref()
        .map_or(0, |model| model.context_window);
    let category =
        |(name, tokens): &(String, u64)| json!({ "name": name, "tokens": tokens, "color": "" });
    json!({
        "categories": report.tokens_by_source.iter().map(category).collect::<Value>(),
        "totalTokens": report.context_tokens, "maxTokens": report.compacts_at, "rawMaxTokens": window,
        "percentage": report.context_tokens * 100 / window.max(1),
        "model": report.model.as_ref().map(|model| &model.name),
        "memoryFiles": report.instruction_files.iter().map(|path| json!({ "path": path.to_string() })).collect::<Value>(),
    })
}

fn system(subtype: &str, fields: Value) -> Value {
    with(json!({ "type": "system", "subtype": subtype }), fields)
}

fn with(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}
