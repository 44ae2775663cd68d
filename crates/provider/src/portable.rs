//! Names, ids and references in forms that every API takes.

use std::borrow::Cow;

use helve_protocol::Block;
use xxhash_rust::xxh3::xxh3_64;

use crate::Api;

const MAX_ID_LENGTH: usize = 40;
const SHORT_ID_LENGTH: usize = 9;

/// A model can call a tool by any name, but APIs take only some names back. One that is too long
/// ends in a hash, by which `Draft` finds its tool again.
pub(crate) fn portable_name(name: &str, api: Api) -> String {
    let limit = if api == Api::Anthropic { 128 } else { 64 };
    let plain = name.chars().map(|c| if is_portable(c) { c } else { '_' });
    if name.len() <= limit {
        return plain.collect();
    }
    let ending = format!("_{:08x}", xxh3_64(name.as_bytes()) >> 32);
    let start: String = plain.take(limit - ending.len()).collect();
    start + &ending
}

pub(crate) fn portable_id(id: &str) -> Cow<'_, str> {
    if (1..=MAX_ID_LENGTH).contains(&id.len()) && id.chars().all(is_portable) {
        return id.into();
    }
    format!("call_{:016x}", xxh3_64(id.as_bytes())).into()
}

/// Nine letters and digits, which is all that Mistral's older tokenizers take.
pub(crate) fn short_id(id: &str) -> Cow<'_, str> {
    if id.len() == SHORT_ID_LENGTH && id.chars().all(|c| c.is_ascii_alphanumeric()) {
        return id.into();
    }
    let mut generator = fastrand::Rng::with_seed(xxh3_64(id.as_bytes()));
    let letters = std::iter::repeat_with(|| generator.alphanumeric());
    letters.take(SHORT_ID_LENGTH).collect()
}

/// A result's content, with its tool references put in words.
pub(crate) fn references_as_text(content: &[Block]) -> Cow<'_, [Block]> {
    if references_in(content).next().is_none() {
        return content.into();
    }
    let in_words = |block: &Block| match block {
        Block::ToolReference { tool_name } => {
            Block::text(format!("{tool_name} is now among your tools."))
        }
        other => other.clone(),
    };
    content.iter().map(in_words).collect()
}

/// The names of the tools that a result's content refers to.
pub(crate) fn references_in(content: &[Block]) -> impl Iterator<Item = &str> {
    content.iter().filter_map(|block| match block {
        Block::ToolReference { tool_name } => Some(tool_name.as_str()),
        _ => None,
    })
}

fn is_portable(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
