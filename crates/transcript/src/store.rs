//! Finding and opening a project's transcripts.

use std::io::{self, BufRead, BufReader};
use std::time::SystemTime;

use fs_err::{File, OpenOptions};
use helve_config::{Places, folder_name};
use helve_protocol::{AbsPath, Uuid};
use jiff::Timestamp;

use crate::{Conversation, Entry, FORMAT_VERSION, Writer, claude_code};

#[derive(Clone, Debug)]
pub struct Store {
    project: AbsPath,
    branch: Option<String>,
    all_projects: AbsPath,
    folder: AbsPath,
    /// Where Claude Code keeps this project's conversations.
    claude_folder: AbsPath,
}

/// A conversation's file.
pub(crate) struct Source {
    pub id: Uuid,
    pub path: AbsPath,
    pub modified: SystemTime,
    pub is_from_claude_code: bool,
}

#[derive(Clone, Debug)]
pub enum Which {
    New,
    /// This project's most recent session, or a new one if it has none.
    Latest,
    /// By its id, from any project, or by its name, from this one.
    Named(String),
    /// A copy of a session as it was before one of its prompts.
    Before {
        session: Uuid,
        prompt: Uuid,
    },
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
    pub conversation: Conversation,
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
            if matches!(which, Which::Latest) {
                opened.warnings.push(
                    "This folder has no conversation to continue, so this is a new one.".to_owned(),
                );
            }
            return Ok(opened);
        };

        let (id, path) = (source.id, source.path.clone());
        let fork = fork || source.is_from_claude_code || which.cut().is_some();
        let file = if fork {
            None
        } else {
            OpenOptions::new().append(true).open(&path).ok()
        };
        let file = file
            .filter(|file| helve_files::try_lock(file.file(), helve_files::LockKind::Exclusive));
        let (mut conversation, mut copy) = (Conversation::default(), Vec::new());
        let replayed = source.replay(which.cut(), |entry, line| {
            if file.is_none() && !matches!(entry, Entry::Session { .. }) {
                copy.extend(line.trim_ascii_end().iter().chain(b"\n"));
            }
            conversation.apply(entry);
        })?;

        let mut warnings = Vec::new();
        if replayed.damaged_lines > 0 {
            warnings.push(format!(
                "Skipped {} damaged line(s) of {path}; the rest is restored.",
                replayed.damaged_lines
            ));
        }
        if file.is_some() {
            let start = if replayed.ends_mid_line {
                b"\n".to_vec()
            } else {
                Vec::new()
            };
            return Ok(Opened {
                id,
                origin: Origin::Resumed,
                conversation,
                writer: Writer::new(path, file, start),
                warnings,
            });
        }
        let opened = self.create(new_id, copy)?;
        if source.is_from_claude_code {
            warnings.push(
                "This is a copy of a Claude Code conversation. The original stays as it is."
                    .to_owned(),
            );
        } else if !fork {
            warnings.push(format!(
                "Session {id} is open elsewhere or cannot be written, so it goes on as a copy: {}",
                opened.id
            ));
        }
        Ok(Opened {
            origin: Origin::Forked,
            conversation,
            warnings,
            ..opened
        })
    }

    fn create(&self, id: Option<Uuid>, copied: Vec<u8>) -> Result<Opened, StoreError> {
        if let Some(id) = id.filter(|&id| self.find_id(id).is_some()) {
            return Err(StoreError::Taken(id));
        }
        let id = id.unwrap_or_else(Uuid::new_v4);
        let (project, branch) = (self.project.clone(), self.branch.clone());
        let header = Entry::Session {
            version: FORMAT_VERSION,
            id,
            project,
            time: Timestamp::now(),
            branch,
        };
        // A project path that is not UTF-8 has no JSON form, and nothing needs the header's copy.
        let header = serde_json::to_vec(&header)
            .map(|line| [line, b"\n".to_vec()].concat())
            .unwrap_or_default();
        let writer = Writer::new(
            self.folder.join(format!("{id}.jsonl")),
            None,
            [header, copied].concat(),
        );
        Ok(Opened {
            id,
            origin: Origin::New,
            conversation: Conversation::default(),
            writer,
            warnings: Vec::new(),
        })
    }

    /// Names a conversation that is not open.
    pub fn rename(&self, id: Uuid, title: &str) -> Result<(), StoreError> {
        // A conversation that cannot be written, such as Claude Code's, gets its name in a copy.
        let mut opened = self.open(&Which::Named(id.to_string()), false, None)?;
        Ok(opened.writer.append(
            &Entry::Title {
                title: title.to_owned(),
            },
            &Default::default(),
        )?)
    }

    pub(crate) fn source(&self, which: &Which) -> Result<Option<Source>, StoreError> {
        let name = match which {
            Which::New => return Ok(None),
            Which::Latest => {
                return Ok(newest_first(sources(&self.folder, false))
                    .into_iter()
                    .next());
            }
            Which::Named(name) => name.clone(),
            Which::Before { session, .. } => session.to_string(),
        };
        self.find(&name).map(Some).ok_or(StoreError::NotFound(name))
    }

    /// This project's conversations in helve and in Claude Code, and perhaps helve's elsewhere.
    pub(crate) fn all(&self, everywhere: bool) -> Vec<Source> {
        let folders = self.folders().take(if everywhere { usize::MAX } else { 1 });
        newest_first(
            folders
                .flat_map(|folder| sources(&folder, false))
                .chain(sources(&self.claude_folder, true)),
        )
    }

    fn find(&self, name: &str) -> Option<Source> {
        match name.trim().parse() {
            Ok(id) => self
                .find_id(id)
                .or_else(|| Source::at(&self.claude_folder, id, true)),
            Err(_) => self
                .all(false)
                .into_iter()
                .find(|source| source.describe().title.as_deref() == Some(name)),
        }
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
        if let Self::Before { prompt, .. } = self {
            Some(*prompt)
        } else {
            None
        }
    }
}

fn sources(folder: &AbsPath, is_from_claude_code: bool) -> Vec<Source> {
    let files = folder.read_dir().into_iter().flatten().flatten();
    let ids = files.filter_map(|file| {
        file.file_name()
            .to_str()?
            .strip_suffix(".jsonl")?
            .parse()
            .ok()
    });
    ids.filter_map(|id| Source::at(folder, id, is_from_claude_code))
        .collect()
}

fn newest_first(sources: impl IntoIterator<Item = Source>) -> Vec<Source> {
    let mut sources: Vec<_> = sources.into_iter().collect();
    sources.sort_by_key(|source| std::cmp::Reverse((source.modified, source.id)));
    sources
}

#[derive(Default)]
pub(crate) struct Replayed {
    damaged_lines: usize,
    ends_mid_line: bool,
}

impl Source {
    fn at(folder: &AbsPath, id: Uuid, is_from_claude_code: bool) -> Option<Self> {
        let path = folder.join(format!("{id}.jsonl"));
        let modified = path
            .metadata()
            .ok()
            .filter(|metadata| metadata.is_file())?
            .modified()
            .ok()?;
        Some(Self {
            id,
            path,
            modified,
            is_from_claude_code,
        })
    }

    /// Hands over each entry with its line, up to the prompt `cut`. A line that does not parse costs
    /// only itself.
    pub(crate) fn replay(
        &self,
        cut: Option<Uuid>,
        mut each: impl FnMut(Entry, &[u8]),
    ) -> Result<Replayed, StoreError> {
        let mut lines = BufReader::with_capacity(256 * 1024, File::open(&self.path)?);
        let (mut replayed, mut line) = (Replayed::default(), Vec::new());
        let is_cut = |entry: &Entry| matches!(entry, Entry::Prompt { id, .. } if Some(*id) == cut);
        if self.is_from_claude_code {
            for entry in claude_code::read(lines, self.id)?
                .into_iter()
                .take_while(|entry| !is_cut(entry))
            {
                let line = serde_json::to_vec(&entry).map_err(io::Error::from)?;
                each(entry, &line);
            }
            return Ok(replayed);
        }
        while lines.read_until(b'\n', &mut line)? > 0 {
            match serde_json::from_slice(&line) {
                Ok(Entry::Session { version, .. }) if version > FORMAT_VERSION => {
                    return Err(StoreError::TooNew {
                        path: self.path.clone(),
                        version,
                    });
                }
                Ok(entry) if is_cut(&entry) => break,
                Ok(entry) => each(entry, &line),
                Err(_) => replayed.damaged_lines += usize::from(!line.trim_ascii().is_empty()),
            }
            replayed.ends_mid_line = !line.ends_with(b"\n");
            line.clear();
        }
        Ok(replayed)
    }
}
