use crate::model::bash;
use crate::project::{Project, assert_has};

#[test]
fn zsh_brings_its_rc_file_and_keeps_its_folder() {
    let mut project = Project::new();
    project.set_env("SHELL", project.sh("command -v zsh").trim());
    project.write("sub/a.txt", "");
    project.write(
        "~/.zshrc",
        "setopt extendedglob\nalias hi='echo from-alias'\ngreet() { print from-function }\n",
    );
    project.model.script([
        bash("hi; greet; print ${ZSH_VERSION:+zsh} ^none; echo oops >&2"),
        bash("cd sub"),
        bash("ls"),
        bash("true && grep needle a.txt"),
        bash("echo partial; exit 3"),
        bash("echo 'unclosed"),
    ]);
    project.ask(&["--allowedTools", "Bash"]);
    let (successes, texts): (Vec<_>, Vec<_>) = project.model.results().into_iter().unzip();
    assert_eq!(
        successes,
        [true, true, true, true, false, false],
        "{texts:#?}"
    );
    assert_eq!(
        texts[..3],
        [
            "from-alias\nfrom-function\nzsh sub\noops",
            "[No output.]",
            "a.txt"
        ]
    );
    assert_has(&texts[4], &["Exit code 3\npartial"]);
}
