//! A skill's body as a template. Commands are found before anything is filled in, and what is
//! filled in is never looked at again, so an argument can only ever be text.

use std::sync::atomic::{AtomicBool, Ordering};

use super::quoting::Shell;

#[derive(Debug, PartialEq)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    Command(&'a str),
}

/// Commands are written `` !`command` `` after white space, or in a fence that is tagged `!`.
pub(super) fn parse(body: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut text_start = 0;
    for (at, _) in body.match_indices('!') {
        // There is no such range for a `!` inside the command that was last found.
        let Some(text) = body.get(text_start..at) else {
            continue;
        };
        let (before, after) = body.split_at(at);
        let starts_word = before.chars().next_back().is_none_or(char::is_whitespace);
        let found = if starts_word {
            inline_command(text, after)
        } else {
            fenced_command(text, after)
        };
        if let Some(Found {
            text,
            command,
            rest,
        }) = found
        {
            pieces.push(Piece::Text(text));
            pieces.push(Piece::Command(command));
            text_start = body.len() - rest.len();
        }
    }
    if let Some(text) = body.get(text_start..) {
        pieces.push(Piece::Text(text));
    }
    pieces
}

/// A command, with the text before it and all that follows it.
struct Found<'a> {
    text: &'a str,
    command: &'a str,
    rest: &'a str,
}

fn inline_command<'a>(text: &'a str, after: &'a str) -> Option<Found<'a>> {
    let (command, rest) = after.strip_prefix("!`")?.split_once('`')?;
    if command.trim().is_empty() {
        return None;
    }
    Some(Found {
        text,
        command,
        rest,
    })
}

fn fenced_command<'a>(text: &'a str, after: &'a str) -> Option<Found<'a>> {
    let text = text.strip_suffix("```")?;
    if !text.is_empty() && !text.ends_with('\n') {
        return None;
    }
    let (command, rest) = after.strip_prefix("!\n")?.split_once("\n```")?;
    Some(Found {
        text,
        command,
        rest,
    })
}

pub(super) struct Arguments<'a> {
    raw: &'a str,
    words: Vec<String>,
    names: &'a [String],
    placeholders: Vec<(String, String)>,
    is_used: AtomicBool,
}

/// What a `$` stands for.
enum Filling<'a> {
    All,
    One(&'a str),
}

impl<'a> Arguments<'a> {
    pub(super) fn new(
        raw: &'a str,
        names: &'a [String],
        placeholders: Vec<(String, String)>,
    ) -> Self {
        // To a shell, `#12` starts a comment. To a person it is an issue.
        let words = match shlex::split(&raw.replace('#', "\0")) {
            Some(words) => words.iter().map(|word| word.replace('\0', "#")).collect(),
            // Prose with an apostrophe has a quote that never closes.
            None => raw.split_whitespace().map(str::to_owned).collect(),
        };
        Self {
            raw,
            words,
            names,
            placeholders,
            is_used: AtomicBool::new(false),
        }
    }

    /// The arguments, if there are any and the template has had no place for them.
    pub(super) fn unused(&self) -> Option<&str> {
        if self.raw.trim().is_empty() || self.is_used.load(Ordering::Relaxed) {
            return None;
        }
        Some(self.raw)
    }

    pub(super) fn fill_text(&self, text: &str) -> String {
        let filled = self.fill(text, |filling, _| match filling {
            Filling::All => Some(self.raw.to_owned()),
            Filling::One(value) => Some(value.to_owned()),
        });
        filled.unwrap_or_default()
    }

    /// `None` if an argument cannot be made safe where it stands.
    pub(super) fn fill_command(&self, command: &str, shell: Shell) -> Option<String> {
        let words: Vec<_> = self.words.iter().map(String::as_str).collect();
        self.fill(command, |filling, before| match filling {
            Filling::All => shell.quote(before, self.raw, &words),
            Filling::One(value) => shell.quote(before, value, &[value]),
        })
    }

    /// `write` is given each filling, and the result so far.
    fn fill(
        &self,
        text: &str,
        write: impl Fn(Filling<'_>, &str) -> Option<String>,
    ) -> Option<String> {
        let mut parts = text.split('$');
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            match self.look_up(part) {
                Some(_) if filled.ends_with('\\') => {
                    filled.pop();
                    filled.extend(["$", part]);
                }
                Some((filling, rest)) => {
                    // A `${PLACEHOLDER}` is not an argument.
                    if !part.starts_with('{') {
                        self.is_used.store(true, Ordering::Relaxed);
                    }
                    let value = write(filling, &filled)?;
                    filled.extend([&value, rest]);
                }
                None => filled.extend(["$", part]),
            }
        }
        Some(filled)
    }

    /// What the text after a `$` starts with, and what follows that.
    fn look_up<'t>(&self, after: &'t str) -> Option<(Filling<'_>, &'t str)> {
        if let Some(braced) = after.strip_prefix('{') {
            let (name, rest) = braced.split_once('}')?;
            let (_, value) = self.placeholders.iter().find(|(key, _)| key == name)?;
            return Some((Filling::One(value), rest));
        }
        if let Some(indexed) = after.strip_prefix("ARGUMENTS[")
            && let Some((index, rest)) = indexed.split_once(']')
        {
            return Some((Filling::One(self.word_at(index)?), rest));
        }
        let end = after
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(after.len());
        let (name, rest) = after.split_at(end);
        if name == "ARGUMENTS" {
            return Some((Filling::All, rest));
        }
        let word = self.word_at(name).or_else(|| self.word_named(name))?;
        Some((Filling::One(word), rest))
    }

    fn word_at(&self, index: &str) -> Option<&str> {
        let index: usize = index.parse().ok()?;
        self.words.get(index).map(String::as_str)
    }

    /// Empty if the skill declares the name, and too few arguments were given.
    fn word_named(&self, name: &str) -> Option<&str> {
        let index = self.names.iter().position(|declared| declared == name)?;
        Some(self.words.get(index).map_or("", String::as_str))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marked_commands_are_found() {
        let pieces = parse("Hi!`not this` !`pwd`\n```!\nls\nid\n```\nend!");
        let expected = [
            Piece::Text("Hi!`not this` "),
            Piece::Command("pwd"),
            Piece::Text("\n"),
            Piece::Command("ls\nid"),
            Piece::Text("\nend!"),
        ];
        assert_eq!(pieces, expected);
    }

    #[test]
    fn an_argument_reaches_a_command_as_text() {
        let raw = r#"it's $(id) `id` "; id #12 \"#;
        for command in [
            "printf %s \"$ARGUMENTS\"",
            "printf %s '$ARGUMENTS'",
            "echo -nE $ARGUMENTS",
            "printf %s \"$(echo -nE $ARGUMENTS)\"",
            "printf %s \"$(true)${UNSET:-}$ARGUMENTS\"",
            "# It's a comment.\necho -nE $ARGUMENTS",
        ] {
            let script = Arguments::new(raw, &[], Vec::new())
                .fill_command(command, Shell::Bash)
                .unwrap();
            let printed = std::process::Command::new("bash")
                .args(["-c", &script])
                .output()
                .unwrap()
                .stdout;
            assert_eq!(String::from_utf8(printed).unwrap(), raw, "{script}");
        }
    }

    #[test]
    fn only_plain_words_go_where_quotes_do_not_protect() {
        for command in [
            "cat <<END\n$0\nEND",
            "echo `echo $0`",
            "echo $(($0))",
            "echo ${A:-$0}",
            "ls # $0",
            "echo $$0",
        ] {
            let fill =
                |raw| Arguments::new(raw, &[], Vec::new()).fill_command(command, Shell::Bash);
            assert_eq!(fill("'$(id)'"), None, "{command}");
            assert_eq!(fill("7"), Some(command.replace("$0", "7")));
        }
    }
}
