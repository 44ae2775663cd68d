//! What commands print about the session.

use helve_protocol::{ListingKind, Report, Usage, total_cost};

use super::App;
use super::view::key_table;
use crate::cell::Cell;
use crate::text::style::{ACCENT, BOLD, DIM, PLAIN};
use crate::text::{Line, format, paragraph};

const BAR_WIDTH: u64 = 20;

impl App {
    pub(super) fn show_help(&mut self) {
        let commands = self.composer.commands.iter().map(|it| {
            (
                format!("/{}", it.name),
                format::first_line(&it.description).to_owned(),
            )
        });
        self.print_table("Commands", commands.collect());
        self.log.print(Cell::Lines(
            [vec![Line::new("Keys", BOLD)], key_table(self.log.width)].concat(),
        ));
    }

    pub(super) fn show_context(&mut self, report: &Report) {
        let (used, window) = (
            report.context_tokens,
            report
                .model
                .as_ref()
                .map_or(0, |model| model.context_window),
        );
        let heading = format!(
            "Context: {} of {} tokens ({}%)",
            format::tokens(used),
            format::tokens(window),
            format::percent(used, window)
        );
        let mut lines = Line::new(heading, BOLD).wrapped(self.log.width);
        let column = report
            .tokens_by_source
            .iter()
            .map(|(name, _)| Line::plain(name).width())
            .max()
            .unwrap_or(0)
            .min(24)
            + 2;
        let bar_width = BAR_WIDTH.min(self.log.width.saturating_sub(column + 13) as u64);
        lines.extend(report.tokens_by_source.iter().map(|(name, tokens)| {
            let eighths = (tokens * bar_width * 8)
                .div_ceil(used.max(1))
                .min(bar_width * 8) as usize;
            let bar =
                "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
            let figures = format!(
                "{:>7} {:>3}% ",
                format::tokens(*tokens),
                format::percent(*tokens, used)
            );
            Line::plain(format!("  {name}"))
                .clipped(column)
                .padded(column)
                .and(figures, PLAIN)
                .and(bar, ACCENT)
        }));
        let mut total = Usage::default();
        report
            .spending
            .values()
            .for_each(|spent| total += spent.usage);
        let cache = match self.status.last_usage {
            Some(last) => format!(
                "Cache hit rate: {}% this session, {}% in the last request.",
                hit_rate(total),
                hit_rate(last)
            ),
            None => "Cache hit rate: no requests yet.".to_owned(),
        };
        let notes = format!(
            "{cache}\nIt is compacted at {} tokens. The split is an estimate.",
            format::tokens(report.compacts_at)
        );
        lines.extend(paragraph(&Line::plain("  "), &notes, DIM, self.log.width));
        self.log.print(Cell::Lines(lines));
    }

    pub(super) fn show_status(&mut self, report: &Report) {
        let (config, model) = (&self.options.config, report.model.as_ref());
        let paths = |paths: &[_]| {
            paths
                .iter()
                .map(|path| config.places().show(path))
                .collect::<Vec<_>>()
                .join("\n")
        };
        let rows = [
            ("Version", self.options.version.to_owned()),
            (
                "Session",
                self.status.id.map(|id| id.to_string()).unwrap_or_default(),
            ),
            ("Name", self.status.title.clone().unwrap_or_default()),
            (
                "Model",
                model.map(|model| model.name.clone()).unwrap_or_default(),
            ),
            (
                "Key",
                model
                    .map(|model| model.key_source.clone())
                    .unwrap_or_default(),
            ),
            ("Mode", report.mode.to_string()),
            ("Folders", paths(&report.working_dirs)),
            (
                "Settings",
                config
                    .layers()
                    .iter()
                    .map(|layer| layer.label.as_str())
                    .collect::<Vec<_>>()
                    .join("\n"),
            ),
            ("Instructions", paths(&report.instruction_files)),
            ("Transcript", paths(self.status.transcript.as_slice())),
        ];
        let rows = rows
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.to_owned(), value));
        self.print_table("Status", rows.collect());
    }

    pub(super) fn show_usage(&mut self, report: &Report) {
        let dollars = |cost: Option<f64>| {
            cost.map_or("price unknown".to_owned(), |cost| format!("${cost:.4}"))
        };
        let models = report.spending.iter().map(|(name, spent)| {
            let (read, written) = (
                format::tokens(spent.usage.prompt_tokens()),
                format::tokens(spent.usage.output_tokens),
            );
            (
                name.clone(),
                format!(
                    "{read} in ({}% cached), {written} out, {}",
                    hit_rate(spent.usage),
                    dollars(spent.cost_usd)
                ),
            )
        });
        let status = &self.status;
        let totals = [
            ("Cost", dollars(total_cost(&report.spending).map(f64::abs))),
            (
                "Time",
                format!(
                    "{}, {} of it in requests",
                    format::duration(status.started.elapsed()),
                    format::duration(status.api_duration)
                ),
            ),
            (
                "Lines",
                format!(
                    "{} added, {} removed",
                    status.lines_added, status.lines_removed
                ),
            ),
        ];
        self.print_table(
            "Usage",
            models
                .chain(totals.map(|(name, value)| (name.to_owned(), value)))
                .collect(),
        );
    }

    pub(super) fn show_hooks(&mut self, report: &Report) {
        self.print_table(
            "Hooks",
            report
                .hooks
                .iter()
                .map(|hook| ("•".to_owned(), hook.clone()))
                .collect(),
        );
    }

    pub(super) fn show_listings(&mut self, report: &Report, kind: ListingKind) {
        let title = match kind {
            ListingKind::Agent => "Agents",
            ListingKind::Skill => "Skills",
            ListingKind::Plugin => "Plugins",
            ListingKind::McpServer => "MCP servers",
        };
        let rows = report
            .listings
            .iter()
            .filter(|listing| listing.kind == kind)
            .map(|listing| {
                let parts = [
                    listing.status.as_str(),
                    format::first_line(&listing.description),
                ];
                (
                    listing.name.clone(),
                    parts
                        .into_iter()
                        .filter(|part| !part.is_empty())
                        .collect::<Vec<_>>()
                        .join(" · "),
                )
            });
        self.print_table(title, rows.collect());
    }

    /// A name that is too long for its column gets a row of its own.
    fn print_table(&mut self, title: &str, rows: Vec<(String, String)>) {
        let width = self.log.width;
        let names = rows.iter().map(|(name, _)| Line::plain(name).width() + 4);
        let column = names
            .filter(|&column| column <= width * 2 / 5)
            .max()
            .unwrap_or(4);
        let mut lines = vec![Line::new(title, BOLD)];
        for (name, value) in &rows {
            let mut name = Line::new(format!("  {name}"), ACCENT);
            if name.width() + 2 > column {
                lines.push(std::mem::take(&mut name));
            }
            lines.extend(paragraph(
                &name.padded(column),
                if value.is_empty() { " " } else { value },
                PLAIN,
                width,
            ));
        }
        lines.extend(rows.is_empty().then(|| Line::dim("  There are none.")));
        self.log.print(Cell::Lines(lines));
    }
}

fn hit_rate(usage: Usage) -> u64 {
    format::percent(usage.cache_read_input_tokens, usage.prompt_tokens())
}
