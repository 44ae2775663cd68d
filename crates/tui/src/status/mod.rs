//! Where the session stands, as the footer and the user's `statusLine` show it.

mod line;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use helve_protocol::{
    AbsPath, ModelInfo, PermissionMode, SessionView, Spending, TaskInfo, TaskKind, Usage, Uuid,
    total_cost,
};
pub(crate) use line::StatusLine;

use crate::text::style::{ACCENT, BAD, DIM, GOOD, SPECIAL, WARNING};
use crate::text::{Line, format};

pub(crate) struct Status {
    /// `None` until the session has started.
    pub id: Option<Uuid>,
    pub root: AbsPath,
    pub transcript: Option<AbsPath>,
    pub title: Option<String>,
    pub model: Option<ModelInfo>,
    pub mode: PermissionMode,
    pub may_bypass: bool,
    pub added_dirs: Vec<String>,
    pub context_tokens: u64,
    pub last_usage: Option<Usage>,
    pub spending: BTreeMap<String, Spending>,
    /// What the running turn has cost, which `spending` does not hold yet.
    pub turn_cost: f64,
    pub tasks: Vec<TaskInfo>,
    pub lines_added: usize,
    pub lines_removed: usize,
    pub api_duration: Duration,
    pub started: Instant,
}

impl Status {
    pub(crate) fn new(root: AbsPath) -> Self {
        let (id, transcript, title, model, mode, may_bypass, added_dirs, context_tokens) =
            Default::default();
        let (last_usage, spending, turn_cost, tasks, lines_added, lines_removed, api_duration) =
            Default::default();
        Self {
            id,
            root,
            transcript,
            title,
            model,
            mode,
            may_bypass,
            added_dirs,
            context_tokens,
            last_usage,
            spending,
            turn_cost,
            tasks,
            lines_added,
            lines_removed,
            api_duration,
            started: Instant::now(),
        }
    }

    /// Takes all that is the session's to say from its view.
    pub(crate) fn follow(&mut self, view: &SessionView) {
        if let Some(info) = &view.info {
            self.id = Some(info.id);
            self.root.clone_from(&info.project);
            self.transcript.clone_from(&info.transcript);
            self.title.clone_from(&info.title);
            self.model.clone_from(&info.model);
            self.mode = info.mode;
            self.may_bypass = info.may_bypass;
        }
        self.context_tokens = view.context_tokens;
        self.last_usage = view.last_usage;
        self.spending.clone_from(&view.spending);
        self.turn_cost = view.turn.as_ref().map_or(0.0, |turn| turn.cost_usd);
        self.tasks.clone_from(&view.tasks);
    }

    /// The mode after this one for Shift+Tab.
    pub(crate) fn next_mode(&self) -> PermissionMode {
        match self.mode {
            PermissionMode::Default => PermissionMode::AcceptEdits,
            PermissionMode::AcceptEdits => PermissionMode::Plan,
            PermissionMode::Plan if self.may_bypass => PermissionMode::BypassPermissions,
            _ => PermissionMode::Default,
        }
    }

    /// Those that the user would miss.
    pub(crate) fn running_tasks(&self) -> impl Iterator<Item = &TaskInfo> {
        self.tasks.iter().filter(|task| task.kind != TaskKind::Hook)
    }

    fn cost(&self) -> Option<f64> {
        total_cost(&self.spending).map(|cost| cost + self.turn_cost)
    }

    /// In a narrow window, it takes a second row.
    pub(crate) fn footer(&self, has_stash: bool, width: usize) -> Vec<Line> {
        let (mode, style) = match self.mode {
            PermissionMode::Default => ("manual", DIM),
            PermissionMode::AcceptEdits => ("accept edits", GOOD),
            PermissionMode::Plan => ("plan", ACCENT),
            PermissionMode::Auto => ("auto", SPECIAL),
            PermissionMode::DontAsk => ("don't ask", WARNING),
            PermissionMode::BypassPermissions => ("bypass permissions", BAD),
        };
        let mut parts = vec![Line::new(mode, style)];
        if let Some(model) = &self.model {
            let effort = model
                .effort
                .as_ref()
                .map(|effort| format!(" ({effort})"))
                .unwrap_or_default();
            let used = format::percent(self.context_tokens, model.context_window);
            parts.push(Line::dim(format!("{}{effort}", model.name)));
            parts.push(Line::new(
                format!("{used}% context"),
                if used >= 80 { WARNING } else { DIM },
            ));
        }
        parts.extend(
            self.cost()
                .filter(|&cost| cost > 0.0)
                .map(|cost| Line::dim(format!("${cost:.2}"))),
        );
        let tasks = Some(self.running_tasks().count()).filter(|&count| count > 0);
        parts.extend(tasks.map(|count| Line::new(format::count(count, "task"), ACCENT)));
        parts.extend(has_stash.then(|| Line::dim("draft stashed")));

        let mut rows: Vec<Line> = Vec::new();
        for part in parts {
            match rows
                .last_mut()
                .filter(|row| row.width() + 3 + part.width() <= width)
            {
                Some(row) => *row = std::mem::take(row).and(" · ", DIM).then(part),
                None => rows.push(Line::plain("  ").then(part)),
            }
        }
        rows
    }
}
