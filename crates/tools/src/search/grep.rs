use std::path::Path;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder};
use helve_protocol::{AbsPath, Access, Detail, Search};
use helve_tool_api::{
    Context, InSmallWindow, Output, PathArg, Plan, Tool, ToolError, Traits, async_trait, blocking,
};
use ignore::types::TypesBuilder;
use ignore::{DirEntry, WalkBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::matches::{FileMatches, Listing, Style};
use super::pattern::{PathGlobs, refuse_nul};
use super::plural;
use super::walk::{Newest, shown, walk};

const DEFAULT_ENTRIES: usize = 250;
const MAX_RESULT_BYTES: usize = 30_000;
const MAX_CONTEXT_LINES: usize = 1000;
/// For one line, or for a whole file with `multiline`.
const MAX_BUFFER_BYTES: usize = 256 << 20;

pub(crate) struct Grep;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    pattern: String,
    /// A file or folder. The current directory by default.
    path: Option<PathArg>,
    /// Only files that match, such as "*.{ts,tsx}"; "!" in front leaves them out.
    glob: Option<String>,
    /// Only files of a ripgrep type, such as "rust" or "py".
    r#type: Option<String>,
    #[serde(default)]
    output_mode: Mode,
    /// Lines to show after each match.
    #[serde(rename = "-A")]
    after: Option<usize>,
    /// Lines to show before each match.
    #[serde(rename = "-B")]
    before: Option<usize>,
    /// Lines to show on both sides.
    #[serde(rename = "-C")]
    around: Option<usize>,
    /// The same as -C.
    context: Option<usize>,
    /// Line numbers; true by default.
    #[serde(rename = "-n")]
    line_numbers: Option<bool>,
    /// Ignores case.
    #[serde(default, rename = "-i")]
    ignore_case: bool,
    /// Shows only the text that matched.
    #[serde(default, rename = "-o")]
    only_matching: bool,
    /// The most entries to return; 250 by default, 0 for as many as fit.
    head_limit: Option<usize>,
    /// Entries to skip, for the next page.
    #[serde(default)]
    offset: usize,
    /// Lets a match span lines, with `.` matching line breaks.
    #[serde(default)]
    multiline: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mode {
    #[default]
    FilesWithMatches,
    Content,
    Count,
}

#[async_trait]
impl Tool for Grep {
    type Input = Input;

    fn name(&self) -> &str {
        "Grep"
    }

    fn description(&self) -> &str {
        include_str!("grep.md")
    }

    fn in_small_window(&self) -> InSmallWindow {
        InSmallWindow::Brief {
            description: "Searches files for a regular expression.",
            parameters: &["pattern", "path", "output_mode"],
        }
    }

    fn traits(&self) -> Traits {
        Traits::READ_ONLY
    }

    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        refuse_nul("pattern", &input.pattern)?;
        refuse_nul("glob", input.glob.as_deref().unwrap_or_default())?;
        let place = input
            .path
            .as_ref()
            .map(|path| format!(" in {}", context.show(path)))
            .unwrap_or_default();
        Ok(Plan::new(
            format!("{}{place}", input.pattern),
            [Access::Read(input.root(context))],
        ))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let context = context.clone();
        blocking(move || search(&input, &context)).await
    }
}

impl Input {
    fn root(&self, context: &Context) -> AbsPath {
        self.path
            .as_ref()
            .map_or_else(|| context.cwd(), |path| path.0.clone())
    }

    /// `$` matches before CRLF, unless the pattern looks for the CR itself.
    fn hides_cr(&self) -> bool {
        !self.pattern.contains("\\r")
    }

    fn matcher(&self) -> Result<RegexMatcher, ToolError> {
        let mut builder = RegexMatcherBuilder::new();
        builder
            .case_insensitive(self.ignore_case)
            .multi_line(true)
            .crlf(self.hides_cr());
        if self.multiline {
            builder.dot_matches_new_line(true).line_terminator(None);
        } else if !self.hides_cr() {
            builder.line_terminator(Some(b'\n'));
        }
        builder
            .build(&self.pattern)
            .map_err(|error| match error.kind() {
                grep_regex::ErrorKind::NotAllowed(_) => {
                    "The pattern holds a line break. Set `multiline` to match across lines.".into()
                }
                _ => format!("The pattern is not valid: {error}").into(),
            })
    }

    fn searcher(&self) -> SearcherBuilder {
        let is_content = self.output_mode == Mode::Content;
        let side = |lines: Option<usize>| {
            let lines = lines
                .or(self.around)
                .or(self.context)
                .filter(|_| is_content && !self.only_matching);
            lines.unwrap_or(0).min(MAX_CONTEXT_LINES)
        };
        let mut builder = SearcherBuilder::new();
        builder
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_BUFFER_BYTES))
            .multi_line(self.multiline)
            .line_number(is_content && self.line_numbers != Some(false))
            .before_context(side(self.before))
            .after_context(side(self.after));
        if self.hides_cr() {
            builder.line_terminator(grep_matcher::LineTerminator::crlf());
        }
        builder
    }

    fn walker(&self, root: &AbsPath) -> Result<WalkBuilder, ToolError> {
        match root.metadata() {
            Ok(metadata) if metadata.is_dir() || metadata.is_file() => {}
            Ok(_) => {
                return Err(format!(
                    "Cannot search {root}: it is not a regular file or a directory."
                )
                .into());
            }
            Err(error) => return Err(format!("Cannot search {root}: {error}.").into()),
        }
        let mut builder = WalkBuilder::new(root);
        builder
            .hidden(false)
            .add_custom_ignore_filename(".rgignore");
        if let Some(name) = &self.r#type {
            let types = TypesBuilder::new().add_defaults().select(name).build();
            builder.types(types.map_err(|error| {
                format!("`type`: {error}. Use `glob` to pick files by extension.")
            })?);
        }
        Ok(builder)
    }
}

/// The `glob` parameter. It is kept apart from the walker's overrides, which would bring ignored
/// files back.
struct FileFilter {
    wanted: PathGlobs,
    unwanted: PathGlobs,
    bases: [AbsPath; 3],
}

impl FileFilter {
    fn new(list: &str, root: &AbsPath, cwd: &AbsPath) -> Result<Self, ToolError> {
        let mut depth = 0;
        let is_separator = |c: char| {
            depth += i32::from(matches!(c, '{' | '[')) - i32::from(matches!(c, '}' | ']'));
            depth == 0 && (c == ',' || c.is_whitespace())
        };
        let mut patterns: Vec<&str> = list
            .split(is_separator)
            .filter(|pattern| !pattern.is_empty())
            .collect();
        // A space may also be part of one name.
        patterns.extend(list.contains(' ').then_some(list));
        Ok(Self {
            wanted: PathGlobs::new(
                patterns
                    .iter()
                    .copied()
                    .filter(|pattern| !pattern.starts_with('!')),
            )?,
            unwanted: PathGlobs::new(
                patterns
                    .iter()
                    .filter_map(|pattern| Some(pattern.strip_prefix('!')?.trim_end_matches('/'))),
            )?,
            bases: [
                root.clone(),
                cwd.clone(),
                if list.starts_with('/') {
                    AbsPath::root()
                } else {
                    root.clone()
                },
            ],
        })
    }

    fn admits(&self, path: &Path) -> bool {
        let relative = || {
            self.bases
                .iter()
                .filter_map(|base| path.strip_prefix(base).ok())
        };
        (self.wanted.is_empty() || relative().any(|path| self.wanted.matches(path)))
            && (self.unwanted.is_empty()
                || !relative()
                    .flat_map(Path::ancestors)
                    .any(|path| self.unwanted.matches(path)))
    }
}

fn search(input: &Input, context: &Context) -> Result<Output, ToolError> {
    let (root, cwd) = (&input.root(context), &context.cwd());
    let (matcher, searcher) = (input.matcher()?, input.searcher());
    let filter = &FileFilter::new(input.glob.as_deref().unwrap_or_default(), root, cwd)?;
    let page_size = match input.head_limit.unwrap_or(DEFAULT_ENTRIES) {
        0 => MAX_RESULT_BYTES / 2,
        limit => limit,
    };
    let needed = input.offset.saturating_add(page_size);
    let style = Style {
        mode: input.output_mode,
        only_matching: input.only_matching,
        counts_matches: input.multiline,
        max_lines: needed,
    };

    let (newest, listing) = (&Newest::new(needed), &Listing::new(needed));
    let missed = walk(&mut input.walker(root)?, root, context, || {
        let (matcher, mut searcher) = (matcher.clone(), searcher.build());
        move |entry: &DirEntry| {
            let path = entry.path();
            if entry.depth() > 0
                && !(entry.file_type().is_some_and(|kind| kind.is_file()) && filter.admits(path))
            {
                return true;
            }
            let mut found = FileMatches::new(&matcher, style, &context.cancel);
            let was_read = searcher.search_path(&matcher, path, &mut found).is_ok();
            match style.mode {
                _ if found.count == 0 => {}
                Mode::FilesWithMatches => {
                    newest.offer(path, path.metadata().and_then(|meta| meta.modified()).ok())
                }
                Mode::Content | Mode::Count => listing.add(shown(path, cwd), found),
            }
            was_read
        }
    });

    let found = if style.mode == Mode::FilesWithMatches {
        Found::files(newest.list(cwd))
    } else {
        listing.take()
    };
    Ok(present(found, input, page_size, &missed))
}

/// A search's first entries, and its totals.
#[derive(Default)]
pub(super) struct Found {
    pub(super) entries: Vec<String>,
    pub(super) filenames: Vec<String>,
    pub(super) total_entries: usize,
    pub(super) total_files: usize,
    pub(super) total_matches: usize,
}

impl Found {
    fn files((filenames, total): (Vec<String>, usize)) -> Self {
        Self {
            entries: filenames.clone(),
            filenames,
            total_entries: total,
            total_files: total,
            total_matches: total,
        }
    }
}

fn present(found: Found, input: &Input, page_size: usize, missed: &str) -> Output {
    let mut bytes = 0;
    let fits = |entry: &&str| {
        bytes += entry.len() + 1;
        bytes <= MAX_RESULT_BYTES
    };
    let page: Vec<&str> = found
        .entries
        .iter()
        .map(String::as_str)
        .skip(input.offset)
        .take(page_size)
        .take_while(fits)
        .collect();
    let (content, next, total) = (
        page.join("\n"),
        input.offset.saturating_add(page.len()),
        found.total_entries,
    );

    let mut text = match page.len() {
        0 if total == 0 => "No matches.".to_owned(),
        0 => format!("No entries at this offset: there are {total}."),
        _ if next < total => format!(
            "{content}\n[Entries {}-{next} of {total}. Pass offset={next} for more.]",
            input.offset + 1
        ),
        _ => content.clone(),
    };
    if input.output_mode == Mode::Count && total > 0 {
        let unit = if input.multiline {
            "match"
        } else {
            "matching line"
        };
        text += &format!(
            "\nTotal: {} in {}.",
            plural(found.total_matches, unit),
            plural(found.total_files, "file")
        );
    }
    let content = (input.output_mode != Mode::FilesWithMatches).then_some(content);
    let search = Search {
        filenames: found.filenames,
        num_files: found.total_files,
        truncated: next < total,
        content,
    };
    Output::text(text + missed).with_detail(Detail::Search(search))
}
