//! Text takes its colours from the terminal's own palette, so it suits any background with no need
//! to ask which that is. Only the tints behind diffs and prompts depend on the theme.

use anstyle::{Ansi256Color, AnsiColor, Color, Style};
use helve_protocol::Env;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = PLAIN.bold();
pub(crate) const DIM: Style = PLAIN.dimmed();
pub(crate) const ACCENT: Style = AnsiColor::Cyan.on_default();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const SPECIAL: Style = AnsiColor::Magenta.on_default();

/// A background for a whole row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tint {
    Added,
    Removed,
    Prompt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Theme {
    /// The background is not known, so nothing is tinted.
    Terminal,
    Dark,
    Light,
    Colourless,
}

impl Theme {
    pub(crate) fn choose(setting: Option<&str>, env: &Env) -> Self {
        // Some terminals give their colours' places in the palette, as in `15;0`.
        let background = || env.get("COLORFGBG")?.rsplit(';').next()?.parse::<u8>().ok();
        match setting {
            _ if env.get_os("NO_COLOR").is_some() => Self::Colourless,
            Some(name) if name.ends_with("-ansi") => Self::Terminal,
            Some(name) if name.starts_with("dark") => Self::Dark,
            Some(name) if name.starts_with("light") => Self::Light,
            _ => match background() {
                Some(7 | 9..=15) => Self::Light,
                Some(_) => Self::Dark,
                None => Self::Terminal,
            },
        }
    }

    pub(crate) fn apply(self, style: Style, tint: Option<Tint>) -> Style {
        let shade = match (self, tint) {
            (Self::Colourless, _) => return style.fg_color(None).bg_color(None),
            (Self::Terminal, _) | (_, None) => return style,
            (Self::Dark, Some(Tint::Added)) => 22,
            (Self::Dark, Some(Tint::Removed)) => 52,
            (Self::Dark, Some(Tint::Prompt)) => 236,
            (Self::Light, Some(Tint::Added)) => 194,
            (Self::Light, Some(Tint::Removed)) => 224,
            (Self::Light, Some(Tint::Prompt)) => 254,
        };
        // Green on green is hard to read, and the tint already says it.
        let style = if tint == Some(Tint::Prompt) {
            style
        } else {
            style.fg_color(None)
        };
        style.bg_color(Some(Color::Ansi256(Ansi256Color(shade))))
    }
}
