use std::fmt::Write as _;
use std::sync::Arc;

use helve_browse::search::{Hit, Query, Sites, anthropic, brave, searxng};
use helve_protocol::{Access, Detail};
use helve_tool_api::{Agent, Context, Output, Plan, Tool, ToolError, Traits, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::INTERRUPTED;
use super::quota::Quota;

const BRAVE_KEY: &str = "BRAVE_API_KEY";
const SET_UP: &str = r#"No search service is set up for this model. The user can put one of these in their settings:
  "webSearch": { "provider": "searxng", "url": "http://localhost:8888" }
  "webSearch": { "provider": "brave" }, with the key in BRAVE_API_KEY
A Claude model on Anthropic's API needs neither. Until then, WebFetch can read an address that you know."#;

pub(super) struct WebSearch(pub(super) Arc<Quota>);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    query: String,
    /// Only results from these domains and their subdomains.
    #[serde(default)]
    allowed_domains: Vec<String>,
    /// No results from these. Not together with allowed_domains.
    #[serde(default)]
    blocked_domains: Vec<String>,
}

enum Service {
    Anthropic,
    Searxng(Url),
    Brave { url: Url, key: String },
}

#[async_trait]
impl Tool for WebSearch {
    type Input = Input;

    fn name(&self) -> &str {
        "WebSearch"
    }

    fn description(&self) -> &str {
        include_str!("search.md")
    }

    fn traits(&self) -> Traits {
        Traits {
            read_only: true,
            ..Traits::DEFERRED
        }
    }

    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        // Nobody should be asked about a search that cannot be made.
        Service::of(&context.agent)?;
        Ok(Plan::new(query(input)?.words, [Access::Opaque]))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let agent = &context.agent;
        let (service, query) = (Service::of(agent)?, query(&input)?);
        if !self.0.take(&agent.config().env) {
            return Ok(Output::text(
                "The limit on searches is reached for now. Carry on with what you have.",
            ));
        }
        let hits = context
            .cancel
            .run_until_cancelled(service.search(&query, agent))
            .await
            .ok_or(INTERRUPTED)?;
        let hits = hits.map_err(|cause| format!("The search failed: {cause}."))?;
        let mut text = String::from(if hits.is_empty() { "No results." } else { "" });
        for (
            Hit {
                title,
                url,
                snippet,
            },
            number,
        ) in hits.iter().zip(1..)
        {
            let _ = writeln!(
                text,
                "{}",
                format!("{number}. {title}\n   {url}\n   {snippet}").trim_end()
            );
        }
        let results: Vec<_> = hits
            .iter()
            .map(|hit| json!({ "title": hit.title, "url": hit.url.as_str() }))
            .collect();
        Ok(Output::text(text.trim_end()).with_detail(Detail::Json(
            json!({ "query": query.words, "results": results }),
        )))
    }
}

fn query(input: &Input) -> Result<Query, ToolError> {
    let sites = Sites::new(&input.allowed_domains, &input.blocked_domains);
    let sites = sites.map_err(|cause| format!("No search was made: {cause}."))?;
    match input.query.trim() {
        "" => Err("No search was made: `query` is empty.".into()),
        words => Ok(Query {
            words: words.to_owned(),
            sites,
        }),
    }
}

impl Service {
    fn of(agent: &Agent) -> Result<Self, String> {
        let config = agent.config();
        let settings = &config.settings().tools.web_search;
        let url = |usual: &str| {
            let url = Url::parse(settings.url.as_deref().unwrap_or(usual).trim()).ok();
            let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
            url.ok_or("The setting `webSearch.url` must be an address that starts with http:// or https://.")
        };
        match settings
            .provider
            .as_deref()
            .map(str::to_lowercase)
            .as_deref()
        {
            None | Some("anthropic") if agent.model().is_some_and(|model| model.searches_web) => {
                Ok(Self::Anthropic)
            }
            None | Some("anthropic") => Err(SET_UP.to_owned()),
            Some("searxng") => Ok(Self::Searxng(url("")?)),
            Some("brave") => {
                let variable = settings.api_key_env.as_deref().unwrap_or(BRAVE_KEY);
                let key = settings
                    .api_key
                    .as_deref()
                    .filter(|key| !key.is_empty())
                    .or(config.env.get(variable));
                let key = key.ok_or(format!(
                    "Brave needs a key, in {variable} or in `webSearch.apiKey`."
                ))?;
                Ok(Self::Brave {
                    url: url(brave::ADDRESS)?,
                    key: key.to_owned(),
                })
            }
            Some(other) => Err(format!(
                "`webSearch.provider` is {other:?}. It can be anthropic, searxng or brave."
            )),
        }
    }

    async fn search(self, query: &Query, agent: &Agent) -> Result<Vec<Hit>, String> {
        let config = agent.config();
        match self {
            Self::Anthropic => {
                let searches = agent.models().search(
                    anthropic::tool(query),
                    anthropic::INSTRUCTION,
                    &query.words,
                );
                anthropic::hits(query, &searches.await.map_err(|error| error.to_string())?)
            }
            Self::Searxng(url) => searxng::search(url, query, &config.env).await,
            Self::Brave { url, key } => brave::search(url, &key, query, &config.env).await,
        }
    }
}
