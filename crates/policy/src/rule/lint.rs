//! Rules that do not do what their author thinks.

use super::entry::CONTENT_PARAMETERS;
use super::{BASH, Behavior, Entry, Matcher, POWERSHELL, command_matches};
use crate::shell;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("The {behavior} rule {rule} in {label} {}: {why}.", if *dropped { "has no effect" } else { "is read as well as it can be" })]
pub struct RuleProblem {
    pub rule: String,
    pub behavior: Behavior,
    /// The label of its source.
    pub label: String,
    pub why: String,
    /// False for a faulty deny or ask rule that still guards what it seems to mean.
    pub dropped: bool,
}

pub(crate) fn shadowed(entries: &[Entry], known_tools: &[&str]) -> Vec<RuleProblem> {
    let problem = |entry: &Entry| {
        let why = misspelt(entry, known_tools).or_else(|| overruled(entry, entries))?;
        let (rule, label) = (entry.rule.to_string(), entry.source.clone());
        Some(RuleProblem {
            rule,
            behavior: entry.behavior,
            label,
            why,
            dropped: true,
        })
    };
    entries.iter().filter_map(problem).collect()
}

fn misspelt(entry: &Entry, known_tools: &[&str]) -> Option<String> {
    let tool = entry.rule.tool();
    let is_known = tool.starts_with("mcp__")
        || [BASH, POWERSHELL, "Read", "Edit", "WebFetch", "Agent", "Cd"].contains(&tool)
        || known_tools.iter().any(|known| entry.rule.names(known));
    if !is_known {
        return Some(format!("no tool is named {tool}"));
    }
    let specifier = entry.rule.specifier()?;
    let parameter = specifier.split_once(':').map(|(name, _)| name.trim());
    if let Some(name) =
        parameter.filter(|name| CONTENT_PARAMETERS.contains(name) && !specifier.ends_with(":*"))
    {
        return Some(format!("`{name}` cannot be matched as a parameter"));
    }
    let why = match tool {
        BASH if shell::is_compound(specifier) => {
            "rules match one command at a time, so write one for each"
        }
        _ if parameter.is_some() && entry.behavior != Behavior::Allow && tool != "WebFetch" => {
            return None;
        }
        "Write" | "MultiEdit" | "NotebookEdit" => "paths are matched by Edit(path) rules",
        "Glob" | "Grep" => "paths are matched by Read(path) rules",
        "WebFetch" if parameter.is_none() || specifier.contains('/') => {
            "write it as WebFetch(domain:example.com)"
        }
        _ if tool.starts_with("mcp__") => "an MCP rule takes no specifier",
        _ => return None,
    };
    Some(why.to_owned())
}

fn overruled(entry: &Entry, entries: &[Entry]) -> Option<String> {
    let is_stricter = |other: &Entry| other.behavior as u8 > entry.behavior as u8;
    let covers = |other: &Entry| match (&other.matcher, &entry.matcher) {
        (Matcher::WholeTool, _) => other.rule.names(entry.rule.tool()),
        _ if other.rule.tool() != entry.rule.tool() => false,
        (Matcher::Text(wide), Matcher::Text(narrow)) if entry.rule.tool() == BASH => {
            command_matches(wide, &narrow.replace(":*", " *"))
        }
        (Matcher::Path(_, wide), Matcher::Path(_, narrow)) => {
            let (wide, narrow) = (&wide.pattern, &narrow.pattern);
            let holds =
                wide == narrow || wide.glob.is_none() && narrow.base.starts_with(&wide.base);
            holds && !wide.negated && !narrow.negated
        }
        _ => other.rule == entry.rule,
    };
    let other = entries
        .iter()
        .find(|other| is_stricter(other) && covers(other))?;
    Some(format!(
        "the {} rule {} in {} comes first",
        other.behavior, other.rule, other.source
    ))
}
