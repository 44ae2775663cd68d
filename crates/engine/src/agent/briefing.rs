//! What the model is told of its surroundings. The system prompt never changes, so all of this goes in
//! notes, each said again only when it has changed or been compacted away.

use helve_config::{InstructionFile, Instructions, LoadReason, Scope};
use helve_protocol::{AbsPath, HookEvent};
use helve_tool_api::{Attendance, Briefing, Host};
use helve_transcript::{Entry, Topic};
use serde_json::json;

use super::Agent;
use crate::journal::reminder;
use crate::lock;

impl Agent {
    /// For the start of a turn, and after compaction. `load_reason` is for InstructionsLoaded hooks.
    pub(crate) async fn brief_fully(&self, load_reason: &str) {
        self.tell(Briefing::new("environment", self.environment()));
        self.tell(Briefing::new(
            "date",
            format!(
                "Today is {}.",
                jiff::ZonedDateTime::now().strftime("%A %Y-%m-%d")
            ),
        ));
        if !self.role.omits_instructions {
            let (instructions, files) = Instructions::start(self.config());
            {
                let mut state = lock(&self.state);
                state.instructions = Some(instructions);
                state.instruction_files.clear();
            }
            self.tell_instructions(files, load_reason, None).await;
        }
        self.brief();
    }

    /// For every request.
    pub(crate) fn brief(&self) {
        for briefing in self
            .shared
            .extensions
            .iter()
            .flat_map(|extension| extension.briefings(self))
        {
            self.tell(briefing);
        }
        self.shared.show_warnings();
    }

    /// Brings in the instructions that apply to a file which a call has shown or changed.
    pub(crate) async fn touch(&self, file: &AbsPath) {
        let files = lock(&self.state)
            .instructions
            .as_mut()
            .map(|instructions| instructions.touch(file));
        self.tell_instructions(files.unwrap_or_default(), "nested_traversal", Some(file))
            .await;
    }

    /// Returns whether it was news.
    fn tell(&self, briefing: Briefing) -> bool {
        let topic = Topic::new(briefing.topic, &briefing.text);
        let is_news = {
            let conversation = &lock(&self.journal).conversation;
            !conversation.has_heard(&topic)
                && (!briefing.only_as_update || conversation.has_heard_of(&topic.name))
        };
        if is_news {
            self.record(Entry::Note {
                content: vec![reminder(&briefing.text)],
                topic: Some(topic),
                seen: None,
            });
        }
        is_news
    }

    async fn tell_instructions(
        &self,
        files: Vec<InstructionFile>,
        usual_reason: &str,
        trigger: Option<&AbsPath>,
    ) {
        for InstructionFile {
            path,
            scope,
            text,
            reason,
        } in files
        {
            let (memory_type, whose) = match scope {
                Scope::Managed => ("Managed", "The organisation's instructions"),
                Scope::User | Scope::Flag => ("User", "The user's instructions for every project"),
                Scope::Project => ("Project", "The project's instructions"),
                Scope::Local => ("Local", "The user's own instructions for this project"),
            };
            let note = format!("{whose}, from {path}. Follow them.\n\n{text}");
            let is_news = self.tell(Briefing::new(format!("instructions:{path}"), note));
            lock(&self.state)
                .instruction_files
                .push((path.clone(), text));
            if !is_news || path.ends_with("AGENTS.md") {
                continue;
            }
            let (load_reason, globs, parent) = match reason {
                LoadReason::Start | LoadReason::Nested => (usual_reason, None, None),
                LoadReason::PathMatch(globs) => ("path_glob_match", Some(globs), None),
                LoadReason::ImportedBy(parent) => ("include", None, Some(parent.to_string())),
            };
            let fields = || {
                json!({
                    "file_path": path.to_string(), "memory_type": memory_type, "load_reason": load_reason,
                    "globs": globs, "trigger_file_path": trigger.map(AbsPath::to_string), "parent_file_path": parent,
                })
            };
            self.fire_lazily(HookEvent::InstructionsLoaded, Some(load_reason), fields)
                .await;
        }
    }

    fn environment(&self) -> String {
        let (workspace, root) = (self.workspace(), self.root());
        let mut lines = vec![format!("Working directory: {root}")];
        let policy = self.policy();
        let others = policy
            .working_dirs()
            .iter()
            .filter(|&dir| *dir != root && *dir != workspace.places.project);
        lines.extend(others.map(|dir| format!("Also open to you: {dir}")));
        lines.push(
            match (&workspace.places.checkout, workspace.places.branch()) {
                (None, _) => "It is not in a git repository.".to_owned(),
                (Some(_), Some(branch)) if root == workspace.places.project => {
                    format!("Git branch: {branch}")
                }
                (Some(_), _) => "It is in a git repository.".to_owned(),
            },
        );
        lines.push(format!("Platform: {}", std::env::consts::OS));
        if workspace.attendance == Attendance::Nobody && self.agent().is_none() {
            lines.push(
                "Nobody can answer questions in this run. Only your last reply is shown."
                    .to_owned(),
            );
        }
        if let Some(language) = &self.config().settings().context.language {
            lines.push(format!(
                "The user wants replies in this language: {language}"
            ));
        }
        let config = self.config();
        let attribution = &config.settings().context.attribution;
        for (text, what) in [
            (&attribution.commit, "commit message"),
            (&attribution.pr, "pull request's description"),
        ] {
            let text = text.as_ref().filter(|text| !text.trim().is_empty());
            lines.extend(text.map(|text| format!("End each {what} that you write with: {text}")));
        }
        lines.join("\n")
    }
}
