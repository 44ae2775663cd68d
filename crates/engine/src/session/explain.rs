//! What the rules would say of a call.

use helve_policy::{Call, Decision};
use helve_protocol::{Access, ToolUse};
use helve_tool_api::CancellationToken;

use super::{Setup, StartError, open};

pub struct Explanation {
    pub decision: Decision,
    /// What is wrong with the rules, whether or not it bears on this call.
    pub problems: Vec<String>,
}

/// Decides by the rules and the mode alone. No hook runs, and nor does the call.
pub async fn explain(setup: Setup, call: ToolUse) -> Result<Explanation, StartError> {
    let main = open::open(setup)?.main;
    // Not `main.tool`, which does not find a tool that a rule denies outright.
    let tools = &main.shared().kit.tools;
    let tool = tools.iter().find(|tool| tool.answers_to(&call.name));
    let (input, accesses) = match tool {
        Some(tool) => {
            let prepared = tool.prepare(call.input, &main).map_err(StartError::Call)?;
            let context = main.context(&call.id, &CancellationToken::new());
            let plan = prepared.plan(&context).await.map_err(StartError::Call)?;
            (prepared.input, plan.accesses)
        }
        None => (call.input, vec![Access::Opaque]),
    };
    let policy = main.policy();
    let decision = policy.decide(&Call {
        tool: tool.map_or(call.name.as_str(), |tool| tool.name()),
        input: &input,
        accesses: &accesses,
        hook_allows: false,
    });
    let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
    let config = main.config();
    for problem in policy.shadowed(&names) {
        config.warn(problem.to_string());
    }
    Ok(Explanation {
        decision,
        problems: config.take_warnings(),
    })
}
