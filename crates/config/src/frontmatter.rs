//! The YAML at the top of a Markdown file, read as people write it.

use serde_json::{Map, Value};

/// The keys that end a description which runs over several lines without quotes.
const KNOWN_KEYS: &str = "name description tools disallowedTools model effort color permissionMode skills hooks \
    mcpServers memory isolation maxTurns background omitClaudeMd initialPrompt when_to_use argument-hint arguments \
    disable-model-invocation user-invocable allowed-tools disallowed-tools context agent paths shell license metadata";

#[derive(Debug, Default)]
pub(crate) struct Frontmatter<'a> {
    fields: Map<String, Value>,
    source: &'a str,
}

/// What keeps a definition from loading.
#[derive(Debug)]
pub(crate) struct Problem {
    pub line: usize,
    pub text: String,
}

impl<'a> Frontmatter<'a> {
    /// The frontmatter, if there is any, and the text after it.
    pub(crate) fn split(text: &'a str) -> Result<(Option<Self>, &'a str), Problem> {
        let opened = text
            .trim_start()
            .split_once('\n')
            .filter(|(first, _)| first.trim_end() == "---");
        let Some((_, rest)) = opened else {
            return Ok((None, text));
        };
        let lengths = rest
            .split_inclusive('\n')
            .take_while(|line| line.trim_end() != "---")
            .map(str::len);
        let (source, closing) = rest.split_at(lengths.sum());
        if closing.is_empty() {
            return Err(Problem {
                line: 1,
                text: "its frontmatter has no closing `---`".to_owned(),
            });
        }
        // One slip must not void the other keys, since some of them are limits.
        let fields = serde_saphyr::from_str(source).unwrap_or_else(|_| key_by_key(source));
        Ok((
            Some(Self { fields, source }),
            closing.split_once('\n').map_or("", |(_, body)| body),
        ))
    }

    pub(crate) fn from_json(fields: Map<String, Value>) -> Self {
        Self { fields, source: "" }
    }

    pub(crate) fn value(&self, key: &str) -> &Value {
        self.fields.get(key).unwrap_or(&Value::Null)
    }

    pub(crate) fn text(&self, key: &str) -> Option<String> {
        Some(as_text(self.value(key)).trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// A YAML list, or one text that `split` divides.
    pub(crate) fn list(&self, key: &str, split: fn(&str) -> Vec<String>) -> Option<Vec<String>> {
        match self.value(key) {
            Value::Null => None,
            Value::Array(items) => Some(
                items
                    .iter()
                    .flat_map(|item| split(&as_text(item)))
                    .collect(),
            ),
            other => Some(split(&as_text(other))),
        }
    }

    pub(crate) fn switch(&self, key: &str) -> Result<Option<bool>, Problem> {
        self.parse(key, |text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err("expected true or false"),
        })
    }

    pub(crate) fn parse<T, E: std::fmt::Display>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Problem> {
        self.text(key)
            .map(|text| parse(&text).map_err(|error| self.problem(key, &error.to_string())))
            .transpose()
    }

    pub(crate) fn problem(&self, key: &str, text: &str) -> Problem {
        let index = self
            .source
            .lines()
            .position(|line| key_of(line) == Some(key));
        Problem {
            line: index.map_or(1, |index| index + 2),
            text: format!("`{key}`: {text}"),
        }
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(as_text).collect::<Vec<_>>().join(", ")
        ),
        other => other.to_string(),
    }
}

fn key_of(line: &str) -> Option<&str> {
    let (key, _) = line.split_once(':')?;
    (!key.is_empty()
        && key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)))
    .then_some(key)
}

fn key_by_key(source: &str) -> Map<String, Value> {
    let mut entries: Vec<(&str, String)> = Vec::new();
    for line in source.lines() {
        let is_prose = |key: &str| {
            entries
                .last()
                .is_some_and(|(last, _)| *last == "description")
                && !KNOWN_KEYS.split(' ').any(|it| it == key)
        };
        if let Some(key) = key_of(line).filter(|key| !is_prose(key)) {
            entries.push((
                key,
                line.split_once(':')
                    .map_or("", |(_, value)| value)
                    .to_owned(),
            ));
        } else if let Some((_, value)) = entries.last_mut() {
            value.extend(["\n", &line.replace('\t', "  ")]);
        }
    }
    let read = |(key, raw): (&str, String)| {
        let parsed = serde_saphyr::from_str::<Map<String, Value>>(&format!("value: {raw}"));
        let value = parsed
            .ok()
            .filter(|map| map.len() == 1)
            .and_then(|mut map| map.shift_remove("value"));
        (key.to_owned(), value.unwrap_or_else(|| as_typed(&raw)))
    };
    entries.into_iter().map(read).collect()
}

/// What is not YAML is a list if it looks like one, and otherwise text.
fn as_typed(raw: &str) -> Value {
    let bare = |item: &str| Value::from(item.trim().trim_matches(['"', '\'']));
    let items = raw
        .trim()
        .lines()
        .map(|line| line.trim().strip_prefix("- ").map(bare));
    items
        .collect::<Option<Value>>()
        .unwrap_or_else(|| raw.trim().into())
}

/// Splits at each separator that stands outside brackets.
fn split_outside_brackets(list: &str, separators: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(matches!(c, '{' | '(')) - i32::from(matches!(c, '}' | ')'));
        depth == 0 && separators.contains(c)
    };
    let items = list
        .split(is_separator)
        .map(|item| item.trim().trim_matches(['"', '\'']));
    items
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect()
}

pub(crate) fn split_globs(list: &str) -> Vec<String> {
    split_outside_brackets(list, ",")
}

pub(crate) fn split_names(list: &str) -> Vec<String> {
    split_outside_brackets(list, ", \n[]、，")
}
