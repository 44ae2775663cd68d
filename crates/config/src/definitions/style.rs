use super::Shelf;
use crate::file::markdown_files;
use crate::{Config, Scope};

const BUILT_IN: [(&str, &str); 2] = [
    (
        "Explanatory",
        "The user wants to learn from your work. As you go, explain in a few sentences why you chose this design \
         over the others, and what is particular about how this codebase does things.",
    ),
    (
        "Learning",
        "The user wants to learn by doing. Write the routine parts yourself. Where a few lines hold a real design \
         decision, leave a `TODO(human)` there, explain the choice to be made, and wait for the user to write them.",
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
        let named = |name: &str| {
            let found = styles
                .iter()
                .find(|style| style.name.eq_ignore_ascii_case(name));
            if found.is_none() {
                config.warn(format!(
                    "There is no output style named {name}, so the default applies."
                ));
            }
            found
        };
        styles
            .iter()
            .find(|style| style.is_forced)
            .or_else(|| named(name?))
            .cloned()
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
        for shelf in Shelf::all(
            config,
            "output-styles",
            [Scope::Managed, Scope::Project, Scope::User],
        ) {
            styles.extend(markdown_files(&shelf.path).iter().filter_map(|file| {
                shelf.read(file, config, |fields, body, _| {
                    let fields = fields.unwrap_or_default();
                    Ok(Some(Self {
                        name: shelf
                            .qualify(&fields.text("name").unwrap_or_else(|| shelf.name_of(file))),
                        text: body.to_owned(),
                        keeps_coding_instructions: fields
                            .switch("keep-coding-instructions")?
                            .unwrap_or(false),
                        is_forced: shelf.plugin.is_some()
                            && fields.switch("force-for-plugin")?.unwrap_or(false),
                    }))
                })
            }));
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
}
