//! A scratch project with a home of its own, and helve run in it with a clean environment.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::model::Model;

pub(crate) const KEY: &str = "scripted-key-0123456789";

pub(crate) struct Project {
    pub root: PathBuf,
    pub home: PathBuf,
    pub model: Model,
    pub env: Vec<(String, String)>,
    _folder: TempDir,
}

#[derive(Debug)]
pub(crate) struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let root = base.join("work");
        let home = base.join("home");
        fs::create_dir(&root).unwrap();
        fs::create_dir(&home).unwrap();
        let model = Model::start();
        let env = [
            ("HOME", home.to_str().unwrap()),
            ("PATH", &std::env::var("PATH").unwrap()),
            ("SHELL", "/bin/bash"),
            ("LANG", "C.UTF-8"),
            ("ANTHROPIC_API_KEY", KEY),
            ("ANTHROPIC_BASE_URL", &model.url),
            ("ANTHROPIC_MODEL", "claude-sonnet-4-5"),
        ];
        let env = env
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
        Self {
            root,
            home,
            model,
            env,
            _folder: folder,
        }
    }

    pub(crate) fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.to_owned(), value.to_owned()));
    }

    /// `name` is relative to the project, or starts with `~/`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        name.strip_prefix("~/")
            .map_or(self.root.join(name), |name| self.home.join(name))
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// The user's own settings, which need no trust.
    pub(crate) fn settings(&self, settings: Value) {
        self.write("~/.claude/settings.json", settings.to_string());
    }

    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.root)
            .env_clear()
            .envs(self.env.clone())
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn helve(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_helve"));
        command.args(args);
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.helve(args))
    }

    /// One prompt, which must succeed.
    pub(crate) fn ask(&self, flags: &[&str]) -> Run {
        self.run(&[&["-p", "Go."], flags].concat()).ok()
    }

    /// One call through `helve tool`.
    pub(crate) fn tool(&self, name: &str, input: Value, flags: &[&str]) -> Run {
        self.run(&[&["tool", name, &input.to_string()], flags].concat())
    }

    /// A shell script, which must succeed.
    pub(crate) fn sh(&self, script: &str) -> String {
        Run::of(self.command("bash").args(["-ec", script]))
            .ok()
            .stdout
    }
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            status: output.status.code(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self
    }

    /// Asserts status 1, and that each of `words` was printed on one stream or the other.
    #[track_caller]
    pub(crate) fn fails_with(self, words: &[&str]) -> Self {
        assert_eq!(self.status, Some(1), "{self:#?}");
        assert_has(&format!("{}{}", self.stdout, self.stderr), words);
        self
    }

    pub(crate) fn lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

#[track_caller]
pub(crate) fn assert_lacks(text: &str, words: &[&str]) {
    for word in words {
        assert!(!text.contains(word), "{word:?} is in:\n{text}");
    }
}

#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(
            Instant::now() < deadline,
            "what was waited for never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}
