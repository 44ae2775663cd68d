//! Going back to before a prompt: pick it, see what would change, then restore.

use std::collections::HashMap;

use helve_protocol::{
    CheckpointReport, CheckpointRequest, Command, Response, RestorePoint, RestorePreview, Uuid,
};

use super::App;
use crate::Target;
use crate::action::{Action, Rewind};
use crate::cell::{Cell, diff};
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
        self.ask_checkpoints(
            CheckpointRequest::Preview { point, undone },
            |app, report| {
                if let CheckpointReport::Preview(preview) = report {
                    app.offer_restore(preview);
                }
            },
        );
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
        self.ask_checkpoints(
            CheckpointRequest::Restore(rewind.point),
            move |app, report| {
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
            },
        );
    }

    pub(super) fn rewind(&mut self, rewind: Rewind) {
        if rewind.files {
            return self.restore_files(rewind);
        }
        let RestorePoint::BeforePrompt(prompt) = rewind.point else {
            return;
        };
        let draft = self
            .prompts
            .iter()
            .find(|(id, _)| *id == prompt)
            .map(|(_, draft)| draft.clone());
        match (self.saved_id(), draft.filter(|_| rewind.conversation)) {
            (_, None) => {}
            (None, Some(_)) => {
                self.error("This conversation is not being saved, so it cannot be rewound.")
            }
            (Some(of), Some(draft)) => {
                let note =
                    Cell::Info("Rewound. The conversation as it was is in /resume.".to_owned());
                let summary = rewind.summarises.then(|| Action::Run("compact".to_owned()));
                let then = [Action::Print(note), Action::GiveBack(draft)]
                    .into_iter()
                    .chain(summary)
                    .collect();
                self.switch(
                    Target::Fork {
                        of,
                        before: Some(prompt),
                    },
                    then,
                );
            }
        }
    }

    fn pick_point(&mut self, mut turns: HashMap<Uuid, Option<Vec<String>>>, can_undo: bool) {
        let items = self.prompts.iter().map(|(id, draft)| {
            let point = RestorePoint::BeforePrompt(*id);
            let Some(files) = turns.remove(id).flatten() else {
                let picker = Picker::new(
                    "No files were saved at that point.",
                    conversation_choices(point),
                );
                return Item::new(&draft.text, [Action::open(picker)]).note("no checkpoint");
            };
            let note = if files.is_empty() {
                "no changes".to_owned()
            } else {
                format::some_of(&files, 3)
            };
            Item::new(&draft.text, [Action::OfferRewind(point)]).note(note)
        });
        let undo = Item::new(
            "Undo the last rewind of files",
            [Action::OfferRewind(RestorePoint::BeforeLastRewind)],
        );
        let items: Vec<_> = items.chain(can_undo.then_some(undo)).collect();
        if items.is_empty() {
            return self.info("There is nothing to rewind yet.");
        }
        self.open(
            Picker::new("Rewind to before…", items).select(self.prompts.len().saturating_sub(1)),
        );
    }

    fn offer_restore(&mut self, preview: RestorePreview) {
        let RestorePreview {
            point,
            changes,
            hand_edited,
            left_out,
        } = preview;
        let root = self.status.root.clone();
        let names = changes.iter().take(LISTED_FILES).map(|change| {
            Line::new(
                format!("  {}", change.file_path.shown_from(&root).display()),
                PLAIN,
            )
            .then(diff::summary(change))
        });
        let mut intro: Vec<_> = names.collect();
        intro.extend(
            (changes.len() > LISTED_FILES)
                .then(|| Line::dim(format!("  and {} more", changes.len() - LISTED_FILES))),
        );
        if !hand_edited.is_empty() {
            intro.push(Line::new(
                format!(
                    "Changed outside helve's turns: {}",
                    format::some_of(&hand_edited, 5)
                ),
                WARNING,
            ));
        }
        if !left_out.is_empty() {
            intro.push(Line::dim(format!(
                "Left as they are (ignored or too large): {}",
                format::some_of(&left_out, 5)
            )));
        }
        intro.push(Line::default());

        let rewind = |conversation| {
            Action::Rewind(Rewind {
                point,
                files: true,
                conversation,
                summarises: false,
            })
        };
        let (is_undo, has_changes) = (point == RestorePoint::BeforeLastRewind, !changes.is_empty());
        let title = if has_changes {
            format!(
                "This would change {}:",
                format::count(changes.len(), "file")
            )
        } else {
            "No files would change.".to_owned()
        };
        let changes = std::rc::Rc::new(changes);
        let pager = move || {
            let (changes, root) = (changes.clone(), root.clone());
            Action::open(Pager::new("What would change", move |width| {
                changes_as_lines(&changes, &root, width)
            }))
        };
        let items = [
            (has_changes && !is_undo)
                .then(|| Item::new("Restore the files and the conversation", [rewind(true)])),
            has_changes.then(|| Item::new("Restore the files", [rewind(false)])),
        ];
        let items = items
            .into_iter()
            .flatten()
            .chain(conversation_choices(point).into_iter().filter(|_| !is_undo));
        let diff = has_changes.then(|| Item::aside("See the diff", pager));
        self.open(
            Picker::new(
                title,
                items.chain(diff).chain([Item::new("Never mind", [])]),
            )
            .intro(intro),
        );
    }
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
