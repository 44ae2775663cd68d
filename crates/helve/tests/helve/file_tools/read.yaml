- name: lines are numbered, with or without a last newline
  files: {ended: "ash\n\n\tbirch \n", open: "ash\nbirch", crlf: "ash\r\nbirch\r\n"}
  calls:
    - {tool: Read, input: {file_path: ended}, gives: "1\tash\n2\t\n3\t\tbirch "}
    - {tool: Read, input: {file_path: open}, gives: "1\tash\n2\tbirch"}
    - {tool: Read, input: {file_path: crlf}, gives: "1\tash\n2\tbirch"}

- name: a range counts from one and says where the file ends
  setup: seq 11 15 > five
  calls:
    - tool: Read
      input: {file_path: five, offset: 2, limit: 2}
      gives: "2\t12\n3\t13\n[The file goes on to line 5.]"
    - {tool: Read, input: {file_path: five, offset: 5, limit: 99}, gives: "5\t15"}
    - {tool: Read, input: {file_path: five, offset: 0, limit: 0}, has: ["1\t11", "5\t15"]}
    - {tool: Read, input: {file_path: five, offset: 6}, has: [past the end, last line is 5]}

- name: an empty file gets a notice
  files: {empty: ""}
  calls:
    - {tool: Read, input: {file_path: empty}, gives: "[The file is empty.]"}

- name: a path may be relative, start with a tilde, or differ in normal form or kind of space
  files: {"~/notes/a": "home\n", "sub/b": "below\n", "cafe\u0301": "nfd\n", "9\u202fam": "thin\n"}
  flags: [--allowedTools, "Read(~/notes/**)"]
  calls:
    - {tool: Read, input: {file_path: "~/notes/a"}, gives: "1\thome"}
    - {tool: Read, input: {file_path: ./sub/../sub/b}, gives: "1\tbelow"}
    - {tool: Read, input: {file_path: "caf\u00e9"}, gives: "1\tnfd"}
    - {tool: Read, input: {file_path: 9 am}, gives: "1\tthin"}

- name: what is missing is named, with what was probably meant
  files: {handler.rs: ""}
  setup: ln -s gone.txt dangling
  calls:
    - {tool: Read, input: {file_path: hanlder.rs}, fails: [does not exist, has handler.rs]}
    - {tool: Read, input: {file_path: unlike}, fails: [does not exist], lacks: [handler]}
    - {tool: Read, input: {file_path: dangling}, fails: [is a link to gone.txt]}

- name: what is not a text file is refused, and never waited for
  files: {folder/a: "", sheet.XLSX: "text\n"}
  setup: mkfifo pipe; printf 'a\0b' > nul.txt
  calls:
    - {tool: Read, input: {file_path: folder}, fails: [directory]}
    - {tool: Read, input: {file_path: pipe}, fails: [not a regular file]}
    - {tool: Read, input: {file_path: sheet.XLSX}, fails: [binary format]}
    - {tool: Read, input: {file_path: nul.txt}, fails: [NUL]}
    - {tool: Read, input: {file_path: "a\0b"}, fails: [NUL]}
    - {tool: Read, input: {file_path: ""}, fails: [empty]}

- name: a whole file over the token limit gives its first page, and a range over it is an error
  setup: seq 1000 1999 > many
  env: {CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS: "100"}
  calls:
    - tool: Read
      input: {file_path: many}
      has: ["1\t1000", PARTIAL view, of 1000, offset=]
      lacks: ["1999"]
    - {tool: Read, input: {file_path: many, offset: 1, limit: 900}, fails: [100 tokens, limit]}
    - {tool: Read, input: {file_path: many, allow_large: true}, has: ["1000\t1999"]}

- name: a file over 256 KB is read only in parts
  setup: seq 100000 > long
  calls:
    - {tool: Read, input: {file_path: long}, fails: [256 KB, offset, Grep]}
    - {tool: Read, input: {file_path: long, offset: 100000}, gives: "100000\t100000"}

- name: one enormous line is refused, and can be passed over
  setup: head -c 3000000 /dev/zero | tr '\0' x > wide; printf '\nnarrow\n' >> wide
  calls:
    - {tool: Read, input: {file_path: wide, limit: 1}, fails: [Line 1 alone]}
    - {tool: Read, input: {file_path: wide, offset: 2}, gives: "2\tnarrow"}

- name: a mark or a label names the encoding, and nothing is guessed
  setup: |
    printf '\xef\xbb\xbfone\n' > utf8
    printf '\xff\xfeo\0n\0e\0\n\0' > little
    printf '\xfe\xff\0o\0n\0e\0\n' > big
    printf 'na\xefve\n' > latin
  calls:
    - {tool: Read, input: {file_path: utf8}, gives: "1\tone"}
    - {tool: Read, input: {file_path: little}, gives: "1\tone"}
    - {tool: Read, input: {file_path: big, encoding: gbk}, gives: "1\tone"}
    - {tool: Read, input: {file_path: latin}, has: ["na\ufffdve", "`encoding`"]}
    - {tool: Read, input: {file_path: latin, encoding: windows-1252}, gives: "1\tnaïve"}
    - {tool: Read, input: {file_path: latin, encoding: klingon}, fails: [klingon, WHATWG]}

- name: a false picture or PDF is an error
  files: {a.png: "no picture", a.pdf: "no document"}
  calls:
    - {tool: Read, input: {file_path: a.png}, fails: [Cannot read]}
    - {tool: Read, input: {file_path: a.pdf}, fails: [Cannot read]}

- name: a denied file stays unread, through a link too
  files: {.env: "hidden-value\n"}
  setup: ln -s .env innocent
  flags: [--disallowedTools, "Read(.env)"]
  calls:
    - {tool: Read, input: {file_path: .env}, fails: [], lacks: [hidden-value]}
    - {tool: Read, input: {file_path: innocent}, fails: [], lacks: [hidden-value]}
