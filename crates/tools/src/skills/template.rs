//! A skill's body as a template. Commands are found before anything is filled in, and what is filled
//! in is never looked at again, so an argument can only ever be text.

use std::sync::atomic::{AtomicBool, Ordering};

use super::quoting::Shell;

#[derive(Debug, PartialEq)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    Command(&'a str),
}

/// Commands are written `` !`command` `` after white space, or in a fence that is tagged `!`.
pub(super) fn parse(body: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut text_start) = (Vec::new(), 0);
    for (at, _) in body.match_indices('!') {
        let (Some(text), (before, after)) = (body.get(text_start..at), body.split_at(at)) else {
            continue;
        };
        let fenced = || {
            let text = text
                .strip_suffix("```")
                .filter(|text| text.is_empty() || text.ends_with('\n'))?;
            Some((text, after.strip_prefix("!\n")?.split_once("\n```")?))
        };
        let inline = || {
            let found = after
                .strip_prefix("!`")?
                .split_once('`')
                .filter(|(command, _)| !command.trim().is_empty())?;
            before
                .chars()
                .next_back()
                .is_none_or(char::is_whitespace)
                .then_some((text, found))
        };
        if let Some((text, (command, rest))) = fenced().or_else(inline) {
            pieces.extend([Piece::Text(text), Piece::Command(command)]);
            text_start = body.len() - rest.len();
        }
    }
    pieces.extend(body.get(text_start..).map(Piece::Text));
    pieces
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
        let words = shlex::split(&raw.replace('#', "\0"))
            .map(|words| words.iter().map(|it| it.replace('\0', "#")).collect());
        let words = words.unwrap_or_else(|| raw.split_whitespace().map(str::to_owned).collect());
        Self {
            raw,
            words,
            names,
            placeholders,
            is_used: false.into(),
        }
    }

    pub(super) fn unused(&self) -> Option<&str> {
        Some(self.raw).filter(|raw| !raw.trim().is_empty() && !self.is_used.load(Ordering::Relaxed))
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
                    self.is_used
                        .fetch_or(!part.starts_with('{'), Ordering::Relaxed);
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
        let by_index =
            |index: &str| Some(Filling::One(self.words.get(index.parse::<usize>().ok()?)?));
        if let Some((name, rest)) = after
            .strip_prefix('{')
            .and_then(|braced| braced.split_once('}'))
        {
            return Some((
                Filling::One(&self.placeholders.iter().find(|(key, _)| key == name)?.1),
                rest,
            ));
        } else if let Some((index, rest)) = after
            .strip_prefix("ARGUMENTS[")
            .and_then(|it| it.split_once(']'))
        {
            return Some((by_index(index)?, rest));
        }
        let (word, rest) = after.split_at(
            after
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(after.len()),
        );
        let by_name = |index: usize| Filling::One(self.words.get(index).map_or("", String::as_str));
        let named = || self.names.iter().position(|name| name == word).map(by_name);
        Some((
            (word == "ARGUMENTS")
                .then_some(Filling::All)
                .or_else(|| by_index(word))
                .or_else(named)?,
            rest,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marked_commands_are_found() {
        let pieces = parse("Hi!`not this` !`pwd`\n```!\nls\nid\n```\nend!");
        let expected = ["Hi!`not this` ", "pwd", "\n", "ls\nid", "\nend!"];
        let expected = expected.iter().enumerate().map(|(i, text)| {
            if i % 2 == 0 {
                Piece::Text(text)
            } else {
                Piece::Command(text)
            }
        });
        assert_eq!(pieces, expected.collect::<Vec<_>>());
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
