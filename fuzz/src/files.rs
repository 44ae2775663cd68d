//! The file tools, in a session that has no model.

use std::fs;
use std::sync::{LazyLock, Mutex};

use helve_engine::Setup;
use helve_protocol::{Client, Command, Event, ToolUse, WhenFull};
use serde_json::{Value, json};

use crate::parts;
use crate::scratch::{RUNTIME, config, folder};

static SESSION: LazyLock<Mutex<Client>> = LazyLock::new(|| {
    let _inside = RUNTIME.enter();
    let config = config();
    let kit = helve_tools::built_in(&config, Default::default());
    let setup = Setup {
        kit,
        ..Setup::new(config, Default::default())
    };
    Mutex::new(helve_engine::start(setup, WhenFull::PauseTurn).unwrap())
});

pub fn edit(input: &str) {
    let [text, old, new] = parts(input);
    let file = folder().join("a.txt");
    fs::write(&file, text).unwrap();
    succeeds("Read", json!({ "file_path": "a.txt" }));
    let is_edited = succeeds(
        "Edit",
        json!({ "file_path": "a.txt", "old_string": old, "new_string": new }),
    );
    assert!(is_edited || fs::read(&file).unwrap() == text.as_bytes());
}

pub fn notebook(input: &str) {
    let [text, source] = parts(input);
    let file = folder().join("a.ipynb");
    let cells = || {
        let json = fs::read_to_string(&file).unwrap();
        let notebook: Value = serde_json::from_str(json.trim_start_matches('\u{feff}')).ok()?;
        Some(notebook["cells"].as_array()?.len())
    };
    for (mode, growth) in [("replace", 0), ("insert", 1), ("delete", -1)] {
        fs::write(&file, text).unwrap();
        succeeds("Read", json!({ "file_path": "a.ipynb" }));
        let before = cells();
        let edit = json!({
            "notebook_path": "a.ipynb",
            "edit_mode": mode,
            "cell_id": "cell-0",
            "cell_type": "code",
            "new_source": source,
        });
        if succeeds("NotebookEdit", edit)
            && let Some(before) = before
        {
            assert_eq!(cells(), before.checked_add_signed(growth));
        }
    }
}

fn succeeds(tool: &str, input: Value) -> bool {
    let mut session = SESSION.lock().unwrap();
    let call = ToolUse::new(tool, input);
    session.handle.send(Command::call(call, false));
    loop {
        if let Event::CallFinished(finished) = RUNTIME.block_on(session.events.next()).unwrap() {
            return !finished.result.is_error;
        }
    }
}
