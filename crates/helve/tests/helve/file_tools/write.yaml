- name: a new file gets its folders and exactly its content
  calls:
    - {tool: Write, input: {file_path: x/z/a, content: " ash\r\n\t"}, gives: Created x/z/a.}
    - {tool: Write, input: {file_path: empty, content: ""}}
    - {tool: Write, input: {file_path: twice, content: one}}
    - {tool: Write, input: {file_path: twice, content: two}, gives: Replaced twice.}
  then: {x/z/a: " ash\r\n\t", empty: "", twice: two}
  verify: touch usual; test "$(ls -l usual | cut -c-10)" = "$(ls -l empty | cut -c-10)"

- name: an existing file must be read, and be unchanged since
  files: {a: "ash\n"}
  calls:
    - {tool: Write, input: {file_path: a, content: x}, fails: [Read it first]}
    - {tool: Read, input: {file_path: a}}
    - meanwhile: echo elm > a
      tool: Write
      input: {file_path: a, content: x}
      fails: [changed since you read it]
  then: {a: "elm\n"}

- name: a new time with the same content is no change
  files: {a: "ash\n"}
  calls:
    - {tool: Read, input: {file_path: a}}
    - {meanwhile: touch -t 200101010000 a, tool: Write, input: {file_path: a, content: x}}
  then: {a: x}

- name: a newer model may skip the read, but not of a notebook or a file that it saw in part
  files: {a: "ash\n", book.ipynb: "{}"}
  setup: seq 1000 1999 > long
  env: {CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS: "100"}
  flags: [--model, claude-opus-4-7]
  calls:
    - {tool: Write, input: {file_path: a, content: x}}
    - {tool: Write, input: {file_path: book.ipynb, content: x}, fails: [Read it first]}
    - {tool: Read, input: {file_path: long}, has: [PARTIAL view]}
    - {tool: Write, input: {file_path: long, content: x}, fails: [first page]}
  then: {a: x, book.ipynb: "{}"}

- name: a file keeps its CRLF and its mark, once
  files: {crlf: "a\r\nb\r\n", marked: "\ufeffa\n"}
  calls:
    - {tool: Read, input: {file_path: crlf}}
    - {tool: Write, input: {file_path: crlf, content: "c\nd\n"}}
    - {tool: Read, input: {file_path: marked}}
    - {tool: Write, input: {file_path: marked, content: "b\n"}}
    - {tool: Write, input: {file_path: marked, content: "\ufeffc\n"}}
  then: {crlf: "c\r\nd\r\n", marked: "\ufeffc\n"}

- name: a replacement character never stands in for the bytes of a legacy file
  setup: printf 'na\xefve\n' > a; cp a b
  calls:
    - {tool: Read, input: {file_path: a}}
    - {tool: Write, input: {file_path: a, content: "na\ufffdve!"}, fails: [would be lost]}
    - {tool: Write, input: {file_path: a, content: naïve!, encoding: windows-1252}}
    - {tool: Read, input: {file_path: b}}
    - {tool: Write, input: {file_path: b, content: naïve}, has: [not valid UTF-8 before]}
  then: {b: naïve}
  verify: cmp a <(printf 'na\xefve!')

- name: a link is written through, even to a file that is not there yet
  setup: ln -s target link
  calls:
    - {tool: Write, input: {file_path: link, content: x}}
  then: {target: x}
  verify: test -L link

- name: what is in the way is named, and stays
  files: {folder/a: "", plain: kept}
  calls:
    - {tool: Write, input: {file_path: folder, content: x}, fails: [directory]}
    - {tool: Write, input: {file_path: plain/a, content: x}, fails: [Not a directory]}
  then: {plain: kept}

- name: the longest name that a folder takes can be replaced
  setup: echo old > $(printf 'n%.0s' {1..255}); ln -s nnn* link
  calls:
    - {tool: Read, input: {file_path: link}}
    - {tool: Write, input: {file_path: link, content: new}}
  verify: test "$(cat nnn*)" = new

- name: a rule against reading stops a write, and the project's edge holds through a link
  setup: ln -s ~ out
  flags: [--disallowedTools, "Read(*.key)"]
  calls:
    - {tool: Write, input: {file_path: new.key, content: x}, fails: []}
    - {tool: Write, input: {file_path: out/escaped, content: x}, fails: []}
  then: {new.key: null, "~/escaped": null}
