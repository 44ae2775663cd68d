//! Finding and opening a project's transcripts.

use std::io;

use fs_err::{File, OpenOptions};
use helve_config::{Places, folder_name};
use helve_protocol::{AbsPath, Secrets, Uuid};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::source::Source;
use crate::{Entry, FORMAT_VERSION, Restored, Storage, StorageError, Writer, claude_code};

#[derive(Clone, Debug)]
pub struct Store {
    project: AbsPath,
    branch: Option<String>,
    all_projects: AbsPath,
    folder: AbsPath,
    /// Where Claude Code keeps this project's conversations.
    claude_folder: AbsPath,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Which {
    #[default]
    New,
    /// This project's most recent session, or a new one if it has none.
    Latest,
    /// By its id, from any project, or by its name, from this one.
    Named(String),
    /// A copy of a session as it was before one of its prompts.
    Before { session: Uuid, prompt: Uuid },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    New,
    Resumed,
    Forked,
}

#[derive(Debug)]
pub struct Opened {
    pub id: Uuid,
    pub origin: Origin,
    pub restored: Restored,
    pub writer: Writer,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(
        "there is no conversation with the id or name {0}; --continue resumes this folder's latest"
    )]
    NotFound(String),
    #[error("the session id {0} is taken; choose another, or pass it to --resume")]
    Taken(Uuid),
    #[error("{path} has format {version}, from a newer helve; upgrade to open it")]
    TooNew { path: AbsPath, version: u32 },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl Store {
    pub fn new(places: &Places) -> Self {
        let all_projects = places.state_dir.join("sessions");
        let folder = all_projects.join(folder_name(&places.project));
        let claude_folder = claude_code::folder(places);
        Self {
            folder,
            claude_folder,
            all_projects,
            project: places.project.clone(),
            branch: places.branch(),
        }
    }

    /// The folder of this project's transcripts and their sessions' scratch folders.
    pub fn folder(&self) -> &AbsPath {
        &self.folder
    }

    /// `new_id` names a new session or a fork.
    pub fn open(
        &self,
        which: &Which,
        fork: bool,
        new_id: Option<Uuid>,
    ) -> Result<Opened, StoreError> {
        let Some(source) = self.source(which)? else {
            let mut opened = self.create(new_id, Vec::new())?;
            if *which == Which::Latest {
                let warning = "This folder has no conversation to continue, so this is a new one.";
                opened.warnings.push(warning.to_owned());
            }
            return Ok(opened);
        };
        let wants_copy = fork || source.is_from_claude_code || which.cut().is_some();
        let file = if wants_copy {
            None
        } else {
            take_for_writing(&source.path)
        };

        let mut restored = Restored::default();
        let mut copy = Vec::new();
        let damage = source.replay(which.cut(), |entry, line| {
            if file.is_none() {
                if entry.is_left_out_of_forks() {
                    return;
                }
                copy.extend_from_slice(line.trim_ascii_end());
                copy.push(b'\n');
            }
            restored.apply(entry);
        })?;

        let Source { id, path, .. } = source;
        let mut warnings = Vec::new();
        if damage.lines > 0 {
            let count = damage.lines;
            warnings.push(format!(
                "Skipped {count} damaged line(s) of {path}; the rest is restored."
            ));
        }
        if let Some(file) = file {
            let start = if damage.ends_mid_line {
                b"\n".to_vec()
            } else {
                Vec::new()
            };
            let writer = Writer::resuming(path, file, start);
            return Ok(Opened {
                id,
                origin: Origin::Resumed,
                restored,
                writer,
                warnings,
            });
        }
        let opened = self.create(new_id, copy)?;
        if source.is_from_claude_code {
            let warning =
                "This is a copy of a Claude Code conversation. The original stays as it is.";
            warnings.push(warning.to_owned());
        } else if !wants_copy {
            warnings.push(format!(
                "Session {id} is open elsewhere or cannot be written, so it goes on as a copy: {}",
                opened.id
            ));
        }
        Ok(Opened {
            origin: Origin::Forked,
            restored,
            warnings,
            ..opened
        })
    }

    /// Names a conversation that is not open.
    pub fn rename(&self, id: Uuid, title: &str) -> Result<(), StoreError> {
        // A conversation that cannot be written, such as Claude Code's, gets its name in a copy.
        let mut opened = self.open(&Which::Named(id.to_string()), false, None)?;
        let entry = Entry::Title {
            title: title.to_owned(),
        };
        Ok(opened.writer.append(&entry, &Secrets::default())?)
    }

    pub(crate) fn source(&self, which: &Which) -> Result<Option<Source>, StoreError> {
        let name = match which {
            Which::New => return Ok(None),
            Which::Latest => {
                let sources = Source::newest_first(Source::all_in(&self.folder, false));
                return Ok(sources.into_iter().next());
            }
            Which::Named(name) => name.clone(),
            Which::Before { session, .. } => session.to_string(),
        };
        match self.find(&name) {
            Some(source) => Ok(Some(source)),
            None => Err(StoreError::NotFound(name)),
        }
    }

    /// This project's conversations in helve and in Claude Code, and perhaps helve's elsewhere.
    pub(crate) fn all(&self, everywhere: bool) -> Vec<Source> {
        let mut sources = Source::all_in(&self.claude_folder, true);
        for folder in self.folders().take(if everywhere { usize::MAX } else { 1 }) {
            sources.extend(Source::all_in(&folder, false));
        }

        Source::newest_first(sources)
    }

    fn create(&self, id: Option<Uuid>, copied: Vec<u8>) -> Result<Opened, StoreError> {
        if let Some(id) = id.filter(|&id| self.find_id(id).is_some()) {
            return Err(StoreError::Taken(id));
        }
        let id = id.unwrap_or_else(Uuid::new_v4);
        let header = Entry::Session {
            version: FORMAT_VERSION,
            id,
            project: self.project.clone(),
            time: Timestamp::now(),
            branch: self.branch.clone(),
        };
        // A project path that is not UTF-8 has no JSON form, and nothing needs the header's copy.
        let mut start = serde_json::to_vec(&header).unwrap_or_default();
        if !start.is_empty() {
            start.push(b'\n');
        }
        start.extend(copied);
        Ok(Opened {
            id,
            origin: Origin::New,
            restored: Restored::default(),
            writer: Writer::new(self.folder.join(format!("{id}.jsonl")), start),
            warnings: Vec::new(),
        })
    }

    fn find(&self, name: &str) -> Option<Source> {
        if let Ok(id) = name.trim().parse() {
            return self
                .find_id(id)
                .or_else(|| Source::at(&self.claude_folder, id, true));
        }
        let has_name = |source: &Source| source.describe().title.as_deref() == Some(name);
        self.all(false).into_iter().find(has_name)
    }

    fn find_id(&self, id: Uuid) -> Option<Source> {
        self.folders()
            .find_map(|folder| Source::at(&folder, id, false))
    }

    /// This project's first.
    fn folders(&self) -> impl Iterator<Item = AbsPath> {
        let all = self.all_projects.read_dir().into_iter().flatten().flatten();
        let others = all
            .map(|entry| self.all_projects.join(entry.file_name()))
            .filter(|folder| *folder != self.folder);
        [self.folder.clone()].into_iter().chain(others)
    }
}

impl Which {
    pub(crate) fn cut(&self) -> Option<Uuid> {
        match self {
            Self::Before { prompt, .. } => Some(*prompt),
            _ => None,
        }
    }
}

/// `None` if the file cannot be written, or a running session has it.
fn take_for_writing(path: &AbsPath) -> Option<File> {
    let file = OpenOptions::new().append(true).open(path);
    let file = file.inspect_err(|error| tracing::debug!("{error}")).ok()?;
    helve_files::try_lock(file.file(), helve_files::LockKind::Exclusive).then_some(file)
}
