//! Bringing into a new worktree what git leaves out.

use std::collections::HashSet;
use std::io;

use helve_process::Git;
use helve_protocol::AbsPath;

use super::error::SeedError;

/// Copies the ignored files that `.worktreeinclude` lists, and links the `shared` folders. Returns
/// the names of both.
pub(super) async fn seed(
    worktree: &AbsPath,
    main: &Git,
    shared: &[String],
) -> Result<Vec<String>, SeedError> {
    let mut seeded = Vec::new();
    for name in files_to_copy(main).await? {
        match copy(&main.folder().join(&name), &worktree.join(&name)) {
            Ok(()) => seeded.push(name),
            Err(cause) => return Err(SeedError::Copy { name, cause }),
        }
    }
    for name in shared {
        let target = main.folder().join(name);
        let link = worktree.join(name);
        // The names come from settings, which may be the repository's.
        if !link.starts_with(worktree) || !target.is_dir() || link.exists() {
            continue;
        }
        if let Err(cause) = std::os::unix::fs::symlink(&target, &link) {
            let name = name.clone();
            return Err(SeedError::Link { name, cause });
        }
        seeded.push(name.trim_end_matches('/').to_owned());
    }
    Ok(seeded)
}

async fn files_to_copy(main: &Git) -> Result<Vec<String>, SeedError> {
    if !main.folder().join(".worktreeinclude").is_file() {
        return Ok(Vec::new());
    }
    let untracked_matching = async |patterns| {
        let args = ["ls-files", "-z", "--others", "--ignored", patterns];
        main.run(&args).await
    };
    let wanted = untracked_matching("--exclude-from=.worktreeinclude").await?;
    let ignored = untracked_matching("--exclude-standard").await?;
    let ignored: HashSet<_> = ignored.split('\0').collect();
    Ok(wanted
        .split('\0')
        .filter(|name| ignored.contains(name) && main.folder().join(name).is_file())
        .map(str::to_owned)
        .collect())
}

fn copy(original: &AbsPath, copy: &AbsPath) -> io::Result<()> {
    if let Some(folder) = copy.parent() {
        std::fs::create_dir_all(folder)?;
    }
    std::fs::copy(original, copy)?;
    Ok(())
}
