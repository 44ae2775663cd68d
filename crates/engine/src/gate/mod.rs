//! The one way to run a tool: check the input, hear the hooks, decide, ask, run, cap, report.

mod classifier;
mod consent;

use std::time::{Duration, Instant};

pub(crate) use classifier::Denials;
pub use consent::explain;
use helve_hooks::Firing;
use helve_policy::Call;
use helve_protocol::{
    Access, Authority, Block, Detail, Dialect, Event, HookDecision, HookEvent, ToolUse, TurnEnd,
    text_of,
};
use helve_tool_api::{
    AnyTool, CancellationToken, Context, Host, Output, Plan, Prepared, ToolError, save_long_text,
};
use serde_json::{Value, json};

use crate::agent::Agent;

/// Tools keep their own output short. This is for the one that does not.
const MAX_RESULT_CHARS: usize = 150_000;
/// How long a cancelled call may take to wind up, before it is dropped.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub(crate) struct CallOptions {
    pub authority: Authority,
    /// Whether the front end is told that it has started.
    pub is_shown: bool,
    /// It is its reply's only call, in a run that can end and be resumed.
    pub may_defer: bool,
}

impl CallOptions {
    pub(crate) fn new(authority: Authority) -> Self {
        Self {
            authority,
            is_shown: authority == Authority::Model,
            may_defer: false,
        }
    }

    pub(crate) fn quiet(authority: Authority) -> Self {
        Self {
            is_shown: false,
            ..Self::new(authority)
        }
    }
}

pub(crate) struct CallOutcome {
    pub call: ToolUse,
    pub subject: String,
    pub output: Output,
    pub denied: bool,
    /// For the model, after the result.
    pub notes: Vec<String>,
    /// Why the turn cannot go on.
    pub halt: Option<TurnEnd>,
}

/// Why a call did not run.
enum Stop {
    Invalid(ToolError),
    Denied(String),
    Interrupted,
}

impl From<ToolError> for Stop {
    fn from(error: ToolError) -> Self {
        Self::Invalid(error)
    }
}

/// A call with valid input and a known plan.
struct Checked {
    tool: AnyTool,
    prepared: Prepared,
    plan: Plan,
}

struct GatedCall<'a> {
    agent: &'a Agent,
    terms: CallOptions,
    context: Context,
    passed: CallOutcome,
}

pub(crate) async fn pass(
    agent: &Agent,
    call: ToolUse,
    terms: CallOptions,
    cancel: &CancellationToken,
) -> CallOutcome {
    let context = agent.context(&call.id, cancel);
    let mut passage = GatedCall {
        agent,
        terms,
        context,
        passed: CallOutcome::new(call, Output::default()),
    };
    let admitted = cancel
        .run_until_cancelled(passage.admit())
        .await
        .unwrap_or(Err(Stop::Interrupted));
    passage.passed.output = match admitted {
        Ok(checked) => passage.run(checked).await,
        Err(Stop::Invalid(error)) => error.into(),
        Err(Stop::Denied(reason)) => {
            passage.passed.denied = true;
            ToolError(reason).into()
        }
        Err(Stop::Interrupted) => {
            ToolError::from("The user interrupted before this call ran.").into()
        }
    };
    passage.passed
}

impl CallOutcome {
    pub(crate) fn new(call: ToolUse, output: Output) -> Self {
        Self {
            call,
            subject: String::new(),
            output,
            denied: false,
            notes: Vec::new(),
            halt: None,
        }
    }
}

impl Checked {
    async fn new(
        agent: &Agent,
        name: &str,
        input: Value,
        context: &Context,
    ) -> Result<Self, ToolError> {
        let tool = agent
            .tool(name)
            .ok_or_else(|| AnyTool::unknown(name, &agent.tools()))?;
        let prepared = tool.prepare(input, agent)?;
        Ok(Self {
            plan: prepared.plan(context).await?,
            tool,
            prepared,
        })
    }

    fn as_call(&self, hook_allows: bool) -> Call<'_> {
        Call {
            tool: self.tool.name(),
            input: &self.prepared.input,
            accesses: &self.plan.accesses,
            hook_allows,
        }
    }
}

impl GatedCall<'_> {
    async fn admit(&mut self) -> Result<Checked, Stop> {
        let checked = self.check(self.passed.call.input.clone()).await?;
        let checked = match self.terms.authority {
            Authority::User => checked,
            _ if checked.tool.traits().inalienable => checked,
            Authority::Model | Authority::Skill => self.obtain_consent(checked).await?,
        };
        if !checked.prepared.only_reads() {
            for extension in &self.agent.shared.extensions {
                extension.before_change().await;
            }
        }
        Ok(checked)
    }

    async fn check(&mut self, input: Value) -> Result<Checked, ToolError> {
        let checked =
            Checked::new(self.agent, &self.passed.call.name, input, &self.context).await?;
        self.passed.subject = checked.plan.subject.clone();
        let mut extensions = self
            .agent
            .shared
            .extensions
            .iter()
            .filter(|_| self.terms.authority != Authority::User);
        let veto =
            extensions.find_map(|extension| extension.veto(&checked.plan.accesses, self.agent));
        veto.map_or(Ok(checked), |reason| Err(reason.into()))
    }

    async fn run(
        &mut self,
        Checked {
            tool,
            prepared,
            plan,
        }: Checked,
    ) -> Output {
        let (agent, context) = (self.agent, self.context.clone());
        if self.terms.is_shown {
            let (id, tool, subject) = (
                context.call_id.clone(),
                tool.name().to_owned(),
                plan.subject.clone(),
            );
            agent.emit(Event::CallStarted { id, tool, subject });
        }
        let is_heard = self.terms.authority == Authority::Model
            && (agent.listens(HookEvent::PostToolUse)
                || agent.listens(HookEvent::PostToolUseFailure));
        let input = is_heard.then(|| prepared.input.clone());
        let (started, old_cwd, changes) = (Instant::now(), agent.cwd(), !prepared.only_reads());
        let overdue = async {
            context.cancel.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        let mut output = tokio::select! {
            biased;
            output = prepared.run(&context) => output.unwrap_or_else(Output::from),
            () = overdue => ToolError::from("The user interrupted this call, which may be partly done.").into(),
        };
        self.cap(&mut output);

        let afterwards = async {
            if let Some(input) = &input {
                let call = Call {
                    tool: tool.name(),
                    input,
                    accesses: &plan.accesses,
                    hook_allows: false,
                };
                self.report(&tool, &call, &mut output, started.elapsed())
                    .await;
            }
            for extension in &agent.shared.extensions {
                self.passed.notes.extend(
                    extension
                        .after_call(output.touched.as_ref(), changes, &context)
                        .await,
                );
            }
            let new_cwd = agent.cwd();
            if new_cwd != old_cwd {
                let fields =
                    || json!({ "old_cwd": old_cwd.to_string(), "new_cwd": new_cwd.to_string() });
                agent.fire_lazily(HookEvent::CwdChanged, None, fields).await;
            }
        };
        context.cancel.run_until_cancelled(afterwards).await;
        output
    }

    fn cap(&self, output: &mut Output) {
        // At four characters a token, this is about a third of a small window.
        let window = usize::try_from(self.agent.context_window()).unwrap_or(usize::MAX);
        let max_chars = MAX_RESULT_CHARS.min(window.saturating_add(window / 4));
        for block in &mut output.content {
            if let Block::Text { text } = block
                && text.len() > max_chars
                && helve_protocol::estimate_tokens(text) > self.agent.tokens_left()
            {
                *text = save_long_text(std::mem::take(text), max_chars, self.agent.workspace());
            }
        }
    }

    async fn report(
        &mut self,
        tool: &AnyTool,
        call: &Call<'_>,
        output: &mut Output,
        took: Duration,
    ) {
        let duration_ms = took.as_millis();
        let (event, fields) = if output.failed {
            let error = text_of(&output.content);
            (
                HookEvent::PostToolUseFailure,
                json!({ "error": error, "is_interrupt": false, "duration_ms": duration_ms }),
            )
        } else {
            let response = if output.detail == Detail::None {
                json!(output.content)
            } else {
                json!(output.detail)
            };
            (
                HookEvent::PostToolUse,
                json!({ "tool_response": response, "duration_ms": duration_ms }),
            )
        };
        let mut ruling = self.fire(event, tool, call, fields).await;
        let replacement = ["updatedToolOutput", "updatedMCPToolOutput"]
            .map(|key| ruling.specific.shift_remove(key));
        if let Some(replacement) = replacement.into_iter().flatten().next() {
            (output.content, output.detail) = (as_content(&replacement), Detail::Json(replacement));
        }
        self.passed.notes.extend(
            ruling
                .blocked
                .map(|reason| format!("A {event} hook objects:\n{reason}")),
        );
    }

    /// Takes the ruling's context and its halt, and leaves the rest to the caller.
    async fn fire(
        &mut self,
        event: HookEvent,
        tool: &AnyTool,
        call: &Call<'_>,
        mut fields: Value,
    ) -> HookDecision {
        if !self.agent.listens(event) {
            return HookDecision::default();
        }
        fields["tool_name"] = call.tool.into();
        fields["tool_input"] = call.input.clone();
        if event != HookEvent::PermissionRequest {
            fields["tool_use_id"] = self.passed.call.id.clone().into();
        }
        // Whoever guards shell commands guards them under any tool's name.
        let runs_bash = |access: &Access| matches!(access, Access::Run(script) if script.dialect == Dialect::Bash);
        let guards = matches!(event, HookEvent::PreToolUse | HookEvent::PermissionRequest);
        let overseer = (guards && call.accesses.iter().any(runs_bash)).then_some("Bash");
        let (subject, alias) = (Some(call.tool), tool.traits().alias);
        let firing = Firing {
            event,
            subject,
            alias,
            overseer,
            call: Some(call),
            input: fields,
        };
        let mut ruling = self.agent.fire_whole(firing).await;
        self.passed.notes.extend(
            ruling
                .context
                .drain(..)
                .map(|text| format!("From a {event} hook:\n{text}")),
        );
        if let Some(reason) = ruling.halted.take() {
            self.passed.halt = Some(TurnEnd::StoppedByHook(reason));
        }
        ruling
    }
}

/// A hook's replacement for a result has the shape of the `tool_response` that it was given.
fn as_content(replacement: &Value) -> Vec<Block> {
    let blocks = replacement.get("content").unwrap_or(replacement);
    serde_json::from_value(blocks.clone()).unwrap_or_else(|_| {
        let pointers = ["", "/stdout", "/file/content", "/content"];
        let text = pointers
            .into_iter()
            .find_map(|pointer| replacement.pointer(pointer)?.as_str());
        vec![Block::text(
            text.map_or_else(|| replacement.to_string(), str::to_owned),
        )]
    })
}
