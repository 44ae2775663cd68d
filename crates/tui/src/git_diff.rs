//! What has changed since the last commit, for `/diff`.

use std::time::Duration;

use helve_process::{Exit, Git, GitError};
use helve_protocol::{AbsPath, Change, ChangeKind, Hunk};

const PATIENCE: Duration = Duration::from_secs(20);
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

pub(crate) async fn changes(git: Git) -> Result<Vec<Change>, String> {
    // Without the second setting, git would write to the index.
    let git = git
        .with_setting("core.quotePath=false")
        .with_setting("diff.autoRefreshIndex=false");
    match tokio::time::timeout(PATIENCE, patch(&git)).await {
        Ok(Ok(patch)) => Ok(parse(&patch, git.folder())),
        Ok(Err(error)) => Err(format!("git gave no diff: {error}")),
        Err(_) => Err("git gave no diff: it took too long".to_owned()),
    }
}

/// Tracked files, then the first new ones.
async fn patch(git: &Git) -> Result<String, GitError> {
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
            _ if line.starts_with("@@ ") => change.structured_patch.extend(hunk(line)),
            Some(hunk) if line.starts_with([' ', '+', '-']) => hunk.lines.push(line.to_owned()),
            None if line.starts_with("new file") => change.r#type = ChangeKind::Create,
            None if line.starts_with("deleted file") => change.r#type = ChangeKind::Delete,
            _ => {}
        }
    }
    changes
}

fn hunk(header: &str) -> Option<Hunk> {
    let range = |sign| {
        let range = header.split(' ').find_map(|word| word.strip_prefix(sign))?;
        let (start, lines) = range.split_once(',').unwrap_or((range, "1"));
        start.parse().ok().zip(lines.parse().ok())
    };
    let ((old_start, old_lines), (new_start, new_lines)) = (range('-')?, range('+')?);
    Some(Hunk {
        old_start,
        old_lines,
        new_start,
        new_lines,
        lines: Vec::new(),
    })
}
