//! Saved prompts, and when each is next due.

use croner::parser::{CronParser, Seconds, Year};
use helve_protocol::AbsPath;
use helve_tool_api::clip;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{RECORD, Store, load, save};
use crate::api::{Id, Refusal, Result, RoutineFields, secret};

const MAX_ROUTINE_BYTES: usize = 256 << 10;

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
        let zone = self
            .timezone
            .as_deref()
            .map_or_else(|| Ok(TimeZone::system()), TimeZone::get);
        let zone = zone.map_err(Refusal::invalid)?;
        let by_cron = self.cron.as_deref().map(|cron| {
            let parser = CronParser::builder()
                .seconds(Seconds::Disallowed)
                .year(Year::Disallowed)
                .sloppy_ranges(true);
            let next = parser
                .build()
                .parse(cron)
                .and_then(|it| it.find_next_occurrence(&now.to_zoned_datetime(zone), false));
            next.map_err(|error| {
                Refusal::invalid(format!(
                    "`{}` is no usable schedule: {error}",
                    clip(cron, 100)
                ))
            })
        });
        let times = [
            by_cron.transpose()?.map(|time| time.timestamp()),
            self.run_at.filter(|&time| time > now),
        ];
        Ok(times.into_iter().flatten().min().filter(|_| self.enabled))
    }

    fn with(self, fields: RoutineFields) -> Result<Self> {
        let now = Timestamp::now();
        if fields.run_at.is_some_and(|time| time <= now) {
            return Err(Refusal::invalid(format!(
                "`run_at` has passed: it is now {now:.0}."
            )));
        }
        let unless_empty =
            |new: Option<String>, old| new.or(old).filter(|text: &String| !text.trim().is_empty());
        let mut routine = Self {
            name: fields.name.unwrap_or(self.name),
            prompt: fields.prompt.unwrap_or(self.prompt),
            repository: fields
                .repository
                .unwrap_or(self.repository)
                .trim()
                .to_owned(),
            allowed_tools: fields.allowed_tools.unwrap_or(self.allowed_tools),
            cron: unless_empty(fields.cron, self.cron),
            timezone: unless_empty(fields.timezone, self.timezone),
            model: unless_empty(fields.model, self.model),
            run_at: fields.run_at.or(self.run_at),
            enabled: fields.enabled.unwrap_or(self.enabled),
            ..self
        };
        if routine.prompt.trim().is_empty() {
            return Err(Refusal::invalid("A routine needs a `prompt`."));
        } else if routine.repository.starts_with('-')
            || !(routine.repository.starts_with('/') || routine.repository.contains(':'))
        {
            return Err(Refusal::invalid(
                "`repository` must be a git address or an absolute path.",
            ));
        } else if json!(routine).to_string().len() > MAX_ROUTINE_BYTES {
            return Err(Refusal::too_large("The routine", MAX_ROUTINE_BYTES));
        } else if routine.name.trim().is_empty() {
            routine.name =
                clip(routine.prompt.trim().lines().next().unwrap_or_default(), 60).to_owned();
        }
        routine.next_run = routine.next_after(now)?;
        Ok(routine)
    }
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
        let (name, prompt, repository, allowed_tools) = Default::default();
        let (cron, timezone, run_at, model, next_run, webhook) = Default::default();
        let (id, enabled) = (Id::random(), true);
        let blank = Routine {
            id,
            name,
            prompt,
            repository,
            allowed_tools,
            cron,
            timezone,
            run_at,
            model,
            enabled,
            next_run,
            webhook,
        };
        self.save_routine(blank.with(fields)?)
    }

    pub(super) fn update_routine(&self, id: &Id, fields: RoutineFields) -> Result<Routine> {
        let _lock = self.lock()?;
        self.save_routine(self.routine(id)?.with(fields)?)
    }

    pub(super) fn delete_routine(&self, id: &Id) -> Result<Routine> {
        let (_lock, routine) = (self.lock()?, self.routine(id)?);
        fs_err::remove_dir_all(self.routine_dir(id))?;
        Ok(routine)
    }

    /// Any earlier token stops working.
    pub(super) fn create_webhook(&self, id: &Id) -> Result<String> {
        let (_lock, token) = (self.lock()?, secret());
        self.save_routine(Routine {
            webhook: Some(token.clone()),
            ..self.routine(id)?
        })?;
        Ok(token)
    }

    pub(super) fn save_routine(&self, routine: Routine) -> Result<Routine> {
        save(&self.routine_dir(&routine.id).join(RECORD), &routine).map(|()| routine)
    }

    fn routine_dir(&self, id: &Id) -> AbsPath {
        self.root.join(format!("routines/{id}"))
    }
}
