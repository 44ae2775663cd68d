use serde_json::json;

use crate::project::Project;

#[test]
fn pdf_text_agrees_with_poppler() {
    let project = Project::new();
    for language in ["en", "ja", "ko"] {
        let folder = format!("/usr/share/doc/installation-guide-amd64/{language}");
        project.sh(&format!("zcat {folder}/install.{language}.pdf.gz > a.pdf"));
        let ours = project
            .tool(
                "Read",
                json!({ "file_path": "a.pdf", "pages": "21-30" }),
                &[],
            )
            .ok()
            .stdout;
        let ours = ours
            .lines()
            .filter(|line| !line.starts_with("[Page "))
            .flat_map(str::split_whitespace);
        let theirs = project.sh("pdftotext -raw -f 21 -l 30 a.pdf -");
        assert!(theirs.len() > 10_000);
        assert_eq!(
            ours.collect::<String>(),
            theirs.split_whitespace().collect::<String>(),
            "{language}"
        );
    }
}

#[test]
fn edited_notebooks_are_what_nbformat_would_save() {
    let project = Project::new();
    project.sh(r#"python3 -c "
from nbformat import write
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
code = new_code_cell('1', id='a', execution_count=1, outputs=[new_output('stream', text='1')])
prose = new_markdown_cell('제목', id='b', attachments={'x.png': {'image/png': ''}})
write(new_notebook(cells=[code, prose]), 'n.ipynb')
write(new_notebook(), 'empty.ipynb')""#);
    for mut input in [
        json!({ "cell_id": "a", "new_source": "x = '😀'\nx\n" }),
        json!({ "cell_id": "a", "cell_type": "markdown", "new_source": "" }),
        json!({ "cell_id": "b", "cell_type": "code", "new_source": "y" }),
        json!({ "cell_id": "b", "edit_mode": "insert", "cell_type": "code", "new_source": "z" }),
        json!({ "edit_mode": "insert", "cell_type": "markdown", "new_source": "Top" }),
        json!({ "cell_id": "a", "edit_mode": "delete", "new_source": "" }),
        json!({
            "notebook_path": "empty.ipynb",
            "edit_mode": "insert",
            "cell_type": "code",
            "new_source": "1",
        }),
    ] {
        let name = input["notebook_path"]
            .as_str()
            .unwrap_or("n.ipynb")
            .to_owned();
        input["notebook_path"] = name.as_str().into();
        project
            .tool("NotebookEdit", input, &["--permission-mode", "acceptEdits"])
            .ok();
        let script = format!(
            "import nbformat as n; b = n.read('{name}', 4); n.validate(b); print(n.writes(b))"
        );
        assert_eq!(
            project.read(&name),
            project.sh(&format!("python3 -W error::UserWarning -c \"{script}\""))
        );
    }
}
