use std::io::Write;
use std::net::TcpListener;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::model::{call, computed, say};
use crate::project::{Project, Run, assert_has, assert_lacks, wait_until};

const ALLOW: [&str; 2] = ["--allowedTools", "Monitor"];

fn watch(project: &Project, mut input: Value) -> Run {
    input["description"] = "the feed".into();
    project.tool("Monitor", input, &ALLOW)
}

/// Sends `messages` to its first client, and returns its port.
fn serve(messages: Vec<Message>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let mut socket = tungstenite::accept(listener.accept().unwrap().0).unwrap();
        for message in messages {
            // helve may have hung up already.
            let _ = socket.send(message);
        }
        while socket.read().is_ok() {}
    });
    port
}

#[test]
fn lines_reach_the_model_while_the_command_runs() {
    let project = Project::new();
    let command = "echo noise >&2; echo first-$((1+1)); \
                   until test -e go; do sleep 0.02; done; printf last-$((2+2))";
    let root = project.root.clone();
    project.model.script([
        call(
            "Monitor",
            json!({ "command": command, "description": "the feed", "persistent": true }),
        ),
        say("Watching."),
        computed(move |_| {
            std::fs::write(root.join("go"), "").unwrap();
            say("Heard.")
        }),
    ]);
    project.ask(&ALLOW);
    let heard = project.model.last_heard();
    assert_has(
        &heard,
        &[
            "reports:\nfirst-2",
            "reports:\nlast-4",
            "ended with exit code 0",
        ],
    );
    assert_lacks(&heard, &["noise"]);
}

#[test]
fn a_flood_ends_the_watch_at_its_limit() {
    let said = watch(&Project::new(), json!({ "command": "yes" }))
        .ok()
        .stdout;
    assert_has(&said, &["more than 1000 events"]);
    assert!(said.len() < 20_000);
}

#[test]
fn a_socket_gives_text_binary_and_its_close_code() {
    let project = Project::new();
    project.settings(json!({ "permissions": { "allow": ["WebFetch(domain:localhost)"] } }));
    let close = Message::Close(Some(CloseFrame {
        code: 4001.into(),
        reason: "bye".into(),
    }));
    let port = serve(vec![
        Message::text("two\nlines"),
        Message::binary(vec![0; 512]),
        close,
    ]);
    project.model.script([call(
        "Monitor",
        json!({ "description": "the feed", "ws": { "url": format!("ws://localhost:{port}/") } }),
    )]);
    project.ask(&ALLOW);
    assert_has(
        &project.model.last_heard(),
        &["two\nlines", "[binary frame, 512 bytes]", "code 4001. bye"],
    );

    let port = serve(vec![Message::text("x".repeat(1024 * 1024 + 1))]);
    let said = watch(
        &project,
        json!({ "ws": { "url": format!("ws://localhost:{port}/") } }),
    )
    .ok()
    .stdout;
    assert_has(&said, &["larger than 1 MiB"]);
}

#[test]
fn loopback_is_refused_by_name_and_number_without_a_connection() {
    let project = Project::new();
    project.settings(json!({ "permissions": { "allow": ["WebFetch(domain:*)"] } }));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    for host in ["localhost", "127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"] {
        let input = json!({ "ws": { "url": format!("ws://{host}:{port}/") } });
        watch(&project, input).fails_with(&["not on the public internet"]);
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn a_wrong_or_barred_socket_is_refused() {
    let project = Project::new();
    project.settings(json!({ "sandbox": { "network": { "deniedDomains": ["localhost"] } } }));
    let url = project.model.url.replace("http", "ws");
    for (ws, why) in [
        (json!({ "url": project.model.url }), "ws:// or wss://"),
        (
            json!({ "url": url.replace("//", "//me:secret@") }),
            "credentials",
        ),
        (json!({ "url": format!("{url}/a b") }), "no space"),
        (
            json!({ "url": url, "protocols": ["a", "a"] }),
            "given twice",
        ),
        (
            json!({ "url": url.replace("127.0.0.1", "LOCALHOST") }),
            "deniedDomains",
        ),
    ] {
        watch(&project, json!({ "ws": ws })).fails_with(&[why]);
    }
    watch(&project, json!({})).fails_with(&["exactly one"]);
    project
        .tool(
            "Monitor",
            json!({ "description": "d", "ws": { "url": url } }),
            &[],
        )
        .fails_with(&["needs approval"]);
}

#[test]
fn a_plugins_monitor_reports_and_does_not_hold_the_session_open() {
    let project = Project::new();
    let command = r#"cat "${CLAUDE_PLUGIN_ROOT}/news"; sleep 600"#;
    let monitors = json!([
        { "name": "news", "description": "the news", "command": command },
        {
            "name": "later",
            "description": "d",
            "command": "touch later",
            "when": "on-skill-invoke:x",
        },
    ]);
    project.write("~/kit/monitors/monitors.json", monitors.to_string());
    project.write("~/kit/news", "deploy finished\n");
    let formats = [
        "--input-format",
        "stream-json",
        "--output-format",
        "stream-json",
    ];
    let mut helve = project.helve(&["-p", "--plugin-dir", "~/kit"]);
    helve
        .args(formats)
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::null());
    let mut helve = helve.spawn().unwrap();
    let prompt = json!({ "type": "user", "message": { "role": "user", "content": "Go." } });
    writeln!(helve.stdin.as_ref().unwrap(), "{prompt}").unwrap();
    wait_until(|| {
        !project.model.requests().is_empty()
            && project.model.last_heard().contains("deploy finished")
    });
    assert!(helve.wait().unwrap().success() && !project.has("later"));
}

#[test]
fn a_skill_starts_its_plugins_monitor() {
    let project = Project::new();
    let monitor = json!({
        "name": "log",
        "command": "echo >> runs; sleep 600",
        "when": "on-skill-invoke:ship",
    });
    project.write("~/kit/monitors/monitors.json", json!([monitor]).to_string());
    project.write(
        "~/kit/skills/ship/SKILL.md",
        "---\ndescription: Ships it\n---\nShip it.\n",
    );
    let ship = || call("Skill", json!({ "skill": "kit:ship" }));
    let runs = project.path("runs");
    let once_it_runs = computed(move |_| {
        wait_until(|| runs.exists());
        say("Shipped.")
    });
    project.model.script([ship(), ship(), once_it_runs]);
    project.ask(&["--plugin-dir", "~/kit", "--allowedTools", "Skill"]);
    assert_eq!(project.read("runs"), "\n");
}
