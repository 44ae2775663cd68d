//! A conversation with the scripted server, kept as an agent would keep it.

use std::sync::Arc;

use helve_protocol::{Block, Env, Message, Reply, Role, ToolResult, ToolSpec};
use helve_provider::{Client, Model, Models, Progress, ProviderError, Request, RequestOptions};
use serde_json::{Value, json};

use crate::server::{Answer, Server};

pub(crate) const KEY: &str = "made-up-key-0123456789";

pub(crate) struct Talk {
    pub server: Server,
    pub env: Env,
    pub models: Vec<Model>,
    pub messages: Vec<Arc<Message>>,
    pub tools: Vec<ToolSpec>,
    pub options: RequestOptions,
    pub progress: Vec<Progress>,
    client: Client,
}

impl Talk {
    /// `names` is a model and its fallbacks, a comma apart.
    pub(crate) async fn new(names: &str, answers: Vec<Answer>) -> Self {
        Self::with(&[], names, answers).await
    }

    pub(crate) async fn with(
        variables: &[(&str, &str)],
        names: &str,
        answers: Vec<Answer>,
    ) -> Self {
        let server = Server::start(answers).await;
        let usual = [
            ("ANTHROPIC_BASE_URL", server.address.as_str()),
            ("OPENAI_BASE_URL", &format!("{}/v1", server.address)),
            ("ANTHROPIC_API_KEY", KEY),
            ("OPENAI_API_KEY", KEY),
        ];
        let env = usual.iter().chain(variables).copied().collect();
        let mut talk = Self {
            server,
            env,
            models: Vec::new(),
            messages: vec![Arc::new(Message::user(vec![Block::text("Hello.")]))],
            tools: vec![tool("Read", false)],
            options: RequestOptions::default(),
            progress: Vec::new(),
            client: Client::default(),
        };
        talk.switch_to(names);
        talk
    }

    /// With the model `name`, whose provider is given the server's address on top of `settings`.
    pub(crate) async fn at(name: &str, mut settings: Value, answers: Vec<Answer>) -> Self {
        let mut talk = Self::new("sonnet", answers).await;
        let (provider, _) = name.split_once('/').unwrap();
        settings["providers"][provider]["baseUrl"] = format!("{}/v1", talk.server.address).into();
        let models = Models::new(
            talk.env.clone(),
            serde_json::from_value(settings).unwrap(),
            None,
        );
        talk.models = vec![models.resolve(Some(name)).unwrap()];
        talk
    }

    pub(crate) fn switch_to(&mut self, names: &str) {
        let models = Models::new(self.env.clone(), Default::default(), None);
        self.models = names
            .split(',')
            .map(|name| models.resolve(Some(name)).unwrap())
            .collect();
    }

    /// Keeps the reply, and answers it with its calls' results or a word.
    pub(crate) async fn ask(&mut self) -> Result<Reply, ProviderError> {
        let request = Request {
            system: &["Be brief.".to_owned()],
            tools: &self.tools,
            messages: &self.messages,
            options: &self.options,
        };
        let reply = self
            .client
            .complete(&self.models, request, &mut |step| self.progress.push(step))
            .await?;
        let said = Message {
            role: Role::Assistant,
            content: reply.content.clone(),
            model: Some(reply.model.clone()),
        };
        let results = said.calls().map(|call| {
            let content = vec![Block::text("done")];
            Block::ToolResult(ToolResult {
                tool_use_id: call.id.clone(),
                content,
                is_error: false,
            })
        });
        let mut answer: Vec<_> = results.collect();
        if answer.is_empty() {
            answer.push(Block::text("Go on."));
        }
        self.messages
            .extend([said, Message::user(answer)].map(Arc::new));
        Ok(reply)
    }

    pub(crate) fn bodies(&self) -> Vec<Value> {
        self.server
            .received()
            .into_iter()
            .map(|request| request.body)
            .collect()
    }

    /// The number and status of each retry announced.
    pub(crate) fn retries(&self) -> Vec<(u32, Option<u16>)> {
        let retry = |step: &Progress| match step {
            Progress::Retry {
                attempt, status, ..
            } => Some((*attempt, *status)),
            _ => None,
        };
        self.progress.iter().filter_map(retry).collect()
    }
}

pub(crate) fn tool(name: &str, deferred: bool) -> ToolSpec {
    ToolSpec {
        name: name.into(),
        description: "Reads.".into(),
        input_schema: json!({ "type": "object", "properties": {} }),
        deferred,
    }
}

/// The reply's calls as `[name, input]`.
pub(crate) fn calls(reply: &Reply) -> Value {
    let call = |block: &Block| match block {
        Block::ToolUse(call) => Some(json!([call.name, call.input])),
        _ => None,
    };
    reply.content.iter().filter_map(call).collect()
}
