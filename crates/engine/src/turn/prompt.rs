//! Taking a prompt into the conversation.

use helve_protocol::{Authority, Event, HookEvent, Prompt, TurnEnd, text_of};
use helve_tool_api::{Host, Output};
use helve_transcript::Entry;
use serde_json::json;

use super::{Turn, unless_cancelled};
use crate::lock;

impl Turn<'_> {
    /// Returns whether the model is to answer it.
    pub(super) async fn accept(&mut self, prompt: Prompt) -> Result<bool, TurnEnd> {
        let (agent, cancel) = (self.agent, self.cancel);
        let mut ruling = Default::default();
        if agent.agent().is_none() {
            lock(&agent.state).turn.prompt_id = Some(prompt.id);
            let fields = || json!({ "prompt": text_of(&prompt.content) });
            ruling = unless_cancelled(
                cancel,
                agent.fire_lazily(HookEvent::UserPromptSubmit, None, fields),
            )
            .await?;
            if let Some(reason) = ruling.objection() {
                return Err(TurnEnd::StoppedByHook(reason.to_owned()));
            }
            let mut extensions = agent.shared.extensions.iter();
            extensions
                .try_for_each(|extension| extension.admit(&prompt, agent))
                .map_err(TurnEnd::failed)?;
        }
        let expansion = unless_cancelled(cancel, self.expand(&prompt)).await??;
        let attachments = agent
            .attachments(&prompt.typed, Authority::User, cancel)
            .await;
        self.make_room(&prompt.content).await?;
        unless_cancelled(cancel, agent.brief_fully("session_start")).await?;
        self.read_notes();

        agent.record(Entry::Prompt {
            id: prompt.id,
            time: jiff::Timestamp::now(),
            content: prompt.content.clone(),
        });
        agent.emit(Event::PromptAccepted(prompt));
        let is_answered = expansion.as_ref().is_some_and(|output| output.ends_turn);
        if let Some(answer) = expansion.as_ref().filter(|_| is_answered) {
            self.summary.answer = text_of(&answer.content);
            agent.emit(Event::info(&self.summary.answer));
        }
        for Output {
            content,
            seen,
            touched,
            ..
        } in expansion.into_iter().chain(attachments)
        {
            agent.record(Entry::Note {
                content,
                topic: None,
                seen,
            });
            if let Some(file) = touched {
                unless_cancelled(cancel, agent.touch(&file)).await?;
            }
        }
        agent.note_context(HookEvent::UserPromptSubmit, &ruling);
        if let Some(title) = ruling
            .specific
            .get("sessionTitle")
            .and_then(|title| title.as_str())
        {
            agent.record(Entry::Title {
                title: title.to_owned(),
            });
        }
        Ok(!is_answered)
    }

    /// What a slash command stands for. A name that nothing knows is left as the text that it is.
    async fn expand(&self, prompt: &Prompt) -> Result<Option<Output>, TurnEnd> {
        let Some((name, arguments)) = prompt.slash_command() else {
            return Ok(None);
        };
        let agent = self.agent;
        let kind = if name.starts_with("mcp__") {
            "mcp_prompt"
        } else {
            "slash_command"
        };
        let fields = || json!({ "command_name": name, "expansion_type": kind, "command_args": arguments, "prompt": prompt.typed });
        let ruling = agent
            .fire_lazily(HookEvent::UserPromptExpansion, Some(name), fields)
            .await;
        if let Some(reason) = ruling.objection() {
            return Err(TurnEnd::StoppedByHook(reason.to_owned()));
        }
        ruling
            .context
            .into_iter()
            .for_each(|text| agent.post(text, false));
        let context = agent.context(&prompt.id.to_string(), self.cancel);
        for extension in &agent.shared.extensions {
            if let Some(expansion) = extension.expand(name, arguments, &context).await {
                return expansion
                    .map(Some)
                    .map_err(|error| TurnEnd::failed(error.0));
            }
        }
        Ok(None)
    }
}
