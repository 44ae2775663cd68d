//! What a host is told of the session when it asks.

use helve_protocol::{CommandInfo, Listing, ListingKind, Report, ServerStatus};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Server {
    name: String,
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Capabilities {
    commands: Vec<CommandInfo>,
    agents: Vec<Agent>,
    models: Vec<Model>,
    output_style: String,
    available_output_styles: Vec<String>,
    account: Account,
    hook_on_failure_supported: bool,
}

#[derive(Serialize)]
struct Agent {
    name: String,
    description: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Model {
    value: String,
    display_name: String,
    description: String,
}

/// helve has no account to tell of.
#[derive(Serialize)]
struct Account {}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ContextUsage {
    categories: Vec<Category>,
    total_tokens: u64,
    max_tokens: u64,
    raw_max_tokens: u64,
    percentage: u64,
    model: Option<String>,
    memory_files: Vec<MemoryFile>,
}

#[derive(Serialize)]
struct Category {
    name: String,
    tokens: u64,
    color: String,
}

#[derive(Serialize)]
struct MemoryFile {
    path: String,
}

pub(crate) fn servers(listings: &[Listing]) -> Vec<Server> {
    let failed = ServerStatus::Failed.to_string();
    listings
        .iter()
        .filter(|listing| listing.kind == ListingKind::McpServer)
        .map(|server| Server {
            name: server.name.clone(),
            status: server.status.clone(),
            error: (server.status == failed).then(|| server.description.clone()),
        })
        .collect()
}

pub(crate) fn capabilities(report: Report) -> Capabilities {
    let agents = report
        .listings
        .into_iter()
        .filter(|listing| listing.kind == ListingKind::Agent)
        .map(|agent| Agent {
            name: agent.name,
            description: agent.description,
        });
    let models = report.model_choices.into_iter().map(|choice| Model {
        value: choice.name.clone(),
        display_name: choice.name,
        description: choice.description,
    });
    Capabilities {
        commands: report.commands,
        agents: agents.collect(),
        models: models.collect(),
        output_style: report.output_style,
        available_output_styles: report.output_styles,
        account: Account {},
        hook_on_failure_supported: true,
    }
}

pub(crate) fn context_usage(report: Report) -> ContextUsage {
    let window = report
        .model
        .as_ref()
        .map_or(0, |model| model.context_window);
    let categories = report
        .tokens_by_source
        .into_iter()
        .map(|(name, tokens)| Category {
            name,
            tokens,
            color: String::new(),
        });
    let memory_files = report.instruction_files.iter().map(|path| MemoryFile {
        path: path.to_string(),
    });
    ContextUsage {
        categories: categories.collect(),
        total_tokens: report.context_tokens,
        max_tokens: report.compacts_at,
        raw_max_tokens: window,
        percentage: report.context_tokens * 100 / window.max(1),
        model: report.model.map(|model| model.name),
        memory_files: memory_files.collect(),
    }
}
