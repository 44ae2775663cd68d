//! Saved prompts, and when each is next due.

use croner::errors::CronError;
use croner::parser::{CronParser, Seconds, Year};
use helve_protocol::AbsPath;
use helve_tool_api::clip;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{RECORD, Store, load, save};
use crate::api::{Id, RoutineFields};
use crate::error::{ApiError, Result};
use crate::secret;

const MAX_ROUTINE_BYTES: usize = 256 << 10;
/// For a name that is made from the prompt.
const MAX_NAME_CHARS: usize = 60;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Routine {
    pub id: Id,
    pub name: String,
    pub prompt: String,
    pub repository: String,
    pub allowed_tools: Vec<String>,
    pub cron: Option<String>,
    pub timezone: Option<String>,
    pub run_at: Option<Timestamp>,
    pub model: Option<String>,
    pub enabled: bool,
    pub next_run: Option<Timestamp>,
    /// The token that fires it.
    pub webhook: Option<String>,
}

impl Routine {
    /// Without its webhook's token.
    pub(super) fn shown(self) -> Value {
        let mut shown = json!(self);
        shown["webhook"] = self.webhook.is_some().into();
        shown
    }

    /// However many times were missed, this is after `now`.
    pub(super) fn next_after(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        let zone = match &self.timezone {
            Some(name) => TimeZone::get(name).map_err(ApiError::invalid)?,
            None => TimeZone::system(),
        };
        let mut times = Vec::new();
        // Even for a paused routine, so that a bad schedule is refused when it is given.
        if let Some(cron) = &self.cron {
            let next = next_occurrence(cron, now, zone).map_err(|error| {
                ApiError::invalid(format!(
                    "`{}` is no usable schedule: {error}",
                    clip(cron, 100)
                ))
            })?;
            times.push(next);
        }
        if let Some(time) = self.run_at
            && time > now
        {
            times.push(time);
        }
        Ok(times.into_iter().min().filter(|_| self.enabled))
    }

    fn blank() -> Self {
        Self {
            id: Id::random(),
            name: String::new(),
            prompt: String::new(),
            repository: String::new(),
            allowed_tools: Vec::new(),
            cron: None,
            timezone: None,
            run_at: None,
            model: None,
            enabled: true,
            next_run: None,
            webhook: None,
        }
    }

    /// Takes the fields that are given, and keeps the rest.
    fn with(self, fields: RoutineFields) -> Result<Self> {
        let now = Timestamp::now();
        if fields.run_at.is_some_and(|time| time <= now) {
            return Err(ApiError::invalid(format!(
                "`run_at` has passed: it is now {now:.0}."
            )));
        }
        let repository = fields.repository.unwrap_or(self.repository);
        let mut routine = Self {
            name: fields.name.unwrap_or(self.name),
            prompt: fields.prompt.unwrap_or(self.prompt),
            repository: repository.trim().to_owned(),
            allowed_tools: fields.allowed_tools.unwrap_or(self.allowed_tools),
            cron: unless_blank(fields.cron.or(self.cron)),
            timezone: unless_blank(fields.timezone.or(self.timezone)),
            model: unless_blank(fields.model.or(self.model)),
            run_at: fields.run_at.or(self.run_at),
            enabled: fields.enabled.unwrap_or(self.enabled),
            ..self
        };
        routine.validate()?;
        if routine.name.trim().is_empty() {
            let first_line = routine.prompt.trim().lines().next().unwrap_or_default();
            routine.name = clip(first_line, MAX_NAME_CHARS).to_owned();
        }
        routine.next_run = routine.next_after(now)?;
        Ok(routine)
    }

    fn validate(&self) -> Result<()> {
        if self.prompt.trim().is_empty() {
            return Err(ApiError::invalid("A routine needs a `prompt`."));
        }
        let is_location = self.repository.starts_with('/') || self.repository.contains(':');
        // git would take it for an option.
        if !is_location || self.repository.starts_with('-') {
            let why = "`repository` must be a git address or an absolute path.";
            return Err(ApiError::invalid(why));
        }
        if json!(self).to_string().len() > MAX_ROUTINE_BYTES {
            return Err(ApiError::too_large("The routine", MAX_ROUTINE_BYTES));
        }
        Ok(())
    }
}

fn next_occurrence(cron: &str, now: Timestamp, zone: TimeZone) -> Result<Timestamp, CronError> {
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .build();
    let now = now.to_zoned_datetime(zone);
    Ok(parser
        .parse(cron)?
        .find_next_occurrence(&now, false)?
        .timestamp())
}

/// Blank text is how an update removes a field.
fn unless_blank(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

impl Store {
    pub(crate) fn routines(&self) -> Vec<Routine> {
        let mut routines: Vec<Routine> = self.records("routines");
        routines.sort_by(|a, b| a.name.cmp(&b.name));
        routines
    }

    pub(crate) fn routine(&self, id: &Id) -> Result<Routine> {
        load(&self.routine_dir(id).join(RECORD), &format!("routine {id}"))
    }

    pub(super) fn create_routine(&self, fields: RoutineFields) -> Result<Routine> {
        self.save_routine(Routine::blank().with(fields)?)
    }

    pub(super) fn update_routine(&self, id: &Id, fields: RoutineFields) -> Result<Routine> {
        let _lock = self.lock()?;
        self.save_routine(self.routine(id)?.with(fields)?)
    }

    pub(super) fn delete_routine(&self, id: &Id) -> Result<Routine> {
        let _lock = self.lock()?;
        let routine = self.routine(id)?;
        fs_err::remove_dir_all(self.routine_dir(id))?;
        Ok(routine)
    }

    /// Any earlier token stops working.
    pub(super) fn create_webhook(&self, id: &Id) -> Result<String> {
        let _lock = self.lock()?;
        let token = secret::generate();
        self.save_routine(Routine {
            webhook: Some(token.clone()),
            ..self.routine(id)?
        })?;
        Ok(token)
    }

    pub(super) fn save_routine(&self, routine: Routine) -> Result<Routine> {
        save(&self.routine_dir(&routine.id).join(RECORD), &routine)?;
        Ok(routine)
    }

    fn routine_dir(&self, id: &Id) -> AbsPath {
        self.root.join(format!("routines/{id}"))
    }
}
