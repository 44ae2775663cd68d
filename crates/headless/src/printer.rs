//! What goes to standard output and standard error, and the exit status.

use std::io::{self, IsTerminal, Write};

use helve_protocol::{Event, Level, TurnEnd, TurnSummary, Uuid, printable};
use serde_json::Value;

use crate::{Format, Options, wire};

pub(crate) struct Printer<'a> {
    options: &'a Options,
    session_id: Option<Uuid>,
    /// Lines from before the session's id was known.
    held: Vec<Value>,
    /// Every turn so far as one, with the last one's answer.
    total: Option<TurnSummary>,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        Self {
            options,
            session_id: None,
            held: Vec::new(),
            total: None,
        }
    }

    pub(crate) fn show(&mut self, event: Event) -> io::Result<()> {
        let streams = self.options.format == Format::StreamJson;
        match &event {
            Event::Started(info) => self.session_id = Some(info.id),
            Event::Notice(notice) if notice.level == Level::Warning || !streams => {
                warn(&notice.text)
            }
            Event::Refused(reason) => warn(reason),
            Event::Retrying(retry) if !streams => {
                let (attempt, most, seconds) =
                    (retry.attempt, retry.max_retries, retry.delay.as_secs_f32());
                warn(&format!(
                    "{} (retry {attempt} of {most} in {seconds:.1} s)",
                    retry.cause
                ));
            }
            _ => {}
        }
        // Nothing but start-up hooks may come before `init`, and warnings have gone to standard error.
        if streams && (self.session_id.is_some() || !matches!(event, Event::Notice(_))) {
            self.held.extend(wire::lines(&event, self.options));
            if self.session_id.is_some() {
                std::mem::take(&mut self.held)
                    .into_iter()
                    .try_for_each(|line| self.print(line))?;
            }
        }
        if let Event::TurnEnded(mut turn) = event {
            if let Some(mut earlier) = self.total.take() {
                (turn.requests, turn.duration) = (
                    turn.requests + earlier.requests,
                    turn.duration + earlier.duration,
                );
                turn.api_duration += earlier.api_duration;
                turn.usage += earlier.usage;
                earlier.denials.append(&mut turn.denials);
                turn.denials = if streams { Vec::new() } else { earlier.denials };
            }
            self.total = Some(*turn);
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> io::Result<u8> {
        let Some(turn) = self.total.take() else {
            return Ok(0);
        };
        let is_error = wire::is_error(&turn.end);
        match self.options.format {
            Format::StreamJson => {}
            Format::Json => self.print(wire::result(&turn))?,
            Format::Text if turn.end == TurnEnd::Completed => {
                print_text(
                    &turn
                        .structured_output
                        .map_or(turn.answer, |value| value.to_string()),
                )?;
            }
            Format::Text => {
                // Scripts look for a failure on standard output, and whoever redirects that must see it too.
                if !(is_error && io::stdout().is_terminal()) {
                    warn(&turn.end.to_string());
                }
                if is_error {
                    print_text(&format!("Error: {}", turn.end))?;
                }
            }
        }
        Ok(is_error.into())
    }

    fn print(&self, mut line: Value) -> io::Result<()> {
        line["session_id"] = self.session_id.unwrap_or_default().to_string().into();
        if line["uuid"].is_null() {
            line["uuid"] = Uuid::new_v4().to_string().into();
        }
        print_line(&line)
    }
}

pub(crate) fn print_line(line: &Value) -> io::Result<()> {
    io::stdout().write_all(format!("{line}\n").as_bytes())
}

fn print_text(text: &str) -> io::Result<()> {
    let text = text.strip_suffix('\n').unwrap_or(text);
    let text = if io::stdout().is_terminal() {
        printable(text)
    } else {
        text.into()
    };
    io::stdout().write_all(format!("{text}\n").as_bytes())
}

pub(crate) fn warn(text: &str) {
    let _ = writeln!(io::stderr(), "helve: {}", printable(text));
}
