//! What a server returns, as blocks that a model's API is sure to accept.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use helve_protocol::{Block, estimate_tokens};
use helve_tool_api::{Context, ToolError, Workspace, blocking, save_long_text};
use serde_json::Value;

const MAX_TOKENS: u64 = 25_000;
const MAX_PICTURES: usize = 20;

/// `items` is a list of content items, or of a resource's contents.
pub(crate) async fn for_model(
    items: Value,
    structured: Option<Value>,
    max_chars: Option<u64>,
    context: &Context,
) -> Result<Vec<Block>, ToolError> {
    let workspace = context.workspace().clone();
    blocking(move || {
        let (mut texts, mut pictures) = (Vec::new(), Vec::new());
        for item in items.as_array().into_iter().flatten() {
            match convert(
                item.get("resource").unwrap_or(item),
                pictures.len() < MAX_PICTURES,
                &workspace,
            ) {
                Block::Text { text } => texts.push(text),
                picture => pictures.push(picture),
            }
        }
        // Servers are meant to repeat structured content as text, and not all do.
        let is_repeated = |value: &Value| {
            texts
                .iter()
                .any(|text| serde_json::from_str::<Value>(text).is_ok_and(|it| it == *value))
        };
        let structured = structured.filter(|value| !value.is_null() && !is_repeated(value));
        texts.extend(structured.map(|value| value.to_string()));

        let text = texts.join("\n");
        let max_tokens = workspace
            .env
            .parse("MAX_MCP_OUTPUT_TOKENS")
            .unwrap_or(MAX_TOKENS);
        let by_tokens = if estimate_tokens(&text) > max_tokens {
            max_tokens
        } else {
            u64::MAX
        };
        let text = save_long_text(
            text,
            max_chars
                .unwrap_or(by_tokens)
                .try_into()
                .unwrap_or(usize::MAX),
            &workspace,
        );
        Ok([Block::text(text)].into_iter().chain(pictures).collect())
    })
    .await
}

fn convert(item: &Value, may_be_picture: bool, workspace: &Workspace) -> Block {
    let (text, kind) = (
        |key: &str| item[key].as_str(),
        item["mimeType"].as_str().unwrap_or("binary data"),
    );
    if let Some(text) = text("text") {
        return Block::text(text);
    }
    let Some(encoded) = text("data").or(text("blob")) else {
        return Block::text(format!(
            "[A resource: {} {}]",
            text("uri").unwrap_or_default(),
            text("description").unwrap_or_default()
        ));
    };
    let converted = BASE64_STANDARD
        .decode(encoded.trim())
        .map_err(|error| error.to_string())
        .and_then(|bytes| {
            if kind.starts_with("image/") && kind != "image/svg+xml" && may_be_picture {
                return Ok(helve_media::prepare_picture(&bytes)?.block);
            }
            let extension = kind
                .rsplit('/')
                .next()
                .filter(|it| it.chars().all(|c| c.is_ascii_alphanumeric()));
            let (_, path) = workspace.new_file("mcp", extension.unwrap_or("bin"));
            let saved = helve_files::create_private_dir(&workspace.scratch_dir)
                .and_then(|()| std::fs::write(&path, bytes));
            saved
                .map(|()| Block::text(format!("[{kind}, saved in {path}]")))
                .map_err(|error| error.to_string())
        });
    converted.unwrap_or_else(|why| Block::text(format!("[{kind}, left out because {why}]")))
}
