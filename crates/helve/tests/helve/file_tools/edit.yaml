- name: one match is replaced, and no second read is needed to go on
  files: {a: "ash\nbirch\ncedar"}
  calls:
    - {tool: Read, input: {file_path: a}}
    - tool: Edit
      input: {file_path: a, old_string: birch, new_string: "beech\nbox"}
      gives: Edited a at line 2.
    - tool: Edit
      input: {file_path: a, old_string: "ash\n", new_string: ""}
      gives: Edited a at line 1.
  then: {a: "beech\nbox\ncedar"}

- name: neither string is a pattern
  files: {a: "a.c abc\n"}
  calls:
    - {tool: Read, input: {file_path: a}}
    - {tool: Edit, input: {file_path: a, old_string: a.c, new_string: '$0 \1 &'}}
  then: {a: "$0 \\1 & abc\n"}

- name: several matches need replace_all, even if they overlap
  files: {a: "oak\nelm\noak\nmmm\n"}
  calls:
    - {tool: Read, input: {file_path: a}}
    - tool: Edit
      input: {file_path: a, old_string: oak, new_string: fir}
      fails: [2 places, "[1, 3]", replace_all]
    - {tool: Edit, input: {file_path: a, old_string: mm, new_string: x}, fails: [2 places]}
    - tool: Edit
      input: {file_path: a, old_string: oak, new_string: oak oak, replace_all: true}
      gives: Edited a in 2 places.
  then: {a: "oak oak\nelm\noak oak\nmmm\n"}

- name: a miss shows the nearest lines with their white space
  files: {a: "start\n\treturn total \nend\n"}
  calls:
    - {tool: Read, input: {file_path: a}}
    - tool: Edit
      input: {file_path: a, old_string: "    return total", new_string: x}
      fails: [is not in it, "2\t→return total·"]
    - {tool: Edit, input: {file_path: a, old_string: end, new_string: end}, fails: [the same]}
  then: {a: "start\n\treturn total \nend\n"}

- name: an empty old_string only creates
  files: {full: "kept\n"}
  calls:
    - tool: Edit
      input: {file_path: new/a, old_string: "", new_string: "made\n"}
      gives: Created new/a.
    - {tool: Read, input: {file_path: full}}
    - {tool: Edit, input: {file_path: full, old_string: "", new_string: x}, fails: [has content]}
    - {tool: Edit, input: {file_path: no/b, old_string: x, new_string: z}, fails: [not exist]}
  then: {new/a: "made\n", full: "kept\n", "no": null}

- name: an older model must read first, and a plain cat counts
  files: {a: "ash\n"}
  flags: [--allowedTools, Bash]
  calls:
    - {tool: Edit, input: {file_path: a, old_string: ash, new_string: elm}, fails: [Read it first]}
    - {tool: Bash, input: {command: cat a | wc -l}}
    - {tool: Edit, input: {file_path: a, old_string: ash, new_string: elm}, fails: [Read it first]}
    - {tool: Bash, input: {command: cat a}}
    - {tool: Edit, input: {file_path: a, old_string: ash, new_string: elm}}
  then: {a: "elm\n"}

- name: a newer model may skip the read
  files: {a: "ash\n"}
  flags: [--model, claude-opus-4-7]
  calls:
    - {tool: Edit, input: {file_path: a, old_string: ash, new_string: elm}}
  then: {a: "elm\n"}

- name: a partial view is not a read
  setup: seq 1000 1999 > a
  env: {CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS: "100"}
  calls:
    - {tool: Read, input: {file_path: a}, has: [PARTIAL view]}
    - {tool: Edit, input: {file_path: a, old_string: "1000", new_string: x}, fails: [first page]}
    - {tool: Read, input: {file_path: a, limit: 1}}
    - {tool: Edit, input: {file_path: a, old_string: "1000", new_string: x}}

- name: what the user changed since the read is kept, and the model is told
  files: {a: "ash\nbirch\n"}
  calls:
    - {tool: Read, input: {file_path: a}}
    - meanwhile: sed -i s/birch/beech/ a
      tool: Edit
      input: {file_path: a, old_string: birch, new_string: box}
      fails: [changed since you read it]
    - {tool: Edit, input: {file_path: a, old_string: ash, new_string: elm}, has: [other changes]}
  then: {a: "elm\nbeech\n"}

- name: line ends and the mark stay as they were
  files: {crlf: "\ufeffash\r\nbirch\r\n", mixed: "ash\r\nbirch\ncedar\r\n"}
  calls:
    - {tool: Read, input: {file_path: crlf}}
    - {tool: Edit, input: {file_path: crlf, old_string: "ash\nbirch", new_string: "a\nb\nc"}}
    - {tool: Read, input: {file_path: mixed}}
    - {tool: Edit, input: {file_path: mixed, old_string: birch, new_string: box}}
  then: {crlf: "\ufeffa\r\nb\r\nc\r\n", mixed: "ash\r\nbox\ncedar\r\n"}

- name: UTF-16 stays UTF-16
  setup: printf '\xfe\xff\0a\0b\0\n' > a
  calls:
    - {tool: Read, input: {file_path: a}}
    - {tool: Edit, input: {file_path: a, old_string: b, new_string: é}}
  verify: cmp a <(printf '\xfe\xff\0a\0\xe9\0\n')

- name: a legacy file needs its label, and takes only text that it can hold
  setup: printf 'na\xefve ash\n' > a
  calls:
    - {tool: Read, input: {file_path: a}}
    - {tool: Edit, input: {file_path: a, old_string: ash, new_string: elm}, fails: ["`encoding`"]}
    - tool: Edit
      input: {file_path: a, old_string: ash, new_string: 木, encoding: windows-1252}
      fails: [cannot hold, U+6728]
    - {tool: Edit, input: {file_path: a, old_string: ash, new_string: é, encoding: windows-1252}}
  verify: cmp a <(printf 'na\xefve \xe9\n')

- name: mode and links stay, and a read through one name counts for the file
  files: {real: "ash\n", shared: "ash\n"}
  setup: chmod 750 real; ln -s real link; ln shared twin
  calls:
    - {tool: Read, input: {file_path: real}}
    - {tool: Edit, input: {file_path: link, old_string: ash, new_string: elm}}
    - {tool: Read, input: {file_path: shared}}
    - {tool: Edit, input: {file_path: shared, old_string: ash, new_string: a}}
  then: {real: "elm\n", twin: "a\n"}
  verify: |
    test -L link; test shared -ef twin; test "$(find real -perm 750)"
    test "$(ls -A | xargs)" = "link real shared twin"

- name: a read-only file, a folder, a pipe, a notebook and a huge file are refused
  files: {locked: "ash\n", folder/a: "", book.ipynb: "{}"}
  setup: chmod 444 locked; mkfifo pipe; dd of=huge bs=1048576 seek=257 count=0 2>/dev/null
  calls:
    - {tool: Read, input: {file_path: locked}}
    - {tool: Edit, input: {file_path: locked, old_string: ash, new_string: x}, fails: [read-only]}
    - {tool: Edit, input: {file_path: folder, old_string: a, new_string: x}, fails: [directory]}
    - {tool: Edit, input: {file_path: pipe, old_string: a, new_string: x}, fails: [regular file]}
    - {tool: Edit, input: {file_path: huge, old_string: a, new_string: x}, fails: [256 MiB]}
    - tool: Edit
      input: {file_path: book.ipynb, old_string: "{", new_string: x}
      fails: [NotebookEdit]
  then: {locked: "ash\n", book.ipynb: "{}"}
