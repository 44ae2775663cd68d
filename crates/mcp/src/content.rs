//! What a server returns, as blocks that a model's API is sure to accept.

use std::error::Error;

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
    // Pictures are decoded, and long text is saved.
    blocking(move || Ok(convert_all(&items, structured, max_chars, &workspace))).await
}

/// All the text as one block, and then the pictures.
fn convert_all(
    items: &Value,
    structured: Option<Value>,
    max_chars: Option<u64>,
    workspace: &Workspace,
) -> Vec<Block> {
    let mut texts = Vec::new();
    let mut pictures = Vec::new();
    for item in items.as_array().into_iter().flatten() {
        let item = item.get("resource").unwrap_or(item);
        match convert(item, pictures.len() < MAX_PICTURES, workspace) {
            Block::Text { text } => texts.push(text),
            picture => pictures.push(picture),
        }
    }
    // Servers are meant to repeat structured content as text, and not all do.
    if let Some(value) = structured
        && !value.is_null()
        && !texts.iter().any(|text| spells(text, &value))
    {
        texts.push(value.to_string());
    }
    let text = within_limit(texts.join("\n"), max_chars, workspace);
    [Block::text(text)].into_iter().chain(pictures).collect()
}

fn spells(text: &str, value: &Value) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
}

/// The tool's own limit, if it has one, stands in for the limit in tokens.
fn within_limit(text: String, max_chars: Option<u64>, workspace: &Workspace) -> String {
    let max_tokens = workspace
        .env
        .parse("MAX_MCP_OUTPUT_TOKENS")
        .unwrap_or(MAX_TOKENS);
    let max_chars = match max_chars {
        Some(chars) => chars,
        None if estimate_tokens(&text) <= max_tokens => return text,
        // Text with more tokens than this has more characters too, and so goes to a file.
        None => max_tokens,
    };
    save_long_text(text, max_chars.try_into().unwrap_or(usize::MAX), workspace)
}

fn convert(item: &Value, may_be_picture: bool, workspace: &Workspace) -> Block {
    let field = |key: &str| item[key].as_str();
    if let Some(text) = field("text") {
        return Block::text(text);
    }
    let Some(encoded) = field("data").or(field("blob")) else {
        let uri = field("uri").unwrap_or_default();
        let description = field("description").unwrap_or_default();
        return Block::text(format!("[A resource: {uri} {description}]"));
    };
    let kind = field("mimeType").unwrap_or("binary data");
    convert_binary(encoded, kind, may_be_picture, workspace)
        .unwrap_or_else(|why| Block::text(format!("[{kind}, left out because {why}]")))
}

/// A picture is shown, and anything else is saved for the model to open with a command.
fn convert_binary(
    encoded: &str,
    kind: &str,
    may_be_picture: bool,
    workspace: &Workspace,
) -> Result<Block, Box<dyn Error>> {
    let bytes = BASE64_STANDARD.decode(encoded.trim())?;
    if may_be_picture && kind.starts_with("image/") && kind != "image/svg+xml" {
        return Ok(helve_media::prepare_picture(&bytes)?.block);
    }
    // The type is the server's to choose, and must not shape the path.
    let extension = kind
        .rsplit('/')
        .next()
        .filter(|subtype| subtype.chars().all(|c| c.is_ascii_alphanumeric()));
    let (_, path) = workspace.new_file("mcp", extension.unwrap_or("bin"));
    helve_files::write_private(&path, &bytes)?;
    Ok(Block::text(format!("[{kind}, saved in {path}]")))
}
