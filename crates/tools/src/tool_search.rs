use helve_protocol::{Authority, Block, ToolUse, WindowSize};
use helve_tool_api::{
    Agent, AnyTool, Briefing, Context, Extension, Output, Plan, Tool, ToolError, Traits,
    async_trait,
};
use schemars::JsonSchema;
use serde::Deserialize;

const USUAL_RESULTS: usize = 5;
const MAX_RESULTS: usize = 30;

pub(crate) struct ToolSearch;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    query: String,
    max_results: Option<usize>,
}

#[async_trait]
impl Tool for ToolSearch {
    type Input = Input;

    fn name(&self) -> &str {
        "ToolSearch"
    }

    fn description(&self) -> &str {
        include_str!("tool_search.md")
    }

    fn traits(&self) -> Traits {
        Traits {
            loads_tools: true,
            ..Traits::default()
        }
    }

    fn suits(&self, agent: &Agent) -> bool {
        agent.workspace().env.switch("ENABLE_TOOL_SEARCH") != Some(false)
    }

    fn only_reads(&self, _: &Input) -> bool {
        true
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(&input.query, []))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        // The tool that is wanted may belong to a server that is still connecting.
        let wait = ToolUse::new("WaitForMcpServers", serde_json::json!({}));
        let mut found = search(&input, &context.tools(), context.window_size());
        if found.is_empty()
            && !context
                .call_tool(wait, Authority::User, &context.cancel)
                .await
                .failed
        {
            found = search(&input, &context.tools(), context.window_size());
        }
        if found.is_empty() {
            return Ok(Output::text(
                "No tool matches. Try other words, or a name from the list.",
            ));
        }
        let content = found
            .into_iter()
            .map(|tool_name| Block::ToolReference { tool_name })
            .collect();
        Ok(Output {
            content,
            ..Output::default()
        })
    }
}

impl Extension for ToolSearch {
    fn briefings(&self, agent: &Agent) -> Vec<Briefing> {
        let tools = agent.tools();
        let window = agent.window_size();
        let names: Vec<_> = tools
            .iter()
            .filter(|tool| tool.is_deferred(window))
            .map(AnyTool::name)
            .collect();
        let is_due = !names.is_empty() && tools.iter().any(|tool| tool.traits().loads_tools);
        let text = || {
            format!(
                "More tools, to be loaded with ToolSearch: {}",
                names.join(" ")
            )
        };
        is_due
            .then(|| Briefing::new("deferred tools", text()))
            .into_iter()
            .collect()
    }
}

fn search(input: &Input, tools: &[AnyTool], window: WindowSize) -> Vec<String> {
    let query = input.query.trim();
    let named = |name: &str| {
        tools
            .iter()
            .find(|tool| tool.answers_to(name.trim()))
            .map(|tool| tool.name().to_owned())
    };
    if let Some(names) = query
        .strip_prefix("select:")
        .or(named(query).map(|_| query))
    {
        return names
            .split(',')
            .filter_map(named)
            .take(MAX_RESULTS)
            .collect();
    }
    let query = query.to_lowercase();
    let words: Vec<_> = query
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let texts = |tool: &AnyTool| {
        (
            tool.name().to_lowercase(),
            tool.description().to_lowercase(),
            tool.name().to_owned(),
        )
    };
    let candidates: Vec<_> = tools
        .iter()
        .filter(|tool| tool.is_deferred(window))
        .map(texts)
        .collect();
    let mut scores = vec![0.0; candidates.len()];
    for word in words {
        let hits = candidates.iter().map(|(name, text, _)| {
            3 * u8::from(name.contains(word)) + u8::from(text.contains(word))
        });
        let hits: Vec<_> = hits.collect();
        // A word that most tools have says little about any of them.
        let rarity = 1.0 / hits.iter().filter(|&&hit| hit > 0).count().max(1) as f64;
        scores
            .iter_mut()
            .zip(hits)
            .for_each(|(score, hit)| *score += f64::from(hit) * rarity);
    }
    let mut ranked: Vec<_> = scores
        .into_iter()
        .zip(candidates)
        .filter(|&(score, _)| score > 0.0)
        .collect();
    ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let count = input
        .max_results
        .unwrap_or(USUAL_RESULTS)
        .clamp(1, MAX_RESULTS);
    ranked
        .into_iter()
        .take(count)
        .map(|(_, (.., name))| name)
        .collect()
}
