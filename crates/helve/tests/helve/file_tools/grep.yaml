- name: each mode
  files: &trees {a.py: "oak\nelm\noak oak\n", sub/b.rs: "Oak\noak\n", c.md: "fir\n"}
  setup: touch -t 200101010000 a.py
  calls:
    - {tool: Grep, input: {pattern: oak}, gives: "sub/b.rs\na.py"}
    - tool: Grep
      input: {pattern: oak, output_mode: content}
      gives: "a.py:1:oak\na.py:3:oak oak\nsub/b.rs:2:oak"
    - tool: Grep
      input: {pattern: oak, output_mode: count}
      gives: "a.py:2\nsub/b.rs:1\nTotal: 3 matching lines in 2 files."
    - {tool: Grep, input: {pattern: yew}, gives: No matches.}

- name: case, line numbers and the match alone
  files: *trees
  calls:
    - tool: Grep
      input: {pattern: oak, path: sub, output_mode: content, "-i": true, "-n": false}
      gives: "sub/b.rs:Oak\nsub/b.rs:oak"
    - tool: Grep
      input: {pattern: o.k, path: a.py, output_mode: content, "-o": true}
      gives: "a.py:1:oak\na.py:3:oak\na.py:3:oak"

- name: files are picked by type or by glob
  files: *trees
  calls:
    - {tool: Grep, input: {pattern: oak, type: rust}, gives: sub/b.rs}
    - {tool: Grep, input: {pattern: oak, glob: "*.{py,md}"}, gives: a.py}
    - {tool: Grep, input: {pattern: oak, glob: "*.md,*.rs"}, gives: sub/b.rs}
    - {tool: Grep, input: {pattern: oak, glob: "!sub/"}, gives: a.py}
    - {tool: Grep, input: {pattern: oak, glob: "sub/*", path: sub}, gives: sub/b.rs}

- name: context surrounds each match, with a mark at each gap
  setup: seq 9 > a
  calls:
    - tool: Grep
      input: {pattern: "2|7", output_mode: content, "-C": 1}
      gives: "a-1-1\na:2:2\na-3-3\n--\na-6-6\na:7:7\na-8-8"
    - tool: Grep
      input: {pattern: "5", output_mode: content, context: 1, "-A": 0}
      gives: "a-4-4\na:5:5"

- name: pages follow on from each other, and a total ignores them
  files: {a: "x\nx\n", b: "x\n", c: "x\n"}
  calls:
    - tool: Grep
      input: {pattern: x, output_mode: content, head_limit: 3}
      gives: "a:1:x\na:2:x\nb:1:x\n[Entries 1-3 of 4. Pass offset=3 for more.]"
    - {tool: Grep, input: {pattern: x, output_mode: content, offset: 3}, gives: "c:1:x"}
    - {tool: Grep, input: {pattern: x, offset: 3}, has: [No entries at this offset]}
    - tool: Grep
      input: {pattern: x, output_mode: count, head_limit: 1}
      has: ["Total: 4 matching lines in 3 files."]
      lacks: ["b:1"]

- name: a result is bounded in entries and in bytes, and a long line is cut around its match
  setup: |
    seq 100000 109999 > many
    pad=$(printf 'é%.0s' {1..2000}); echo "start${pad}needle${pad}end" > wide
  calls:
    - {tool: Grep, input: {pattern: "^1", output_mode: content}, has: [1-250 of 10000]}
    - tool: Grep
      input: {pattern: "^1", output_mode: content, head_limit: 0}
      has: [":101000", of 10000]
      lacks: [":102000"]
    - tool: Grep
      input: {pattern: needle, output_mode: content}
      has: ["wide:1:…é", éneedleé, é…]
      lacks: [start, end, "\ufffd"]

- name: a match spans lines only with multiline, which counts matches
  files: {a: "fn a(\n) {}\nfn b() {} fn c() {}\n"}
  calls:
    - {tool: Grep, input: {pattern: 'a\(\n\)'}, fails: [multiline]}
    - tool: Grep
      input: {pattern: 'a\(.\)', multiline: true, output_mode: content}
      gives: "a:1:fn a(\na:2:) {}"
    - {tool: Grep, input: {pattern: fn, multiline: true, output_mode: count}, has: [3 matches]}

- name: a file as people save it matches like a clean one
  files: {crlf: "oak\r\n", marked: "\ufeffoak\n"}
  setup: printf '\xff\xfeo\0a\0k\0\n\0' > wide; printf 'oak\n\0' > binary
  calls:
    - tool: Grep
      input: {pattern: ^oak$, output_mode: content}
      gives: "crlf:1:oak\nmarked:1:oak\nwide:1:oak"
    - {tool: Grep, input: {pattern: 'k\r'}, gives: crlf}

- name: ignored files are skipped unless they are named, and hidden ones are searched
  files: {.gitignore: "*.log\n", a.log: "oak\n", .hidden: "oak\n"}
  setup: git init -q; echo oak > .git/own; mkfifo pipe
  calls:
    - {tool: Grep, input: {pattern: oak}, gives: .hidden}
    - {tool: Grep, input: {pattern: oak, glob: "*.log"}, gives: No matches.}
    - {tool: Grep, input: {pattern: oak, path: a.log}, gives: a.log}
    - {tool: Grep, input: {pattern: oak, path: pipe}, fails: [not a regular file]}

- name: bad input is an error, and not an empty result
  files: {a: "-v\n"}
  calls:
    - {tool: Grep, input: {pattern: "("}, fails: [unclosed group]}
    - {tool: Grep, input: {pattern: "a(?=b)"}, fails: [look-around]}
    - {tool: Grep, input: {pattern: a, glob: "{a"}, fails: [not a valid glob]}
    - {tool: Grep, input: {pattern: a, type: nonesuch}, fails: [nonesuch]}
    - {tool: Grep, input: {pattern: a, path: gone}, fails: [Cannot search]}
    - {tool: Grep, input: {pattern: "a\0"}, fails: [NUL]}
    - {tool: Grep, input: {pattern: "-v"}, gives: a}

- name: what a rule denies is not searched, through a link either
  files: {sub/open: "oak\n", sub/shut.key: "oak\n", vault/a: "oak\n"}
  setup: ln -s . again
  flags: [--disallowedTools, "Read(*.key)", "Read(/vault/**)", "Read(./vault/**)"]
  calls:
    - {tool: Grep, input: {pattern: oak}, gives: sub/open}
    - {tool: Grep, input: {pattern: oak, path: again}, gives: again/sub/open}
    - {tool: Grep, input: {pattern: oak, path: sub/shut.key}, fails: []}
