//! Output styles.

use helve_protocol::AbsPath;

use super::Source;
use crate::file::markdown_files;
use crate::frontmatter::{Frontmatter, Problem};
use crate::{Config, Scope};

const BUILT_IN: [(&str, &str); 2] = [
    (
        "Explanatory",
        "The user wants to learn from your work. As you go, explain in a few sentences why you \
         chose this design over the others, and what is particular about how this codebase does \
         things.",
    ),
    (
        "Learning",
        "The user wants to learn by doing. Write the routine parts yourself. Where a few lines \
         hold a real design decision, leave a `TODO(human)` there, explain the choice to be made, \
         and wait for the user to write them.",
    ),
];

/// A change to how the main conversation's model behaves and writes.
#[derive(Clone, Debug)]
pub struct OutputStyle {
    pub name: String,
    pub text: String,
    pub keeps_coding_instructions: bool,
    is_forced: bool,
}

impl OutputStyle {
    /// The name for having none.
    pub const DEFAULT: &str = "default";

    /// The style that a plugin insists on, or else the one that settings name.
    pub fn chosen(config: &Config) -> Option<Self> {
        let name = config.settings().context.output_style.as_deref();
        let name = name.filter(|name| !name.eq_ignore_ascii_case(Self::DEFAULT));
        if !config.request.sources.discovery || (name.is_none() && config.plugins().is_empty()) {
            return None;
        }
        let styles = Self::load_all(config);
        if let Some(forced) = styles.iter().find(|style| style.is_forced) {
            return Some(forced.clone());
        }
        let name = name?;
        let named = styles
            .into_iter()
            .find(|style| style.name.eq_ignore_ascii_case(name));
        if named.is_none() {
            config.warn(format!(
                "There is no output style named {name}, so the default applies."
            ));
        }
        named
    }

    pub fn names(config: &Config) -> Vec<String> {
        let names = Self::load_all(config).into_iter().map(|style| style.name);
        [Self::DEFAULT.to_owned()]
            .into_iter()
            .chain(names)
            .collect()
    }

    fn load_all(config: &Config) -> Vec<Self> {
        let mut styles = Vec::new();
        let scopes = [Scope::Managed, Scope::Project, Scope::User];
        for source in Source::all(config, "output-styles", scopes) {
            for file in markdown_files(&source.path) {
                styles.extend(source.read(&file, config, |fields, body, _| {
                    Self::new(&source, &file, &fields.unwrap_or_default(), body).map(Some)
                }));
            }
        }
        let built_in = |(name, text): (&str, &str)| Self {
            name: name.to_owned(),
            text: text.to_owned(),
            keeps_coding_instructions: true,
            is_forced: false,
        };
        styles.extend(BUILT_IN.map(built_in));
        styles
    }

    fn new(
        source: &Source,
        file: &AbsPath,
        fields: &Frontmatter<'_>,
        body: &str,
    ) -> Result<Self, Problem> {
        let name = fields.text("name").unwrap_or_else(|| source.name_of(file));
        let is_on = |key| Ok(fields.switch(key)?.unwrap_or(false));
        Ok(Self {
            name: source.qualify(&name),
            text: body.to_owned(),
            keeps_coding_instructions: is_on("keep-coding-instructions")?,
            is_forced: source.plugin.is_some() && is_on("force-for-plugin")?,
        })
    }
}
