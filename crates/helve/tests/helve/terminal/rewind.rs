//! Going back, and coming forward again.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::tty::{DOWN, ESC, Tty, UP};
use crate::model::{bash, call, say};
use crate::project::{Project, assert_has, assert_lacks};

const FREE: &[&str] = &["--allowedTools", "Bash", "Edit", "Write"];

/// Every mode, byte and link under `folder`, with `.git`.
fn tree(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let metadata = path.symlink_metadata().unwrap();
        let content = match path.read_link() {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) if metadata.is_dir() => Vec::new(),
            Err(_) => fs::read(&path).unwrap(),
        };
        found.extend(if metadata.is_dir() {
            tree(&path)
        } else {
            BTreeMap::new()
        });
        found.insert(path, (metadata.permissions().mode(), content));
    }
    found
}

#[test]
fn a_rewind_restores_bytes_and_modes_and_undoing_it_brings_back_a_hand_edit() {
    let project = Project::new();
    project.write("edited.txt", "\u{feff}one\r\ntwo\r\n");
    project.sh(
        r"git init -q; echo old > sed.txt; printf '\0\377' > gone.bin
        chmod 751 gone.bin; chmod 600 sed.txt
        mkdir -p dir/empty; chmod 750 dir; echo x > dir/x; ln -s sed.txt link
        echo mine > notes.txt; echo build > .gitignore
        git add -A; git -c user.name=t -c user.email=t@t commit -qm first
        mkdir build; echo kept > build/out",
    );
    project.model.script([
        call("Read", json!({ "file_path": "edited.txt" })),
        call(
            "Edit",
            json!({ "file_path": "edited.txt", "old_string": "two", "new_string": "2" }),
        ),
        bash(
            "sed -i s/old/new/ sed.txt; chmod 644 sed.txt; rm -r gone.bin dir link; \
              echo f > link; mkdir new; echo n > new/file",
        ),
        say("Changed."),
    ]);
    let before = tree(&project.root);
    let mut tty = Tty::open(&project, FREE);
    tty.ask("Change things", "Changed.");
    tty.expect(
        "/rewind\r",
        "Change things  dir/x, edited.txt, gone.bin and 3 more",
    );
    tty.expect(ESC, "% context");
    project.write("notes.txt", "mine, by hand\n");
    let after = tree(&project.root);

    tty.expect(ESC, "esc again to rewind");
    tty.expect(ESC, "Rewind to before");
    tty.expect("\r", "This would change 7 files");
    assert_has(
        &tty.screen(),
        &[
            "Changed outside helve's turns: notes.txt\n",
            "(ignored or too large): build",
        ],
    );
    tty.expect("5", "- mine, by hand");
    tty.expect("q", "This would change");
    tty.expect("2", "Restored 7 files.");
    assert_eq!(tree(&project.root), before);

    tty.quit();
    let mut tty = Tty::open(&project, &["--continue"]);
    tty.expect("/rewind\r", "Undo the last rewind");
    tty.expect(&format!("{DOWN}\r"), "This would change 7 files");
    tty.expect("1", "Restored 7 files.");
    assert_eq!(tree(&project.root), after);
}

#[test]
fn what_a_snapshot_left_out_is_never_deleted_and_what_it_replaces_is_always_saved() {
    let project = Project::new();
    project.sh(
        "echo secret.env > .gitignore; echo key > secret.env; truncate -s 11M huge; \
         echo small > grows; mkdir dir ~/out; echo in > dir/f; echo out > ~/out/f",
    );
    project.model.script([bash(
        "rm -r .gitignore dir; ln -s ~/out dir; echo shrunk > huge; truncate -s 11M grows",
    )]);
    let mut tty = Tty::open(&project, FREE);
    tty.ask("Go", "Done.");
    let after = tree(&project.root);
    tty.expect("/rewind\r", "Rewind to before");
    tty.expect("\r", "too large): huge, secret.env");
    tty.expect("2", "Restored");
    assert_eq!(
        ["secret.env", "huge", "grows", "dir/f", "~/out/f"].map(|name| project.read(name)),
        ["key\n", "shrunk\n", "small\n", "in\n", "out\n"]
    );
    tty.expect("/rewind\r", "Undo the last rewind");
    tty.expect("2", "This would change");
    tty.press("1");
    tty.wait("a second restore", |screen| {
        screen.matches("Restored").count() == 2
    });
    assert!(tree(&project.root) == after);
}

#[test]
fn rewinding_the_conversation_gives_the_prompt_back_and_keeps_the_original() {
    let project = Project::new();
    project.model.script([
        say("One."),
        bash("touch made"),
        say("Two."),
        say("Three."),
        say("Again."),
    ]);
    let mut tty = Tty::open(&project, FREE);
    tty.ask("First", "One.");
    tty.ask("Second", "Two.");
    tty.ask("Third", "Three.");
    tty.expect("/rewind\r", "› 3. Third");
    tty.expect(&format!("{UP}\r"), "made deleted");
    tty.expect("1", "is in /resume.\n\n❯ Second");
    assert!(!project.has("made"));
    tty.ask(" try", "Again.");
    assert_has(&project.model.last_heard(), &["First", "Second try"]);
    assert_lacks(&project.model.last_heard(), &["Two.", "Third"]);
    tty.expect("/resume\r", "3 prompts");
}

#[test]
fn a_headless_run_takes_no_snapshot() {
    let project = Project::new();
    project.model.script([bash("touch made")]);
    project.ask(FREE);
    assert!(project.has("made") && project.has("~/.local/state/helve/sessions"));
    assert!(!project.has("~/.local/state/helve/checkpoints"));
}

#[test]
fn a_snapshot_and_a_prompt_that_format_1_stored_come_back() {
    let project = crate::stored::with_format_1();
    let mut tty = Tty::open(&project, &["--continue"]);
    tty.expect(UP, "Write the notes");
    tty.expect("\x15/rewind\r", "Undo the last rewind");
    tty.expect(&format!("{DOWN}\r"), "This would change 2 files");
    tty.expect("1", "Restored 2 files.");
    assert_eq!(project.read("link"), "first\n");
}
