//! `@path` and `@server:uri` in a prompt.

use helve_config::{Mention, mentions};
use helve_protocol::{Authority, Block, ToolUse, text_of};
use helve_tool_api::{AnyTool, CancellationToken, Host, Output, ToolError};

use super::Agent;
use crate::gate::{self, CallOptions};
use crate::journal::reminder;

const MAX_ATTACHMENTS: usize = 50;

impl Agent {
    pub(super) async fn attach_mentions(
        &self,
        text: &str,
        authority: Authority,
        cancel: &CancellationToken,
    ) -> Vec<Output> {
        let mut mentions = mentions(text);
        if mentions.is_empty() || self.config().env.is_on("CLAUDE_CODE_DISABLE_FILE_MENTIONS") {
            return Vec::new();
        }
        mentions.dedup();
        let mut attached = Vec::new();
        for (name, call) in mentions
            .iter()
            .filter_map(|it| self.call_to_attach(it))
            .take(MAX_ATTACHMENTS)
        {
            let mut output = match call {
                Ok(call) => {
                    gate::pass(self, call, CallOptions::quiet(authority), cancel)
                        .await
                        .output
                }
                Err(refusal) => refusal.into(),
            };
            if output.failed {
                let why = text_of(&output.content);
                output.content = vec![reminder(&format!(
                    "{name} was mentioned, and is not attached. {why}"
                ))];
            } else {
                output.content.insert(
                    0,
                    Block::text(format!("[Attached, because it was mentioned: {name}]")),
                );
            }
            attached.push(output);
        }
        attached
    }

    /// The name of what is mentioned, and the call that shows it.
    fn call_to_attach(&self, mention: &Mention) -> Option<(String, Result<ToolUse, ToolError>)> {
        let Some((path, lines)) = mention.locate(&self.cwd(), &self.workspace().places.home) else {
            let name = mention.without_punctuation();
            let call = self
                .shared
                .extensions
                .iter()
                .find_map(|extension| extension.call_to_attach(name))?;
            return Some((name.to_owned(), Ok(call)));
        };
        let call = |tool: &AnyTool| {
            Some(ToolUse::new(
                tool.name(),
                tool.input_to_attach(&path, lines.clone())?,
            ))
        };
        let (call, denied) = (
            self.tools().iter().find_map(call)?,
            self.policy().read_filter(),
        );
        let is_denied =
            denied.hides(&path) || path.canonicalize().is_ok_and(|real| denied.hides(&real));
        Some((
            path.to_string(),
            if is_denied {
                Err("A rule denies reading it.".into())
            } else {
                Ok(call)
            },
        ))
    }
}
