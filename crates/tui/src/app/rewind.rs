//! Going back to before a prompt: pick it, see what would change, then restore.

use std::collections::HashMap;
use std::rc::Rc;

use helve_protocol::{
    AbsPath, CheckpointReport, CheckpointRequest, Command, Response, RestorePoint, RestorePreview,
    Uuid,
};

use super::App;
use crate::Target;
use crate::action::{Action, Rewind};
use crate::cell::diff;
use crate::dialog::{Item, Pager, Picker, changes_as_lines};
use crate::text::style::{PLAIN, WARNING};
use crate::text::{Line, format};

const LISTED_FILES: usize = 6;

impl App {
    pub(super) fn list_checkpoints(&mut self) {
        if self.is_busy() {
            return self.error("Rewinding must wait for the turn. Esc stops it.");
        }
        let prompts: Vec<_> = self.prompts.iter().map(|(id, _)| *id).collect();
        let request = CheckpointRequest::List {
            prompts: prompts.clone(),
        };
        self.ask_checkpoints(request, |app, report| {
            if let CheckpointReport::Listed { turns, can_undo } = report {
                app.pick_point(prompts.into_iter().zip(turns).collect(), can_undo);
            }
        });
    }

    pub(super) fn preview_rewind(&mut self, point: RestorePoint) {
        let ids = self.prompts.iter().map(|(id, _)| *id);
        let undone = ids
            .skip_while(|&id| point != RestorePoint::BeforePrompt(id))
            .collect();
        let request = CheckpointRequest::Preview { point, undone };
        self.ask_checkpoints(request, |app, report| {
            if let CheckpointReport::Preview(preview) = report {
                app.offer_restore(preview);
            }
        });
    }

    fn ask_checkpoints(
        &mut self,
        request: CheckpointRequest,
        then: impl FnOnce(&mut Self, CheckpointReport) + 'static,
    ) {
        self.request(Command::Checkpoint(request), |app, outcome| match outcome {
            Ok(Response::Checkpoint(report)) => then(app, report),
            Ok(_) => {}
            Err(refusal) => app.refused(&refusal),
        });
    }

    /// The rest of the rewind follows only if this is not refused.
    fn restore_files(&mut self, rewind: Rewind) {
        let request = CheckpointRequest::Restore(rewind.point);
        self.ask_checkpoints(request, move |app, report| {
            let CheckpointReport::Restored {
                files, failures, ..
            } = report
            else {
                return;
            };
            let files = format::count(files, "file");
            app.info(format!("Restored {files}. /rewind can undo this."));
            for failure in failures {
                app.error(failure);
            }
            app.rewind(Rewind {
                files: false,
                ..rewind
            });
        });
    }

    pub(super) fn rewind(&mut self, rewind: Rewind) {
        if rewind.files {
            return self.restore_files(rewind);
        }
        let RestorePoint::BeforePrompt(prompt) = rewind.point else {
            return;
        };
        if !rewind.conversation {
            return;
        }
        let Some((_, draft)) = self.prompts.iter().find(|(id, _)| *id == prompt) else {
            return;
        };
        let Some(of) = self.saved_id() else {
            return self.error("This conversation is not being saved, so it cannot be rewound.");
        };
        let mut then = vec![
            Action::info("Rewound. The conversation as it was is in /resume."),
            Action::GiveBack(draft.clone()),
        ];
        if rewind.summarises {
            then.push(Action::Run("compact".to_owned()));
        }
        let before = Some(prompt);
        self.switch(Target::Fork { of, before }, then);
    }

    /// `turns` has the files that each prompt's turn changed, where a checkpoint was taken.
    fn pick_point(&mut self, mut turns: HashMap<Uuid, Option<Vec<String>>>, can_undo: bool) {
        let mut items = Vec::new();
        for (id, draft) in &self.prompts {
            let changed = turns.remove(id).flatten();
            items.push(point_item(
                RestorePoint::BeforePrompt(*id),
                &draft.text,
                changed,
            ));
        }
        if can_undo {
            let undo = Action::OfferRewind(RestorePoint::BeforeLastRewind);
            items.push(Item::new("Undo the last rewind of files", [undo]));
        }
        if items.is_empty() {
            return self.info("There is nothing to rewind yet.");
        }
        let latest = self.prompts.len().saturating_sub(1);
        self.open(Picker::new("Rewind to before…", items).select(latest));
    }

    fn offer_restore(&mut self, preview: RestorePreview) {
        let root = self.status.root.clone();
        let intro = describe(&preview, &root);
        let RestorePreview { point, changes, .. } = preview;
        let title = match changes.len() {
            0 => "No files would change.".to_owned(),
            count => format!("This would change {}:", format::count(count, "file")),
        };
        let restore = |conversation| {
            Action::Rewind(Rewind {
                point,
                files: true,
                conversation,
                summarises: false,
            })
        };
        let is_undo = point == RestorePoint::BeforeLastRewind;
        let has_changes = !changes.is_empty();

        let mut items = Vec::new();
        if has_changes && !is_undo {
            items.push(Item::new(
                "Restore the files and the conversation",
                [restore(true)],
            ));
        }
        if has_changes {
            items.push(Item::new("Restore the files", [restore(false)]));
        }
        if !is_undo {
            items.extend(conversation_choices(point));
        }
        if has_changes {
            let lay_out = Rc::new(move |width| changes_as_lines(&changes, &root, width));
            items.push(Item::staying_open("See the diff", move || {
                let lay_out = Rc::clone(&lay_out);
                Action::open(Pager::new("What would change", move |width| lay_out(width)))
            }));
        }
        items.push(Item::new("Never mind", []));
        self.open(Picker::new(title, items).intro(intro));
    }
}

fn point_item(point: RestorePoint, prompt: &str, changed: Option<Vec<String>>) -> Item {
    let Some(files) = changed else {
        let title = "No files were saved at that point.";
        let picker = Picker::new(title, conversation_choices(point));
        return Item::new(prompt, [Action::open(picker)]).note("no checkpoint");
    };
    let note = if files.is_empty() {
        "no changes".to_owned()
    } else {
        format::some_of(&files, 3)
    };
    Item::new(prompt, [Action::OfferRewind(point)]).note(note)
}

/// The files that would change, and those that the user should know about.
fn describe(preview: &RestorePreview, root: &AbsPath) -> Vec<Line> {
    let mut lines = Vec::new();
    for change in preview.changes.iter().take(LISTED_FILES) {
        let name = change.file_path.shown_from(root).display();
        lines.push(Line::new(format!("  {name}"), PLAIN).then(diff::summary(change)));
    }
    let unlisted = preview.changes.len().saturating_sub(LISTED_FILES);
    if unlisted > 0 {
        lines.push(Line::dim(format!("  and {unlisted} more")));
    }
    if !preview.hand_edited.is_empty() {
        let files = format::some_of(&preview.hand_edited, 5);
        lines.push(Line::new(
            format!("Changed outside helve's turns: {files}"),
            WARNING,
        ));
    }
    if !preview.left_out.is_empty() {
        let files = format::some_of(&preview.left_out, 5);
        lines.push(Line::dim(format!(
            "Left as they are (ignored or too large): {files}"
        )));
    }
    lines.push(Line::default());
    lines
}

fn conversation_choices(point: RestorePoint) -> [Item; 2] {
    let rewind = |summarises| {
        Action::Rewind(Rewind {
            point,
            files: false,
            conversation: true,
            summarises,
        })
    };
    [
        Item::new("Restore the conversation", [rewind(false)]),
        Item::new("Restore the conversation, summarised", [rewind(true)]),
    ]
}
