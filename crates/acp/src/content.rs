//! What the editor sends, as helve takes it.

use agent_client_protocol::v1::schema::{
    ContentBlock, EmbeddedResourceResource, HttpHeader, McpServer,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use helve_protocol::{Block, Prompt};
use serde_json::{Map, Value, json};

pub(crate) fn prompt(items: Vec<ContentBlock>) -> Prompt {
    let mut content = Vec::new();
    let mut typed = String::new();
    for item in items {
        match item {
            ContentBlock::Text(item) => {
                typed += &item.text;
                content.push(Block::text(item.text));
            }
            ContentBlock::ResourceLink(link) => {
                let mention = mention(link.uri);
                typed += &mention;
                content.push(Block::text(mention));
            }
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    content.push(Block::text(format!(
                        "[Attached: {}]\n{}",
                        file.uri, file.text
                    )));
                }
                EmbeddedResourceResource::BlobResourceContents(file) => {
                    content.push(Block::text(format!("[Attached: {}]", file.uri)));
                    content.push(picture(&file.blob));
                }
                _ => content.push(left_out("helve does not know its kind")),
            },
            ContentBlock::Image(image) => content.push(picture(&image.data)),
            _ => content.push(left_out("helve takes only text and pictures")),
        }
    }
    Prompt {
        typed,
        ..Prompt::new(content)
    }
}

/// A link to a file becomes an `@` mention, which attaches it.
fn mention(uri: String) -> String {
    match url::Url::parse(&uri)
        .ok()
        .and_then(|url| url.to_file_path().ok())
    {
        Some(path) => format!(" @\"{}\" ", path.display()),
        None => uri,
    }
}

fn picture(base64: &str) -> Block {
    let bytes = match BASE64_STANDARD.decode(base64) {
        Ok(bytes) => bytes,
        Err(error) => return left_out(error),
    };
    helve_media::prepare_picture(&bytes).map_or_else(left_out, |picture| picture.block)
}

fn left_out(why: impl std::fmt::Display) -> Block {
    Block::text(format!("[An attachment is left out, because {why}.]"))
}

/// In the shape of `.mcp.json`.
pub(crate) fn servers(listed: Vec<McpServer>) -> Value {
    let remote = |kind: &str, url: String, headers: Vec<HttpHeader>| {
        let headers: Value = headers.into_iter().map(|it| (it.name, it.value)).collect();
        json!({ "type": kind, "url": url, "headers": headers })
    };
    let mut by_name = Map::new();
    for server in listed {
        let (name, entry) = match server {
            McpServer::Http(it) => (it.name, remote("http", it.url, it.headers)),
            McpServer::Sse(it) => (it.name, remote("sse", it.url, it.headers)),
            McpServer::Stdio(it) => {
                let env: Value = it.env.into_iter().map(|it| (it.name, it.value)).collect();
                let command = it.command.to_string_lossy();
                (
                    it.name,
                    json!({ "command": command, "args": it.args, "env": env }),
                )
            }
            _ => {
                tracing::warn!("the editor names a server of a kind that helve did not offer");
                continue;
            }
        };
        by_name.insert(name, entry);
    }
    json!({ "mcpServers": by_name })
}
