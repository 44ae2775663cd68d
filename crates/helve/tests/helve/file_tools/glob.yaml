- name: a star stays in one folder, two cross folders, and a bare name matches at any depth
  files: {a.rs: "", src/b.rs: "", src/deep/c.rs: "", src/d.md: ""}
  setup: touch -t 200301010000 a.rs; touch -t 200201010000 src/b.rs src/d.md src/deep/c.rs
  calls:
    - {tool: Glob, input: {pattern: "src/*.rs"}, gives: src/b.rs}
    - {tool: Glob, input: {pattern: "src/**/*.rs"}, gives: "src/b.rs\nsrc/deep/c.rs"}
    - {tool: Glob, input: {pattern: "*.rs"}, gives: "a.rs\nsrc/b.rs\nsrc/deep/c.rs"}
    - {tool: Glob, input: {pattern: "./*.rs"}, gives: a.rs}
    - {tool: Glob, input: {pattern: "{a,d}.{rs,md}"}, gives: "a.rs\nsrc/d.md"}
    - {tool: Glob, input: {pattern: "*.rs", path: src/deep}, gives: src/deep/c.rs}
    - {tool: Glob, input: {pattern: deep}, gives: No files match.}

- name: the newest hundred come first, and the rest are counted
  setup: touch -t 200101010000 {100..219}.txt; touch -t 200201010000 219.txt
  calls:
    - tool: Glob
      input: {pattern: "*.txt"}
      has: ["219.txt\n100.txt\n", "198.txt\n[Truncated", of 120]
      lacks: [199.txt]

- name: ignored and hidden files are found, and git's own are not
  files: &ignored {.gitignore: "built\n", built/a.x: "", .hidden/b.x: "", c.x: ""}
  setup: git init -q; touch .git/d.x
  calls:
    - {tool: Glob, input: {pattern: "*.x"}, has: [built/a.x, .hidden/b.x, c.x], lacks: [d.x]}

- name: variables leave out ignored and hidden files
  files: *ignored
  setup: git init -q
  env: {CLAUDE_CODE_GLOB_NO_IGNORE: "false", CLAUDE_CODE_GLOB_HIDDEN: "false"}
  calls:
    - {tool: Glob, input: {pattern: "*.x"}, gives: c.x}

- name: names with brackets, spaces and either normal form match as they are typed
  files: {"app/[id]/page.tsx": "", "two words/a": "", "cafe\u0301.md": ""}
  calls:
    - {tool: Glob, input: {pattern: "app/[id]/*"}, gives: "app/[id]/page.tsx"}
    - {tool: Glob, input: {pattern: "two words/"}, gives: two words/a}
    - {tool: Glob, input: {pattern: "caf\u00e9.*"}, gives: "cafe\u0301.md"}

- name: a linked folder is entered only when it is named, so a loop ends
  files: {real/a: ""}
  setup: ln -s real link; ln -s .. real/up
  calls:
    - {tool: Glob, input: {pattern: "**/a"}, gives: real/a}
    - {tool: Glob, input: {pattern: "link/*"}, gives: link/a}

- name: a bad pattern or path is an error, and not an empty result
  files: {a: ""}
  calls:
    - {tool: Glob, input: {pattern: "{a,b"}, fails: [not a valid glob]}
    - {tool: Glob, input: {pattern: "a\0"}, fails: [NUL]}
    - {tool: Glob, input: {pattern: "*", path: a}, fails: [is not a directory]}
    - {tool: Glob, input: {pattern: "*", path: gone}, fails: [does not exist]}
    - {tool: Glob, input: {pattern: "gone/*"}, has: [there is no directory]}

- name: what a rule denies is left out, and a pattern cannot climb out of the project
  files: {open.x: "", private/shut.x: "", "~/outside.x": ""}
  flags: [--disallowedTools, "Read(private/**)"]
  calls:
    - {tool: Glob, input: {pattern: "*.x"}, gives: open.x}
    - {tool: Glob, input: {pattern: "../home/*.x"}, fails: [], lacks: [outside.x]}
