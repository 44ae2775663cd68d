//! Tools that join a conversation after its start.
//!
//! Adding a plain tool voids the prompt cache, and on newer models all earlier thinking too. A tool
//! with `defer_loading` voids nothing, but the model hears of it only where a message offers it:
//! by a reference in a result, or by an addition in a system message. A tool that can be offered
//! in neither way is sent as a plain one.

use std::collections::BTreeMap;

use helve_protocol::Block;

use crate::Api;
use crate::body::Head;
use crate::endpoint::ANTHROPIC;
use crate::portable::references_in;
use crate::quirk::Quirk;

#[derive(Clone, PartialEq)]
pub(crate) struct Offer {
    pub tool: String,
    /// The index of the message that holds the reference, or that the addition follows.
    pub message: usize,
    pub form: OfferForm,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OfferForm {
    Reference,
    Addition,
}

/// For each deferred tool that no result refers to, the message after which it first came. Later
/// requests must offer it in the same place.
#[derive(Default)]
pub(crate) struct LateTools(BTreeMap<String, usize>);

impl LateTools {
    /// The first `unchanged` messages are those of the request before.
    pub(crate) fn offers(&mut self, head: Head<'_>, unchanged: usize) -> Vec<Offer> {
        self.0.retain(|_, message| *message < unchanged);
        let request = head.request;
        let deferred = request.tools.iter().filter(|tool| tool.deferred);
        let deferred: Vec<_> = deferred.map(|tool| tool.name.as_str()).collect();
        if deferred.is_empty()
            || head.dialect.api != Api::Anthropic
            || head.dialect.has(Quirk::NoDeferredTools)
        {
            return Vec::new();
        }

        let mut offers = offers_in_results(head, &deferred);
        if !takes_additions(head) {
            offers.retain(|offer| offer.form == OfferForm::Reference);
            return offers;
        }
        let last = request.messages.len().saturating_sub(1);
        for tool in deferred {
            if self.0.contains_key(tool) || offers.iter().all(|offer| offer.tool != tool) {
                offers.push(Offer {
                    tool: tool.to_owned(),
                    message: *self.0.entry(tool.to_owned()).or_insert(last),
                    form: OfferForm::Addition,
                });
            }
        }
        offers
    }
}

/// Where a result's references must be put in words, additions take their place.
fn offers_in_results(head: Head<'_>, deferred: &[&str]) -> Vec<Offer> {
    let takes_references = takes_references(head);
    let mut offers: Vec<Offer> = Vec::new();
    for (index, message) in head.request.messages.iter().enumerate() {
        for block in &message.content {
            let Block::ToolResult(result) = block else {
                continue;
            };
            // The API refuses a reference to a tool that is not deferred, or not there.
            let are_valid = references_in(&result.content).all(|tool| deferred.contains(&tool));
            let form = if takes_references && are_valid {
                OfferForm::Reference
            } else {
                OfferForm::Addition
            };
            for tool in references_in(&result.content).filter(|tool| deferred.contains(tool)) {
                if form == OfferForm::Reference || offers.iter().all(|offer| offer.tool != tool) {
                    offers.push(Offer {
                        tool: tool.to_owned(),
                        message: index,
                        form,
                    });
                }
            }
        }
    }
    offers
}

/// A gateway may drop references, unless `ENABLE_TOOL_SEARCH` says that it passes them on.
fn takes_references(head: Head<'_>) -> bool {
    let provider = head.model.provider();
    let is_direct = match &provider.cloud {
        Some(cloud) => !cloud.is_behind_gateway,
        None => provider.provider == ANTHROPIC && !provider.is_gateway,
    };
    let is_vouched_for = provider.env.switch("ENABLE_TOOL_SEARCH") == Some(true);
    let claude = head.model.claude();
    (is_direct || is_vouched_for) && claude.is_some_and(|it| it.takes_tool_references())
}

/// For these models a plain tool would cost the thinking, so a gateway is tried until it refuses.
fn takes_additions(head: Head<'_>) -> bool {
    let env = head.model.env();
    head.model.claude().is_some_and(|it| it.signs_over_tools())
        && !head.dialect.has(Quirk::NoToolAdditions)
        && !env.is_on("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS")
}
