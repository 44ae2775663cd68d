//! Writing a value into a skill's command so that the shell reads it as text.

/// Syntax with quoting rules of its own, or with brackets that do not pair up.
const UNFOLLOWED: [&str; 11] = [
    "<<", "$'", "$[", "((", "case ", "case\t", "\\\n", "@\"", "@'", "<#", "--%",
];
const UNFOLLOWED_IN_DOUBLE: [&str; 3] = ["$[", "$((", "$\\\n"];
const POWERSHELL_SINGLE_QUOTES: &str = "'‘’‚‛";
const POWERSHELL_DOUBLE_QUOTES: &str = "\"“”„";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shell {
    Bash,
    PowerShell,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    None,
    Single,
    Double,
}

impl Shell {
    /// What to put after `before`: `words` outside quotes, and `text` inside them. `None` if there
    /// is no telling how the shell would read it.
    pub(super) fn quote(self, before: &str, text: &str, words: &[&str]) -> Option<String> {
        match self.quoting(before) {
            Some(Quoting::None) => {
                let words: Vec<_> = words.iter().map(|word| self.word(word)).collect();
                Some(words.join(" "))
            }
            Some(Quoting::Single) => Some(self.in_single(text)),
            Some(Quoting::Double) => Some(self.in_double(text)),
            None if text.chars().all(|c| c == ' ' || is_plain(c)) => Some(text.to_owned()),
            None => None,
        }
    }

    /// Plain words stay bare, so that the skill's own `allowed-tools` still match.
    fn word(self, word: &str) -> String {
        if !word.is_empty() && word.chars().all(is_plain) {
            word.to_owned()
        } else {
            format!("'{}'", self.in_single(word))
        }
    }

    fn in_single(self, text: &str) -> String {
        match self {
            Self::Bash => text.replace('\'', r"'\''"),
            Self::PowerShell => {
                prefixed(text, |c| POWERSHELL_SINGLE_QUOTES.contains(c).then_some(c))
            }
        }
    }

    fn in_double(self, text: &str) -> String {
        let is_special = |c| "`$".contains(c) || c == self.escape() || self.straightened(c) == '"';
        prefixed(text, |c| is_special(c).then_some(self.escape()))
    }

    fn escape(self) -> char {
        if self == Self::Bash { '\\' } else { '`' }
    }

    /// PowerShell takes typographic quotes for plain ones.
    fn straightened(self, c: char) -> char {
        match self {
            Self::PowerShell if POWERSHELL_SINGLE_QUOTES.contains(c) => '\'',
            Self::PowerShell if POWERSHELL_DOUBLE_QUOTES.contains(c) => '"',
            _ => c,
        }
    }

    /// The quotes that are open at the end of `script`, if that can be told.
    fn quoting(self, script: &str) -> Option<Quoting> {
        let mut chars = script.chars();
        let mut open = Quoting::None;
        // The quoting to go back to at each closing bracket.
        let mut outer = Vec::new();
        let mut starts_word = true;
        loop {
            let rest = chars.as_str();
            let Some(c) = chars.next() else {
                return Some(open);
            };
            match (open, self.straightened(c)) {
                (Quoting::Single, '\'') | (Quoting::Double, '"') => open = Quoting::None,
                (Quoting::Single, _) => {}
                (Quoting::None, _) if starts_with_any(rest, &UNFOLLOWED) => return None,
                (Quoting::Double, _) if starts_with_any(rest, &UNFOLLOWED_IN_DOUBLE) => {
                    return None;
                }
                _ if c == self.escape() => {
                    chars.next()?;
                }
                (_, '`') => return None,
                (_, '$') => match chars.clone().next()? {
                    '{' => {
                        let name = |c: char| c.is_ascii_alphanumeric() || "_:-".contains(c);
                        chars = rest
                            .strip_prefix("${")?
                            .trim_start_matches(name)
                            .strip_prefix('}')?
                            .chars();
                    }
                    '$' => {
                        chars.next();
                    }
                    '(' if open == Quoting::Double => {
                        outer.push(std::mem::replace(&mut open, Quoting::None));
                        chars.next();
                        starts_word = true;
                        continue;
                    }
                    _ => {}
                },
                (Quoting::Double, _) => {}
                (_, '\'') => open = Quoting::Single,
                (_, '"') => open = Quoting::Double,
                (_, '(') => outer.push(Quoting::None),
                (_, ')') => open = outer.pop()?,
                (_, '#') if starts_word => {
                    chars = rest.split_once('\n')?.1.chars();
                    continue;
                }
                // It starts a comment after some brackets and operators, and not after others.
                (_, '#') => return None,
                _ => {}
            }
            starts_word = " \t\n".contains(c);
        }
    }
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "-_./=:+".contains(c)
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

/// Puts before each character what `prefix` gives for it.
fn prefixed(text: &str, prefix: impl Fn(char) -> Option<char>) -> String {
    let mut result = String::new();
    for c in text.chars() {
        if let Some(prefix) = prefix(c) {
            result.push(prefix);
        }
        result.push(c);
    }
    result
}
