//! The `statusLine` command. Its colours are kept, and any other control sequence is dropped.

use std::time::Duration;

use anstyle::{Ansi256Color, Color, Effects, RgbColor, Style};
use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use helve_config::settings::StatusLineSetting;
use helve_process::{Kind, Launch};
use helve_protocol::Usage;
use serde_json::{Value, json};

use super::Status;
use crate::Options;
use crate::action::Action;

use crate::text::{Line, format};

const DEBOUNCE: Duration = Duration::from_millis(300);
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 16 << 10;
const MAX_ROWS: usize = 5;

#[derive(Default)]
pub(crate) struct StatusLine {
    pub rows: Vec<Line>,
    pub is_stale: bool,
    pub is_running: bool,
}

impl StatusLine {
    /// The job that refreshes it, if that is due. One runs at a time.
    pub(crate) fn refresh(
        &mut self,
        setting: &StatusLineSetting,
        status: &Status,
        options: &Options,
    ) -> Option<impl Future<Output = Action> + use<>> {
        if self.is_running || !std::mem::take(&mut self.is_stale) {
            return None;
        }
        self.is_running = true;
        let mut env = options.config.env.clone();
        env.set("CLAUDE_PROJECT_DIR", status.root.as_os_str());
        let launch = Launch::sh(Kind::Hook, &setting.command, &status.root, &env)
            .input(input(status, options).to_string());
        let (supervisor, indent) = (options.supervisor.clone(), 2 + usize::from(setting.padding));
        Some(async move {
            tokio::time::sleep(DEBOUNCE).await;
            let rows = match async { supervisor.spawn(launch)?.capture(PATIENCE, MAX_BYTES).await }
                .await
            {
                Ok(ran) if ran.stdout.trim().is_empty() && !ran.stderr.is_empty() => {
                    vec![Line::dim(format!(
                        "statusLine: {}",
                        format::first_line(&ran.stderr)
                    ))]
                }
                Ok(ran) => colour(ran.stdout.trim_end()),
                Err(error) => vec![Line::dim(format!("statusLine: {error}"))],
            };
            Action::StatusLine(
                rows.into_iter()
                    .take(MAX_ROWS)
                    .map(|row| Line::default().padded(indent).then(row))
                    .collect(),
            )
        })
    }
}

fn input(status: &Status, options: &Options) -> Value {
    let mut total = Usage::default();
    status
        .spending
        .values()
        .for_each(|spent| total += spent.usage);
    let (model, window) = status
        .model
        .as_ref()
        .map_or(("", 0), |model| (&model.name, model.context_window));
    let (root, used) = (
        status.root.to_string(),
        format::percent(status.context_tokens, window).min(100),
    );
    json!({
        "session_id": status.id, "transcript_path": status.transcript.as_ref().map(ToString::to_string),
        "cwd": root, "version": options.version, "model": { "id": model, "display_name": model },
        "workspace": { "current_dir": root, "project_dir": root, "added_dirs": status.added_dirs },
        "output_style": { "name": "default" },
        "cost": {
            "total_cost_usd": status.cost().unwrap_or(0.0), "total_duration_ms": status.started.elapsed().as_millis(),
            "total_api_duration_ms": status.api_duration.as_millis(),
            "total_lines_added": status.lines_added, "total_lines_removed": status.lines_removed,
        },
        "context_window": {
            "total_input_tokens": total.prompt_tokens(), "total_output_tokens": total.output_tokens,
            "context_window_size": window, "used_percentage": used, "remaining_percentage": 100 - used,
            "current_usage": status.last_usage,
        },
    })
}

fn colour(text: &str) -> Vec<Line> {
    let (mut parser, mut painter) = (Parser::<DefaultCharAccumulator>::new(), Painter::default());
    text.bytes()
        .for_each(|byte| parser.advance(&mut painter, byte));
    painter
        .rows
        .into_iter()
        .chain(Some(painter.row).filter(|row| !row.is_empty()))
        .collect()
}

#[derive(Default)]
struct Painter {
    rows: Vec<Line>,
    row: Line,
    style: Style,
}

impl Perform for Painter {
    fn print(&mut self, c: char) {
        self.row.push(c.encode_utf8(&mut [0; 4]), self.style);
    }

    fn execute(&mut self, byte: u8) {
        if byte == b'\n' {
            self.rows.push(std::mem::take(&mut self.row));
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let mut codes = params
            .iter()
            .flatten()
            .map(|&code| code as u8)
            .filter(|_| action == b'm');
        let basic = |index| Ansi256Color(index).into_ansi().map(Color::from);
        while let Some(code) = codes.next() {
            let mut extended = || match codes.next()? {
                5 => Some(Ansi256Color(codes.next()?).into()),
                _ => Some(RgbColor(codes.next()?, codes.next()?, codes.next()?).into()),
            };
            let style = self.style;
            self.style = match code {
                0 => Style::new(),
                1 => style.bold(),
                2 => style.dimmed(),
                3 => style.italic(),
                4 => style.underline(),
                7 => style.invert(),
                22 => style.effects(style.get_effects() - Effects::BOLD - Effects::DIMMED),
                30..=37 => style.fg_color(basic(code - 30)),
                90..=97 => style.fg_color(basic(code - 82)),
                38 => style.fg_color(extended()),
                39 => style.fg_color(None),
                40..=47 => style.bg_color(basic(code - 40)),
                100..=107 => style.bg_color(basic(code - 92)),
                48 => style.bg_color(extended()),
                49 => style.bg_color(None),
                _ => style,
            };
        }
    }
}
