//! What a run keeps on disk, so that no finished agent is paid for twice.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};

use helve_protocol::{AbsPath, Uuid};
use helve_tool_api::{Agent, ToolError, clip};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_PROGRESS_LINES: usize = 20_000;

pub(super) struct RunFolder {
    pub id: String,
    pub path: AbsPath,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Launch {
    pub name: String,
    pub source: String,
    pub args: Value,
}

/// Identifies an agent by its prompt and options, since the order of calls depends on who ends first.
pub(super) type Key = u64;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Asked(Key),
    Finished(Key, Value),
}

pub(super) struct Journal {
    /// Locked for as long as the run lasts.
    file: File,
    progress: File,
    progress_lines: usize,
    finished: HashMap<Key, VecDeque<Value>>,
    /// What the earlier script asked for, if this one is different.
    asked_before_change: Option<HashSet<Key>>,
}

impl RunFolder {
    pub(super) fn fresh(agent: &Agent) -> Self {
        Self::named(format!("run-{:08x}", Uuid::new_v4().as_fields().0), agent)
    }

    pub(super) fn find(id: &str, agent: &Agent) -> Result<(Self, Launch), ToolError> {
        let folder = Self::all(agent).into_iter().find(|folder| folder.id == id);
        let found = folder.and_then(|folder| folder.launch().map(|launch| (folder, launch)));
        found.ok_or_else(|| format!("This project has no workflow run {}.", clip(id, 100)).into())
    }

    /// This project's runs, newest first.
    pub(super) fn all(agent: &Agent) -> Vec<Self> {
        let mut entries: Vec<_> = fs::read_dir(Self::home(agent))
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        entries.sort_by_cached_key(|entry| {
            std::cmp::Reverse(entry.metadata().and_then(|it| it.modified()).ok())
        });
        entries
            .iter()
            .map(|entry| Self::named(entry.file_name().to_string_lossy().into(), agent))
            .collect()
    }

    pub(super) fn launch(&self) -> Option<Launch> {
        serde_json::from_slice(&fs::read(self.path.join("launch.json")).ok()?).ok()
    }

    pub(super) fn script(&self) -> AbsPath {
        self.path.join("script.js")
    }

    pub(super) fn progress(&self) -> AbsPath {
        self.path.join("progress.log")
    }

    fn named(id: String, agent: &Agent) -> Self {
        Self {
            path: Self::home(agent).join(&id),
            id,
        }
    }

    fn home(agent: &Agent) -> AbsPath {
        let places = &agent.workspace().places;
        places
            .state_dir
            .join("workflows")
            .join(helve_config::folder_name(&places.project))
    }
}

impl Journal {
    pub(super) fn open(folder: &RunFolder, launch: &Launch) -> Result<Self, ToolError> {
        Self::try_open(folder, launch).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => format!("{} is still running.", folder.id).into(),
            _ => format!(
                "Nothing was started: cannot keep a journal in {}: {error}",
                folder.path
            )
            .into(),
        })
    }

    fn try_open(folder: &RunFolder, launch: &Launch) -> io::Result<Self> {
        helve_files::create_private_dir(&folder.path)?;
        let append_to = |path: AbsPath| {
            File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(path)
        };
        let mut file = append_to(folder.path.join("journal.jsonl"))?;
        if !helve_files::try_lock(&file, helve_files::LockKind::Exclusive) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let (mut asked, mut finished) = (HashSet::new(), HashMap::<_, VecDeque<_>>::new());
        for line in BufReader::new(&file).split(b'\n') {
            match serde_json::from_slice(&line?) {
                Ok(Line::Asked(key)) => drop(asked.insert(key)),
                Ok(Line::Finished(key, result)) => {
                    finished.entry(key).or_default().push_back(result)
                }
                // A crash cut it short, and its agent runs again.
                Err(_) => {}
            }
        }
        file.write_all(b"\n")?;
        let asked_before_change = folder
            .launch()
            .is_some_and(|earlier| earlier != *launch)
            .then_some(asked);
        helve_files::write_private(
            &folder.path.join("launch.json"),
            json!(launch).to_string().as_bytes(),
        )?;
        helve_files::write_private(&folder.script(), launch.source.as_bytes())?;
        Ok(Self {
            file,
            progress: append_to(folder.progress())?,
            progress_lines: 0,
            finished,
            asked_before_change,
        })
    }

    /// The result of an earlier run, if it still holds. None does after the first changed prompt,
    /// because that agent may leave different files behind.
    pub(super) fn ask(&mut self, key: Key) -> io::Result<Option<Value>> {
        if self
            .asked_before_change
            .as_ref()
            .is_some_and(|asked| !asked.contains(&key))
        {
            self.finished.clear();
        }
        match self.finished.get_mut(&key).and_then(VecDeque::pop_front) {
            Some(result) => Ok(Some(result)),
            None => self.append(&Line::Asked(key)).map(|()| None),
        }
    }

    pub(super) fn finish(&mut self, key: Key, result: &Value) -> io::Result<()> {
        self.append(&Line::Finished(key, result.clone()))
    }

    pub(super) fn show(&mut self, line: &str) {
        self.progress_lines += 1;
        if self.progress_lines <= MAX_PROGRESS_LINES {
            let _ = self
                .progress
                .write_all(format!("{}\n", clip(line, 500)).as_bytes());
        }
    }

    fn append(&mut self, line: &Line) -> io::Result<()> {
        self.file.write_all(format!("{}\n", json!(line)).as_bytes())
    }
}
