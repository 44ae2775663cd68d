//! Which snapshots are taken, and what is done with them.

use std::collections::BTreeSet;
use std::io;

use helve_config::Places;
use helve_protocol::{AbsPath, CheckpointReport, RestorePoint, RestorePreview, Uuid};

use crate::compare::{Difference, differences};
use crate::snapshot::Snapshot;
use crate::store::Store;

/// A preview has lines for this many files, and only the names of the rest.
const MAX_DIFFS: usize = 200;
const BEFORE_REWIND: &str = "undo";

pub(crate) struct Vault {
    root: AbsPath,
    home: AbsPath,
    store: Store,
    /// The prompt whose turn is running, and the files as it found them.
    turn: Option<(Uuid, Snapshot)>,
}

impl Vault {
    pub(crate) fn new(places: &Places, root: AbsPath) -> Self {
        Self {
            store: Store::new(&places.state_dir, &root),
            root,
            home: places.home.clone(),
            turn: None,
        }
    }

    /// The session may have entered or left a worktree.
    pub(crate) fn move_to(&mut self, root: AbsPath) {
        if root != self.root {
            self.store = Store::new(self.store.state_dir(), &root);
            self.turn = None;
            self.root = root;
        }
    }

    pub(crate) fn begin_turn(&mut self, prompt: Uuid) -> io::Result<()> {
        // A prompt that joins a running turn ends the part that belongs to the one before.
        self.end_turn(true)?;
        let _lock = self.store.lock()?;
        let snapshot = self.take(None)?;
        self.store.save(&name_before(prompt), &snapshot)?;
        self.turn = Some((prompt, snapshot));
        Ok(())
    }

    pub(crate) fn end_turn(&mut self, has_changes: bool) -> io::Result<()> {
        let Some((prompt, before)) = self.turn.take() else {
            return Ok(());
        };
        let _lock = self.store.lock()?;
        if has_changes {
            let after = self.take(None)?;
            self.store.save(&name_after(prompt), &after)?;
            let changed = file_names(&differences(&before, &after));
            self.store.save_changed(&name_before(prompt), &changed)?;
        }
        self.store.prune()
    }

    pub(crate) fn list(&self, prompts: &[Uuid]) -> CheckpointReport {
        let changed = |&prompt: &Uuid| {
            let name = name_before(prompt);
            self.store.has(&name).then(|| self.store.changed(&name))
        };
        let can_undo = self.store.has(BEFORE_REWIND);
        CheckpointReport::Listed {
            turns: prompts.iter().map(changed).collect(),
            can_undo,
        }
    }

    pub(crate) fn preview(
        &self,
        point: RestorePoint,
        undone: &[Uuid],
    ) -> io::Result<CheckpointReport> {
        let _lock = self.store.lock()?;
        let target = self.store.load(&name_of(point))?;
        let now = self.take(Some(&target))?;
        let mut found = differences(&now, &target);
        found.retain(Difference::concerns_file);

        let mut changes = Vec::new();
        for (index, difference) in found.iter().enumerate() {
            let store = (index < MAX_DIFFS).then_some(&self.store);
            changes.push(difference.as_change(&self.root, store));
        }
        let by_hand = self.changed_between_turns(undone, &now);
        let mut hand_edited = file_names(&found);
        hand_edited.retain(|name| by_hand.contains(name));
        let left_out = now
            .left_out
            .union(&target.left_out)
            .filter(|name| !name.0.ends_with(".git"))
            .map(|name| name.0.display().to_string())
            .collect();
        Ok(CheckpointReport::Preview(RestorePreview {
            point,
            changes,
            hand_edited,
            left_out,
        }))
    }

    /// The files are saved as they stand first, and nothing is changed unless that works.
    pub(crate) fn restore(&self, point: RestorePoint) -> io::Result<CheckpointReport> {
        let _lock = self.store.lock()?;
        self.store.sync_every_copy();
        let target = self.store.load(&name_of(point))?;
        let now = self.take(Some(&target))?;
        self.store.save(BEFORE_REWIND, &now)?;
        let found = differences(&now, &target);
        let failures = crate::restore::apply(&found, &self.root, &self.store);
        Ok(CheckpointReport::Restored {
            point,
            files: file_names(&found).len().saturating_sub(failures.len()),
            failures,
        })
    }

    fn take(&self, also: Option<&Snapshot>) -> io::Result<Snapshot> {
        if self.home.starts_with(&self.root) {
            return Err(io::Error::other(
                "no snapshots are taken of a whole home folder",
            ));
        }
        Snapshot::take(&self.root, &self.store, &self.store.latest(), also)
    }

    /// What changed after one of these prompts' turns had ended, and before the next began.
    fn changed_between_turns(&self, prompts: &[Uuid], now: &Snapshot) -> BTreeSet<String> {
        let mut changed = BTreeSet::new();
        let mut last_end = None;
        for &prompt in prompts {
            // Its snapshot failed, or has been pruned.
            let Ok(before) = self.store.load(&name_before(prompt)) else {
                continue;
            };
            if let Some(end) = &last_end {
                changed.extend(file_names(&differences(end, &before)));
            }
            // A turn that changed nothing has no second snapshot.
            last_end = Some(self.store.load(&name_after(prompt)).unwrap_or(before));
        }
        if let Some(end) = &last_end {
            changed.extend(file_names(&differences(end, now)));
        }
        changed
    }
}

fn name_of(point: RestorePoint) -> String {
    match point {
        RestorePoint::BeforePrompt(prompt) => name_before(prompt),
        RestorePoint::BeforeLastRewind => BEFORE_REWIND.to_owned(),
    }
}

fn name_before(prompt: Uuid) -> String {
    prompt.to_string()
}

fn name_after(prompt: Uuid) -> String {
    format!("{prompt}.after")
}

fn file_names(differences: &[Difference]) -> Vec<String> {
    differences
        .iter()
        .filter(|difference| difference.concerns_file())
        .map(Difference::label)
        .collect()
}
