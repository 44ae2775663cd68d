//! Paths whose change could run code later, and folders too important to remove unasked.

use std::path::Path;

const FOLDERS: &[&str] = &[
    ".git",
    ".vscode",
    ".idea",
    ".husky",
    ".cargo",
    ".devcontainer",
    ".yarn",
    ".mvn",
    ".claude",
];

const FILES: &[&str] = &[
    ".gitconfig",
    ".gitmodules",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_aliases",
    ".bash_logout",
    ".zshrc",
    ".zprofile",
    ".zshenv",
    ".zlogin",
    ".zlogout",
    ".profile",
    ".envrc",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".pnpmfile.cjs",
    "bunfig.toml",
    ".bunfig.toml",
    ".bazelrc",
    ".bazelversion",
    ".bazeliskrc",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    "lefthook.yaml",
    ".lefthook.yml",
    ".lefthook.yaml",
    "gradle-wrapper.properties",
    "maven-wrapper.properties",
    ".devcontainer.json",
    ".ripgreprc",
    "pyrightconfig.json",
    ".mcp.json",
    ".claude.json",
];

/// Case is ignored, as some file systems ignore it.
pub(crate) fn is_protected_name(path: &Path) -> bool {
    let text = path.to_string_lossy().to_ascii_lowercase();
    let names: Vec<&str> = text.split('/').collect();
    let is_protected_from = |start: usize| match &names[start..] {
        [".claude", "worktrees", _, ..] => false,
        [".claude", "agent-memory" | "agent-memory-local", .., file] if file.ends_with(".md") => {
            false
        }
        [".config", "git", ..] => true,
        [name] if FILES.contains(name) => true,
        rest => rest.first().is_some_and(|name| FOLDERS.contains(name)),
    };
    (0..names.len()).any(is_protected_from)
}

/// The root, a folder directly in it, or the top of a mounted drive.
pub(crate) fn is_system_folder(path: &Path, recursive: bool) -> bool {
    // The root counts as a component.
    let depth = path.components().count();
    let mounts = [("/mnt", 3), ("/Volumes", 3), ("/media", 4)];
    let is_top_of_drive = mounts
        .iter()
        .any(|(mount, top)| path.starts_with(mount) && depth <= *top);
    depth <= 2 || (recursive && is_top_of_drive)
}
