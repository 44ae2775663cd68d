//! What outlasts a kill, a second helve and a new release.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::model::{Model, Step, bash, call, computed, results, say, text};
use crate::project::{KEY, Project, Run, assert_has, assert_lacks, wait_until};

const FLAGS: [&str; 4] = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"];

fn version(word: &str) -> String {
    format!("{word}\n{}", "filler\n".repeat(20_000))
}

/// Kills helve a random while after a random one of its requests.
fn kill_at_random(seed: u64) {
    let project = Project::new();
    let mut random = fastrand::Rng::with_seed(seed);
    project.write("a.txt", version("first"));
    let background = json!({
        "command": "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 60",
        "run_in_background": true,
    });
    let edit = |old, new| {
        call(
            "Edit",
            json!({ "file_path": "a.txt", "old_string": old, "new_string": new }),
        )
    };
    let steps = [
        call("Bash", background),
        call("Read", json!({ "file_path": "a.txt", "limit": 1 })),
        edit("first", "second"),
        call(
            "Write",
            json!({ "file_path": "b.txt", "content": version("new") }),
        ),
        Step::Status(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        call("Read", json!({ "file_path": "a.txt", "limit": 1 })),
        edit("second", "third"),
        bash("echo ran-$((6*7))"),
    ];
    let fatal = random.usize(..steps.len());
    let (reached, has_reached) = std::sync::mpsc::channel();
    project
        .model
        .script(steps.into_iter().enumerate().map(|(number, step)| {
            let reached = (number == fatal).then(|| reached.clone());
            computed(move |_| {
                if let Some(reached) = reached {
                    reached.send(()).unwrap();
                }
                step
            })
        }));
    project.model.script_for("aside", [say("The-summary.")]);
    let mut helve = project
        .helve(&[&["-p", "Go."], &FLAGS[..]].concat())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    has_reached.recv_timeout(Duration::from_secs(60)).unwrap();
    thread::sleep(Duration::from_micros(random.u64(..20_000)));
    helve.kill().unwrap();
    helve.wait().unwrap();

    assert!(
        ["first", "second", "third"]
            .map(version)
            .contains(&project.read("a.txt")),
        "seed {seed}"
    );
    assert!(
        !project.has("b.txt") || project.read("b.txt") == version("new"),
        "seed {seed}"
    );
    wait_until(|| {
        !project
            .sh("cat /proc/$(cat pid)/stat 2>/dev/null || true")
            .contains("(sleep) S")
    });

    let before: Value = project
        .model
        .requests()
        .into_iter()
        .rfind(|it| !it["tools"].is_null())
        .unwrap();
    let fresh = Model::start();
    Run::of(
        project
            .helve(&["-p", "Again.", "--continue"])
            .env("ANTHROPIC_BASE_URL", &fresh.url),
    )
    .ok();
    let is_summarised = |heard: &str| heard.contains("The-summary.");
    let was_compacted_since =
        is_summarised(&fresh.last_heard()) && !is_summarised(&text(&before["messages"]));
    assert!(
        was_compacted_since || fresh.results().starts_with(&results(&before)),
        "seed {seed}"
    );
}

fn kill_many(count: u64) {
    thread::scope(|scope| {
        for lane in 0..2 {
            scope.spawn(move || {
                for seed in (lane..count).step_by(2) {
                    kill_at_random(seed);
                }
            });
        }
    });
}

#[test]
fn a_kill_at_any_moment_leaves_whole_files_no_command_and_every_finished_call() {
    kill_many(10);
}

#[cfg(feature = "second-tier")]
#[test]
fn second_tier_two_hundred_kills() {
    kill_many(200);
}

#[test]
fn several_processes_that_save_settings_lose_no_change() {
    let project = Project::new();
    let names = [
        "one", "two", "three", "four", "five", "six", "seven", "eight",
    ];
    let add = |name| {
        project
            .helve(&["mcp", "add", "--scope", "project", name, "--", "true"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut helve in names.map(add) {
        assert!(helve.wait().unwrap().success());
    }
    assert_has(&project.read(".mcp.json"), &names);
}

#[test]
fn the_key_is_in_nothing_that_helve_writes() {
    let project = Project::new();
    project.model.script([bash("true"), Step::Status(401, KEY)]);
    let run = project.run(
        &[
            &["-p", "Go.", "--debug", "--output-format", "stream-json"],
            &FLAGS[..],
        ]
        .concat(),
    );
    assert_lacks(
        &[
            run.stdout,
            run.stderr,
            project.sh("find ~ -type f -exec cat {} +"),
        ]
        .concat(),
        &[KEY],
    );
}
