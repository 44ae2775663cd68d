//! How two snapshots differ.

use helve_protocol::{AbsPath, Change, ChangeKind};
use helve_tool_api::hunks;

use crate::snapshot::{Name, Node, Snapshot};
use crate::store::Store;

pub(crate) struct Difference<'a> {
    pub name: &'a Name,
    pub old: Option<&'a Node>,
    pub new: Option<&'a Node>,
}

/// In order of name. What either snapshot is blind to does not count.
pub(crate) fn differences<'a>(old: &'a Snapshot, new: &'a Snapshot) -> Vec<Difference<'a>> {
    let added = new.entries.keys().filter(|name| old.node(name).is_none());
    let mut found = Vec::new();
    for name in old.entries.keys().chain(added) {
        let difference = Difference {
            name,
            old: old.node(name),
            new: new.node(name),
        };
        if difference.old != difference.new && !old.is_blind_to(name) && !new.is_blind_to(name) {
            found.push(difference);
        }
    }
    found.sort_by_key(|difference| difference.name);
    found
}

impl Difference<'_> {
    /// A folder comes and goes with its files, and is not worth naming.
    pub(crate) fn concerns_file(&self) -> bool {
        [self.old, self.new]
            .into_iter()
            .flatten()
            .any(|node| !matches!(node, Node::Folder { .. }))
    }

    pub(crate) fn label(&self) -> String {
        self.name.0.display().to_string()
    }

    /// With no store, or for what is not text, the lines are left out.
    pub(crate) fn as_change(&self, root: &AbsPath, store: Option<&Store>) -> Change {
        let r#type = match (self.old, self.new) {
            (None, _) => ChangeKind::Create,
            (_, None) => ChangeKind::Delete,
            _ => ChangeKind::Update,
        };
        let structured_patch = match (text_of(self.old, store), text_of(self.new, store)) {
            (Some(old), Some(new)) => hunks(&old, &new),
            _ => Vec::new(),
        };
        Change {
            r#type,
            file_path: root.join(&self.name.0),
            structured_patch,
        }
    }
}

/// What is not a file counts as empty.
fn text_of(node: Option<&Node>, store: Option<&Store>) -> Option<String> {
    let Some(Node::File { content, .. }) = node else {
        return Some(String::new());
    };
    let bytes = store?
        .fetch(content)
        .inspect_err(|error| tracing::warn!("a file's lines cannot be shown: {error}"))
        .ok()?;
    let is_binary = bytes.contains(&0);
    (!is_binary).then(|| String::from_utf8_lossy(&bytes).into_owned())
}
