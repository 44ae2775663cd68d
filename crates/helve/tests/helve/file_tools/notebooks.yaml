- name: Read shows each cell with its id and its outputs, tidied
  files: &book
    a.ipynb: |
      {
       "cells": [
        {
         "cell_type": "markdown",
         "id": "intro",
         "metadata": {},
         "source": [
          "# Caf\u00e9"
         ]
        },
        {
         "cell_type": "code",
         "execution_count": 7,
         "id": "sum",
         "metadata": {"scale": 1.50},
         "outputs": [
          {"output_type": "stream", "name": "stdout", "text": ["9%\r", "\u001b[1mdone\u001b[0m\n"]},
          {"output_type": "error", "ename": "Oops", "evalue": "why", "traceback": []}
         ],
         "source": [
          "x = 1\n",
          "x + 1"
         ]
        }
       ],
       "nbformat": 4,
       "nbformat_minor": 5
      }
  calls:
    - tool: Read
      input: {file_path: a.ipynb}
      has: ["markdown, id: intro]\n# Café", "x = 1\nx + 1", "stdout]\ndone", "Oops: why"]
      lacks: ["9%", "[1m"]
    - {tool: Read, input: {file_path: a.ipynb, offset: 2}, has: [Cell 2 of 2], lacks: [intro]}
    - {tool: Read, input: {file_path: a.ipynb, offset: 3}, has: [last cell is 2]}

- name: replacing clears the outputs and the count, and changes no other byte
  files: *book
  calls:
    - {tool: Read, input: {file_path: a.ipynb}}
    - tool: NotebookEdit
      input: {notebook_path: a.ipynb, cell_id: sum, new_source: "a\n\"b\""}
      gives: Replaced cell sum in a.ipynb.
  then:
    a.ipynb: |
      {
       "cells": [
        {
         "cell_type": "markdown",
         "id": "intro",
         "metadata": {},
         "source": [
          "# Caf\u00e9"
         ]
        },
        {
         "cell_type": "code",
         "execution_count": null,
         "id": "sum",
         "metadata": {"scale": 1.50},
         "outputs": [],
         "source": [
          "a\n",
          "\"b\""
         ]
        }
       ],
       "nbformat": 4,
       "nbformat_minor": 5
      }

- name: a cell that becomes Markdown loses the fields of code
  files: *book
  calls:
    - {tool: Read, input: {file_path: a.ipynb}}
    - tool: NotebookEdit
      input: {notebook_path: a.ipynb, cell_id: sum, new_source: prose, cell_type: markdown}
    - {tool: Read, input: {file_path: a.ipynb}, has: ["markdown, id: sum]\nprose"]}
  verify: test -z "$(grep -E 'outputs|execution_count' a.ipynb)"

- name: a cell goes after the one named, or at the top
  files: *book
  calls:
    - {tool: Read, input: {file_path: a.ipynb}}
    - tool: NotebookEdit
      input:
        {notebook_path: a.ipynb, edit_mode: insert, cell_id: intro, cell_type: code, new_source: b}
    - tool: NotebookEdit
      input: {notebook_path: a.ipynb, edit_mode: insert, cell_type: markdown, new_source: top}
    - tool: Read
      input: {file_path: a.ipynb}
      has: ["top\n[Cell 2 of 4, markdown, id: intro]", "b\n[Cell 4 of 4, code, id: sum]"]
      lacks: [cell-0]

- name: every cell can be deleted, and another put in
  files: *book
  calls:
    - {tool: Read, input: {file_path: a.ipynb}}
    - tool: NotebookEdit
      input: {notebook_path: a.ipynb, edit_mode: delete, cell_id: intro, new_source: ""}
    - tool: NotebookEdit
      input: {notebook_path: a.ipynb, edit_mode: delete, cell_id: sum, new_source: ""}
    - {tool: Read, input: {file_path: a.ipynb}, gives: "[The notebook has no cells.]"}
    - tool: NotebookEdit
      input: {notebook_path: a.ipynb, edit_mode: insert, cell_type: code, new_source: again}
    - {tool: Read, input: {file_path: a.ipynb}, has: [Cell 1 of 1, again]}

- name: cells with no id of their own go by position
  files:
    a.ipynb: '{"cells":[{"cell_type":"raw","source":"a"},{"cell_type":"raw","source":"b"}]}'
    merged.ipynb: '{"cells":[{"id":"x","source":"a"},{"id":"x","source":"b"}]}'
  calls:
    - {tool: Read, input: {file_path: merged.ipynb}, has: ["id: cell-0", "id: cell-1"]}
    - {tool: Read, input: {file_path: a.ipynb}}
    - tool: NotebookEdit
      input: {notebook_path: a.ipynb, edit_mode: delete, cell_id: cell-0, new_source: ""}
      has: [shifted]
    - {tool: NotebookEdit, input: {notebook_path: a.ipynb, cell_id: cell-0, new_source: c}}
  then: {a.ipynb: '{"cells":[{"cell_type":"raw","source":"c"}]}'}

- name: a call that names no cell, or no type, changes nothing
  files: *book
  setup: cp a.ipynb before
  calls:
    - {tool: Read, input: {file_path: a.ipynb}}
    - tool: NotebookEdit
      input: {notebook_path: a.ipynb, cell_id: other, new_source: x}
      fails: [no cell has that id, "intro, sum"]
    - {tool: NotebookEdit, input: {notebook_path: a.ipynb, new_source: x}, fails: [cell_id]}
    - tool: NotebookEdit
      input: {notebook_path: a.ipynb, edit_mode: insert, new_source: x}
      fails: [cell_type]
  verify: cmp a.ipynb before

- name: every model must have read the notebook as it is now
  files: *book
  flags: [--model, claude-opus-4-7]
  calls:
    - tool: NotebookEdit
      input: {notebook_path: a.ipynb, cell_id: sum, new_source: x}
      fails: [Read it first]
    - {tool: Read, input: {file_path: a.ipynb}}
    - meanwhile: echo >> a.ipynb
      tool: NotebookEdit
      input: {notebook_path: a.ipynb, cell_id: sum, new_source: x}
      fails: [changed since you read it]

- name: what is no notebook is refused
  files: {a.py: "x\n", old.ipynb: '{"worksheets": []}'}
  setup: printf '{"cells":[],"a":"\xe9"}' > latin.ipynb
  calls:
    - {tool: NotebookEdit, input: {notebook_path: a.py, new_source: x}, fails: [Use Edit]}
    - {tool: NotebookEdit, input: {notebook_path: no.ipynb, new_source: x}, fails: [not exist]}
    - {tool: NotebookEdit, input: {notebook_path: latin.ipynb, new_source: x}, fails: [UTF-8]}
    - {tool: Read, input: {file_path: old.ipynb}, fails: [format 4]}

- name: a long output keeps both ends, and too many cells are read in slices
  setup: |
    long=$(seq 10000 19999 | xargs | tr -d '\n')
    stream='{"output_type":"stream","name":"stdout","text":"'$long'"}'
    echo '{"cells":[{"source":"a","outputs":['"$stream"']}]}' > output.ipynb
    cell='{"source":"'$long'"}'
    echo '{"cells":[{"source":"a"},'"$cell,$cell,$cell,$cell,$cell"']}' > cells.ipynb
  calls:
    - tool: Read
      input: {file_path: output.ipynb}
      has: ["10000 ", characters left out, " 19999"]
      lacks: ["15000"]
    - {tool: Read, input: {file_path: cells.ipynb}, fails: [6 cells, "`limit`"]}
    - {tool: Read, input: {file_path: cells.ipynb, limit: 1}, has: [Cell 1 of 6]}
