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
    let names = old.entries.keys().chain(
        new.entries
            .keys()
            .filter(|name| !old.entries.contains_key(name)),
    );
    let all = names.map(|name| Difference {
        name,
        old: old.node(name),
        new: new.node(name),
    });
    let mut found: Vec<_> = all
        .filter(|it| it.old != it.new && !old.is_blind_to(it.name) && !new.is_blind_to(it.name))
        .collect();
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
        let text = |node: Option<&Node>| {
            let mut bytes = Vec::new();
            if let Some(Node::File { content, .. }) = node {
                store?.fetch(content, &mut bytes).ok()?;
            }
            (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
        };
        let r#type = match (self.old, self.new) {
            (None, _) => ChangeKind::Create,
            (_, None) => ChangeKind::Delete,
            _ => ChangeKind::Update,
        };
        let structured_patch = text(self.old)
            .zip(text(self.new))
            .map(|(old, new)| hunks(&old, &new))
            .unwrap_or_default();
        Change {
            r#type,
            file_path: root.join(&self.name.0),
            structured_patch,
        }
    }
}
