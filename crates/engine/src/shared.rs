//! What all the agents of one session have in common.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use helve_config::Config;
use helve_hooks::Hooks;
use helve_protocol::{AbsPath, Event, ModelInfo, Reply, Secrets, Spending, Usage, total_cost};
use helve_provider::{Model, Models, RequestOptions};
use helve_tool_api::{AnyTool, CancellationToken, Extension, Workspace};
use tokio::sync::mpsc::UnboundedSender;

use crate::lock;
use crate::permissions::Permissions;
use crate::questions::Questions;
use crate::tasks::Tasks;

pub(crate) struct Shared {
    pub workspace: Workspace,
    pub tools: Vec<AnyTool>,
    pub extensions: Vec<Arc<dyn Extension>>,
    pub models: Models,
    pub secrets: Secrets,
    pub fallbacks: Vec<Model>,
    pub max_budget_usd: Option<f64>,
    pub can_ask: bool,
    pub answering_tool: Option<String>,
    /// `None` if nothing is saved.
    pub transcript: Option<AbsPath>,
    pub events: UnboundedSender<Event>,
    pub settings: Mutex<Settings>,
    pub questions: Questions,
    pub tasks: Tasks,
    /// Whether the main conversation is in a turn.
    pub busy: tokio::sync::watch::Sender<bool>,
    pub spending: Mutex<BTreeMap<String, Spending>>,
    /// Fires when the user wants the running calls to go on in the background, and is then replaced.
    pub detach: Mutex<CancellationToken>,
    /// The files that hooks have asked to have watched.
    pub watched: Mutex<Vec<AbsPath>>,
}

/// What changes when a settings file does.
pub(crate) struct Settings {
    pub config: Arc<Config>,
    pub hooks: Hooks,
    pub permissions: Permissions,
    /// Files whose changes a hook has refused.
    pub frozen: Vec<AbsPath>,
}

impl Shared {
    pub(crate) fn send(&self, event: Event) {
        let _ = self.events.send(event);
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        lock(&self.settings).config.clone()
    }

    pub(crate) fn show_warnings(&self) {
        self.config()
            .take_warnings()
            .into_iter()
            .for_each(|warning| self.send(Event::warning(warning)));
    }

    /// Reads the settings files again. If that fails, what was in force stays in force.
    pub(crate) fn reload(&self) {
        let mut settings = lock(&self.settings);
        match settings.config.reload(&settings.frozen) {
            Ok(config) => {
                let mut hooks = Hooks::load(&config);
                hooks.keep_added(&settings.hooks);
                settings.permissions.rebuild(&config);
                self.models.reconfigure(config.settings().models.clone());
                crate::keys::add_known(&config, &self.secrets);
                (settings.config, settings.hooks) = (Arc::new(config), hooks);
            }
            Err(error) => settings
                .config
                .warn(format!("{error}. The earlier settings stay in force.")),
        }
        drop(settings);
        self.show_warnings();
    }

    /// `asked` lists the models that may have given `reply`.
    pub(crate) fn spend(&self, reply: &Reply, asked: &[Model], options: &RequestOptions) {
        let Some(model) = asked.iter().find(|model| model.name() == reply.model) else {
            return;
        };
        let unspent = || Spending {
            model: describe(model, options),
            usage: Usage::default(),
            cost_usd: Some(0.0),
        };
        let mut spending = lock(&self.spending);
        let spent = spending.entry(reply.model.clone()).or_insert_with(unspent);
        spent.usage += reply.usage;
        spent.cost_usd = spent
            .cost_usd
            .zip(reply.cost_usd)
            .map(|(before, more)| before + more);
    }

    /// The budget, if it is spent. A cost that is not known counts as over it.
    pub(crate) fn spent_budget(&self) -> Option<f64> {
        self.max_budget_usd
            .filter(|&budget| total_cost(&lock(&self.spending)).is_none_or(|cost| cost >= budget))
    }
}

pub(crate) fn describe(model: &Model, options: &RequestOptions) -> ModelInfo {
    ModelInfo {
        name: model.name().to_owned(),
        key_source: model.key_source().to_owned(),
        effort: model.effort(options).map(|effort| effort.to_string()),
        context_window: model.facts().context_window,
        max_output_tokens: model.output_limit(options),
        sees_pictures: model.facts().vision,
        reads_pdf: model.facts().vision && model.facts().pdf,
        searches_web: model.searches_web(),
    }
}
