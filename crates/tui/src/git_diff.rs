//! What has changed since the last commit, for `/diff`.

use std::time::Duration;

use helve_process::{Exit, Kind, Launch, Supervisor};
use helve_protocol::{AbsPath, Change, ChangeKind, Env, Hunk};

const PATIENCE: Duration = Duration::from_secs(20);
const MAX_BYTES: usize = 8 << 20;

/// Tracked files, then the first 200 new ones. Nothing here writes to the index.
const SCRIPT: &str = r#"
git rev-parse --git-dir >/dev/null || exit
base=$(git rev-parse -q --verify HEAD || git hash-object -t tree /dev/null)
set -- git -c core.quotePath=false -c diff.autoRefreshIndex=false diff --no-color --no-ext-diff --no-renames \
    --src-prefix=a/ --dst-prefix=b/
"$@" --relative "$base" || exit
git -c core.quotePath=false ls-files --others --exclude-standard | head -n 200 |
    while IFS= read -r file; do "$@" --no-index -- /dev/null "$file"; done
exit 0
"#;

pub(crate) async fn changes(
    supervisor: Supervisor,
    root: AbsPath,
    env: Env,
) -> Result<Vec<Change>, String> {
    let run = async {
        supervisor
            .spawn(Launch::sh(Kind::Helper, SCRIPT, &root, &env))?
            .capture(PATIENCE, MAX_BYTES)
            .await
    };
    match run
        .await
        .map_err(|error| format!("git did not run: {error}"))?
    {
        ran if ran.exit == Some(Exit(0)) => Ok(parse(&ran.stdout, &root)),
        ran => Err(format!(
            "git gave no diff: {}",
            ran.stderr.lines().next().unwrap_or("it took too long")
        )),
    }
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
