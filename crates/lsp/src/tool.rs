use std::sync::Arc;

use helve_protocol::{AbsPath, Access};
use helve_tool_api::{Context, Output, PathArg, Plan, Tool, ToolError, Traits, async_trait, clip};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::catalog::choose;
use crate::link::{Failure, METHOD_NOT_FOUND};
use crate::place::{Position, find_word, read_source, real, uri_of};
use crate::pool::{Servers, cannot_start};
use crate::render::{self, Listing, list};
use crate::server::Server;

pub struct Lsp(pub Arc<Servers>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    operation: Operation,
    file_path: PathArg,
    /// Counts from 1.
    line: Option<usize>,
    /// The column, counting characters from 1.
    #[serde(default)]
    #[schemars(with = "Option<usize>")]
    character: Option<Column>,
    /// A symbol's name.
    query: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a column or a symbol's name")]
enum Column {
    Number(usize),
    Name(String),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Operation {
    GoToDefinition,
    FindReferences,
    Hover,
    DocumentSymbol,
    WorkspaceSymbol,
    GoToImplementation,
    PrepareCallHierarchy,
    IncomingCalls,
    OutgoingCalls,
}

/// Where in the file the call points.
enum Aim {
    Nowhere,
    At(Position),
    /// At the name's declaration if the file has it, and otherwise at its first use.
    Named(String, Position),
}

#[async_trait]
impl Tool for Lsp {
    type Input = Input;

    fn name(&self) -> &str {
        "LSP"
    }

    fn description(&self) -> &str {
        include_str!("lsp.md")
    }

    fn traits(&self) -> Traits {
        Traits {
            read_only: true,
            ..Traits::DEFERRED
        }
    }

    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(
            context.show(&input.file_path),
            [Access::Read(input.file_path.0.clone())],
        ))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let answer = context
            .cancel
            .run_until_cancelled(self.answer(&input, context))
            .await;
        answer
            .ok_or("The user interrupted this call.")?
            .map(Output::text)
    }
}

impl Lsp {
    async fn answer(&self, input: &Input, context: &Context) -> Result<String, ToolError> {
        let (agent, path) = (&context.agent, real(&input.file_path));
        let text = read_source(&path).map_err(|error| format!("Cannot read {path}: {error}."))?;
        let aim = aim(input, &text)?;
        let spec = choose(&path, &agent.config(), &agent.workspace().env)?;
        let (command, mut may_retry) = (&spec.options.command, true);
        loop {
            let server = self.0.get(spec.clone(), &path, agent, true)?;
            server
                .ready()
                .await
                .map_err(|cause| cannot_start(command, &cause, &path))?;
            let sent = server
                .sync(&path, false, &agent.policy().read_filter())
                .await;
            let _ = timeout(spec.request_limit(), server.settle(&sent)).await;
            let indexing = server.link.state.borrow().indexing().map(str::to_owned);
            return match query(&server, input, &path, &aim, context).await {
                Ok(found) => qualify(found, indexing, &server),
                Err(Failure::Ended(_)) if std::mem::take(&mut may_retry) => continue,
                Err(Failure::Refused {
                    code: METHOD_NOT_FOUND,
                    ..
                }) => Err(format!("{command} does not have this operation.").into()),
                Err(failure) => Err(format!("{command} failed: {failure}.").into()),
            };
        }
    }
}

/// An empty answer from a server that is not ready proves nothing.
fn qualify(found: String, indexing: Option<String>, server: &Server) -> Result<String, ToolError> {
    let command = &server.spec.options.command;
    match (found.is_empty(), indexing, &server.link.state.borrow().complaint) {
        (true, Some(work), _) => Err(format!(
            "{command} is still indexing ({work}), so it cannot say yet. Ask again later, or use Grep."
        )
        .into()),
        (false, Some(work), _) => {
            Ok(format!("{found}\n[{command} is still indexing ({work}), so there may be more.]"))
        }
        (true, None, Some(complaint)) => Ok(format!(
            "Nothing was found, but {command} has trouble with this project: {}",
            clip(complaint, 1000)
        )),
        (true, None, None) => Ok("Nothing was found.".to_owned()),
        (false, None, _) => Ok(found),
    }
}

fn aim(input: &Input, text: &str) -> Result<Aim, ToolError> {
    if matches!(
        input.operation,
        Operation::DocumentSymbol | Operation::WorkspaceSymbol
    ) {
        return Ok(Aim::Nowhere);
    }
    let (name, column) = match &input.character {
        Some(Column::Name(name)) => (Some(name.trim()), None),
        Some(Column::Number(column)) => (input.query.as_deref().map(str::trim), Some(*column)),
        None => (input.query.as_deref().map(str::trim), None),
    };
    let locate = |index: usize, line: &str, name: &str| {
        Some(Position::after(
            line.split_at(find_word(line, name)?).0,
            index,
        ))
    };
    let Some(index) = input.line.map(|line| line.saturating_sub(1)) else {
        let name = name
            .ok_or("Point at a symbol with `line` and `character`, or give its name in `query`.")?;
        let first = text
            .lines()
            .enumerate()
            .find_map(|(index, line)| locate(index, line, name));
        return Ok(Aim::Named(
            name.to_owned(),
            first.ok_or_else(|| format!("`{name}` is not in that file."))?,
        ));
    };
    let line = text
        .lines()
        .nth(index)
        .ok_or_else(|| format!("That file's last line is {}.", text.lines().count()))?;
    let before = column
        .map(|column| clip(line, column.saturating_sub(1)))
        .filter(|before| before.len() < line.len());
    // A column that is on the name picks among several uses of it, and one that is not was miscounted.
    let is_on_name = |before: &&str| {
        name.is_none_or(|name| {
            line.match_indices(name)
                .any(|(start, _)| (start..start + name.len()).contains(&before.len()))
        })
    };
    let named = || locate(index, line, name?);
    let position = before
        .filter(is_on_name)
        .map(|before| Position::after(before, index))
        .or_else(named);
    let missed = || {
        format!(
            "No `character` or `query` points at anything on line {}, which is: {}",
            index + 1,
            clip(line, 200)
        )
    };
    Ok(Aim::At(position.ok_or_else(missed)?))
}

async fn query(
    server: &Server,
    input: &Input,
    path: &AbsPath,
    aim: &Aim,
    context: &Context,
) -> Result<String, Failure> {
    let uri = Value::from(uri_of(path));
    let mut params = json!({ "textDocument": { "uri": uri } });
    match aim {
        Aim::Nowhere => {}
        Aim::At(position) => params["position"] = json!(position),
        Aim::Named(name, first_use) => {
            let symbols = server
                .ask("textDocument/documentSymbol", params.clone())
                .await
                .unwrap_or_default();
            params["position"] = json!(declaration(&symbols, name).unwrap_or(*first_use));
        }
    }
    let mut listing = Listing::new(context);
    match input.operation {
        Operation::Hover => {
            return Ok(render::hover(
                &server.ask("textDocument/hover", params).await?,
            ));
        }
        Operation::GoToDefinition => {
            listing.locations(&server.ask("textDocument/definition", params).await?)
        }
        Operation::GoToImplementation => {
            listing.locations(&server.ask("textDocument/implementation", params).await?)
        }
        Operation::FindReferences => {
            params["context"] = json!({ "includeDeclaration": true });
            listing.locations(&server.ask("textDocument/references", params).await?);
        }
        Operation::DocumentSymbol => listing.outline(
            &uri,
            &server.ask("textDocument/documentSymbol", params).await?,
            0,
        ),
        Operation::WorkspaceSymbol => {
            let params = json!({ "query": input.query.as_deref().unwrap_or_default() });
            listing.symbols(&server.ask("workspace/symbol", params).await?);
        }
        Operation::PrepareCallHierarchy => listing.symbols(
            &server
                .ask("textDocument/prepareCallHierarchy", params)
                .await?,
        ),
        Operation::IncomingCalls | Operation::OutgoingCalls => {
            let is_incoming = matches!(input.operation, Operation::IncomingCalls);
            let method = if is_incoming {
                "callHierarchy/incomingCalls"
            } else {
                "callHierarchy/outgoingCalls"
            };
            for item in list(
                &server
                    .ask("textDocument/prepareCallHierarchy", params)
                    .await?,
            ) {
                listing.calls(item, &server.ask(method, json!({ "item": item })).await?);
            }
        }
    }
    Ok(listing.finish())
}

fn declaration(symbols: &Value, name: &str) -> Option<Position> {
    let own = list(symbols)
        .iter()
        .find(|symbol| symbol["name"] == name && symbol["selectionRange"].is_object());
    own.map(render::start).or_else(|| {
        list(symbols)
            .iter()
            .find_map(|symbol| declaration(&symbol["children"], name))
    })
}
