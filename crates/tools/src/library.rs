//! The session's agent and skill definitions.

use std::sync::{Arc, Mutex};

use helve_config::{AgentDefinition, Config, SkillDefinition};
use helve_protocol::AbsPath;

use crate::lock;

const BUILT_IN_AGENTS: [&str; 3] = [
    include_str!("agents/built_in/general-purpose.md"),
    include_str!("agents/built_in/explore.md"),
    include_str!("agents/built_in/plan.md"),
];

#[derive(Clone, Debug, Default)]
pub struct LibraryOptions {
    pub without_skills: bool,
    pub subagent_prompt_suffix: String,
    /// The types that the main conversation may start, if it is itself an agent that limits them.
    pub only_agents: Option<Vec<String>>,
}

pub(crate) struct Library {
    pub options: LibraryOptions,
    shelves: Mutex<Shelves>,
}

#[derive(Default)]
struct Shelves {
    agents: Vec<Arc<AgentDefinition>>,
    skills: Vec<Arc<SkillDefinition>>,
    /// The files that calls have shown or changed, which bring in nested and path-scoped skills.
    searched_folders: Vec<AbsPath>,
    woken_skills: Vec<String>,
}

/// Every type of agent, the built-in ones included.
pub fn agent_definitions(config: &Config) -> Vec<AgentDefinition> {
    AgentDefinition::load_all(config, &BUILT_IN_AGENTS)
}

impl Library {
    pub(crate) fn new(config: &Config, options: LibraryOptions) -> Self {
        let library = Self {
            options,
            shelves: Mutex::default(),
        };
        library.reload(config);
        library
    }

    pub(crate) fn reload(&self, config: &Config) {
        let mut shelves = lock(&self.shelves);
        shelves.agents = agent_definitions(config)
            .into_iter()
            .map(Arc::new)
            .collect();
        if !self.options.without_skills {
            shelves.skills = SkillDefinition::load_all(config)
                .into_iter()
                .map(Arc::new)
                .collect();
            shelves
                .searched_folders
                .clone()
                .iter()
                .for_each(|folder| shelves.add_nested(folder, config));
        }
    }

    pub(crate) fn agents(&self) -> Vec<Arc<AgentDefinition>> {
        lock(&self.shelves).agents.clone()
    }

    pub(crate) fn agent(&self, name: &str) -> Option<Arc<AgentDefinition>> {
        let agents = self.agents();
        let exact = agents.iter().find(|agent| agent.name == name);
        exact
            .or_else(|| {
                agents
                    .iter()
                    .find(|agent| agent.name.eq_ignore_ascii_case(name))
            })
            .cloned()
    }

    pub(crate) fn skills(&self) -> Vec<Arc<SkillDefinition>> {
        lock(&self.shelves).skills.clone()
    }

    pub(crate) fn skill(&self, name: &str) -> Option<Arc<SkillDefinition>> {
        let (skills, name) = (self.skills(), name.trim().trim_start_matches('/'));
        let by_alias = || {
            skills
                .iter()
                .find(|skill| skill.aliases.iter().any(|alias| alias == name))
        };
        skills
            .iter()
            .find(|skill| skill.name == name)
            .or_else(by_alias)
            .cloned()
    }

    /// Whether a skill is for every file, or for one that has been touched.
    pub(crate) fn is_awake(&self, skill: &SkillDefinition) -> bool {
        skill.paths.is_none() || lock(&self.shelves).woken_skills.contains(&skill.name)
    }

    pub(crate) fn touch(&self, file: &AbsPath, config: &Config) {
        let (project, shelves) = (&config.places().project, &mut *lock(&self.shelves));
        let inside = file
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(project) && folder != project);
        // What a package manager fetched is not the project's word.
        for folder in inside.filter(|folder| {
            !self.options.without_skills && !folder.iter().any(|it| it == "node_modules")
        }) {
            if !shelves.searched_folders.contains(&folder) && folder.join(".claude/skills").is_dir()
            {
                shelves.add_nested(&folder, config);
                shelves.searched_folders.push(folder);
            }
        }
        for skill in shelves
            .skills
            .iter()
            .filter(|skill| skill.paths.as_ref().is_some_and(|paths| paths.covers(file)))
        {
            if !shelves.woken_skills.contains(&skill.name) {
                shelves.woken_skills.push(skill.name.clone());
            }
        }
    }
}

impl Shelves {
    fn add_nested(&mut self, folder: &AbsPath, config: &Config) {
        for mut skill in SkillDefinition::load_nested(folder, config) {
            if self.skills.iter().any(|other| other.name == skill.name) {
                skill.name = format!(
                    "{}:{}",
                    folder.shown_from(&config.places().project).display(),
                    skill.name
                );
            }
            self.skills.push(Arc::new(skill));
        }
    }
}
