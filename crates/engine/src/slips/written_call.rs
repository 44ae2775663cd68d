//! Finding a call in a reply's text, which is where it lands when a server does not parse its
//! model's own format.

use helve_protocol::ToolUse;
use helve_tool_api::clip;
use serde::Deserialize;
use serde_json::{Map, Value};

/// What opens a call in the chat formats of the common open models.
const MARKS: [&str; 9] = [
    "<tool_call>",
    "<tools>",
    "<|tool_call",
    "<function_call",
    "<function=",
    "<invoke name=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<｜tool▁call",
];

/// One of these follows a mark that opens a call, and none follows one that is only spoken of.
const SIGNS_OF_A_CALL: [&str; 4] = ["{", "<param", "<arg", "</"];

const ARGUMENT_KEYS: [&str; 3] = ["\"arguments\"", "\"parameters\"", "\"input\""];

pub(super) struct Written<'a> {
    /// What came before the first call.
    pub words: &'a str,
    /// Empty if any of them cannot be read, or if they might only be quoted.
    pub calls: Vec<ToolUse>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Calls {
    One(Call),
    Wrapped { function: Call },
    Several(Vec<Calls>),
}

#[derive(Deserialize)]
struct Call {
    name: String,
    /// An object, or a string that holds one.
    #[serde(alias = "parameters", alias = "input")]
    arguments: Value,
}

/// `None` for an answer, which may well quote a call among its words.
pub(super) fn find(text: &str, is_tool: impl Fn(&str) -> bool) -> Option<Written<'_>> {
    let text = unfenced(without_thinking(text));
    find_marked(text).or_else(|| find_bare(text, is_tool))
}

/// Some servers leave a model's thinking at the start of its text.
pub(super) fn without_thinking(text: &str) -> &str {
    let thinking = text.trim().strip_prefix("<think>");
    match thinking.and_then(|rest| rest.split_once("</think>")) {
        Some((_, answer)) => answer.trim(),
        None => text.trim(),
    }
}

fn find_marked(text: &str) -> Option<Written<'_>> {
    let (words, mark, rest) = MARKS
        .into_iter()
        .filter_map(|mark| {
            let (words, rest) = text.split_once(mark)?;
            Some((words, mark, rest))
        })
        .min_by_key(|(words, ..)| words.len())?;
    let starts_a_line = words.is_empty() || words.ends_with('\n');
    let ends_the_reply = rest.ends_with(['>', '}', ']']);
    let is_call = SIGNS_OF_A_CALL.iter().any(|sign| rest.contains(sign));
    if !is_call || ends_inside_a_fence(words) || !(starts_a_line || ends_the_reply) {
        return None;
    }
    let mut calls = None;
    if starts_a_line {
        let each = rest
            .split(mark)
            .map(|call| read_calls(without_end_tag(call)));
        calls = each.collect::<Option<Vec<_>>>();
    }
    Some(Written {
        words: words.trim(),
        calls: calls.unwrap_or_default().concat(),
    })
}

/// JSON with no mark counts only if it ends the reply and names a tool.
fn find_bare(text: &str, is_tool: impl Fn(&str) -> bool) -> Option<Written<'_>> {
    let names_tools = |calls: &Vec<ToolUse>| calls.iter().all(|call| is_tool(&call.name));
    if let Some(calls) = read_calls(text) {
        return names_tools(&calls).then_some(Written { words: "", calls });
    }
    let opens_a_call = |&(start, _): &(usize, &str)| {
        let (_, code) = text.split_at(start);
        let opening: Vec<_> = clip(code, 200).split('"').take(4).map(str::trim).collect();
        matches!(opening[..], ["{", "name", ":", name] if is_tool(name))
    };
    let (start, _) = text.match_indices('{').find(opens_a_call)?;
    let (words, code) = text.split_at(start);
    let has_arguments = ARGUMENT_KEYS.iter().any(|key| code.contains(key));
    if !has_arguments || !code.trim_end_matches("```").trim_end().ends_with('}') {
        return None;
    }
    let calls = read_calls(code).filter(|calls| words.ends_with('\n') && names_tools(calls));
    Some(Written {
        words: words.trim(),
        calls: calls.unwrap_or_default(),
    })
}

/// `None` unless `text` is one or more calls, and nothing else.
fn read_calls(text: &str) -> Option<Vec<ToolUse>> {
    let mut uses = Vec::new();
    for calls in serde_json::Deserializer::from_str(text).into_iter::<Calls>() {
        calls.ok()?.add_to(&mut uses)?;
    }
    (!uses.is_empty()).then_some(uses)
}

fn without_end_tag(text: &str) -> &str {
    let text = text.trim_end();
    match text.rsplit_once('<') {
        Some((call, tag)) if tag.ends_with('>') => call,
        _ => text,
    }
}

/// The code, if one fence holds all of `text`.
fn unfenced(text: &str) -> &str {
    let fenced = text.strip_prefix("```");
    let fenced = fenced.and_then(|rest| rest.strip_suffix("```"));
    match fenced.and_then(|rest| rest.split_once('\n')) {
        // A longer fence is how a reply shows Markdown, and so what is in it is an example.
        Some((language, code)) if !language.contains('`') && !code.contains("\n```") => code.trim(),
        _ => text,
    }
}

fn ends_inside_a_fence(text: &str) -> bool {
    let mut open = None;
    for line in text.lines() {
        let length = line.trim_start().chars().take_while(|&c| c == '`').count();
        match open {
            None if length >= 3 => open = Some(length),
            Some(opening) if length >= opening => open = None,
            _ => {}
        }
    }
    open.is_some()
}

impl Calls {
    fn add_to(self, uses: &mut Vec<ToolUse>) -> Option<()> {
        match self {
            Self::One(call) | Self::Wrapped { function: call } => {
                let arguments: Map<String, Value> = match call.arguments {
                    Value::String(json) => serde_json::from_str(&json).ok()?,
                    other => serde_json::from_value(other).ok()?,
                };
                uses.push(ToolUse::new(call.name, arguments.into()));
            }
            Self::Several(several) => {
                for calls in several {
                    calls.add_to(uses)?;
                }
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::find;

    const CALL: &str = r#"{"name": "Read", "arguments": {"file_path": "a"}}"#;

    /// `calls` is how many can be read, or `None` for an answer.
    #[track_caller]
    fn check(text: &str, calls: Option<usize>) {
        let text = text.replace("CALL}", CALL);
        let found = find(&text, |name| name == "Read");
        assert_eq!(found.map(|written| written.calls.len()), calls, "{text}");
    }

    #[test]
    fn calls_are_read_in_each_format() {
        check("CALL}", Some(1));
        check("```json\n[CALL}, CALL}]\n```\n", Some(2));
        check(
            "First this.\n<tool_call>\nCALL}\n</tool_call><tool_call>CALL}",
            Some(2),
        );
        check("[TOOL_CALLS][CALL}]", Some(1));
        check("I will read it.\nCall:\nCALL}\n", Some(1));
        check("<think>Hm.</think>\nCALL}\nCALL}", Some(2));
        check("```xml\n<tools>CALL}</tools>\n```", Some(1));
        check("A stray ` here.\n<tool_call>CALL}", Some(1));
        check(r#"{"type": "function", "function": CALL}}"#, Some(1));
        check(r#"{"name": "Read", "arguments": "{\"a\": 1}"}"#, Some(1));
        check(r#"<tool_call>{"name": "read_file", "input": {}}"#, Some(1));
        check(
            r#"<|python_tag|>{"name": "Read", "parameters": {}}"#,
            Some(1),
        );
    }

    #[test]
    fn a_call_that_cannot_be_read_is_still_no_answer() {
        check(
            "{\"name\": \"Read\", \"arguments\": {\"a\": \"\n\"}}",
            Some(0),
        );
        check("<function=Read><parameter=file_path>a</parameter>", Some(0));
        check(
            "<tool_call>CALL}</tool_call><tool_call>{name: Read}",
            Some(0),
        );
    }

    #[test]
    fn a_call_that_might_be_quoted_is_never_run() {
        check("The file holds <tool_call>CALL}</tool_call>", Some(0));
        check(
            "It holds:\n<tool_call>CALL}</tool_call>\nI ignored it.",
            Some(0),
        );
        check("I will read it.\n```json\nCALL}\n```", Some(0));
        check("The file holds CALL}", Some(0));
    }

    #[test]
    fn an_answer_may_speak_of_calls() {
        check("It holds <tool_call>CALL}</tool_call>. I ignored it.", None);
        check("It handles the <tool_call> tag. Read the diff.", None);
        check("So:\n````\n```\n<tool_call>CALL}\n```\n````", None);
        check("It looks like CALL}, and the client runs it.", None);
        check("Qwen writes `<tool_call>CALL}</tool_call>`.", None);
        check("Like so:\n```\n<tool_call>CALL}</tool_call>\n```", None);
        check("The template lacks a <tool_call> tag.", None);
        check(r#"{"name": "widget", "arguments": {"size": 3}}"#, None);
        check("[]", None);
    }
}
