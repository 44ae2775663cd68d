//! Pages and delivered files, with every version of each.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use helve_files::write_private;
use helve_protocol::AbsPath;
use helve_tool_api::clip;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{RECORD, Store, load, save};
use crate::api::{Id, Kind, MAX_FILE_BYTES, Refusal, Result, Upload, is_secret, secret};
use crate::html;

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

    pub(crate) fn item(&self, id: &Id) -> Result<Item> {
        load(&self.item_file(id, RECORD), &format!("page {id}"))
    }

    pub(crate) fn shared_item(&self, id: &Id, key: &str) -> Result<Item> {
        let is_open = |item: &Item| {
            item.share
                .as_ref()
                .is_some_and(|share| is_secret(key, share))
        };
        self.item(id)
            .ok()
            .filter(is_open)
            .ok_or_else(|| Refusal::missing("page at this link"))
    }

    /// What a browser is given.
    pub(crate) fn content_file(&self, item: &Item, version: Option<u32>) -> Result<AbsPath> {
        let version = version.unwrap_or(item.version);
        if !(1..=item.version).contains(&version) {
            return Err(Refusal::missing(format!("version {version}")));
        }
        Ok(self.item_file(
            &item.id,
            &format!(
                "{version}.{}",
                if item.kind.is_page() { "html" } else { "bin" }
            ),
        ))
    }

    pub(super) fn page_source(&self, id: &Id, version: Option<u32>) -> Result<String> {
        let page = self.content_file(&self.item(id)?, version)?;
        let markdown = page.with_extension("md");
        Ok(helve_files::read_text(
            if markdown.exists() { &markdown } else { &page },
            16,
        )?)
    }

    pub(super) fn publish(&self, upload: Upload) -> Result<Item> {
        let content = BASE64_STANDARD
            .decode(upload.content)
            .map_err(Refusal::invalid)?;
        if content.len() > MAX_FILE_BYTES {
            return Err(Refusal::too_large("The file", MAX_FILE_BYTES));
        }
        let (_lock, record) = (self.lock()?, self.item_file(&upload.id, RECORD));
        let old = record.exists().then(|| self.item(&upload.id)).transpose()?;
        if old
            .as_ref()
            .is_some_and(|old| old.kind.is_page() != upload.kind.is_page())
        {
            return Err(Refusal::invalid(
                "A page and a delivered file cannot replace each other.",
            ));
        }
        let title = upload.title.filter(|title| !title.trim().is_empty());
        let title = title.or_else(|| Some(old.as_ref()?.title.clone()));
        let description = upload
            .description
            .or_else(|| Some(old.as_ref()?.description.clone()));
        let item = Item {
            id: upload.id,
            kind: upload.kind,
            title: clip(title.as_ref().unwrap_or(&upload.name), 200).to_owned(),
            name: clip(&upload.name, 255).to_owned(),
            description: clip(&description.unwrap_or_default(), 1000).to_owned(),
            version: old.as_ref().map_or(1, |old| old.version + 1),
            updated: Timestamp::now(),
            share: old.and_then(|old| old.share),
        };
        let file = self.content_file(&item, None)?;
        if item.kind == Kind::Markdown {
            write_private(&file.with_extension("md"), &content)?;
            write_private(
                &file,
                html::from_markdown(&item.title, &String::from_utf8_lossy(&content)).as_bytes(),
            )?;
        } else {
            write_private(&file, &content)?;
        }
        // Last, so that a version exists only once all of it does.
        save(&record, &item)?;
        Ok(item)
    }

    pub(crate) fn share(&self, id: &Id, shared: bool) -> Result<Item> {
        let (_lock, mut item) = (self.lock()?, self.item(id)?);
        item.share = shared.then(|| item.share.take().unwrap_or_else(secret));
        save(&self.item_file(id, RECORD), &item)?;
        Ok(item)
    }

    fn item_file(&self, id: &Id, name: &str) -> AbsPath {
        self.root.join(format!("pages/{id}/{name}"))
    }
}

impl Item {
    pub(crate) fn shared_path(&self) -> Option<String> {
        self.share
            .as_ref()
            .map(|key| format!("s/{}/{key}", self.id))
    }
}
