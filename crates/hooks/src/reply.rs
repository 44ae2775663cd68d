//! What a hook's exit status and output mean.

use helve_protocol::{Answer, Event, HookDecision, HookEvent, HookPermission};
use helve_tool_api::{Host, clip, save_long_text};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Hook;
use crate::events::{self, Objection};
use crate::load::{Action, describe};
use crate::run::HookOutput;

const MAX_CONTEXT_CHARS: usize = 10_000;
/// Each attempt may read to the end of the text, so their number is bounded.
const MAX_JSON_ATTEMPTS: usize = 64;

pub(crate) fn apply(
    hook: &Hook,
    said: HookOutput,
    only_refuses: bool,
    ruling: &mut HookDecision,
    host: &dyn Host,
) {
    ruling.heard = true;
    let stdout = said.stdout.trim_start_matches('\u{feff}').trim();
    let is_json = stdout.starts_with('{') && stdout.ends_with('}');
    let parsed = is_json.then(|| serde_json::from_str::<Value>(stdout));
    let mut reply = Reply {
        hook,
        ruling,
        host,
        only_refuses,
    };

    let mut objection = match &parsed {
        Some(Ok(json)) => reply.read(json),
        // A shell's start-up files may print a banner first. That must not hide a refusal.
        _ => last_json_object(stdout)
            .as_ref()
            .and_then(refusal)
            .filter(|_| hook.event == HookEvent::PreToolUse),
    };
    let stderr = || {
        Some(said.stderr.trim())
            .filter(|text| !text.is_empty())
            .unwrap_or("no reason given")
    };
    let fault = match (said.status, &parsed) {
        (Some(2), _) => {
            objection = objection
                .filter(|reason| !reason.is_empty())
                .or(Some(stderr().to_owned()));
            None
        }
        (None, _) => Some(said.stderr.clone()),
        (Some(_), Some(Err(error))) => Some(format!("its output is not valid JSON: {error}")),
        (Some(0), _) => None,
        (Some(_), Some(Ok(_))) if !fails_closed(hook, &said) => None,
        (Some(status), _) => Some(format!("exit status {status}: {}", clip(stderr(), 500))),
    };
    if said.succeeded() && !is_json && !stdout.is_empty() {
        let list = if events::prints_context(hook.event) {
            &mut reply.ruling.context
        } else {
            &mut reply.ruling.printed
        };
        list.push(within_limit(stdout.to_owned(), host));
    }
    if let Some(fault) = fault {
        reply.fail(
            format!(
                "The {} hook {} failed: {fault}",
                hook.event,
                describe(&hook.handler.action)
            ),
            &said,
        );
    }
    if let Some(reason) = objection {
        reply.object(reason);
    }
}

pub(crate) fn within_limit(text: String, host: &dyn Host) -> String {
    save_long_text(text, MAX_CONTEXT_CHARS, host.workspace())
}

/// The last JSON object that stands on its own in `text`.
pub(crate) fn last_json_object(text: &str) -> Option<Value> {
    let (mut rest, mut last) = (text, None);
    for _ in 0..MAX_JSON_ATTEMPTS {
        let Some(candidate) = rest.find('{').and_then(|start| rest.get(start..)) else {
            break;
        };
        let mut values = serde_json::Deserializer::from_str(candidate).into_iter::<Value>();
        let found = values.next().and_then(Result::ok);
        rest = candidate.get(
            if found.is_some() {
                values.byte_offset()
            } else {
                1
            }..,
        )?;
        last = found.or(last);
    }
    last
}

fn fails_closed(hook: &Hook, said: &HookOutput) -> bool {
    let is_guard = matches!(
        hook.event,
        HookEvent::PreToolUse | HookEvent::UserPromptSubmit
    );
    let by_default = match hook.handler.action {
        Action::Callback { .. } => {
            is_guard && said.status.is_none() && said.stderr.contains("did not finish")
        }
        _ => {
            events::does_the_work(hook.event)
                && (hook.event != HookEvent::PreModelSwitch || said.status.is_none())
        }
    };
    let asked = hook.handler.on_failure.as_deref() == Some("block");
    (by_default || asked) && !events::prolongs_work(hook.event) && !hook.handler.is_async()
}

/// The reason, possibly empty, if `json` blocks or denies.
fn refusal(json: &Value) -> Option<String> {
    let reason = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let denies = |holder: &&Value| holder["permissionDecision"] == "deny";
    match [&json["hookSpecificOutput"], json].into_iter().find(denies) {
        Some(holder) => Some(reason(&holder["permissionDecisionReason"])),
        None => (json["decision"] == "block" || json["decision"] == "deny")
            .then(|| reason(&json["reason"])),
    }
}

struct Reply<'a> {
    hook: &'a Hook,
    ruling: &'a mut HookDecision,
    host: &'a dyn Host,
    only_refuses: bool,
}

impl Reply<'_> {
    /// Each field is read by itself, so that a wrong one does not void a refusal beside it.
    fn read(&mut self, json: &Value) -> Option<String> {
        if json["continue"] == false {
            self.ruling.halted = Some(
                json["stopReason"]
                    .as_str()
                    .unwrap_or("no reason given")
                    .to_owned(),
            );
        }
        if let Some(message) = json["systemMessage"].as_str() {
            self.host
                .emit(Event::info(clip(message, MAX_CONTEXT_CHARS)));
        }
        if let Some(sequence) = json["terminalSequence"]
            .as_str()
            .filter(|text| is_harmless_sequence(text))
        {
            self.host.emit(Event::TerminalSequence(sequence.to_owned()));
        }
        let mut specific: Map<_, _> = json["hookSpecificOutput"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        if let Some(Value::String(context)) = specific.shift_remove("additionalContext") {
            self.ruling.context.push(within_limit(context, self.host));
        }
        match specific
            .shift_remove("decision")
            .and_then(|decision| Answer::deserialize(decision).ok())
        {
            Some(Answer::Allow { .. }) if self.only_refuses => {}
            Some(answer) if !matches!(self.ruling.answer, Some(Answer::Deny { .. })) => {
                self.ruling.answer = Some(answer);
            }
            _ => {}
        }
        let legacy = (json["decision"] == "approve").then_some("allow");
        let permission = match specific
            .get("permissionDecision")
            .and_then(Value::as_str)
            .or(legacy)
        {
            Some("allow") if !self.only_refuses => Some(HookPermission::Allow),
            Some("ask") => Some(HookPermission::Ask),
            Some("defer") => Some(HookPermission::Defer),
            _ => None,
        };
        let reason = json["hookSpecificOutput"]["permissionDecisionReason"]
            .as_str()
            .unwrap_or_default();
        let opinion = permission.map(|permission| (permission, reason.to_owned()));
        self.ruling.permission = self.ruling.permission.take().max(opinion);
        if !self.only_refuses {
            self.ruling.specific.extend(specific);
        }
        refusal(json)
    }

    fn fail(&mut self, message: String, said: &HookOutput) {
        if !fails_closed(self.hook, said) {
            self.host.emit(Event::warning(message));
        } else if self.hook.event == HookEvent::PermissionRequest {
            self.ruling.answer = Some(Answer::Deny {
                message,
                interrupt: false,
            });
        } else {
            self.object(message);
        }
    }

    fn object(&mut self, reason: String) {
        let reason = if reason.is_empty() {
            "no reason given".to_owned()
        } else {
            within_limit(reason, self.host)
        };
        match events::objection(self.hook.event) {
            Objection::Blocks => {
                let earlier = self.ruling.blocked.take();
                self.ruling.blocked =
                    Some(earlier.map_or(reason.clone(), |earlier| format!("{earlier}\n{reason}")));
            }
            Objection::IsShown => self.host.emit(Event::warning(format!(
                "{} hook: {reason}",
                self.hook.event
            ))),
            Objection::IsIgnored => {}
        }
    }
}

/// Titles, notifications and bells, and nothing that could move the cursor or read the clipboard.
fn is_harmless_sequence(text: &str) -> bool {
    let is_allowed = |piece: &str| {
        let body = piece
            .strip_prefix("\x1b]")
            .and_then(|body| body.split_once(';'));
        piece.is_empty()
            || body.is_some_and(|(code, rest)| {
                ["0", "1", "2", "9", "99", "777"].contains(&code)
                    && !rest.contains(char::is_control)
            })
    };
    let text = text.replace("\x1b\\", "\x07");
    text.ends_with('\x07') && text.split('\x07').all(is_allowed)
}
