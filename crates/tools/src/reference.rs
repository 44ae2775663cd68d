//! The tools as a page of the manual.

use helve_tool_api::AnyTool;
use serde_json::Value;

const INTRODUCTION: &str = "# Tool reference

Each tool as a model is told of it. `helve tool --reference` prints this page.
To run one call yourself: `helve tool Read '{\"file_path\": \"README.md\"}'`.";

pub fn reference(tools: &[AnyTool]) -> String {
    let section = |tool: &AnyTool| {
        let spec = tool.spec();
        let required = spec.input_schema["required"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let row = |(name, property): (&String, &Value)| {
            let mark = if required.iter().any(|other| other == name) {
                ""
            } else {
                ", optional"
            };
            let kind = property["type"].as_str().unwrap_or("any");
            let meaning = property["description"]
                .as_str()
                .unwrap_or_default()
                .replace('\n', " ")
                .replace('|', "\\|");
            format!("\n| `{name}` | {kind}{mark} | {meaning} |")
        };
        let rows: String = spec.input_schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(row)
            .collect();
        let head = if rows.is_empty() {
            ""
        } else {
            "\n\n| Parameter | Type | Meaning |\n|-|-|-|"
        };
        format!("\n\n## {}\n\n{}{head}{rows}", spec.name, spec.description)
    };
    INTRODUCTION.to_owned() + &tools.iter().map(section).collect::<String>()
}
