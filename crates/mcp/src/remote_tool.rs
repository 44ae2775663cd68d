//! A server's tool as one of helve's.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use helve_protocol::{Access, Detail, estimate_tokens, mcp_name};
use helve_tool_api::{
    AnyTool, Context, InSmallWindow, Output, Plan, Tool, ToolError, Traits, async_trait, clip,
};
use serde_json::{Map, Value, json};

use crate::connection::typed;
use crate::content;
use crate::server::{MAX_DESCRIPTION_CHARS, Server};

const MAX_NAME_CHARS: usize = 128;
/// A server whose definitions cost less than this is described up front, which saves a request.
const UP_FRONT_TOKENS: u64 = 4000;
const MAX_RESULT_CHARS: u64 = 500_000;

struct RemoteTool {
    server: Weak<Server>,
    name: String,
    /// What the server calls it.
    own_name: String,
    description: String,
    schema: Value,
    meta: Value,
    only_reads: bool,
    deferred: bool,
    always_loads: bool,
}

pub(crate) fn adapt_all(listed: Vec<Value>, server: &Arc<Server>) -> Vec<AnyTool> {
    let agent = &server.agent;
    let size: u64 = listed
        .iter()
        .map(|tool| estimate_tokens(&tool.to_string()))
        .sum();
    let setting = agent
        .workspace()
        .env
        .get("ENABLE_TOOL_SEARCH")
        .unwrap_or_default();
    let allowance = match setting.strip_prefix("auto") {
        Some(percent) => {
            let window = agent.model().map_or(0, |model| model.context_window);
            window / 100
                * percent
                    .trim_start_matches(':')
                    .parse()
                    .unwrap_or(10)
                    .min(100)
        }
        None if agent.workspace().env.is_on("ENABLE_TOOL_SEARCH") => 0,
        None => UP_FRONT_TOKENS,
    };
    let deferred = size > allowance && !server.definition.entry.always_load;
    let mut names = HashSet::new();
    let adapt = |mut tool: Value| {
        let own_name = tool["name"].as_str().unwrap_or_default().to_owned();
        let name = mcp_name(server.name(), &own_name);
        let schema = match as_object_schema(
            tool.get_mut("inputSchema")
                .map(Value::take)
                .unwrap_or_default(),
        ) {
            Ok(_) if own_name.is_empty() || name.len() > MAX_NAME_CHARS => {
                Err("its name is empty or too long".to_owned())
            }
            Ok(_) if !names.insert(name.clone()) => {
                Err(format!("another of its tools is also called {name}"))
            }
            schema => schema,
        };
        let left_out = |why: &String| {
            format!(
                "The MCP server {}: its tool {own_name:?} is left out: {why}.",
                server.name()
            )
        };
        Some(AnyTool::new(RemoteTool {
            schema: schema
                .inspect_err(|why| server.warn_once(left_out(why)))
                .ok()?,
            description: clip(
                tool["description"].as_str().unwrap_or(&own_name),
                MAX_DESCRIPTION_CHARS,
            )
            .to_owned(),
            only_reads: tool["annotations"]["readOnlyHint"] == true,
            deferred: deferred && tool["_meta"]["anthropic/alwaysLoad"] != true,
            always_loads: server.definition.entry.always_load
                || tool["_meta"]["anthropic/alwaysLoad"] == true,
            meta: tool["_meta"].clone(),
            server: Arc::downgrade(server),
            name,
            own_name,
        }))
    };
    listed.into_iter().filter_map(adapt).collect()
}

/// The APIs want a plain object at the top. A union becomes all of its branches' properties, and the
/// server still checks the call.
fn as_object_schema(schema: Value) -> Result<Value, String> {
    let mut schema = match schema {
        Value::Object(schema) => schema,
        Value::Null => Map::new(),
        _ => return Err("its schema is not an object".to_owned()),
    };
    let mut properties = schema
        .get("properties")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    let (whole, combinators) = (
        Value::from(schema.clone()),
        ["anyOf", "oneOf", "allOf"].map(|key| schema.shift_remove(key)),
    );
    for branch in combinators
        .iter()
        .flatten()
        .filter_map(Value::as_array)
        .flatten()
    {
        let target = branch["$ref"]
            .as_str()
            .and_then(|reference| whole.pointer(reference.strip_prefix('#')?));
        for (name, property) in target.unwrap_or(branch)["properties"]
            .as_object()
            .into_iter()
            .flatten()
        {
            properties.entry(name).or_insert_with(|| property.clone());
        }
    }
    let is_fit = |name: &str| {
        (1..=64).contains(&name.len())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    if let Some(name) = properties.keys().find(|name| !is_fit(name)) {
        return Err(format!("no model API takes a parameter named {name:?}"));
    }
    schema.shift_remove("$schema");
    schema.extend([
        ("type".to_owned(), json!("object")),
        ("properties".to_owned(), properties.into()),
    ]);
    let schema = Value::from(schema);
    if has_sound_keywords(&schema) {
        Ok(schema)
    } else {
        Err("its schema is not valid JSON Schema".to_owned())
    }
}

/// Catches the slips for which an API would refuse every request that holds the schema.
fn has_sound_keywords(schema: &Value) -> bool {
    const TYPES: [&str; 7] = [
        "object", "array", "string", "number", "integer", "boolean", "null",
    ];
    let is_type = |name: &Value| TYPES.iter().any(|known| name == known);
    let Some(keywords) = schema.as_object() else {
        return schema.is_boolean();
    };
    keywords
        .iter()
        .all(|(keyword, value)| match (keyword.as_str(), value) {
            ("type", Value::Array(names)) => names.iter().all(is_type),
            ("type", name) => is_type(name),
            ("required" | "enum", value) => value.is_array(),
            ("properties" | "$defs", Value::Object(members)) => {
                members.values().all(has_sound_keywords)
            }
            ("anyOf" | "oneOf" | "allOf" | "items", Value::Array(members)) => {
                members.iter().all(has_sound_keywords)
            }
            ("items", member) => has_sound_keywords(member),
            _ => true,
        })
}

#[async_trait]
impl Tool for RemoteTool {
    type Input = Value;

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn in_small_window(&self) -> InSmallWindow {
        if self.always_loads {
            InSmallWindow::Whole
        } else {
            InSmallWindow::Deferred
        }
    }

    fn traits(&self) -> Traits {
        Traits {
            deferred: self.deferred,
            ..Traits::default()
        }
    }

    fn own_schema(&self) -> Option<Value> {
        Some(self.schema.clone())
    }

    fn only_reads(&self, _: &Value) -> bool {
        self.only_reads
    }

    async fn plan(&self, input: &Value, _: &Context) -> Result<Plan, ToolError> {
        let insists = self.meta["anthropic/requiresUserInteraction"] == true;
        let needs_person = insists.then(|| "Its server wants each call approved.".to_owned());
        Ok(Plan {
            needs_person,
            ..Plan::new(input.to_string(), [Access::Opaque])
        })
    }

    async fn run(&self, input: Value, context: &Context) -> Result<Output, ToolError> {
        let server = self.server.upgrade().ok_or("Its server has been closed.")?;
        let call = async {
            let connection = server.connection().await?;
            let request = typed(json!({ "name": self.own_name, "arguments": input }))?;
            let result = connection.service.call_tool(request).await;
            let result = result.map_err(|error| connection.explain(&error));
            server.check(result).await.map(|result| json!(result))
        };
        let result = tokio::select! {
            result = Box::pin(call) => result?,
            why = overdue(&server) => return Err(format!("The MCP server {} {why}.", server.name()).into()),
            () = context.cancel.cancelled() => return Err("The user interrupted this call, which may have been done.".into()),
        };
        let max_chars = self.meta["anthropic/maxResultSizeChars"]
            .as_u64()
            .map(|chars| chars.min(MAX_RESULT_CHARS));
        let (failed, structured) = (
            result["isError"] == true,
            result.get("structuredContent").cloned(),
        );
        let content =
            content::for_model(result["content"].clone(), structured, max_chars, context).await?;
        Ok(Output {
            content,
            failed,
            detail: Detail::None,
            ..Output::default()
        })
    }
}

/// Returns when a call has taken too long in all, or has shown no sign of life for too long.
async fn overdue(server: &Server) -> String {
    let entry = &server.definition.entry;
    let chosen = entry
        .timeout
        .map(|millis| Duration::from_millis(millis.max(1000)));
    let total = chosen.or(server.agent.workspace().env.millis("MCP_TOOL_TIMEOUT"));
    let idle = Duration::from_secs(if entry.r#type.is_remote() { 300 } else { 1800 });
    if let Some(total) = total {
        tokio::time::sleep(total).await;
        return format!("gave no answer within {} s", total.as_secs_f32());
    }
    while tokio::time::timeout(idle, server.progress.notified())
        .await
        .is_ok()
    {}
    format!("was silent for {} minutes", idle.as_secs() / 60)
}
