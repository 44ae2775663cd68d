//! What a model is told before the conversation starts.

use helve_config::OutputStyle;
use helve_protocol::WindowSize;

const USUAL: &str = include_str!("prompts/system.md");
const BRIEF: &str = include_str!("prompts/brief_system.md");
const HEADING: &str = "\n# ";

/// helve's own prompt unless it is replaced, and whatever is added to it.
#[derive(Clone, Debug, Default)]
pub struct SystemPrompt {
    pub replacement: Option<String>,
    /// Applies only to helve's own prompt.
    pub style: Option<OutputStyle>,
    pub additions: Vec<String>,
}

impl SystemPrompt {
    pub fn given(text: String) -> Self {
        Self {
            replacement: Some(text),
            ..Self::default()
        }
    }

    pub(crate) fn parts(&self, window: WindowSize) -> Vec<String> {
        let base = self.replacement.clone();
        let mut parts = vec![base.unwrap_or_else(|| self.built_in(window))];
        parts.extend_from_slice(&self.additions);
        parts
    }

    fn built_in(&self, window: WindowSize) -> String {
        let whole = match window {
            WindowSize::Small => BRIEF,
            WindowSize::Usual => USUAL,
        };
        let Some(style) = &self.style else {
            return whole.to_owned();
        };
        let mut sections: Vec<_> = whole.split(HEADING).collect();
        if !style.keeps_coding_instructions {
            sections.retain(|section| !section.starts_with("Working\n"));
        }
        let style = format!(
            "The user's chosen style, which wins over the above\n\n{}",
            style.text
        );
        sections.push(&style);
        sections.join(HEADING)
    }
}
