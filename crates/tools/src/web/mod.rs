//! Fetching pages and searching the web.

mod cache;
mod fetch;
mod quota;
mod search;

use std::sync::Arc;

use crate::Kit;

const INTERRUPTED: &str = "The user interrupted this call.";

pub(crate) fn add_to(kit: &mut Kit) {
    let quota = Arc::new(quota::Quota::default());
    kit.add(fetch::WebFetch::default());
    kit.add(search::WebSearch(quota.clone()));
    kit.extensions.push(quota);
}
