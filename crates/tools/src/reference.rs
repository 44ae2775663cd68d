//! The tools as a page of the manual.

use helve_tool_api::AnyTool;
use serde_json::Value;

const INTRODUCTION: &str = "# Tool reference

Each tool as a model is told of it. `helve tool --reference` prints this page.
To run one call yourself: `helve tool Read '{\"file_path\": \"README.md\"}'`.";

/// The page, in Markdown.
pub fn reference(tools: &[AnyTool]) -> String {
    let mut page = INTRODUCTION.to_owned();
    for tool in tools {
        let spec = tool.spec();
        page += &format!("\n\n## {}\n\n{}", spec.name, spec.description);
        page += &parameter_table(&spec.input_schema);
    }
    page
}

fn parameter_table(schema: &Value) -> String {
    let properties = match schema["properties"].as_object() {
        Some(properties) if !properties.is_empty() => properties,
        _ => return String::new(),
    };
    let required = schema["required"].as_array();
    let mut table = "\n\n| Parameter | Type | Meaning |\n|-|-|-|".to_owned();
    for (name, property) in properties {
        let is_required = required.is_some_and(|names| names.iter().any(|other| other == name));
        let mark = if is_required { "" } else { ", optional" };
        let kind = property["type"].as_str().unwrap_or("any");
        let meaning = property["description"]
            .as_str()
            .unwrap_or_default()
            .replace('\n', " ")
            .replace('|', "\\|");
        table += &format!("\n| `{name}` | {kind}{mark} | {meaning} |");
    }
    table
}
