use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Read as _};
use std::ops::RangeInclusive;

use helve_protocol::{AbsPath, Access, Detail, FileView, Seen};
use helve_tool_api::{
    Context, InSmallWindow, Output, PathArg, Plan, Tool, ToolError, Traits, async_trait, blocking,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::encoding::Label;
use super::page::{Digesting, Page, PageRequest, Pager};
use super::{MAX_CHANGED_BYTES, has_extension, media, missing, notebook, real, seen_with};

const DEFAULT_MAX_TOKENS: u64 = 25_000;
const MAX_WHOLE_FILE_BYTES: u64 = 256 * 1024;
const RICH_EXTENSIONS: &str = "png jpg jpeg gif webp pdf ipynb";
const BINARY_EXTENSIONS: &str = "bmp ico tif tiff heic heif avif psd \
    mp3 wav flac ogg m4a aac opus mp4 mov avi mkv webm zip gz tgz bz2 xz zst 7z rar tar jar war whl iso dmg deb rpm \
    exe dll so dylib a o rlib class pyc wasm doc docx xls xlsx ppt pptx odt ods odp \
    parquet arrow feather orc avro sqlite sqlite3 npy npz pkl h5 onnx gguf safetensors ttf otf woff woff2";

pub(crate) struct Read;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    /// Absolute, or relative to the current directory.
    file_path: PathArg,
    /// The first line or cell to show, counting from 1.
    offset: Option<u64>,
    /// How many lines or cells to show.
    limit: Option<u64>,
    /// Lifts the size limits as far as the context has room. Only when you need all of a large file.
    #[serde(default)]
    allow_large: bool,
    /// For a file that is not UTF-8: a label such as shift_jis or windows-1252.
    encoding: Option<Label>,
    /// For a PDF: a range such as "1-5", of up to 20.
    pages: Option<String>,
}

#[async_trait]
impl Tool for Read {
    type Input = Input;

    fn name(&self) -> &str {
        "Read"
    }

    fn description(&self) -> &str {
        include_str!("read.md")
    }

    fn in_small_window(&self) -> InSmallWindow {
        InSmallWindow::Brief {
            description: "Shows a file, with line numbers that are not part of it.",
            parameters: &["file_path", "offset", "limit"],
        }
    }

    fn input_to_attach(&self, path: &AbsPath, lines: Option<RangeInclusive<u64>>) -> Option<Value> {
        let (offset, limit) = lines
            .map(|lines| (*lines.start(), lines.size_hint().0))
            .unzip();
        (!path.is_dir())
            .then(|| json!({ "file_path": path.to_string(), "offset": offset, "limit": limit }))
    }

    fn traits(&self) -> Traits {
        Traits::READ_ONLY
    }

    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(
            context.show(&input.file_path),
            [Access::Read(input.file_path.0.clone())],
        ))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let context = context.clone();
        blocking(move || read(&input, &context)).await
    }
}

fn read(input: &Input, context: &Context) -> Result<Output, ToolError> {
    let path = &input.file_path.0;
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => missing(path, &context.cwd()),
        io::ErrorKind::IsADirectory => format!("{path} is a directory. List it with Glob.").into(),
        _ => format!("Cannot read {path}: {error}.").into(),
    };
    let (file, metadata) = helve_files::open_regular(path).map_err(unreadable)?;
    if has_extension(path, RICH_EXTENSIONS) {
        let read = read_rich(file, metadata.len(), input, context);
        return read.map_err(|cause| format!("Cannot read {path}: {cause}.").into());
    } else if has_extension(path, BINARY_EXTENSIONS) {
        return Err(format!(
            "{path} is a binary format that Read cannot show. Use a command or a skill that reads it."
        )
        .into());
    }
    let limit = input.limit.filter(|&limit| limit > 0);
    let is_range = input.offset.is_some() || limit.is_some();
    if !is_range && !input.allow_large && metadata.len() > MAX_WHOLE_FILE_BYTES {
        return Err(format!(
            "{path} is {} KB, and a whole-file read takes at most 256 KB. Read part of it with `offset` and \
             `limit`, or find what you need with Grep.",
            metadata.len() / 1024
        )
        .into());
    }
    let usual_tokens = usual_tokens(context);
    let request = PageRequest {
        first_line: input.offset.unwrap_or(1).max(1),
        max_lines: limit.unwrap_or(u64::MAX),
        max_tokens: if input.allow_large {
            context.tokens_left().max(usual_tokens)
        } else {
            usual_tokens
        },
        encoding: input.encoding,
    };

    let mut source = Digesting::new(file);
    let (mut pager, mut page) =
        Pager::open(&mut source, &request, &context.cancel).map_err(unreadable)?;
    if page.cut_short && (is_range || input.allow_large || page.lines.is_empty()) {
        return Err(too_long(&page, &request));
    }
    // The rest is read only for its digest, which a file too large to change does not need.
    let is_changeable = metadata.len() <= MAX_CHANGED_BYTES;
    if is_changeable {
        page.lines_passed += pager.skip(u64::MAX).map_err(unreadable)?;
    }
    drop(pager);

    let shows_something = !page.lines.is_empty() || page.lines_passed == 0;
    let seen = Seen {
        path: real(path),
        digest: source.digest(),
        partial: page.cut_short,
    };
    let file = FileView {
        file_path: path.clone(),
        content: page.lines.join("\n"),
        start_line: request.first_line,
        num_lines: page.lines.len() as u64,
        total_lines: page.lines_passed,
    };
    Ok(Output {
        touched: Some(path.clone()),
        seen: (is_changeable && shows_something).then_some(seen),
        ..Output::text(render(&page, request.first_line)).with_detail(Detail::View {
            r#type: "text".into(),
            file,
        })
    })
}

fn usual_tokens(context: &Context) -> u64 {
    let chosen = context
        .workspace()
        .env
        .parse("CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS");
    let usual = DEFAULT_MAX_TOKENS.min(context.models().context_window() / 4);
    chosen.filter(|&tokens| tokens > 0).unwrap_or(usual)
}

/// The formats that are decoded whole.
fn read_rich(file: File, size: u64, input: &Input, context: &Context) -> Result<Output, String> {
    let path = &input.file_path.0;
    let is_notebook = has_extension(path, "ipynb");
    let most = if is_notebook {
        notebook::MAX_MEBIBYTES
    } else {
        media::MAX_MEBIBYTES
    };
    if size > most << 20 {
        return Err(format!(
            "it is over {most} MB. Use a command to take out the part that you need"
        ));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(most << 20)
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    let seen = Some(seen_with(path, &bytes));
    let content = if is_notebook {
        let limit = input.limit.filter(|&limit| limit > 0).unwrap_or(u64::MAX);
        notebook::view::show(
            &bytes,
            input.offset.unwrap_or(1).max(1),
            limit,
            usual_tokens(context),
        )?
    } else if has_extension(path, "pdf") {
        media::pdf(
            bytes,
            input.pages.as_deref(),
            usual_tokens(context),
            context,
        )?
    } else {
        media::picture(&bytes)?
    };
    Ok(Output {
        content,
        touched: Some(path.clone()),
        seen,
        ..Output::default()
    })
}

fn render(page: &Page, first_line: u64) -> String {
    let total = page.lines_passed;
    if total == 0 {
        return "[The file is empty.]".to_owned();
    } else if page.lines.is_empty() {
        return format!("[The offset is past the end: the file's last line is {total}.]");
    }
    let mut text = String::new();
    for (line, number) in page.lines.iter().zip(first_line..) {
        let _ = writeln!(text, "{number}\t{line}");
    }
    text.pop();
    let shown = page.lines.len() as u64;
    let last = first_line + shown - 1;
    if page.cut_short {
        let _ = write!(
            text,
            "\n[PARTIAL view: lines 1-{last} of {total}. Go on with offset={} and a limit near {shown}.]",
            last + 1
        );
    } else if last < total {
        let _ = write!(text, "\n[The file goes on to line {total}.]");
    }
    if page.has_invalid_bytes {
        text.push_str(
            "\n[Some bytes are not UTF-8 and show as \u{fffd}. If you know the encoding, pass `encoding`.]",
        );
    }
    text
}

fn too_long(page: &Page, request: &PageRequest) -> ToolError {
    let PageRequest {
        first_line,
        max_tokens,
        ..
    } = request;
    match page.lines.len() {
        0 => format!(
            "Line {first_line} alone is over this read's limit of {max_tokens} tokens. Search it with Grep, or take \
             a slice of it with a command such as `cut -c`."
        ),
        fitting => format!(
            "That is over this read's limit of {max_tokens} tokens. From `offset` {first_line}, a `limit` of \
             {fitting} lines fits. Grep can find the part that you need."
        ),
    }
    .into()
}
