//! What has changed since the last commit, for `/diff`.

use std::time::Duration;

use helve_process::{Exit, Git, GitError};
use helve_protocol::{AbsPath, Change, ChangeKind, Hunk};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BYTES: usize = 8 << 20;
const MAX_NEW_FILES: usize = 200;

/// The user's configuration must not change the format that [`parse`] reads.
const DIFF: [&str; 6] = [
    "diff",
    "--no-color",
    "--no-ext-diff",
    "--no-renames",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum DiffError {
    #[error("git gave no diff: {0}")]
    Git(GitError),
    #[error("git gave no diff: it took too long")]
    TimedOut,
}

pub(crate) async fn changes(git: Git) -> Result<Vec<Change>, DiffError> {
    // Without the second setting, git would write to the index.
    let git = git
        .with_setting("core.quotePath=false")
        .with_setting("diff.autoRefreshIndex=false");
    match tokio::time::timeout(TIMEOUT, patch(&git)).await {
        Ok(Ok(patch)) => Ok(parse(&patch, git.folder())),
        Ok(Err(error)) => Err(DiffError::Git(error)),
        Err(_) => Err(DiffError::TimedOut),
    }
}

/// Tracked files, then the first new ones.
async fn patch(git: &Git) -> Result<String, GitError> {
    // Outside a repository, this fails with the clearest message.
    git.run(&["rev-parse", "--git-dir"]).await?;
    let base = match git.run(&["rev-parse", "--quiet", "--verify", "HEAD"]).await {
        Ok(head) => head,
        // With no commit yet, the base is the empty tree.
        Err(_) => git.run(&["hash-object", "-t", "tree", "/dev/null"]).await?,
    };
    let args = [&DIFF[..], &["--relative", &base]].concat();
    let tracked = git.capture(&args, MAX_BYTES).await?;
    if tracked.exit != Some(Exit(0)) {
        return Err(GitError::Failed {
            command: "diff".to_owned(),
            message: tracked.stderr.lines().next().unwrap_or_default().to_owned(),
        });
    }

    let mut patch = tracked.stdout;
    let new_files = git
        .run(&["ls-files", "-z", "--others", "--exclude-standard"])
        .await?;
    for file in new_files.split_terminator('\0').take(MAX_NEW_FILES) {
        let args = [&DIFF[..], &["--no-index", "--", "/dev/null", file]].concat();
        let room = MAX_BYTES.saturating_sub(patch.len());
        patch += &git.capture(&args, room).await?.stdout;
    }
    Ok(patch)
}

fn parse(patch: &str, root: &AbsPath) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    for line in patch.lines() {
        if let Some(names) = line.strip_prefix("diff --git ") {
            // With renames off both names are the same, so the second half is the path.
            let name = names
                .get(names.len() / 2..)
                .unwrap_or(names)
                .trim_start()
                .trim_matches('"');
            let file_path = root.join(name.strip_prefix("b/").unwrap_or(name));
            changes.push(Change {
                r#type: ChangeKind::Update,
                file_path,
                structured_patch: Vec::new(),
            });
        }
        let Some(change) = changes.last_mut() else {
            continue;
        };
        match change.structured_patch.last_mut() {
            _ if let Some(hunk) = parse_hunk_header(line) => change.structured_patch.push(hunk),
            Some(hunk) if line.starts_with([' ', '+', '-']) => hunk.lines.push(line.to_owned()),
            None if line.starts_with("new file") => change.r#type = ChangeKind::Create,
            None if line.starts_with("deleted file") => change.r#type = ChangeKind::Delete,
            _ => {}
        }
    }
    changes
}

/// A line such as `@@ -3,2 +3 @@`, in which a length of 1 is left out.
fn parse_hunk_header(line: &str) -> Option<Hunk> {
    let header = line.strip_prefix("@@ ")?;
    let range = |sign| {
        let range = header.split(' ').find_map(|word| word.strip_prefix(sign))?;
        let (start, lines) = range.split_once(',').unwrap_or((range, "1"));
        start.parse().ok().zip(lines.parse().ok())
    };
    let (old_start, old_lines) = range('-')?;
    let (new_start, new_lines) = range('+')?;
    Some(Hunk {
        old_start,
        old_lines,
        new_start,
        new_lines,
        lines: Vec::new(),
    })
}
