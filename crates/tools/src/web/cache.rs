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
pub(super) struct Cache(Mutex<VecDeque<Entry>>);

struct Entry {
    url: Url,
    fetched: Instant,
    page: Arc<Page>,
}

impl Cache {
    pub(super) fn get(&self, url: &Url, lifetime: Duration) -> Option<Arc<Page>> {
        let mut entries = lock(&self.0);
        entries.retain(|entry| entry.fetched.elapsed() < lifetime);
        let entry = entries.iter().find(|entry| entry.url == *url)?;
        Some(entry.page.clone())
    }

    pub(super) fn put(&self, url: Url, page: Arc<Page>) {
        let mut entries = lock(&self.0);
        entries.push_back(Entry {
            url,
            fetched: Instant::now(),
            page,
        });
        let mut bytes: usize = entries.iter().map(|entry| entry.page.text.len()).sum();
        while bytes > MAX_BYTES
            && let Some(oldest) = entries.pop_front()
        {
            bytes -= oldest.page.text.len();
        }
    }
}
