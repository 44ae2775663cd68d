use helve_protocol::AbsPath;

use serde_json::Value;

use super::{Origin, Shelf, keep_first};
use crate::file::{children, markdown_files};
use crate::frontmatter::{Frontmatter, Problem, split_names};
use crate::settings::{Customization, SkillListing};
use crate::{Config, PathScope, Scope};

/// A skill, or a command file, which is a skill with no folder of its own.
#[derive(Clone, Debug)]
pub struct SkillDefinition {
    pub name: String,
    /// Other names that invoke it where no skill has them.
    pub aliases: Vec<String>,
    pub description: String,
    pub argument_hint: String,
    pub argument_names: Vec<String>,
    pub body: String,
    pub folder: AbsPath,
    pub has_own_folder: bool,
    pub listing: SkillListing,
    pub is_for_user: bool,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The type of subagent that runs it, if it does not run in the conversation.
    pub forks_to: Option<String>,
    pub in_background: bool,
    pub hooks: Value,
    pub paths: Option<PathScope>,
    pub uses_powershell: bool,
    pub origin: Origin,
}

impl SkillDefinition {
    pub fn load_all(config: &Config) -> Vec<Self> {
        let scopes = [Scope::Managed, Scope::User, Scope::Project];
        let project = &config.places().project;
        let skills = Shelf::all(config, "skills", scopes)
            .into_iter()
            .flat_map(|it| Self::in_folders(&it, project, config));
        let commands = Shelf::all(config, "commands", scopes)
            .into_iter()
            .flat_map(|shelf| {
                let read =
                    |file: &AbsPath| Self::read(&shelf, file, shelf.name_of(file), project, config);
                markdown_files(&shelf.path)
                    .iter()
                    .filter_map(read)
                    .collect::<Vec<_>>()
            });
        Self::settle(skills.chain(commands).collect(), config)
    }

    /// The skills that a folder inside the project brings with it.
    pub fn load_nested(folder: &AbsPath, config: &Config) -> Vec<Self> {
        let sources = config.request.sources;
        if !sources.discovery || !sources.project {
            return Vec::new();
        }
        let shelf = Shelf {
            path: folder.join(".claude/skills"),
            scope: Scope::Project,
            plugin: None,
        };
        Self::settle(Self::in_folders(&shelf, folder, config), config)
    }

    fn settle(mut skills: Vec<Self>, config: &Config) -> Vec<Self> {
        if skills.is_empty() {
            return skills;
        }
        skills.retain(|skill| !skill.origin.is_barred(Customization::Skills, config));
        keep_first(&mut skills, |skill| &skill.name);
        let overrides = &config.settings().extensions.skill_overrides;
        for skill in skills.iter_mut() {
            let chosen = overrides.get(&skill.name).copied();
            let stays_hidden = skill.listing == SkillListing::UserInvocableOnly
                && chosen != Some(SkillListing::Off);
            skill.listing = chosen.filter(|_| !stays_hidden).unwrap_or(skill.listing);
            if skill.origin.is_barred(Customization::Hooks, config) {
                skill.hooks = Value::Null;
            }
        }
        skills.retain(|skill| skill.listing != SkillListing::Off);
        skills
    }

    fn in_folders(shelf: &Shelf, base: &AbsPath, config: &Config) -> Vec<Self> {
        // A plugin's manifest may name one skill's own folder.
        let own = shelf.plugin.is_some().then(|| shelf.path.clone());
        let read = |folder: AbsPath| {
            let file = Some(folder.join("SKILL.md")).filter(|file| file.is_file())?;
            Self::read(
                shelf,
                &file,
                folder.file_name()?.to_string_lossy().into_owned(),
                base,
                config,
            )
        };
        own.into_iter()
            .chain(children(&shelf.path))
            .filter_map(read)
            .collect()
    }

    fn read(
        shelf: &Shelf,
        file: &AbsPath,
        path_name: String,
        base: &AbsPath,
        config: &Config,
    ) -> Option<Self> {
        shelf.read(file, config, |fields, body, origin| {
            let fields = fields.unwrap_or_default();
            let has_own_folder = file.ends_with("SKILL.md");
            let is_typable = |name: &String| has_own_folder && !name.contains([' ', '/', '\n']);
            let name = fields
                .text("name")
                .filter(is_typable)
                .unwrap_or_else(|| path_name.clone());
            let report = |problem| config.warn(format!("{}: {problem}", origin.label));
            Ok(Some(Self {
                aliases: vec![shelf.qualify(&path_name), name.clone(), path_name],
                name: shelf.qualify(&name),
                folder: file.parent().unwrap_or_else(AbsPath::root),
                has_own_folder,
                paths: PathScope::new(&fields, base, report),
                ..Self::from_fields(&fields, body, origin.clone())?
            }))
        })
    }

    fn from_fields(fields: &Frontmatter<'_>, body: &str, origin: Origin) -> Result<Self, Problem> {
        let first_line = || {
            body.lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches(['#', ' '])
                .to_owned()
        };
        let description = fields.text("description").unwrap_or_else(first_line);
        let names = |key| fields.list(key, split_names).unwrap_or_default();
        let is_hidden = fields.switch("disable-model-invocation")?.unwrap_or(false);
        let agent = || {
            fields
                .text("agent")
                .unwrap_or_else(|| "general-purpose".to_owned())
        };
        Ok(Self {
            name: String::new(),
            aliases: Vec::new(),
            description: fields
                .text("when_to_use")
                .into_iter()
                .fold(description, |all, when| format!("{all} {when}")),
            argument_hint: fields.text("argument-hint").unwrap_or_default(),
            argument_names: names("arguments"),
            body: body.to_owned(),
            folder: AbsPath::root(),
            has_own_folder: false,
            listing: if is_hidden {
                SkillListing::UserInvocableOnly
            } else {
                SkillListing::On
            },
            is_for_user: fields.switch("user-invocable")?.unwrap_or(true),
            allowed_tools: names("allowed-tools"),
            disallowed_tools: names("disallowed-tools"),
            model: fields.text("model"),
            effort: fields.text("effort"),
            forks_to: (fields.text("context").as_deref() == Some("fork")).then(agent),
            in_background: fields.switch("background")?.unwrap_or(true),
            hooks: fields.value("hooks").clone(),
            paths: None,
            uses_powershell: fields.text("shell").as_deref() == Some("powershell"),
            origin,
        })
    }
}
