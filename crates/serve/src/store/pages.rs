//! Pages and delivered files, with every version of each.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use helve_files::write_private;
use helve_protocol::AbsPath;
use helve_tool_api::clip;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{RECORD, Store, load, save};
use crate::api::{Id, Kind, MAX_FILE_BYTES, Upload};
use crate::error::{ApiError, Result};
use crate::html;
use crate::secret;

const MAX_NAME_CHARS: usize = 255;
const MAX_TITLE_CHARS: usize = 200;
const MAX_DESCRIPTION_CHARS: usize = 1000;

/// A page or a delivered file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Item {
    pub id: Id,
    pub kind: Kind,
    pub name: String,
    pub title: String,
    pub description: String,
    /// The latest, counting from 1.
    pub version: u32,
    pub updated: Timestamp,
    /// The secret in its shared link.
    pub share: Option<String>,
}

impl Store {
    /// Newest first.
    pub(crate) fn items(&self) -> Vec<Item> {
        let mut items: Vec<Item> = self.records("pages");
        items.sort_by_key(|item| Reverse(item.updated));
        items
    }

    pub(super) fn pages(&self) -> Vec<Item> {
        let mut items = self.items();
        items.retain(|item| item.kind.is_page());
        items
    }

    pub(crate) fn item(&self, id: &Id) -> Result<Item> {
        load(&self.item_file(id, RECORD), &format!("page {id}"))
    }

    /// A wrong key gets the same answer as a wrong id, so that ids cannot be probed.
    pub(crate) fn shared_item(&self, id: &Id, key: &str) -> Result<Item> {
        if let Ok(item) = self.item(id)
            && let Some(share) = &item.share
            && secret::matches(key, share)
        {
            return Ok(item);
        }
        Err(ApiError::missing("page at this link"))
    }

    /// What a browser is given.
    pub(crate) fn content_file(&self, item: &Item, version: Option<u32>) -> Result<AbsPath> {
        let version = version.unwrap_or(item.version);
        if !(1..=item.version).contains(&version) {
            return Err(ApiError::missing(format!("version {version}")));
        }
        let extension = if item.kind.is_page() { "html" } else { "bin" };
        Ok(self.item_file(&item.id, &format!("{version}.{extension}")))
    }

    pub(super) fn page_source(&self, id: &Id, version: Option<u32>) -> Result<String> {
        let page = self.content_file(&self.item(id)?, version)?;
        let markdown = page.with_extension("md");
        let source = if markdown.exists() { &markdown } else { &*page };
        Ok(helve_files::read_text(source, MAX_FILE_BYTES as u64 >> 20)?)
    }

    pub(super) fn publish(&self, upload: Upload) -> Result<Item> {
        let content = BASE64_STANDARD
            .decode(&upload.content)
            .map_err(ApiError::invalid)?;
        if content.len() > MAX_FILE_BYTES {
            return Err(ApiError::too_large("The file", MAX_FILE_BYTES));
        }
        let _lock = self.lock()?;
        let record = self.item_file(&upload.id, RECORD);
        let item = if record.exists() {
            self.item(&upload.id)?.next_version(upload)?
        } else {
            Item::first_version(upload)
        };
        let file = self.content_file(&item, None)?;
        if item.kind == Kind::Markdown {
            let page = html::from_markdown(&item.title, &String::from_utf8_lossy(&content));
            write_private(&file.with_extension("md"), &content)?;
            write_private(&file, page.as_bytes())?;
        } else {
            write_private(&file, &content)?;
        }
        // Last, so that a version exists only once all of it does.
        save(&record, &item)?;
        Ok(item)
    }

    pub(crate) fn share(&self, id: &Id, shared: bool) -> Result<Item> {
        let _lock = self.lock()?;
        let mut item = self.item(id)?;
        if shared {
            // Sharing again must not break the link that people have.
            item.share.get_or_insert_with(secret::generate);
        } else {
            item.share = None;
        }
        save(&self.item_file(id, RECORD), &item)?;
        Ok(item)
    }

    fn item_file(&self, id: &Id, name: &str) -> AbsPath {
        self.root.join(format!("pages/{id}/{name}"))
    }
}

impl Item {
    fn first_version(upload: Upload) -> Self {
        let title = given_title(&upload).unwrap_or(&upload.name);
        let description = upload.description.as_deref().unwrap_or_default();
        Self {
            title: clip(title, MAX_TITLE_CHARS).to_owned(),
            name: clip(&upload.name, MAX_NAME_CHARS).to_owned(),
            description: clip(description, MAX_DESCRIPTION_CHARS).to_owned(),
            id: upload.id,
            kind: upload.kind,
            version: 1,
            updated: Timestamp::now(),
            share: None,
        }
    }

    /// It keeps its link, and its title and description unless `upload` has new ones.
    fn next_version(self, mut upload: Upload) -> Result<Self> {
        if self.kind.is_page() != upload.kind.is_page() {
            let why = "A page and a delivered file cannot replace each other.";
            return Err(ApiError::invalid(why));
        }
        if given_title(&upload).is_none() {
            upload.title = Some(self.title);
        }
        upload.description.get_or_insert(self.description);
        Ok(Self {
            version: self.version + 1,
            share: self.share,
            ..Self::first_version(upload)
        })
    }

    pub(crate) fn shared_path(&self) -> Option<String> {
        self.share
            .as_ref()
            .map(|key| format!("s/{}/{key}", self.id))
    }
}

fn given_title(upload: &Upload) -> Option<&str> {
    upload
        .title
        .as_deref()
        .filter(|title| !title.trim().is_empty())
}
