//! Whether a checked call may run: hooks, then rules and mode, then a classifier or a person.

use helve_policy::{Decision, Suggestion, Verdict};
use helve_protocol::{
    Access, Answer, Authority, Destination, Event, HookDecision, HookEvent, HookPermission,
    PermissionChange,
};
use helve_protocol::{
    PermissionMode, PermissionUpdate, Question, RuleBehavior, RuleParts, ToolUse, TurnEnd,
};
use helve_tool_api::{CancellationToken, Host};
use serde_json::{Value, json};

use super::{Checked, GatedCall, Stop, classifier};
use crate::{Setup, StartError, lock};

/// What the rules and the mode say of a call, with no hook and no run. Also gives the rules' problems.
pub async fn explain(setup: Setup, call: ToolUse) -> Result<(Decision, Vec<String>), StartError> {
    let config = setup.config.clone();
    let known: Vec<_> = setup.tools.clone();
    let (agent, ..) = crate::session::open(setup)?;
    let (context, policy) = (
        agent.context(&call.id, &CancellationToken::new()),
        agent.policy(),
    );
    let tool = known.iter().find(|tool| tool.answers_to(&call.name));
    let (mut accesses, mut input) = (vec![Access::Opaque], call.input);
    if let Some(tool) = tool {
        let prepared = tool
            .prepare(input, agent.as_ref())
            .map_err(|error| StartError::Call(error.0))?;
        accesses = prepared
            .plan(&context)
            .await
            .map_err(|error| StartError::Call(error.0))?
            .accesses;
        input = prepared.input;
    }
    let name = tool.map_or(call.name.as_str(), |tool| tool.name());
    let decision = policy.decide(&helve_policy::Call {
        tool: name,
        input: &input,
        accesses: &accesses,
        hook_allows: false,
    });
    let names: Vec<_> = known.iter().map(|tool| tool.name()).collect();
    policy
        .shadowed(&names)
        .iter()
        .for_each(|problem| config.warn(problem.to_string()));
    Ok((decision, config.take_warnings()))
}

impl GatedCall<'_> {
    pub(super) async fn obtain_consent(&mut self, mut checked: Checked) -> Result<Checked, Stop> {
        let is_skill = self.terms.authority == Authority::Skill;
        let event = if is_skill {
            HookEvent::PreSkillShellCommand
        } else {
            HookEvent::PreToolUse
        };
        let mut ruling = HookDecision::default();
        if !is_skill
            || checked
                .plan
                .accesses
                .iter()
                .any(|access| matches!(access, Access::Run(_)))
        {
            ruling = self
                .fire(event, &checked.tool, &checked.as_call(false), json!({}))
                .await;
        }
        let rewritten = ruling
            .specific
            .shift_remove("updatedInput")
            .filter(Value::is_object);
        let (opinion, why) = ruling.permission.unzip();
        if let Some(reason) = ruling.blocked {
            return Err(Stop::Denied(format!(
                "A {event} hook refused this call: {reason}"
            )));
        } else if is_skill && (rewritten.is_some() || opinion > Some(HookPermission::Allow)) {
            return Err(Stop::Denied(format!(
                "A {event} hook did not let this command run as it is."
            )));
        } else if opinion == Some(HookPermission::Defer) && self.terms.may_defer {
            self.passed.halt = Some(TurnEnd::Deferred(self.passed.call.clone().into()));
            return Err(Stop::Interrupted);
        }
        let hook_allows = opinion == Some(HookPermission::Allow) && !is_skill;
        let hook_answers = hook_allows && rewritten.is_some();
        if let Some(input) = rewritten {
            checked = self.check(input).await?;
        }

        let policy = self.agent.policy();
        let decision = policy.decide(&checked.as_call(hook_allows));
        let needs_person = checked.plan.needs_person.clone().filter(|_| !hook_answers);
        let hook_asks = (opinion > Some(HookPermission::Allow)).then(|| {
            format!(
                "A PreToolUse hook wants it approved. {}",
                why.unwrap_or_default()
            )
        });
        let reason = match (decision.verdict, needs_person.or(hook_asks)) {
            (Verdict::Deny, _) => {
                return Err(Stop::Denied(format!(
                    "This call is not allowed. {}",
                    decision.reason
                )));
            }
            (Verdict::Allow, None) => return Ok(checked),
            (_, Some(reason)) => reason.trim_end().to_owned(),
            (Verdict::Classify, None) => match self.classify(&checked).await? {
                Some(reason) => reason,
                None => return Ok(checked),
            },
            (Verdict::Ask, None) => decision.reason.to_string(),
        };
        if is_skill || policy.mode() == PermissionMode::DontAsk {
            return Err(unanswerable(&reason, &decision));
        }
        self.ask(checked, reason, decision).await
    }

    /// `None` allows the call. A reason means that the classifier is being overruled by a person.
    async fn classify(&mut self, checked: &Checked) -> Result<Option<String>, Stop> {
        let verdict = classifier::judge(self.agent, &checked.as_call(false)).await;
        let has_run_out = lock(&self.agent.state).denials.count(verdict.is_err());
        let Err(reason) = verdict else {
            return Ok(None);
        };
        if has_run_out && self.agent.can_ask() {
            return Ok(Some(format!(
                "Auto mode has blocked several calls, and this one too: {reason}"
            )));
        }
        let fields = json!({ "reason": reason });
        let ruling = self
            .fire(
                HookEvent::PermissionDenied,
                &checked.tool,
                &checked.as_call(false),
                fields,
            )
            .await;
        let advice = match ruling.specific.get("retry") {
            Some(Value::Bool(true)) => "A hook says that you may try it again.",
            _ => "Find a safer way, or ask the user.",
        };
        Err(Stop::Denied(format!(
            "Auto mode blocked this call: {reason} {advice}"
        )))
    }

    async fn ask(
        &mut self,
        checked: Checked,
        reason: String,
        decision: Decision,
    ) -> Result<Checked, Stop> {
        let suggestions = updates(&decision.suggestions);
        let fields = json!({ "permission_suggestions": suggestions });
        let ruling = self
            .fire(
                HookEvent::PermissionRequest,
                &checked.tool,
                &checked.as_call(false),
                fields,
            )
            .await;
        let (who, answer) = match ruling.answer {
            Some(answer) => ("A PermissionRequest hook", Some(answer)),
            None if self.agent.can_ask() => {
                let (name, input) = (
                    checked.tool.name().to_owned(),
                    checked.prepared.input.clone(),
                );
                let call = ToolUse {
                    name,
                    input,
                    id: self.passed.call.id.clone(),
                    extra: None,
                };
                let preview = checked.prepared.preview(&self.context).await?;
                let question = Question::new(call, checked.plan.subject.clone(), reason.clone());
                (
                    "The user",
                    self.agent
                        .ask(Question {
                            preview,
                            suggestions,
                            ..question
                        })
                        .await,
                )
            }
            None => ("Nobody", None),
        };
        match answer.ok_or_else(|| unanswerable(&reason, &decision))? {
            Answer::Deny { message, interrupt } => {
                self.passed.halt = interrupt.then_some(TurnEnd::Interrupted);
                let message = if message.is_empty() {
                    ".".to_owned()
                } else {
                    format!(", and says: {message}")
                };
                Err(Stop::Denied(format!("{who} declined this call{message}")))
            }
            Answer::Allow {
                updated_input,
                updated_permissions,
                note,
            } => {
                for update in updated_permissions {
                    let failure = self.agent.update_permissions(update).err();
                    failure
                        .into_iter()
                        .for_each(|failure| self.agent.emit(Event::warning(failure)));
                }
                self.passed.notes.extend(
                    note.map(|note| format!("The user approved the call, and adds: {note}")),
                );
                let Some(input) = updated_input.filter(|input| *input != checked.prepared.input)
                else {
                    return Ok(checked);
                };
                let checked = self.check(input).await?;
                match self.agent.policy().decide(&checked.as_call(true)) {
                    Decision {
                        verdict: Verdict::Deny,
                        reason,
                        ..
                    } => Err(Stop::Denied(format!("This call is not allowed. {reason}"))),
                    _ => Ok(checked),
                }
            }
        }
    }
}

fn unanswerable(reason: &str, decision: &Decision) -> Stop {
    let remedies = decision
        .suggestions
        .iter()
        .map(|suggestion| match suggestion {
            Suggestion::Rule(rule) => format!("the allow rule {rule}"),
            Suggestion::Mode(mode) => format!("the mode {mode}"),
            Suggestion::Directory(dir) => format!("the added directory {dir}"),
        });
    let remedy = match remedies.collect::<Vec<_>>().join(" and ") {
        remedy if remedy.is_empty() => remedy,
        remedy => format!(" It would run with {remedy}."),
    };
    Stop::Denied(format!(
        "This call needs approval, and nobody can be asked. {reason}{remedy}"
    ))
}

fn updates(suggestions: &[Suggestion]) -> Vec<PermissionUpdate> {
    let mut rules = Vec::new();
    let mut updates = Vec::new();
    for suggestion in suggestions {
        let change = match suggestion {
            Suggestion::Rule(rule) => {
                rules.push(RuleParts::from(rule.as_str()));
                continue;
            }
            Suggestion::Mode(mode) => PermissionChange::SetMode { mode: *mode },
            Suggestion::Directory(dir) => PermissionChange::AddDirectories {
                directories: vec![dir.to_string()],
            },
        };
        updates.push(PermissionUpdate {
            change,
            destination: Destination::Session,
        });
    }
    if !rules.is_empty() {
        let change = PermissionChange::AddRules {
            rules,
            behavior: RuleBehavior::Allow,
        };
        updates.insert(
            0,
            PermissionUpdate {
                change,
                destination: Destination::LocalSettings,
            },
        );
    }
    updates
}
