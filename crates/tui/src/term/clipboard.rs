//! Copying goes through the terminal, which works over SSH, and through the desktop's own program,
//! for the terminals that refuse.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use helve_process::{Kind, Launch, Stream, Supervisor, find_program};
use helve_protocol::{AbsPath, Block, Env, MediaSource};

const PATIENCE: Duration = Duration::from_secs(5);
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

pub(crate) fn copy_sequence(text: &str) -> String {
    format!("\x1b]52;c;{}\x07", STANDARD.encode(text))
}

/// Best effort. The programs stay alive to serve the selection, so they are not supervised.
pub(crate) async fn copy_locally(text: String, env: Env) {
    use std::process::Stdio;

    use tokio::io::AsyncWriteExt;

    for (program, args) in installed(COPIERS, &env) {
        let mut command = tokio::process::Command::new(program);
        command
            .args(args)
            .env_clear()
            .envs(env.iter())
            .process_group(0);
        let Ok(mut child) = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
        else {
            continue;
        };
        if let Some(mut input) = child.stdin.take() {
            let _ = input.write_all(text.as_bytes()).await;
        }
        if child.wait().await.is_ok_and(|status| status.success()) {
            return;
        }
    }
}

pub(crate) async fn read_image(supervisor: Supervisor, env: Env) -> Result<Block, String> {
    let mut failure =
        "Pasting an image needs wl-paste, xclip or pngpaste. An @path attaches a file.";
    for (program, args) in installed(IMAGE_READERS, &env) {
        failure = "The clipboard holds no image.";
        let launch = Launch::new(Kind::Helper, program, &AbsPath::root(), &env).args(args);
        let Ok(mut child) = supervisor.spawn(launch) else {
            continue;
        };
        let mut png = Vec::new();
        let read = async {
            while png.len() <= MAX_IMAGE_BYTES {
                let keep = |stream, bytes: &[u8]| {
                    png.extend(if stream == Stream::Stdout { bytes } else { &[] })
                };
                if !matches!(child.step(keep).await, Ok(None)) {
                    break;
                }
            }
        };
        let is_whole = tokio::time::timeout(PATIENCE, read).await.is_ok();
        if png.len() > MAX_IMAGE_BYTES {
            return Err(
                "The clipboard's image is over 3.75 MB. Save it, and attach it with @path."
                    .to_owned(),
            );
        } else if is_whole && png.starts_with(b"\x89PNG") {
            let source = MediaSource::Base64 {
                media_type: "image/png".to_owned(),
                data: STANDARD.encode(png),
            };
            return Ok(Block::Image { source });
        }
    }
    Err(failure.to_owned())
}

fn installed(
    commands: &[&'static [&'static str]],
    env: &Env,
) -> Vec<(std::path::PathBuf, &'static [&'static str])> {
    let commands = commands.iter().filter_map(|command| command.split_first());
    commands
        .filter_map(|(name, args)| Some((find_program(name, env)?, args)))
        .collect()
}
