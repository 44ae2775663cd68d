//! `RemoteTrigger`.

use helve_protocol::{Access, Detail, PermissionMode};
use helve_tool_api::{Context, Output, Plan, Tool, ToolError, Traits, async_trait, save_long_text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Call, Id, RoutineFields};
use crate::client::Client;

const NO_SERVER: &str =
    "No server is running, so nothing fires until the user starts `helve serve`.";

pub(super) struct RemoteTrigger;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    action: Action,
    /// A routine's id.
    trigger_id: Option<String>,
    /// A run's id, for get_run_log.
    session_id: Option<String>,
    /// The next_cursor of the log's previous page.
    cursor: Option<String>,
    /// For create and update. An update changes only the fields given.
    body: Option<RoutineFields>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Get,
    Create,
    Update,
    Delete,
    Run,
    CreateWebhookTrigger,
    ListRuns,
    GetRunLog,
}

impl Input {
    fn call(&self, context: &Context) -> Result<Call, ToolError> {
        let id = || {
            Id::try_from(
                self.trigger_id
                    .clone()
                    .ok_or("This action needs `trigger_id`.")?,
            )
        };
        let body = || self.body.clone().ok_or("This action needs `body`.");
        Ok(match self.action {
            Action::List => Call::ListRoutines,
            Action::Get => Call::GetRoutine { id: id()? },
            Action::Create => {
                let (mut body, places) = (body()?, &context.workspace().places);
                body.repository = body
                    .repository
                    .or_else(|| places.main_checkout.as_ref().map(ToString::to_string));
                Call::CreateRoutine { body }
            }
            Action::Update => Call::UpdateRoutine {
                id: id()?,
                body: body()?,
            },
            Action::Delete => Call::DeleteRoutine { id: id()? },
            Action::Run => Call::Run { id: id()? },
            Action::CreateWebhookTrigger => Call::CreateWebhook { id: id()? },
            Action::ListRuns => Call::ListRuns {
                id: self.trigger_id.is_some().then(id).transpose()?,
            },
            Action::GetRunLog => Call::RunLog {
                id: self
                    .session_id
                    .clone()
                    .ok_or("This action needs `session_id`.")?
                    .try_into()?,
                cursor: self
                    .cursor
                    .as_deref()
                    .map_or(Ok(0), str::parse)
                    .map_err(|_| "`cursor` is not a log's.")?,
            },
        })
    }
}

#[async_trait]
impl Tool for RemoteTrigger {
    type Input = Input;

    fn name(&self) -> &str {
        "RemoteTrigger"
    }

    fn description(&self) -> &str {
        include_str!("routines.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn only_reads(&self, input: &Input) -> bool {
        matches!(
            input.action,
            Action::List | Action::Get | Action::ListRuns | Action::GetRunLog
        )
    }

    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        let mut subject = format!(
            "{:?} {}",
            input.action,
            input.trigger_id.as_deref().unwrap_or("routine")
        );
        let mut grants = false;
        if let Call::CreateRoutine { body } | Call::UpdateRoutine { body, .. } =
            input.call(context)?
        {
            subject.extend(
                body.repository
                    .iter()
                    .map(|repository| format!(" in {repository}")),
            );
            grants =
                body.prompt.is_some() || body.repository.is_some() || body.allowed_tools.is_some();
        }
        // Or a rule that allows this tool would allow every other, by way of a routine.
        let needs_person = (grants && context.policy().mode() != PermissionMode::BypassPermissions)
            .then(|| {
                "The routine will run unattended, with the tools that it is allowed.".to_owned()
            });
        Ok(Plan {
            needs_person,
            ..Plan::new(subject, (!self.only_reads(input)).then_some(Access::Opaque))
        })
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let client = Client::find(context).await?;
        if matches!(input.action, Action::Run | Action::CreateWebhookTrigger)
            && !client.has_server()
        {
            return Err(NO_SERVER.into());
        }
        let mut answer: Value = client.ask(input.call(context)?).await?;
        if let (Action::CreateWebhookTrigger, Some(fields), Some(id)) =
            (input.action, answer.as_object_mut(), &input.trigger_id)
        {
            fields.insert("url".to_owned(), client.link(&format!("fire/{id}")).into());
        }
        let mut result = json!({ "status": 200, "json": answer });
        if !client.has_server() {
            result["summary"] = NO_SERVER.into();
        }
        let text = save_long_text(result.to_string(), 50_000, context.workspace());
        Ok(Output::text(text).with_detail(Detail::Json(result)))
    }
}
