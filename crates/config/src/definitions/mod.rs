//! Agents, skills and output styles. A definition that cannot load is reported, and costs only itself.

mod agent;
mod skill;
mod style;

use std::sync::Arc;

pub use agent::{AgentDefinition, MemoryScope};
use helve_files::read_text;
use helve_protocol::AbsPath;
pub use skill::SkillDefinition;
pub use style::OutputStyle;

use crate::frontmatter::{Frontmatter, Problem};
use crate::settings::Customization;
use crate::{Config, Plugin, Scope};

const MAX_MEBIBYTES: u64 = 1;

/// Where a definition came from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub label: String,
    pub scope: Scope,
    pub plugin: Option<Arc<Plugin>>,
}

/// A folder, or a single file, that may hold definitions of one kind.
struct Shelf {
    path: AbsPath,
    scope: Scope,
    plugin: Option<Arc<Plugin>>,
}

impl Origin {
    pub fn built_in() -> Self {
        Self {
            label: "built in".to_owned(),
            scope: Scope::User,
            plugin: None,
        }
    }

    /// Whether managed settings keep things of this `kind` from coming from here.
    fn is_barred(&self, kind: Customization, config: &Config) -> bool {
        self.scope != Scope::Managed && self.plugin.is_none() && config.is_plugin_only(kind)
    }
}

impl Shelf {
    /// In the order of `scopes`, the project's nearest first, and then the plugins'.
    fn all(config: &Config, kind: &str, scopes: [Scope; 3]) -> Vec<Self> {
        let (places, sources) = (config.places(), config.request.sources);
        let top = places.checkout.as_ref().unwrap_or(&places.project);
        let folders = |scope| match scope {
            _ if !sources.discovery => Vec::new(),
            Scope::Managed => vec![places.managed_dir.join(".claude")],
            Scope::User if sources.user => vec![places.claude_dir.clone()],
            Scope::Project if sources.project => {
                let inside = places
                    .project
                    .ancestors()
                    .take_while(|folder| folder.starts_with(top));
                let folders = inside
                    .chain(config.request.added_dirs.iter().cloned())
                    .map(|it| it.join(".claude"));
                folders
                    .filter(|folder| *folder != places.claude_dir)
                    .collect()
            }
            _ => Vec::new(),
        };
        let own = scopes.into_iter().flat_map(|scope| {
            folders(scope).into_iter().map(move |folder| Self {
                path: folder.join(kind),
                scope,
                plugin: None,
            })
        });
        let of_plugins = config.plugins().iter().flat_map(|plugin| {
            let shelf = |path| Self {
                path,
                scope: Scope::User,
                plugin: Some(plugin.clone()),
            };
            plugin.folders(kind).into_iter().map(shelf)
        });
        own.chain(of_plugins).collect()
    }

    /// `name` under the plugin's, if this is a plugin's shelf.
    fn qualify(&self, name: &str) -> String {
        self.plugin
            .as_ref()
            .map_or(name.to_owned(), |plugin| format!("{}:{name}", plugin.name))
    }

    /// `a/b.md` on this shelf is `a:b`.
    fn name_of(&self, file: &AbsPath) -> String {
        let relative = file
            .strip_prefix(&self.path)
            .ok()
            .filter(|relative| relative.file_name().is_some());
        let relative = relative
            .or(file.file_name().map(AsRef::as_ref))
            .unwrap_or(file);
        relative
            .with_extension("")
            .to_string_lossy()
            .replace('/', ":")
    }

    fn read<T>(
        &self,
        file: &AbsPath,
        config: &Config,
        build: impl FnOnce(Option<Frontmatter<'_>>, &str, Origin) -> Result<Option<T>, Problem>,
    ) -> Option<T> {
        let label = config.places().show(file);
        let origin = Origin {
            label: label.clone(),
            scope: self.scope,
            plugin: self.plugin.clone(),
        };
        let text = read_text(file, MAX_MEBIBYTES).map_err(|error| Problem {
            line: 1,
            text: error.to_string(),
        });
        let built = text.and_then(|text| {
            let text = text.replace("\r\n", "\n");
            let (fields, body) = Frontmatter::split(&text)?;
            build(fields, body.trim(), origin)
        });
        built.unwrap_or_else(|Problem { line, text }| {
            config.warn(format!("{label}:{line}: not loaded: {text}"));
            None
        })
    }
}

/// Of several with one name, the first stays.
fn keep_first<T>(definitions: &mut Vec<T>, name: impl Fn(&T) -> &str) {
    let mut seen = std::collections::HashSet::new();
    definitions.retain(|definition| seen.insert(name(definition).to_owned()));
}
