//! The requests that each of the tool's operations makes.

use gen_lsp_types::{self as lsp, Position, TextDocumentPositionParams};
use helve_protocol::AbsPath;
use helve_tool_api::Context;

use crate::aim::Aim;
use crate::lenient::items;
use crate::link::Failure;
use crate::place::{document, uri_of};
use crate::render::{self, Listing, OutlineItem, Target};
use crate::server::Server;
use crate::tool::{Input, Operation};

/// What the model is told. It is empty if nothing was found.
pub(crate) async fn query(
    server: &Server,
    input: &Input,
    path: &AbsPath,
    aim: &Aim,
    context: &Context,
) -> Result<String, Failure> {
    let position = match aim {
        Aim::Nowhere => Position::default(),
        Aim::At(position) => *position,
        Aim::Named { name, first_use } => {
            declaration(server, path, name).await.unwrap_or(*first_use)
        }
    };
    let at = TextDocumentPositionParams {
        text_document: document(path),
        position,
    };
    let mut listing = Listing::new(context);
    match input.operation {
        Operation::Hover => return hover(server, at).await,
        Operation::GoToDefinition => listing.targets(&definitions(server, at).await?),
        Operation::GoToImplementation => listing.targets(&implementations(server, at).await?),
        Operation::FindReferences => listing.targets(&references(server, at).await?),
        Operation::DocumentSymbol => {
            listing.outline(&uri_of(path), outline(server, path).await?, 0)
        }
        Operation::WorkspaceSymbol => {
            let params = lsp::WorkspaceSymbolParams {
                query: input.query.clone().unwrap_or_default(),
                ..Default::default()
            };
            let answer = server.ask::<lsp::WorkspaceSymbolRequest>(params).await?;
            listing.symbols(&items(answer));
        }
        Operation::PrepareCallHierarchy => {
            for function in functions(server, at).await? {
                listing.function(&function);
            }
        }
        Operation::IncomingCalls => {
            for function in functions(server, at).await? {
                for call in callers(server, function).await? {
                    listing.function(&call.from);
                    listing.calls(&call.from.uri, &call.from_ranges);
                }
            }
        }
        Operation::OutgoingCalls => {
            for function in functions(server, at).await? {
                for call in callees(server, function.clone()).await? {
                    listing.function(&call.to);
                    listing.calls(&function.uri, &call.from_ranges);
                }
            }
        }
    }
    Ok(listing.finish())
}

async fn hover(server: &Server, at: TextDocumentPositionParams) -> Result<String, Failure> {
    let params = lsp::HoverParams {
        text_document_position_params: at,
        work_done_progress_params: Default::default(),
    };
    let answer = server.ask::<lsp::HoverRequest>(params).await?;
    Ok(items(answer).pop().map(render::hover).unwrap_or_default())
}

async fn definitions(
    server: &Server,
    at: TextDocumentPositionParams,
) -> Result<Vec<Target>, Failure> {
    let params = lsp::DefinitionParams {
        text_document_position_params: at,
        work_done_progress_params: Default::default(),
        partial_result_params: Default::default(),
    };
    Ok(items(server.ask::<lsp::DefinitionRequest>(params).await?))
}

async fn implementations(
    server: &Server,
    at: TextDocumentPositionParams,
) -> Result<Vec<Target>, Failure> {
    let params = lsp::ImplementationParams {
        text_document_position_params: at,
        work_done_progress_params: Default::default(),
        partial_result_params: Default::default(),
    };
    Ok(items(
        server.ask::<lsp::ImplementationRequest>(params).await?,
    ))
}

async fn references(
    server: &Server,
    at: TextDocumentPositionParams,
) -> Result<Vec<Target>, Failure> {
    let params = lsp::ReferenceParams {
        context: lsp::ReferenceContext {
            include_declaration: true,
        },
        text_document_position_params: at,
        work_done_progress_params: Default::default(),
        partial_result_params: Default::default(),
    };
    Ok(items(server.ask::<lsp::ReferencesRequest>(params).await?))
}

async fn outline(server: &Server, path: &AbsPath) -> Result<Vec<OutlineItem>, Failure> {
    let params = lsp::DocumentSymbolParams {
        text_document: document(path),
        work_done_progress_params: Default::default(),
        partial_result_params: Default::default(),
    };
    Ok(items(
        server.ask::<lsp::DocumentSymbolRequest>(params).await?,
    ))
}

async fn functions(
    server: &Server,
    at: TextDocumentPositionParams,
) -> Result<Vec<lsp::CallHierarchyItem>, Failure> {
    let params = lsp::CallHierarchyPrepareParams {
        text_document_position_params: at,
        work_done_progress_params: Default::default(),
    };
    let answer = server.ask::<lsp::CallHierarchyPrepareRequest>(params);
    Ok(items(answer.await?))
}

async fn callers(
    server: &Server,
    item: lsp::CallHierarchyItem,
) -> Result<Vec<lsp::CallHierarchyIncomingCall>, Failure> {
    let params = lsp::CallHierarchyIncomingCallsParams {
        item,
        work_done_progress_params: Default::default(),
        partial_result_params: Default::default(),
    };
    let answer = server.ask::<lsp::CallHierarchyIncomingCallsRequest>(params);
    Ok(items(answer.await?))
}

async fn callees(
    server: &Server,
    item: lsp::CallHierarchyItem,
) -> Result<Vec<lsp::CallHierarchyOutgoingCall>, Failure> {
    let params = lsp::CallHierarchyOutgoingCallsParams {
        item,
        work_done_progress_params: Default::default(),
        partial_result_params: Default::default(),
    };
    let answer = server.ask::<lsp::CallHierarchyOutgoingCallsRequest>(params);
    Ok(items(answer.await?))
}

/// Where the file declares `name`. A flat outline does not say where a symbol's name is.
async fn declaration(server: &Server, path: &AbsPath, name: &str) -> Option<Position> {
    let outline = outline(server, path).await.ok()?;
    let trees = outline.into_iter().filter_map(|item| match item {
        OutlineItem::Tree(symbol) => Some(symbol),
        OutlineItem::Flat(_) => None,
    });
    find_declaration(&trees.collect::<Vec<_>>(), name)
}

/// An outer symbol comes before one inside another.
fn find_declaration(symbols: &[lsp::DocumentSymbol], name: &str) -> Option<Position> {
    match symbols.iter().find(|symbol| symbol.name == name) {
        Some(symbol) => Some(symbol.selection_range.start),
        None => symbols
            .iter()
            .find_map(|symbol| find_declaration(symbol.children.as_deref()?, name)),
    }
}
