//! Running one hook. Every kind of handler ends up saying what a command would.

use std::sync::Arc;
use std::time::Duration;

use helve_config::{Plugin, fill_json, fill_placeholders, look_up_in};
use helve_files::create_private_dir;
use helve_process::{Kind, Launch};
use helve_protocol::{
    Authority, Event, HookDecision, HookEvent, HookOutcome, HookRun, TaskInfo, TaskKind,
};
use helve_protocol::{TaskStatus, ToolUse, Uuid, text_of};
use helve_tool_api::{CancellationToken, Host, TaskEnd, TaskLink};
use serde_json::Value;

use crate::events::{self, Objection};
use crate::load::{Action, Limits};
use crate::{Hook, http, judge, reply};

const MAX_OUTPUT_BYTES: usize = 16 << 20;
const MAX_SESSION_END_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct HookOutput {
    /// `None` if it could not run or did not finish, and `stderr` then says why.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl HookOutput {
    pub(crate) fn printed(stdout: String) -> Self {
        Self {
            status: Some(0),
            stdout,
            stderr: String::new(),
        }
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.status == Some(0)
    }
}

/// `None` if the hook goes on in the background.
pub(crate) async fn start(
    hook: &Arc<Hook>,
    subject: Option<&str>,
    input: &Arc<Value>,
    limits: &Arc<Limits>,
    host: &Arc<dyn Host>,
) -> Option<HookOutput> {
    let name = subject.map_or(hook.event.to_string(), |subject| {
        format!("{}:{subject}", hook.event)
    });
    let status_message = hook.handler.status_message.clone();
    let run = HookRun {
        id: Uuid::new_v4(),
        event: hook.event,
        name,
        status_message,
    };
    if !hook.handler.is_async() {
        return Some(
            announced(
                run,
                hook,
                Some(timeout(hook, host.as_ref())),
                input,
                limits,
                host,
            )
            .await,
        );
    }
    let (id, description) = (
        format!("hook-{:08x}", run.id.as_fields().0),
        format!("{} hook", run.name),
    );
    let task = TaskInfo {
        id,
        kind: TaskKind::Hook,
        description,
        output_file: None,
        call_id: String::new(),
    };
    let (hook, input, limits, owner) = (hook.clone(), input.clone(), limits.clone(), host.clone());
    let work = async move |link: TaskLink| {
        let said = link
            .stop
            .run_until_cancelled(announced(run, &hook, None, &input, &limits, &owner))
            .await;
        let stopped = TaskEnd::new(TaskStatus::Stopped, String::new());
        said.map_or(stopped, |said| report_later(&hook, said, owner.as_ref()))
    };
    if let Err(error) = host.start_task(task, Box::new(|link| Box::pin(work(link)))) {
        host.emit(Event::warning(format!(
            "A background hook did not start: {error}"
        )));
    }
    None
}

fn report_later(hook: &Hook, said: HookOutput, host: &dyn Host) -> TaskEnd {
    if hook.handler.async_rewake && said.status == Some(2) {
        let words = if said.stderr.trim().is_empty() {
            said.stdout
        } else {
            said.stderr
        };
        let words = reply::within_limit(words, host);
        return TaskEnd::new(
            TaskStatus::Failed,
            format!("A {} hook reports: {}", hook.event, words.trim()),
        );
    }
    let mut ruling = HookDecision::default();
    reply::apply(hook, said, true, &mut ruling, host);
    TaskEnd {
        status: TaskStatus::Completed,
        summary: ruling.context.join("\n"),
        wakes: false,
    }
}

fn timeout(hook: &Hook, host: &dyn Host) -> Duration {
    let chosen = hook.handler.timeout.filter(|&seconds| seconds > 0.0);
    let chosen = chosen.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let usual = match hook.handler.action {
        Action::Prompt { .. } => Duration::from_secs(30),
        Action::Agent { .. } => Duration::from_secs(60),
        _ => events::usual_timeout(hook.event),
    };
    if hook.event != HookEvent::SessionEnd {
        return chosen.unwrap_or(usual);
    }
    let from_env = host
        .workspace()
        .env
        .millis("CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS");
    from_env
        .or(chosen.map(|chosen| chosen.min(MAX_SESSION_END_WAIT)))
        .unwrap_or(usual)
}

async fn announced(
    run: HookRun,
    hook: &Hook,
    limit: Option<Duration>,
    input: &Value,
    limits: &Limits,
    host: &Arc<dyn Host>,
) -> HookOutput {
    host.emit(Event::HookStarted(run.clone()));
    let limit = limit.unwrap_or(Duration::MAX);
    let said = tokio::time::timeout(limit, act(hook, input, limits, host.as_ref())).await;
    let said = said.unwrap_or_else(|_| {
        Err(format!(
            "it did not finish within {} s",
            limit.as_secs_f64()
        ))
    });
    let said = said.unwrap_or_else(|stderr| HookOutput {
        stderr,
        ..HookOutput::default()
    });
    tracing::debug!(hook = run.name, status = said.status, stderr = said.stderr);
    let (stdout, stderr) = (said.stdout.clone(), said.stderr.clone());
    let outcome = HookOutcome {
        succeeded: said.succeeded(),
        exit_code: said.status,
        stdout,
        stderr,
    };
    host.emit(Event::HookFinished { run, outcome });
    said
}

async fn act(
    hook: &Hook,
    input: &Value,
    limits: &Limits,
    host: &dyn Host,
) -> Result<HookOutput, String> {
    match &hook.handler.action {
        Action::Command {
            command,
            args,
            shell,
        } => {
            let launch = launch(
                hook,
                command,
                args.as_deref(),
                shell.as_deref(),
                input,
                host,
            )?;
            let child = host
                .workspace()
                .supervisor
                .spawn(launch)
                .map_err(|error| error.to_string())?;
            let ran = child
                .capture(Duration::MAX, MAX_OUTPUT_BYTES)
                .await
                .map_err(|error| error.to_string())?;
            Ok(HookOutput {
                status: ran.exit.map(|exit| exit.0),
                stdout: ran.stdout,
                stderr: ran.stderr,
            })
        }
        Action::Http {
            url,
            headers,
            allowed_env_vars,
        } => http::post(
            url,
            headers,
            allowed_env_vars,
            input,
            limits,
            &host.config().env,
        )
        .await
        .map(HookOutput::printed),
        Action::McpTool {
            server,
            tool,
            input: template,
        } => {
            let server = if server.starts_with("plugin:") {
                server.replace(':', "_")
            } else {
                server.clone()
            };
            let call = ToolUse::new(
                helve_protocol::mcp_name(&server, tool),
                fill(template.clone().into(), input),
            );
            let output = host
                .call_tool(call, Authority::User, &CancellationToken::new())
                .await;
            let text = text_of(&output.content);
            if output.failed {
                Err(text)
            } else {
                Ok(HookOutput::printed(text))
            }
        }
        Action::Prompt {
            prompt,
            model,
            continue_on_block,
        } => judge::by_prompt(prompt, model.as_deref(), input, host)
            .await?
            .said(hook.event, *continue_on_block),
        Action::Agent { prompt, model } => judge::by_agent(prompt, model, input, host)
            .await?
            .said(hook.event, true),
        Action::Callback { id } => {
            let callback = hook
                .source
                .callback
                .as_ref()
                .ok_or("only a host program can answer a callback")?;
            Ok(HookOutput::printed(
                callback.call(id, input).await?.to_string(),
            ))
        }
    }
}

fn launch(
    hook: &Hook,
    command: &str,
    args: Option<&[String]>,
    shell: Option<&str>,
    input: &Value,
    host: &dyn Host,
) -> Result<Launch, String> {
    let workspace = host.workspace();
    let plugin = hook.source.plugin.as_deref();
    let mut variables = vec![(
        "CLAUDE_PROJECT_DIR".to_owned(),
        workspace.places.project.to_string(),
    )];
    let placeholders = plugin.map_or(variables.clone(), Plugin::placeholders);
    variables.extend(plugin.into_iter().flat_map(Plugin::variables));
    let mut env = workspace.env.clone();
    env.retain(|name| !name.starts_with("OTEL_"));
    variables
        .iter()
        .for_each(|(name, value)| env.set(name, value));
    if let Some(effort) = input["effort"]["level"].as_str() {
        env.set("CLAUDE_EFFORT", effort);
    }
    if events::writes_env_file(hook.event) {
        create_private_dir(&workspace.scratch_dir).map_err(|error| error.to_string())?;
        env.set("CLAUDE_ENV_FILE", workspace.env_file().as_os_str());
    }

    let decides = events::objection(hook.event) == Objection::Blocks
        || hook.event == HookEvent::PermissionRequest;
    let (kind, root) = (
        if decides {
            Kind::DecidingHook
        } else {
            Kind::Hook
        },
        host.root(),
    );
    // A shell reads the variables for itself, so that a path with a `$` or a quote in it stays text.
    let launch = match (args, shell) {
        (Some(args), _) => {
            let literal = |text: &str| fill_placeholders(text, &look_up_in(&placeholders));
            Launch::new(kind, literal(command), &root, &env)
                .args(args.iter().map(|arg| literal(arg)))
        }
        (None, Some("powershell")) => {
            let as_variable =
                |name: &str| look_up_in(&variables)(name).map(|_| format!("${{env:{name}}}"));
            let script = fill_placeholders(command, &as_variable);
            Launch::new(kind, "pwsh", &root, &env).args([
                "-NoProfile",
                "-NonInteractive",
                "-Command",
                &script,
            ])
        }
        (None, Some("bash")) => Launch::new(kind, "bash", &root, &env).args(["-c", command]),
        (None, _) => Launch::sh(kind, command, &root, &env),
    };
    Ok(launch.input(format!("{input}\n")))
}

/// Replaces each `${tool_input.file_path}` and its like with that part of the hook's input.
fn fill(mut template: Value, input: &Value) -> Value {
    let look_up = |path: &str| match input.pointer(&format!("/{}", path.replace('.', "/"))) {
        Some(Value::String(text)) => Some(text.clone()),
        other => Some(other.map(Value::to_string).unwrap_or_default()),
    };
    fill_json(&mut template, &look_up);
    template
}
