//! One memory cgroup that capped children share.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fs_err as fs;
use helve_protocol::Env;

use crate::Kind;

#[derive(Debug)]
pub(crate) struct MemoryCap {
    /// As the user wrote it.
    pub(crate) written: String,
    bytes: u64,
    /// The kinds beyond commands that stay out. `None` is all of them.
    excluded: Option<Vec<String>>,
}

#[derive(Debug)]
pub(crate) struct Cgroup {
    pub(crate) folder: PathBuf,
    members: std::fs::File,
    events: PathBuf,
}

impl MemoryCap {
    pub(crate) fn from_env(env: &Env) -> Option<Self> {
        let written = env.get("CLAUDE_CODE_TOOL_MEMORY_LIMIT")?.trim();
        let kinds = |list: &str| {
            list.split([',', ' '])
                .map(str::to_ascii_lowercase)
                .collect::<Vec<_>>()
        };
        let excluded = env.get("CLAUDE_CODE_TOOL_MEMORY_CGROUP_EXCLUDE").map(kinds);
        let excluded = excluded.filter(|kinds| kinds.iter().all(|kind| kind != "all-new"));
        Some(Self {
            bytes: parse_size(written)?,
            written: written.to_owned(),
            excluded,
        })
    }

    pub(crate) fn covers(&self, kind: Kind) -> bool {
        let name = match kind {
            Kind::Command => return true,
            Kind::DecidingHook => return false,
            Kind::Hook => "hooks",
            Kind::Helper => "helper",
            Kind::Mcp => "mcp",
            Kind::Lsp => "lsp",
        };
        self.excluded
            .as_ref()
            .is_some_and(|kinds| kinds.iter().all(|kind| kind != name))
    }

    pub(crate) fn create_cgroup(&self) -> io::Result<Cgroup> {
        Cgroup::create(
            Path::new("/sys/fs/cgroup"),
            &fs::read_to_string("/proc/self/cgroup")?,
            self.bytes,
        )
    }
}

impl Cgroup {
    /// `membership` is the text of `/proc/self/cgroup`.
    fn create(mount: &Path, membership: &str, bytes: u64) -> io::Result<Self> {
        let own_group = |controller: &str, mount: &Path| {
            let mut lines = membership
                .lines()
                .filter_map(|line| line.split_once(':')?.1.split_once(':'));
            let (_, path) =
                lines.find(|(names, _)| names.split(',').any(|name| name == controller))?;
            // A container may see the host's path, yet have its own group mounted as the root.
            [mount.join(path.trim_start_matches('/')), mount.to_owned()]
                .into_iter()
                .find(|it| it.is_dir())
        };
        // In v2 a group with processes cannot hand a controller down, so the new one goes beside it.
        let hands_down_memory = |folder: &&Path| {
            let controllers =
                fs::read_to_string(folder.join("cgroup.subtree_control")).unwrap_or_default();
            controllers.split_whitespace().any(|name| name == "memory")
        };
        let v2_parent = || {
            Some(
                own_group("", mount)?
                    .ancestors()
                    .take(2)
                    .find(hands_down_memory)?
                    .to_owned(),
            )
        };
        let (parent, limit, (swap, no_swap), events) =
            match own_group("memory", &mount.join("memory")) {
                Some(own) => (
                    own,
                    "memory.limit_in_bytes",
                    ("memory.memsw.limit_in_bytes", bytes),
                    "memory.oom_control",
                ),
                None => {
                    let parent = v2_parent().ok_or_else(|| {
                        io::Error::other("no cgroup offers the memory controller")
                    })?;
                    (
                        parent,
                        "memory.max",
                        ("memory.swap.max", 0),
                        "memory.events",
                    )
                }
            };
        let folder = tempfile::Builder::new()
            .prefix("helve-")
            .tempdir_in(parent)?
            .keep();
        let set_up = || {
            fs::write(folder.join(limit), bytes.to_string())?;
            // The file is absent where swap is not accounted.
            let _ = fs::write(folder.join(swap), no_swap.to_string());
            std::fs::File::create(folder.join("cgroup.procs"))
        };
        let members = set_up().inspect_err(|_| remove_cgroup(&folder))?;
        Ok(Self {
            members,
            events: folder.join(events),
            folder,
        })
    }

    /// Called by the child itself between fork and exec. Allocates nothing.
    pub(crate) fn join(&self) {
        let _ = (&self.members).write(b"0");
    }

    pub(crate) fn kills(&self) -> u64 {
        let events = fs::read_to_string(&self.events).unwrap_or_default();
        events
            .lines()
            .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
            .unwrap_or(0)
    }
}

/// What was left running with `nohup` first moves out, where the hierarchy lets it.
pub(crate) fn remove_cgroup(folder: &Path) {
    for _ in 0..100 {
        if !fs::remove_dir(folder).is_err_and(|error| error.kind() == io::ErrorKind::ResourceBusy) {
            return;
        }
        for member in fs::read_to_string(folder.join("cgroup.procs"))
            .unwrap_or_default()
            .lines()
        {
            let _ = fs::write(folder.with_file_name("cgroup.procs"), member);
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

/// `None` for zero and for anything that is no size, such as `off`.
fn parse_size(text: &str) -> Option<u64> {
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit
        .strip_suffix("IB")
        .or(unit.strip_suffix('B'))
        .unwrap_or(unit);
    let power = ["", "K", "M", "G", "T"]
        .iter()
        .position(|name| *name == unit)?;
    let bytes = number.trim().parse::<f64>().ok()? * (1_u64 << (10 * power)) as f64;
    (bytes >= 1.0).then_some(bytes as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_and_other_words_switch_the_cap_off() {
        for (text, bytes) in [
            ("4096", 4096),
            ("100M", 100 << 20),
            ("1.5g", 3 << 29),
            ("2 GiB", 2 << 30),
        ] {
            assert_eq!(parse_size(text), Some(bytes), "{text}");
        }
        for text in ["0", "off", "false", "no", "none", "-1G", "G", "4X", "1e9"] {
            assert_eq!(parse_size(text), None, "{text}");
        }
    }

    /// Plain folders stand in for the kernel's.
    #[test]
    fn in_v2_the_group_goes_beside_helves_own() {
        let mount = tempfile::tempdir().unwrap();
        let slice = mount.path().join("app.slice");
        fs::create_dir_all(slice.join("terminal.scope")).unwrap();
        let create = || Cgroup::create(mount.path(), "0::/app.slice/terminal.scope\n", 4096);
        assert!(create().is_err());

        fs::write(slice.join("cgroup.subtree_control"), "cpu memory pids\n").unwrap();
        let group = create().unwrap();
        assert_eq!(group.folder.parent(), Some(slice.as_path()));
        assert_eq!(
            fs::read_to_string(group.folder.join("memory.max")).unwrap(),
            "4096"
        );
        fs::write(
            group.folder.join("memory.events"),
            "oom 3\noom_kill 2\noom_group_kill 0\n",
        )
        .unwrap();
        assert_eq!(group.kills(), 2);
    }
}
