//! Whether a script for sed, awk or jq does no more than print.

use std::iter::Peekable;
use std::str::Chars;

type Reader<'a> = Peekable<Chars<'a>>;

/// True only for commands known to touch no file and run no program: not `w`, `r`, `e` or their flags.
pub(super) fn sed_only_prints(script: &str) -> bool {
    sed_commands(&mut script.chars().peekable()).is_some()
}

fn sed_commands(reader: &mut Reader<'_>) -> Option<()> {
    while let Some(command) = reader.next() {
        match command {
            '/' => skip_past(reader, '/', true)?,
            '\\' => {
                let delimiter = reader.next()?;
                skip_past(reader, delimiter, true)?;
            }
            's' | 'y' => {
                let delimiter = reader.next().filter(|c| !"\\\n[]".contains(*c))?;
                skip_past(reader, delimiter, command == 's')?;
                skip_past(reader, delimiter, false)?;
                while reader
                    .next_if(|flag| "gpiImM0123456789".contains(*flag))
                    .is_some()
                {}
            }
            // The rest of the line is text to insert.
            'a' | 'i' | 'c' => while reader.next_if(|c| *c != '\n').is_some() {},
            _ if "0123456789$,~+!I \t\n;{}pPdDnNgGhHxlqQz=".contains(command) => {}
            _ => return None,
        }
    }
    Some(())
}

fn skip_past(reader: &mut Reader<'_>, delimiter: char, is_regex: bool) -> Option<()> {
    loop {
        match reader.next().filter(|c| *c != '\n')? {
            '\\' => drop(reader.next().filter(|c| *c != '\n')?),
            '[' if is_regex => {
                reader.next_if_eq(&'^');
                reader.next_if_eq(&']');

                let mut depth = 1;
                while depth > 0 {
                    match reader.next().filter(|c| *c != '\n')? {
                        '[' if reader.peek().is_some_and(|c| ":.=".contains(*c)) => depth += 1,
                        ']' => depth -= 1,
                        _ => {}
                    }
                }
            }
            c if c == delimiter => return Some(()),
            _ => {}
        }
    }
}

/// Errs towards no: a `>` after any `print` counts as a redirection, even in a string.
pub(super) fn awk_only_prints(program: &str) -> bool {
    let after_print = program
        .split_once("print")
        .map_or("", |(_, rest)| rest)
        .replace("||", "")
        .replace(">=", "");
    !after_print.contains(['>', '|'])
        && ![
            "system", "getline", "ARGV", "ENVIRON", "SYMTAB", "@", "\\\n",
        ]
        .iter()
        .any(|word| program.contains(word))
}

pub(super) fn jq_only_prints(filter: &str) -> bool {
    let mut words = filter.split(|c: char| !c.is_ascii_alphanumeric() && !"._$".contains(c));
    !words.any(|word| {
        word.starts_with("env.")
            || matches!(word, "import" | "include" | "env")
            || word.starts_with("$ENV")
    })
}
