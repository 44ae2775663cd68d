//! Finding a call in a reply's text, which is where it lands when a server does not parse its
//! model's own format.

use helve_protocol::ToolUse;
use serde::Deserialize;
use serde_json::{Map, Value};

/// What opens a call in the chat formats of the common open models.
const MARKS: [&str; 8] = [
    "<tool_call>",
    "<|tool_call",
    "<function_call",
    "<function=",
    "<invoke name=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<｜tool▁call",
];

pub(super) struct Written<'a> {
    /// What came before the first call.
    pub words: &'a str,
    /// Empty if any of them cannot be read.
    pub calls: Vec<ToolUse>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Calls {
    One(Call),
    Several(Vec<Call>),
}

#[derive(Deserialize)]
struct Call {
    name: String,
    #[serde(alias = "parameters", alias = "input")]
    arguments: Map<String, Value>,
}

/// `None` for an answer, which may well quote a call among its words.
pub(super) fn find(text: &str, is_tool: impl Fn(&str) -> bool) -> Option<Written<'_>> {
    if let Ok(calls) = serde_json::from_str::<Calls>(unfenced(text)) {
        let calls = calls.into_uses();
        let are_known = !calls.is_empty() && calls.iter().all(|call| is_tool(&call.name));
        return are_known.then_some(Written { words: "", calls });
    }
    let (words, mark, rest) = MARKS
        .into_iter()
        .filter_map(|mark| {
            let (words, rest) = text.split_once(mark)?;
            Some((words, mark, rest))
        })
        .min_by_key(|(words, ..)| words.len())?;
    let is_quoted = words.matches('`').count() % 2 == 1;
    let mut names = rest.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    if is_quoted || !names.any(&is_tool) {
        return None;
    }
    let calls: Option<Vec<_>> = rest.split(mark).map(leading_calls).collect();
    Some(Written {
        words: words.trim(),
        calls: calls.into_iter().flatten().flatten().collect(),
    })
}

/// The JSON at the start of `text`, whatever closes it.
fn leading_calls(text: &str) -> Option<Vec<ToolUse>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Calls>();
    Some(values.next()?.ok()?.into_uses())
}

fn unfenced(text: &str) -> &str {
    let fenced = text.trim().strip_prefix("```");
    let fenced = fenced.and_then(|rest| rest.strip_suffix("```"));
    match fenced.and_then(|rest| rest.split_once('\n')) {
        Some((_language, code)) => code,
        None => text,
    }
}

impl Calls {
    fn into_uses(self) -> Vec<ToolUse> {
        let calls = match self {
            Self::One(call) => vec![call],
            Self::Several(calls) => calls,
        };
        calls
            .into_iter()
            .map(|call| ToolUse::new(call.name, call.arguments.into()))
            .collect()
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
        check(
            r#"<|python_tag|>{"name": "Read", "parameters": {}}"#,
            Some(1),
        );
    }

    #[test]
    fn a_call_that_cannot_be_read_is_still_no_answer() {
        check("<function=Read><parameter=file_path>a</parameter>", Some(0));
        check(
            "<tool_call>CALL}</tool_call><tool_call>{name: Read}",
            Some(0),
        );
    }

    #[test]
    fn an_answer_may_speak_of_calls() {
        check("It looks like CALL}, and the client runs it.", None);
        check("Qwen writes `<tool_call>CALL}</tool_call>`.", None);
        check("Like so:\n```\n<tool_call>CALL}</tool_call>\n```", None);
        check("The template lacks a <tool_call> tag.", None);
        check(r#"{"name": "widget", "arguments": {"size": 3}}"#, None);
        check("[]", None);
    }
}
