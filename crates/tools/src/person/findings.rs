use helve_protocol::Detail;
use helve_tool_api::{Attendance, Context, Output, Plan, Tool, ToolError, Traits, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) struct ReportFindings;

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Input {
    findings: Vec<Finding>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Finding {
    /// Relative to the project.
    file: String,
    line: Option<u64>,
    /// What is wrong, in one sentence.
    summary: String,
    /// An input or a state, and what then goes wrong.
    failure_scenario: String,
    /// Such as correctness, security or performance.
    category: Option<String>,
    /// high, medium or low.
    severity: Option<String>,
}

#[async_trait]
impl Tool for ReportFindings {
    type Input = Input;

    fn name(&self) -> &str {
        "ReportFindings"
    }

    fn description(&self) -> &str {
        include_str!("findings.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn only_reads(&self, _: &Input) -> bool {
        true
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        let is_blank = |finding: &Finding| {
            [&finding.file, &finding.summary, &finding.failure_scenario]
                .iter()
                .any(|text| text.trim().is_empty())
        };
        if let Some(index) = input.findings.iter().position(is_blank) {
            return Err(format!(
                "findings[{index}] needs a `file`, a `summary` and a `failure_scenario`."
            )
            .into());
        }
        Ok(Plan::new(count(input), []))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let is_seen = context.workspace().attendance == Attendance::Person && context.is_main();
        let advice = if is_seen {
            ""
        } else {
            " Your last reply is all that is read here, so list them in it too."
        };
        Ok(Output::text(format!("Reported {}.{advice}", count(&input)))
            .with_detail(Detail::Json(json!(input))))
    }
}

fn count(input: &Input) -> String {
    match input.findings.len() {
        0 => "no findings".to_owned(),
        1 => "1 finding".to_owned(),
        count => format!("{count} findings"),
    }
}
