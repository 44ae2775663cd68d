//! The files under `STATE/serve`. Sessions and the server share them, and change them under a lock.

mod pages;
mod routines;
mod runs;

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use helve_config::Places;
use helve_files::{LockKind, create_private_dir, try_lock, wait_for_lock, write_private};
use helve_protocol::AbsPath;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::pages::Item;
pub(crate) use self::routines::Routine;
pub(crate) use self::runs::{Run, Status};
use crate::api::Call;
use crate::error::{ApiError, Result};
use crate::secret;

const RECORD: &str = "record.json";
const MAX_RECORD_MEBIBYTES: u64 = 4;
const LOCK_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Store {
    pub root: AbsPath,
    /// Outside the state folder, where no session may write.
    clones: AbsPath,
}

/// Where the running server is.
#[derive(Serialize, Deserialize)]
pub(crate) struct Address {
    /// For sessions on this machine.
    pub local: String,
    /// For links.
    pub public: String,
}

impl Store {
    pub(crate) fn new(places: &Places) -> Self {
        Self {
            root: places.state_dir.join("serve"),
            clones: places.home.join(".cache/helve-clones"),
        }
    }

    /// The store's methods wait for its lock and for the disk, so async code calls them this way.
    pub(crate) async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.clone();
        tokio::task::spawn_blocking(move || work(&store))
            .await
            .map_err(io::Error::from)?
    }

    pub(crate) fn answer(&self, call: Call) -> Result<Value> {
        Ok(match call {
            Call::Publish(upload) => json!(self.publish(upload)?),
            Call::ListPages => json!(self.pages()),
            Call::ReadPage { id, version } => json!(self.page_source(&id, version)?),
            Call::Share { id, shared } => json!(self.share(&id, shared)?),
            Call::ListRoutines => self.routines().into_iter().map(Routine::shown).collect(),
            Call::GetRoutine { id } => self.routine(&id)?.shown(),
            Call::CreateRoutine { body } => self.create_routine(body)?.shown(),
            Call::UpdateRoutine { id, body } => self.update_routine(&id, body)?.shown(),
            Call::DeleteRoutine { id } => self.delete_routine(&id)?.shown(),
            Call::CreateWebhook { id } => json!({ "token": self.create_webhook(&id)? }),
            Call::Run { id } => json!(self.request_run(&id, "demand", None)?),
            Call::ListRuns { id } => json!(self.run_summaries(id.as_ref())),
            Call::RunLog { id, cursor } => self.log_from(&id, cursor)?,
        })
    }

    /// What the API asks for.
    pub(crate) fn token(&self) -> Result<String> {
        self.get_or_create("token", secret::generate)
    }

    /// What a browser holds. Cookies go to every port of a host, so this one cannot call the API.
    pub(crate) fn browser_key(&self) -> Result<String> {
        self.get_or_create("browser-key", secret::generate)
    }

    /// A line of text that is made when it is first needed.
    pub(crate) fn get_or_create(
        &self,
        name: &str,
        make: impl FnOnce() -> String,
    ) -> Result<String> {
        let _lock = self.lock()?;
        let path = self.root.join(name);
        if !path.exists() {
            write_private(&path, make().as_bytes())?;
        }
        Ok(helve_files::read_text(&path, 1)?.trim().to_owned())
    }

    /// Makes this process the store's one server, for as long as the file stays open.
    pub(crate) fn claim(&self) -> Result<Option<File>> {
        let _lock = self.lock()?;
        let file = File::create(self.root.join("server.lock"))?;
        Ok(try_lock(&file, LockKind::Exclusive).then_some(file))
    }

    pub(crate) fn announce(&self, address: &Address) -> Result<()> {
        save(&self.root.join("address.json"), address)
    }

    /// The lock dies with its server, so the token never goes to whatever has since taken the port.
    pub(crate) fn running_server(&self) -> Option<Address> {
        let file = File::open(self.root.join("server.lock")).ok()?;
        // Without this, a server that starts now would take the test below for another server.
        let _lock = self
            .lock()
            .inspect_err(|error| tracing::warn!("cannot look for a server: {error}"))
            .ok()?;
        let is_free = try_lock(&file, LockKind::Shared);
        drop(file);
        if is_free {
            return None;
        }
        load(&self.root.join("address.json"), "address")
            .inspect_err(|error| tracing::warn!("a server runs, but where? {error}"))
            .ok()
    }

    fn lock(&self) -> io::Result<File> {
        create_private_dir(&self.root)?;
        let path = self.root.join("store.lock");
        let file = File::create(&path)?;
        wait_for_lock(&file, &path, LockKind::Exclusive, LOCK_LIMIT)?;
        Ok(file)
    }

    /// The `record.json` of each folder in `folder`. A damaged one hides no other.
    fn records<T: DeserializeOwned>(&self, folder: &str) -> Vec<T> {
        let Ok(entries) = self.root.join(folder).read_dir() else {
            return Vec::new();
        };
        let mut records = Vec::new();
        for entry in entries.flatten() {
            match load(&entry.path().join(RECORD), folder) {
                Ok(record) => records.push(record),
                Err(error) => tracing::warn!("{} is left out: {error}", entry.path().display()),
            }
        }
        records
    }
}

pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec_pretty(value).map_err(io::Error::from)?;
    Ok(write_private(path, &json)?)
}

/// An error calls the record `what`.
pub(crate) fn load<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    let json = match helve_files::read_text(path, MAX_RECORD_MEBIBYTES) {
        Ok(json) => json,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(ApiError::missing(what));
        }
        Err(error) => return Err(error.into()),
    };
    serde_json::from_str(&json).map_err(|error| {
        io::Error::other(format!("The record of {what} is damaged: {error}")).into()
    })
}
