//! What one program does with its arguments, going by the table.

use std::path::Path;

use super::options::Parsed;
use super::table::{self, Operands, Program};
use super::word::join;
use super::{Arg, Effect, Use, Value, listed};

pub(super) struct Seen {
    pub(super) effect: Effect,
    pub(super) files: Vec<(Arg, Use)>,
    /// What it moves or copies, and where to.
    pub(super) transfers: Vec<(Arg, Arg)>,
    /// What is known of its output.
    pub(super) output: Value,
    /// The command without git's global options.
    pub(super) disguise: Option<String>,
    /// The values of `git -C`.
    pub(super) folders: Vec<Arg>,
}

impl Seen {
    fn new(effect: Effect) -> Self {
        Self {
            effect,
            files: Vec::new(),
            transfers: Vec::new(),
            output: Value::Unknown,
            disguise: None,
            folders: Vec::new(),
        }
    }

    fn doubt_if(&mut self, condition: bool) {
        if condition {
            self.effect = self.effect.max(Effect::Unknown);
        }
    }

    fn touch<'a>(&mut self, args: impl IntoIterator<Item = &'a Arg>, usage: Use) {
        self.files
            .extend(args.into_iter().map(|arg| (arg.clone(), usage)));
    }
}

/// `input` is what is known of its standard input.
pub(super) fn of(name: &str, args: &[Arg], input: Value) -> Seen {
    match (name, args) {
        (_, [only])
            if only
                .known()
                .is_some_and(|word| table::prints_version(name, word)) =>
        {
            Seen::new(Effect::Reads)
        }
        ("git", _) => git(args),
        ("find", _) => find(args),
        _ => tabled(name, args, input),
    }
}

fn tabled(name: &str, args: &[Arg], input: Value) -> Seen {
    let Some((program, args)) = table::find(name, args) else {
        return Seen::new(Effect::Unknown);
    };
    let mut parsed = Parsed::new(program, args);
    parsed.discard(program.harmless);
    let mut seen = Seen::new(program.effect);
    let minds_options = !program.unsafe_options.is_empty()
        || program.only.is_some()
        || program.effect != Effect::Reads;
    seen.doubt_if(
        parsed.may_have(program.unsafe_options)
            || minds_options && parsed.may_have_more && !is_fed(program, args),
    );
    seen.doubt_if(
        program
            .only
            .is_some_and(|only| !parsed.has_only(&[only, program.valued])),
    );

    seen.touch(parsed.values(program.reading), Use::Read);

    let operands = &parsed.operands[..];
    let after_first = |given: &str| {
        if parsed.has(given) {
            operands
        } else {
            operands.get(1..).unwrap_or_default()
        }
    };
    let is_single = |arg: &Arg| matches!(arg.value, Value::Literal | Value::Number | Value::Pipe);
    match program.operands {
        Operands::Text => {}
        Operands::Files => seen.touch(operands, Use::Read),
        Operands::AtMost(most) => {
            seen.doubt_if(operands.len() > most || !operands.iter().all(is_single));
            seen.touch(operands, Use::Read);
        }
        Operands::OnlyWith(options) => seen.doubt_if(!operands.is_empty() && !parsed.has(options)),
        Operands::Matching(is_safe) => {
            seen.doubt_if(!operands.iter().all(|arg| arg.known().is_some_and(is_safe)))
        }
        Operands::Archive(listing) => {
            let mode = args.get(..1).map(|first| Parsed::new(program, first));
            seen.doubt_if(!mode.is_some_and(|mode| mode.has(listing)));
            // To tar, `host:file` is a remote archive.
            seen.doubt_if(args.iter().any(|arg| arg.text.contains(':')));
            seen.touch(operands, Use::Read);
        }
        Operands::Key => seen.doubt_if(
            operands.len() > 1
                || !operands
                    .iter()
                    .all(|key| key.known().is_some_and(|key| key.contains('.'))),
        ),
        Operands::PatternThenFiles(given) => {
            // A pattern that expands to several words leaves the rest as files.
            let spills = operands
                .first()
                .is_some_and(|pattern| pattern.value == Value::Glob || pattern.may_be_option);
            seen.touch(
                if spills { operands } else { after_first(given) },
                Use::Read,
            );
        }
        Operands::Code(given, is_safe) => {
            let code: Vec<&Arg> = if parsed.has(given) {
                parsed.values(given).collect()
            } else {
                operands.iter().take(1).collect()
            };
            seen.doubt_if(!code.iter().all(|code| code.known().is_some_and(is_safe)));
            let in_place = name == "sed" && parsed.has("-i --in-place");
            if in_place {
                // BSD's `-i ''` takes the empty word as its suffix, and the next as the script.
                if let [suffix, script, ..] = operands
                    && suffix.text.is_empty()
                {
                    seen.doubt_if(!script.known().is_some_and(is_safe));
                }
                // A backup's suffix can be a path, and is read here as more options.
                let hides_script = |text: &str| {
                    !text.starts_with("--")
                        && text.starts_with('-')
                        && text
                            .split_once('i')
                            .is_some_and(|(_, suffix)| suffix.contains('e'))
                };
                seen.doubt_if(args.iter().any(|arg| hides_script(&arg.text)));
                seen.doubt_if(
                    args.iter()
                        .any(|arg| arg.text.starts_with('-') && arg.text.contains(['/', '*'])),
                );
                seen.effect = seen.effect.max(Effect::EditsFiles);
            }
            seen.touch(
                after_first(given),
                if in_place { Use::Write } else { Use::Read },
            );
        }
        Operands::Written => seen.touch(operands, Use::Write),
        Operands::Removed => seen.touch(
            operands,
            Use::Remove {
                recursive: parsed.has("-r -R --recursive"),
            },
        ),
        Operands::Transferred(source_use) => transfer(&parsed, source_use, &mut seen),
    }
    if seen.files.is_empty()
        && (program.searches_here || parsed.has("-r -R") && name.ends_with("grep"))
    {
        seen.touch([&Arg::literal(".")], Use::Read);
    }
    seen.output = output(program.names, name, &parsed, input);
    seen
}

/// Names from a listing may go to a program whose worst option is one that no file is named like.
fn is_fed(program: &Program, args: &[Arg]) -> bool {
    program.takes_listings
        && args
            .iter()
            .all(|arg| !arg.may_be_option || matches!(arg.value, Value::Listed | Value::Glob))
}

fn transfer(parsed: &Parsed, source_use: Use, seen: &mut Seen) {
    const TARGET: &str = "-t --target-directory";
    let (destination, sources) = match (parsed.values(TARGET).next(), parsed.operands.split_last())
    {
        (Some(folder), _) => (folder, &parsed.operands[..]),
        (None, Some(split)) => split,
        (None, None) => return,
    };
    seen.touch(sources, source_use);
    seen.touch([destination], Use::Write);
    seen.transfers.extend(
        sources
            .iter()
            .map(|source| (source.clone(), destination.clone())),
    );
    // The destination may be a folder, in which each source keeps its name.
    for source in sources.iter().filter(|_| destination.known().is_some()) {
        if let Some(name) = Path::new(&source.text)
            .file_name()
            .and_then(|name| name.to_str())
        {
            seen.touch(
                [&source.part(&format!("{}/{name}", destination.text))],
                Use::Write,
            );
        }
    }
}

fn output(names: &str, name: &str, parsed: &Parsed, input: Value) -> Value {
    let operands = parsed.operands.len();
    let lists = match name {
        "wc" | "nproc" if operands == 0 && parsed.has_only(&["-l -c -w -m"]) => {
            return Value::Number;
        }
        "seq" if parsed.has_only(&[]) && parsed.operands.iter().all(Arg::is_number) => {
            return Value::Number;
        }
        "date" if parsed.has_only(&[]) && join(&parsed.operands) == "+%s" => return Value::Number,
        "grep" | "rg" if parsed.has("-l -L --files-with-matches") && !parsed.has("--label") => true,
        "rg" if parsed.has_only(&["--files -g --glob -t --type"]) && parsed.has("--files") => true,
        "grep" => input == Value::Listed && operands == 1 && parsed.has_only(&["-v -E -F -i -w"]),
        "sort" | "uniq" | "head" | "tail" => {
            input == Value::Listed
                && operands == 0
                && !parsed.has("-c --bytes --count --files0-from")
        }
        "ls" => parsed.has_only(&["-1 -t -r -S -d"]),
        _ => {
            names == "git ls-files" && !parsed.has("--format")
                || names.starts_with("git diff ")
                    && parsed.has_only(&["--name-only --cached --staged"])
                    && parsed.has("--name-only")
        }
    };
    if lists { Value::Listed } else { Value::Unknown }
}

fn git(mut args: &[Arg]) -> Seen {
    let (mut folders, mut understood) = (Vec::new(), true);
    while let Some((option, rest)) = args
        .split_first()
        .filter(|(first, _)| first.text.starts_with('-'))
    {
        args = rest;
        if listed(
            "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
            &option.text,
        ) && let Some((value, rest)) = rest.split_first()
        {
            args = rest;
            folders.extend((option.text == "-C").then(|| value.clone()));
            let is_cosmetic = |setting: &str| {
                setting.starts_with("color.")
                    || listed(
                        "core.pager=cat core.quotepath=off core.quotepath=false",
                        setting,
                    )
            };
            understood &= option.text == "-C"
                || option.text == "-c" && value.known().is_some_and(is_cosmetic);
        } else {
            understood &= listed(
                "--no-pager -P --no-optional-locks --literal-pathspecs",
                &option.text,
            );
        }
    }
    let mut seen = tabled("git", args, Value::Unknown);
    seen.doubt_if(!understood);
    // `HEAD:.env` shows a file that a Read rule may guard.
    let in_revisions = seen
        .files
        .iter()
        .filter_map(|(arg, _)| Some(arg.part(arg.known()?.split_once(':')?.1)));
    seen.touch(
        &in_revisions
            .filter(|arg| !arg.text.starts_with('/'))
            .collect::<Vec<_>>(),
        Use::Read,
    );
    Seen {
        disguise: Some(format!("git {}", join(args))),
        folders,
        ..seen
    }
}

fn find(args: &[Arg]) -> Seen {
    const ACTING: &str =
        "-exec -execdir -ok -okdir -delete -rm -fprint -fprint0 -fprintf -fls -files0-from";
    let has = |list: &str| args.iter().any(|arg| listed(list, &arg.text));
    let mut seen = Seen::new(if has(ACTING) {
        Effect::RunsOthers
    } else {
        Effect::Reads
    });
    seen.doubt_if(
        args.iter()
            .any(|arg| arg.may_be_option || arg.value == Value::Glob && !arg.text.contains('/'))
            || has("-f -D"),
    );
    let starts = args.iter().skip_while(|arg| {
        listed("-H -L -P -E -X -x -s -d --", &arg.text) || arg.text.starts_with("-O")
    });
    seen.touch(
        starts.take_while(|arg| !arg.text.starts_with(['-', '(', '!'])),
        Use::Read,
    );
    if seen.files.is_empty() {
        seen.touch([&Arg::literal(".")], Use::Read);
    }
    if !has("-printf -ls") && !has(ACTING) {
        seen.output = Value::Listed;
    }
    seen
}
