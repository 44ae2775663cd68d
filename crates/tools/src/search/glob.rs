//! `Glob`.

use std::ops::RangeInclusive;

use helve_protocol::{AbsPath, Access, Detail, Search};
use helve_tool_api::{
    Context, InSmallWindow, Output, PathArg, Plan, Tool, ToolError, Traits, async_trait, blocking,
};
use ignore::{DirEntry, WalkBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::listing::{Found, Newest};
use super::pattern::{PathGlobs, refuse_nul};
use super::walk::walk;
use super::{starting_point, subject};

const MAX_RESULTS: usize = 100;

pub(crate) struct Glob;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    pattern: String,
    /// The folder that the pattern starts in. The current directory by default.
    path: Option<PathArg>,
}

#[async_trait]
impl Tool for Glob {
    type Input = Input;

    fn name(&self) -> &str {
        "Glob"
    }

    fn description(&self) -> &str {
        include_str!("glob.md")
    }

    fn in_small_window(&self) -> InSmallWindow {
        InSmallWindow::Brief {
            description: "Finds files by name, such as **/*.py.",
            parameters: &["pattern"],
        }
    }

    fn input_to_attach(&self, path: &AbsPath, _: Option<RangeInclusive<u64>>) -> Option<Value> {
        path.is_dir()
            .then(|| json!({ "pattern": "*", "path": path.to_string() }))
    }

    fn traits(&self) -> Traits {
        Traits::READ_ONLY
    }

    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        refuse_nul("pattern", &input.pattern)?;
        let subject = subject(&input.pattern, input.path.as_ref(), context);
        let (root, _) = split(input, context);
        Ok(Plan::new(subject, [Access::Read(root)]))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let context = context.clone();
        blocking(move || find(&input, &context)).await
    }
}

/// Moves the folders that the pattern spells out into the root. Permission is then decided on the
/// place that is really searched, and a linked folder among them is entered.
fn split(input: &Input, context: &Context) -> (AbsPath, String) {
    let mut root = starting_point(input.path.as_ref(), context);
    if !input.pattern.contains('/') {
        return (root, input.pattern.clone());
    }
    let home = &context.workspace().places.home;
    let mut rest = input.pattern.as_str();
    if let Some(absolute) = rest.strip_prefix('/') {
        root = AbsPath::root();
        rest = absolute;
    }
    while let Some((name, below)) = rest.split_once('/') {
        let folder = PathArg::locate(name, &root, home);
        // Web frameworks name folders `[id]`, and models rarely escape the brackets.
        if name.contains(['*', '?', '{', '\\']) || (name.contains('[') && !folder.is_dir()) {
            break;
        }
        root = folder;
        rest = below;
    }
    let rest = if rest.is_empty() { "*" } else { rest };
    // With a slash in it, it is still tied to the root.
    (root, format!("./{rest}"))
}

fn find(input: &Input, context: &Context) -> Result<Output, ToolError> {
    if let Some(PathArg(path)) = &input.path
        && !path.is_dir()
    {
        let problem = if path.exists() {
            "is not a directory"
        } else {
            "does not exist"
        };
        return Err(format!("`path` must be a directory, and {path} {problem}.").into());
    }
    let (root, pattern) = split(input, context);
    let globs = &PathGlobs::new([pattern.as_str()])?;
    if !root.is_dir() {
        return Ok(Output::text(format!(
            "No files match: there is no directory {root}."
        )));
    }

    let env = &context.workspace().env;
    let mut builder = WalkBuilder::new(&root);
    builder
        .standard_filters(env.switch("CLAUDE_CODE_GLOB_NO_IGNORE") == Some(false))
        .hidden(env.switch("CLAUDE_CODE_GLOB_HIDDEN") == Some(false))
        .max_depth(max_depth(&pattern));
    let newest = Newest::new(MAX_RESULTS);
    let visit = |entry: &DirEntry| {
        // `metadata` follows links, so that a link counts as what it leads to.
        if let Ok(relative) = entry.path().strip_prefix(&root)
            && globs.matches(relative)
            && let Ok(metadata) = entry.path().metadata()
            && !metadata.is_dir()
        {
            newest.offer(entry.path(), metadata.modified().ok());
        }
        true
    };
    let missed = walk(&mut builder, &root, context, || visit);
    Ok(present(newest.finish(&context.cwd()), &missed))
}

/// How deep a match can be. `None` if it can be anywhere.
fn max_depth(pattern: &str) -> Option<usize> {
    let slashes = pattern.matches('/').count();
    (slashes > 0 && !pattern.contains("**")).then_some(slashes)
}

fn present(found: Found, missed: &str) -> Output {
    let total = found.total_files;
    let truncated = total > found.filenames.len();
    let mut text = if total == 0 {
        "No files match.".to_owned()
    } else {
        found.entries.join("\n")
    };
    if truncated {
        text += &format!(
            "\n[Truncated: these are the {MAX_RESULTS} newest of {total} files. Narrow the \
             pattern or path.]"
        );
    }
    let search = Search {
        filenames: found.filenames,
        num_files: total,
        truncated,
        content: None,
    };
    Output::text(text + missed).with_detail(Detail::Search(search))
}
