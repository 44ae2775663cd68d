//! Copying goes through the terminal, which works over SSH, and through the desktop's own program,
//! for the terminals that refuse.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use helve_process::{Kind, Launch, Stream, Supervisor, find_program};
use helve_protocol::{AbsPath, Block, Env, MediaSource};
use tokio::io::AsyncWriteExt;

const TIMEOUT: Duration = Duration::from_secs(5);
/// The Anthropic API takes 5 MB of base64.
const MAX_IMAGE_BYTES: usize = 3_750_000;

const COPIERS: &[&[&str]] = &[
    &["pbcopy"],
    &["wl-copy"],
    &["xclip", "-selection", "clipboard"],
    &["clip.exe"],
];
const IMAGE_READERS: &[&[&str]] = &[
    &["pngpaste", "-"],
    &["wl-paste", "--type", "image/png"],
    &[
        "xclip",
        "-selection",
        "clipboard",
        "-target",
        "image/png",
        "-out",
    ],
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum ImageError {
    #[error("Pasting an image needs wl-paste, xclip or pngpaste. An @path attaches a file.")]
    NoProgram,
    #[error("The clipboard holds no image.")]
    NoImage,
    #[error("The clipboard's image is over 3.75 MB. Save it, and attach it with @path.")]
    TooLarge,
}

/// An installed program, with its arguments.
struct Program {
    path: PathBuf,
    args: &'static [&'static str],
}

pub(crate) fn copy_sequence(text: &str) -> String {
    format!("\x1b]52;c;{}\x07", STANDARD.encode(text))
}

/// Tries each program until one succeeds. The terminal has been asked too, so none need.
pub(crate) async fn copy_locally(text: String, env: Env) {
    for program in installed(COPIERS, &env) {
        match copy_with(&program, &text, &env).await {
            Ok(()) => return,
            Err(error) => tracing::debug!("{} did not copy: {error}", program.path.display()),
        }
    }
}

/// The programs stay alive to serve the selection, so they are not supervised.
async fn copy_with(program: &Program, text: &str, env: &Env) -> io::Result<()> {
    let mut child = tokio::process::Command::new(&program.path)
        .args(program.args)
        .env_clear()
        .envs(env.iter())
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(text.as_bytes()).await?;
    }
    let status = child.wait().await?;
    if !status.success() {
        return Err(io::Error::other(status.to_string()));
    }
    Ok(())
}

pub(crate) async fn read_image(supervisor: Supervisor, env: Env) -> Result<Block, ImageError> {
    let programs = installed(IMAGE_READERS, &env);
    if programs.is_empty() {
        return Err(ImageError::NoProgram);
    }
    for program in programs {
        match read_with(program, &supervisor, &env).await {
            Ok(bytes) if bytes.len() > MAX_IMAGE_BYTES => return Err(ImageError::TooLarge),
            Ok(bytes) if bytes.starts_with(b"\x89PNG") => {
                let source = MediaSource::Base64 {
                    media_type: "image/png".to_owned(),
                    data: STANDARD.encode(bytes),
                };
                return Ok(Block::Image { source });
            }
            Ok(_) => {}
            Err(error) => tracing::debug!("the clipboard was not read: {error}"),
        }
    }
    Err(ImageError::NoImage)
}

/// What the program prints, up to a little past the limit.
async fn read_with(program: Program, supervisor: &Supervisor, env: &Env) -> io::Result<Vec<u8>> {
    let launch = Launch::new(Kind::Helper, program.path, &AbsPath::root(), env).args(program.args);
    let mut child = supervisor.spawn(launch)?;
    let read = async {
        let mut printed = Vec::new();
        while printed.len() <= MAX_IMAGE_BYTES {
            let keep = |stream, bytes: &[u8]| {
                if stream == Stream::Stdout {
                    printed.extend_from_slice(bytes);
                }
            };
            let exit = child.step(keep).await?;
            if exit.is_some() {
                break;
            }
        }
        Ok(printed)
    };
    tokio::time::timeout(TIMEOUT, read).await?
}

fn installed(commands: &[&'static [&'static str]], env: &Env) -> Vec<Program> {
    let find = |command: &&'static [&'static str]| {
        let (name, args) = command.split_first()?;
        let path = find_program(name, env)?;
        Some(Program { path, args })
    };
    commands.iter().filter_map(find).collect()
}
