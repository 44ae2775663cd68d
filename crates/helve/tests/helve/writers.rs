//! Many writers of one file, locks that are held, and kills in the midst of a write.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use helve_files::{Files, Locked};
use helve_protocol::AbsPath;
use serde_json::{Value, json};

use crate::model::{Step, call, computed, results};
use crate::project::{Project, assert_has, wait_until};

const ACCEPT_EDITS: [&str; 2] = ["--permission-mode", "acceptEdits"];

/// A large file takes long enough to change for writers to overlap.
fn padding(lines: usize) -> String {
    "a line of padding\n".repeat(lines)
}

fn read(file: &str) -> Step {
    call("Read", json!({ "file_path": file, "limit": 1 }))
}

fn edit(file: &str, old: &str, new: &str) -> Step {
    let input = json!({ "file_path": file, "old_string": old, "new_string": new });
    call("Edit", input)
}

/// One reply that starts a subagent for each script.
fn subagents(scripts: &[String]) -> Step {
    let start = |script| {
        let input = json!({
            "description": "Edit",
            "prompt": format!("[script:{script}]"),
            "subagent_type": "general-purpose",
            "run_in_background": false,
        });
        json!({ "type": "tool_use", "name": "Agent", "input": input })
    };
    Step::Reply(scripts.iter().map(start).collect())
}

/// Holds `step` back until every writer is ready.
fn together(barrier: &Arc<Barrier>, step: Step) -> Step {
    let barrier = Arc::clone(barrier);
    computed(move |_| {
        barrier.wait();
        step
    })
}

fn hold_lock(project: &Project, name: &str) -> Locked {
    let [state_dir, file] =
        ["~/.local/state/helve", name].map(|name| AbsPath::new(project.path(name)).unwrap());
    Files::new(&state_dir).lock(&file, Duration::ZERO).unwrap()
}

#[test]
fn twenty_subagents_in_two_processes_edit_one_file_and_lose_nothing() {
    let project = Project::new();
    let names: Vec<_> = (0..20).map(|number| format!("w{number}")).collect();
    let lines = |age: &str| -> String {
        let lines = names.iter().map(|name| format!("{age} {name};\n"));
        lines.chain([padding(2000)]).collect()
    };
    project.write("a.txt", lines("old"));
    project.sh("ln -s a.txt link.txt");

    let barrier = Arc::new(Barrier::new(names.len()));
    for (name, file) in names.iter().zip(["a.txt", "link.txt"].iter().cycle()) {
        let edit = edit(file, &format!("old {name};"), &format!("new {name};"));
        let script = [read(file), together(&barrier, edit)];
        project.model.script_for(name, script);
    }
    let (left, right) = names.split_at(10);
    project.model.script_for("left", [subagents(left)]);
    project.model.script_for("right", [subagents(right)]);
    std::thread::scope(|scope| {
        for prompt in ["[script:left]", "[script:right]"] {
            let project = &project;
            scope.spawn(move || {
                project
                    .run(&[&["-p", prompt], &ACCEPT_EDITS[..]].concat())
                    .ok()
            });
        }
    });

    let told = project.model.requests();
    let failures: Vec<_> = told.iter().flat_map(results).filter(|it| !it.0).collect();
    assert_eq!(failures, []);
    assert_eq!(project.read("a.txt"), lines("new"));
    assert_eq!(project.sh("ls -A"), "a.txt\nlink.txt\n");
}

#[test]
fn a_write_never_undoes_an_edit_that_was_reported_as_made() {
    const ROUNDS: usize = 5;
    let project = Project::new();
    let barrier = Arc::new(Barrier::new(2));
    for round in 0..ROUNDS {
        let file = format!("{round}.txt");
        project.write(&file, format!("old e;\nold w;\n{}", padding(5000)));
        let write = call(
            "Write",
            json!({ "file_path": file, "content": "old e;\nnew w;\n" }),
        );
        for (name, change) in [("e", edit(&file, "old e;", "new e;")), ("w", write)] {
            let script = [read(&file), together(&barrier, change)];
            project.model.script_for(name, script);
        }
    }
    let writers = ["e", "w"].map(str::to_owned);
    project.model.script([subagents(&writers)]);
    project.ask(&ACCEPT_EDITS);

    // The Edit applies whichever came first, so it is in every file.
    let told: Vec<_> = project.model.requests().iter().flat_map(results).collect();
    for round in 0..ROUNDS {
        let file = format!("{round}.txt");
        let was_written = told.contains(&(true, format!("Replaced {file}.")));
        let content = project.read(&file);
        assert!(content.starts_with("new e;\n"), "{file}");
        assert_eq!(content.contains("new w;"), was_written, "{file}");
    }
}

#[test]
fn a_held_lock_ends_an_edit_in_an_error_that_names_the_path() {
    let project = Project::new();
    project.write("a.txt", "old\n");
    let _held = hold_lock(&project, "a.txt");
    let script = [read("a.txt"), edit("a.txt", "old", "new")];
    project.model.script(script);
    project.ask(&ACCEPT_EDITS);

    let (succeeded, told) = &project.model.results()[1];
    assert!(!succeeded);
    assert_has(told, &[project.path("a.txt").to_str().unwrap(), "locked"]);
    assert_eq!(project.read("a.txt"), "old\n");
}

#[test]
fn a_held_lock_ends_a_change_of_settings_in_an_error_that_names_the_path() {
    let project = Project::new();
    let _held = hold_lock(&project, ".mcp.json");
    project
        .run(&["mcp", "add", "--scope", "project", "s", "--", "true"])
        .fails_with(&[".mcp.json", "locked"]);
    assert!(!project.has(".mcp.json"));
}

#[test]
fn an_edit_that_is_interrupted_while_it_waits_for_a_lock_never_lands() {
    let project = Project::new();
    project.write("a.txt", "old\n");
    let held = hold_lock(&project, "a.txt");
    let script = [read("a.txt"), edit("a.txt", "old", "new")];
    project.model.script(script);
    let streams = ["--input-format=stream-json", "--output-format=stream-json"];
    let mut helve = project
        .helve(&[streams, ACCEPT_EDITS].concat())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = helve.stdin.take().unwrap();
    let mut output = BufReader::new(helve.stdout.take().unwrap()).lines();

    let prompt = json!({ "type": "user", "message": { "content": "Go." } });
    writeln!(input, "{prompt}").unwrap();
    wait_until(|| project.model.requests().len() == 2);
    // Only makes it likely that the wait has begun. The outcome must be the same if it has not.
    std::thread::sleep(Duration::from_millis(300));
    let interrupt = json!({
        "type": "control_request",
        "request_id": "1",
        "request": { "subtype": "interrupt" },
    });
    writeln!(input, "{interrupt}").unwrap();
    let is_result = |line: &str| serde_json::from_str::<Value>(line).unwrap()["type"] == "result";
    assert!(output.any(|line| is_result(&line.unwrap())));

    drop(held);
    drop(input);
    helve.wait().unwrap();
    assert_eq!(project.read("a.txt"), "old\n");
}

/// Kills helve as soon as a large file or its folder changes, and starts it again.
fn kill_in_the_midst_of_an_edit(project: &Project) {
    let old = project.read("large.txt");
    let new = old.replacen("old", "newer", 1);
    let look = || {
        let modified = project.path("large.txt").metadata().unwrap().modified();
        (
            fs::read_dir(&project.root).unwrap().count(),
            modified.unwrap(),
        )
    };
    let before = look();
    let script = [read("large.txt"), edit("large.txt", "old", "newer")];
    project.model.script(script);
    let flags = [["-p", "Go."], ACCEPT_EDITS].concat();
    let mut helve = project.helve(&flags).stdout(Stdio::null()).spawn().unwrap();

    let deadline = Instant::now() + Duration::from_secs(120);
    while look() == before {
        assert!(Instant::now() < deadline, "the edit was not made");
        // A sleep would miss the write, which takes milliseconds.
        std::thread::yield_now();
    }
    helve.kill().unwrap();
    helve.wait().unwrap();
    let was_torn = ![&old, &new].contains(&&project.read("large.txt"));

    let next = project.ask(&[]);
    assert!([&old, &new].contains(&&project.read("large.txt")));
    assert_eq!(next.stderr.contains("large.txt was cut off"), was_torn);
    assert_eq!(look().0, before.0, "a file is left in the project");
    assert_eq!(project.sh("ls -A ~/.local/state/helve/recovery"), "");
}

#[test]
fn a_kill_in_the_midst_of_an_edit_leaves_a_whole_file_and_no_other() {
    let project = Project::new();
    project.write("large.txt", format!("old\n{}", padding(500_000)));
    kill_in_the_midst_of_an_edit(&project);
}

#[test]
fn a_kill_in_the_midst_of_an_edit_leaves_hard_links_whole_and_joined() {
    let project = Project::new();
    project.write("large.txt", format!("old\n{}", padding(500_000)));
    project.sh("ln large.txt twin.txt");
    kill_in_the_midst_of_an_edit(&project);
    project.sh("test large.txt -ef twin.txt");
}
