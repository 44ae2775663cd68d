//! Pages that were fetched lately, so that reading on from an offset sees the same text.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use helve_browse::Page;
use helve_tool_api::lock;
use url::Url;

const MAX_BYTES: usize = 32 << 20;

/// The oldest comes first.
#[derive(Default)]
pub(super) struct Cache(Mutex<VecDeque<(Url, Instant, Arc<Page>)>>);

impl Cache {
    pub(super) fn get(&self, url: &Url, lifetime: Duration) -> Option<Arc<Page>> {
        let mut entries = lock(&self.0);
        entries.retain(|(_, fetched, _)| fetched.elapsed() < lifetime);
        entries
            .iter()
            .find(|(key, ..)| key == url)
            .map(|(.., page)| page.clone())
    }

    pub(super) fn put(&self, url: Url, page: Arc<Page>) {
        let mut entries = lock(&self.0);
        entries.push_back((url, Instant::now(), page));
        while entries
            .iter()
            .map(|(.., page)| page.text.len())
            .sum::<usize>()
            > MAX_BYTES
        {
            entries.pop_front();
        }
    }
}
