//! The session's policy: the settings' rules, and what the user has granted since launch.

use helve_config::settings::Permissions as Rules;
use helve_config::{Config, Scope, Settings, edit_local_settings, edit_settings};
use helve_policy::{Behavior, Options, Policy, PolicySetup, RuleList, RuleSource};
use helve_protocol::{AbsPath, Destination, PermissionChange, PermissionMode, PermissionUpdate};
use helve_protocol::{RuleBehavior, RuleParts};
use helve_tool_api::Workspace;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Setup;

pub(crate) struct Permissions {
    pub policy: Policy,
    pub may_bypass: bool,
    /// Has the shape of the `permissions` setting.
    granted: Map<String, Value>,
    /// What `policy` was made from.
    setup: PolicySetup,
}

impl Permissions {
    /// `resumed` is the mode that the conversation was left in.
    pub(crate) fn new(
        setup: &Setup,
        workspace: &Workspace,
        resumed: Option<PermissionMode>,
    ) -> Result<Self, String> {
        use PermissionMode::{BypassPermissions, Plan};
        let (config, places) = (&setup.config, &workspace.places);
        let settings = config.settings();
        let resumed = resumed.filter(|mode| !matches!(mode, Plan | BypassPermissions));
        let mut mode = setup
            .mode
            .or(resumed)
            .or(settings.permissions.default_mode)
            .unwrap_or_default();
        let wants_bypass = setup.may_bypass || mode == BypassPermissions;
        let may_bypass = wants_bypass && settings.lock_on(BypassPermissions).is_none();
        if may_bypass && helve_process::is_root() && !config.env.is_on("IS_SANDBOX") {
            return Err(
                "permissions cannot be bypassed as root; inside a container, set IS_SANDBOX=1"
                    .to_owned(),
            );
        }
        if let Some(lock) = settings.lock_on(mode) {
            config.warn(format!(
                "{lock} is set, so this session is in the default mode."
            ));
            mode = PermissionMode::Default;
        }

        let own = [places.settings_dir.clone(), places.state_dir.clone()];
        let linked = config.files().filter(|file| file.is_symlink());
        let linked = linked.filter_map(|file| AbsPath::new(file.canonicalize().ok()?));
        let steering = setup
            .protected
            .iter()
            .chain(config.files())
            .chain(&config.request.plugin_dirs);
        let setup = PolicySetup {
            project: places.project.clone(),
            home: places.home.clone(),
            additional_dirs: Vec::new(),
            readable_dirs: setup
                .readable
                .iter()
                .chain([&workspace.scratch_dir])
                .cloned()
                .collect(),
            writable_dirs: vec![
                workspace.notes_dir(),
                places.memory_dir(),
                places.agent_memory_dir(),
            ],
            protected: steering.cloned().chain(linked).chain(own).collect(),
            rules: Vec::new(),
            mode,
            options: Options::default(),
        };
        let setup = complete(setup, config, settings, &Map::new());
        Ok(Self {
            policy: make(&setup, config),
            may_bypass,
            granted: Map::new(),
            setup,
        })
    }

    /// The policy of a conversation that works in `root`. In a worktree, the project's path rules apply
    /// to the worktree, and those that forbid go on guarding the main checkout as well.
    pub(crate) fn policy_at(&self, root: &AbsPath) -> Policy {
        let project = &self.setup.project;
        if root == project {
            return self.policy.clone();
        }
        let mut setup = PolicySetup {
            project: root.clone(),
            ..self.setup.clone()
        };
        setup.readable_dirs.push(project.clone());
        for list in setup
            .rules
            .iter_mut()
            .filter(|list| list.source.anchor == *project)
        {
            list.source.anchor = root.clone();
        }
        let forbidding = self
            .setup
            .rules
            .iter()
            .filter(|list| list.behavior != Behavior::Allow);
        setup.rules.extend(forbidding.flat_map(|list| {
            let source = RuleSource {
                anchor: project.clone(),
                ..list.source.clone()
            };
            [
                list.clone(),
                RuleList {
                    rules: list.rules.iter().filter_map(|it| anchored(it)).collect(),
                    source,
                    ..*list
                },
            ]
        }));
        Policy::new(setup)
    }

    pub(crate) fn rebuild(&mut self, config: &Config) {
        self.build(config, config.settings());
    }

    /// The change holds for this session even if it is also saved, since its file may not be trusted.
    pub(crate) fn grant(
        &mut self,
        change: &PermissionChange,
        config: &Config,
    ) -> Result<(), String> {
        let settings = config.settings();
        if let PermissionChange::SetMode { mode } = *change {
            if let Some(lock) = settings.lock_on(mode) {
                return Err(format!("{lock} is set."));
            } else if mode == PermissionMode::BypassPermissions && !self.may_bypass {
                return Err(
                    "Bypassing needs --allow-dangerously-skip-permissions at launch.".to_owned(),
                );
            }
            self.setup.mode = mode;
        }
        apply(change, &mut self.granted);
        self.build(config, settings);
        Ok(())
    }

    fn build(&mut self, config: &Config, settings: &Settings) {
        self.setup = complete(self.setup.clone(), config, settings, &self.granted);
        self.policy = make(&self.setup, config);
    }
}

/// `setup` with the parts that settings and grants decide.
fn complete(
    setup: PolicySetup,
    config: &Config,
    settings: &Settings,
    granted: &Map<String, Value>,
) -> PolicySetup {
    let (places, only_managed) = (config.places(), only_managed_rules(config));
    let mut rules = Vec::new();
    for layer in config
        .layers()
        .iter()
        .filter(|layer| !only_managed || layer.scope == Scope::Managed)
    {
        let source = RuleSource {
            label: layer.label.clone(),
            anchor: layer.anchor.clone(),
        };
        rules.extend(rule_lists(&layer.settings().permissions, &source));
    }
    let granted = Rules::deserialize(Value::from(granted.clone())).unwrap_or_default();
    if !only_managed {
        rules.extend(rule_lists(
            &granted,
            &RuleSource {
                label: "this session".to_owned(),
                anchor: places.project.clone(),
            },
        ));
    }
    let added = settings
        .permissions
        .additional_directories
        .iter()
        .chain(&granted.additional_directories);
    let additional_dirs = added
        .map(|dir| places.project.join_typed(dir, &places.home))
        .collect();
    let options = Options {
        block_reads_outside: settings.permissions.block_reads_outside_working_directories,
        block_writes_outside: settings
            .permissions
            .block_writes_outside_working_directories,
        auto_allow_sandboxed: settings.sandbox.auto_allow_bash_if_sandboxed,
        classify_all_shell: settings.auto_mode.classify_all_shell,
    };
    PolicySetup {
        rules,
        additional_dirs,
        options,
        ..setup
    }
}

fn make(setup: &PolicySetup, config: &Config) -> Policy {
    let policy = Policy::new(setup.clone());
    policy
        .problems()
        .iter()
        .for_each(|problem| config.warn(problem.to_string()));
    policy
}

/// A relative path rule as one that starts at its anchor.
fn anchored(rule: &str) -> Option<String> {
    let RuleParts {
        tool_name,
        rule_content,
    } = rule.into();
    let path = rule_content.filter(|path| !path.starts_with(['/', '~', '!']))?;
    ["Read", "Edit"]
        .contains(&tool_name.as_str())
        .then(|| format!("{tool_name}(/**/{})", path.trim_start_matches("./")))
}

pub(crate) fn only_managed_rules(config: &Config) -> bool {
    config.managed_says(|settings| settings.allow_managed_permission_rules_only)
}

fn rule_lists(rules: &Rules, source: &RuleSource) -> Vec<RuleList> {
    [
        (Behavior::Deny, &rules.deny),
        (Behavior::Ask, &rules.ask),
        (Behavior::Allow, &rules.allow),
    ]
    .into_iter()
    .filter(|(_, rules)| !rules.is_empty())
    .map(|(behavior, rules)| RuleList {
        behavior,
        rules: rules.clone(),
        source: source.clone(),
    })
    .collect()
}

/// Writes the update to its destination's file, if it has one.
pub(crate) fn save(update: &PermissionUpdate, config: &Config) -> Result<(), String> {
    let places = config.places();
    let change = |settings: &mut Map<String, Value>| {
        let permissions = settings.entry("permissions").or_insert_with(|| json!({}));
        permissions
            .as_object_mut()
            .into_iter()
            .for_each(|permissions| apply(&update.change, permissions));
    };
    match update.destination {
        Destination::Session => Ok(()),
        Destination::LocalSettings => edit_local_settings(places, change),
        Destination::ProjectSettings => edit_settings(
            &places.project.join(".claude/settings.json"),
            places,
            change,
        ),
        Destination::UserSettings => edit_settings(&places.settings_file(), places, change),
    }
    .map_err(|error| format!("That holds for this session alone: {error}"))
}

fn apply(change: &PermissionChange, permissions: &mut Map<String, Value>) {
    use PermissionChange::*;
    let key = |behavior: &RuleBehavior| match behavior {
        RuleBehavior::Allow => "allow",
        RuleBehavior::Ask => "ask",
        RuleBehavior::Deny => "deny",
    };
    let texts = |rules: &[RuleParts]| rules.iter().map(ToString::to_string).collect();
    let (key, items): (_, Vec<String>) = match change {
        SetMode { mode } => return drop(permissions.insert("defaultMode".to_owned(), json!(mode))),
        AddRules { rules, behavior }
        | ReplaceRules { rules, behavior }
        | RemoveRules { rules, behavior } => (key(behavior), texts(rules)),
        AddDirectories { directories } | RemoveDirectories { directories } => {
            ("additionalDirectories", directories.clone())
        }
    };
    let slot = permissions.entry(key).or_insert_with(|| json!([]));
    let mut list = match slot.take() {
        Value::Array(list) => list,
        one => vec![one],
    };
    match change {
        ReplaceRules { .. } => list = items.into_iter().map(Value::from).collect(),
        RemoveRules { .. } | RemoveDirectories { .. } => {
            list.retain(|old| items.iter().all(|item| old != item))
        }
        _ => {
            for item in items.into_iter().map(Value::from) {
                list.extend((!list.contains(&item)).then_some(item));
            }
        }
    }
    *slot = list.into();
}
