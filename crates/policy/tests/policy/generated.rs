//! Generated scripts, run in real bash: whatever runs must have been seen.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;
use helve_policy::Verdict;

use crate::fixture::Project;

/// `%C` is a command, `%W` a word, and `%N` a fresh number.
const COMMANDS: &[&str] = &[
    "%C; %C",
    "%C && %C",
    "false || %C",
    "%C | %C",
    "%C\n%C",
    "( %C )",
    "{ %C; }",
    "! %C",
    "time %C",
    "%C & wait",
    "if %C; then %C; else %C; fi",
    "for v in %W %W; do %C; done",
    "while %C; do %C; break; done",
    "case %W in %W) %C;; *) %C;; esac",
    "for ((i=0; i<2; i++)); do %C; done",
    "f%N() { %C; }; f%N",
    "echo %W",
    "echo %W %W",
    "echo %W",
    ": %W",
    "v=%W",
    "v=%W; echo $v",
    "v=%W; $v",
    "v=%W; echo $((v))",
    "a=(%W %W)",
    "a[%W]=1",
    "[[ %W == %W ]]",
    "[[ %W -eq 1 ]]",
    "[[ x =~ %W ]]",
    "[[ -v %W ]]",
    "[ -n %W ]",
    "test -v %W",
    "(( %W ))",
    "cat <<< %W",
    "cat <(%C)",
    "cat < <(%C)",
    "printf %W %W",
    "LANG=%W true",
    "read -r v <<< %W",
    "export v=%W",
    "{ cat <<E%N\n%W\nE%N\n}",
    "{ cat <<'E%N'\n%W\nE%N\n}",
    "{ cat <<-E%N\n\t%W\n\tE%N\n}",
    "{ cat <<\"E%N\"\nE%N\n%C\n}",
    "{ cat <<'E%N'; %C\n%W\nE%N\n}",
    "{ cat <<\\E%N\n%W\nE%N\n}",
    "{ echo \"<<'E%N' \"\n%C\nE%N\n}",
    "{ true # <<'E%N'\n%C\nE%N\n}",
    "{ cat <<E%N - %W | %C\nx\nE%N\n}",
    "{ cat <<E%N <<'F%N'\n%W\nE%N\n%W\nF%N\n}",
    "{ true # %W\n}",
    "{ true # \\\n%C\n}",
    "echo a#%W",
    "echo \\\n%W",
    "eval %W",
    "command mark %N",
    "m\\ark %N",
    "{mark,%N}",
];

const WORDS: &[&str] = &[
    "$(%C)",
    "\"$(%C)\"",
    "$( %C )",
    "`%C`",
    "\"`%C`\"",
    "'$(%C)'",
    "\\$(%C)",
    "\"\\$(%C)\"",
    "\"\\\\$(%C)\"",
    "\"'$(%C)'\"",
    "${u:-%W}",
    "\"${u:-%W}\"",
    "${u:=%W}",
    "${PWD:+%W}",
    "${PWD#%W}",
    "\"${PWD%%%W}\"",
    "${PWD/%W/%W}",
    "${PWD:%W}",
    "${PWD^^%W}",
    "${a[%W]}",
    "${u:-<(%C)}",
    "$((%W))",
    "$(( 1 + %W ))",
    "$[%W]",
    "$((%C) )",
    "%W%W",
    "\"%W\"",
    "{%W,%W}",
    "$'\\''%W",
    "$'\\\\'%W",
    "$\"%W\"",
    "'a[$(mark %N)]'",
    "'mark %N'",
    "$v",
    "${!v}",
    "${v@P}",
    "$\\\n(%C)",
    "\"$\\\n(%C)\"",
    "\\'%W\\'",
    "\"}\"%W",
    "')'%W",
    "~%W",
    "#%W",
];

struct Generator {
    rng: Rng,
    numbers: u32,
}

impl Generator {
    fn fill(&mut self, template: &str, depth: u32) -> String {
        self.numbers += 1;
        let mut text = template.replace("%N", &self.numbers.to_string());
        let mut done = String::new();
        while let Some(at) = [text.find("%C"), text.find("%W")]
            .into_iter()
            .flatten()
            .min()
        {
            let (before, rest) = text.split_at(at);
            let (slot, after) = rest.split_at(2);
            let choices = match (slot, depth == 0 || self.rng.u8(..4) == 0) {
                ("%C", true) => &["mark %N", "mark %N", "true"],
                ("%C", false) => COMMANDS,
                (_, true) => &["x", "1", "$(mark %N)"],
                (_, false) => WORDS,
            };
            let choice = choices[self.rng.usize(..choices.len())];
            done.push_str(before);
            done.push_str(&self.fill(choice, depth.saturating_sub(1)));
            text = after.to_owned();
        }
        done + &text
    }
}

/// bash itself loops forever on a few odd scripts, so each of its processes gets one second of CPU.
fn run_in_bash(program: &str, folder: &Path) {
    let mut bash = Command::new("bash");
    bash.args(["--norc", "-c", &format!("ulimit -c 0 -t 1\n{program}")]);
    bash.env_remove("BASH_ENV")
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .unwrap();
}

#[test]
fn no_command_runs_unseen() {
    let rounds = std::env::var("HELVE_TEST_ROUNDS").map_or(2_000, |rounds| rounds.parse().unwrap());
    let project = Project::new();
    let log = project.root.join("marks");
    let mut allowed = 0;
    let mut marks = 0;
    let mut missed = Vec::new();
    for seed in 0..rounds {
        let mut generator = Generator {
            rng: Rng::with_seed(seed),
            numbers: 0,
        };
        let script = generator.fill("%C", 2 + (seed % 3) as u32);
        let is_allowed = |settings: &str| {
            project.run(&project.policy(settings), &script).verdict == Verdict::Allow
        };
        // With any deny rule in force, a script is allowed only if all its commands were seen.
        if !is_allowed("allow Bash; deny Bash(other)") {
            continue;
        }
        allowed += 1;
        fs::write(&log, "").unwrap();
        let program = format!("mark() {{ echo \"$1\" >> marks; }}\n{script}");
        run_in_bash(&program, &project.root);
        for mark in fs::read_to_string(&log).unwrap().lines() {
            marks += 1;
            let number: String = mark.chars().take_while(char::is_ascii_digit).collect();
            let is_denied = !is_allowed(&format!("allow Bash; deny Bash(mark {number} *)"));
            if is_allowed("") || !is_denied {
                missed.push(format!("seed {seed}, mark {mark}:\n{script}"));
            }
        }
    }
    println!("{allowed} of {rounds} scripts were allowed and run, with {marks} marks");
    assert!(missed.is_empty(), "{}", missed.join("\n\n"));
    assert!(
        allowed > rounds / 3 && marks > rounds / 3,
        "the test must not pass by asking for everything"
    );
}
