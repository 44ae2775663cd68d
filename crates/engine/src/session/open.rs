//! From a [`Setup`] to a main conversation that is ready to run.

use std::sync::{Arc, Mutex};

use helve_config::Config;
use helve_protocol::{AbsPath, Broadcast, Env, SetupTrigger, StartSource, Uuid};
use helve_provider::{Model, Models, SetupError};
use helve_state::{AgentState, Log};
use helve_tool_api::{Attendance, Workspace};
use helve_transcript::{Entry, Origin, Restored, Storage, Store, Unfinished};

use super::{ConversationSetup, LogSource, Setup, StartError};
use crate::actor::{Actor, CurrentPrompt, Denials, Detach, InstructionsInForce, Parts, Shared};
use crate::hooks::ActiveHooks;
use crate::model::{Chosen, ModelChoice, ModelPool};
use crate::questions::Questions;
use crate::queue::Queue;
use crate::toolbox::Toolbox;
use crate::{callbacks, keys};

pub(super) struct OpenSession {
    pub main: Actor,
    pub broadcast: Arc<Broadcast>,
    /// `None` in a session that only runs calls.
    pub source: Option<StartSource>,
    pub setup_trigger: Option<SetupTrigger>,
    pub unfinished: Unfinished,
}

struct OpenLog {
    id: Uuid,
    origin: Origin,
    restored: Restored,
    storage: Option<Box<dyn Storage>>,
}

pub(super) fn open(mut setup: Setup) -> Result<OpenSession, StartError> {
    let config = setup.config.clone();
    let converses = setup.conversation.is_some();
    let mut conversation = setup.conversation.take().unwrap_or_default();
    let OpenLog {
        id,
        origin,
        restored,
        storage,
    } = if converses {
        open_log(std::mem::take(&mut conversation.log), &config)?
    } else {
        OpenLog {
            id: Uuid::new_v4(),
            origin: Origin::New,
            restored: Restored::default(),
            storage: None,
        }
    };
    let transcript = storage.as_ref().and_then(|storage| storage.path()).cloned();
    let earlier_model = restored.conversation.model.clone();
    setup.permissions.resumed_mode = restored.conversation.mode;
    setup
        .permissions
        .readable
        .extend_from_slice(&setup.kit.readable);
    setup.supervisor.cap_memory(&config.env);

    let secrets = setup.secrets.clone();
    keys::add_known_keys(&config, &secrets);
    let broadcast = Arc::new(Broadcast::new(restored.history));
    let log = Log::new(
        restored.conversation,
        restored.narrator,
        storage,
        broadcast.clone(),
        secrets.clone(),
    );
    let workspace = workspace(&setup, id, transcript.as_ref());
    let state = AgentState::new(workspace, config.clone(), log, &setup.permissions)?;

    let key_helper = keys::helper(&config, &setup.supervisor, &secrets);
    let mut pool = ModelPool {
        models: Models::new(
            config.env.clone(),
            config.settings().models.clone(),
            key_helper,
        ),
        fallbacks: Vec::new(),
        budget_usd: conversation.max_budget_usd,
        earlier_cost_usd: restored.cost_usd,
        new_client: setup.new_model_client,
        secrets,
        spending: Mutex::default(),
    };
    let mut chosen = None;
    if converses {
        let model = choose_model(&pool, &conversation, earlier_model.as_deref())?;
        pool.fallbacks = pool.models.fallbacks(&conversation.fallback_models)?;
        check_prices(&model, &pool)?;
        if conversation.model.is_some() && earlier_model.as_deref() != Some(model.name()) {
            state.log.append(Entry::Model {
                name: model.name().to_owned(),
            });
        }
        chosen = Some(Chosen {
            model,
            options: conversation.request,
        });
    }
    if let Some(title) = conversation.title {
        state.log.append(Entry::Title { title });
    }

    let shared = Shared {
        kit: setup.kit,
        queue: Queue::new(state.log.clone(), restored.prompt_ids),
        questions: Questions::new(state.log.clone()),
        can_ask: setup.can_ask || setup.answering_tool.is_some(),
        answering_tool: setup.answering_tool,
        transcript,
        current_prompt: CurrentPrompt::default(),
        detach: Detach::default(),
    };
    let is_lone_call = setup.attendance == Attendance::Nobody;
    let main = callbacks::assemble(Parts {
        shared: Arc::new(shared),
        model: ModelChoice::new(
            Arc::new(pool),
            state.permissions.clone(),
            chosen,
            is_lone_call,
        ),
        toolbox: Toolbox::new(setup.main_tools, conversation.system),
        hooks: ActiveHooks::new(state.session.settings.clone(), setup.hooks),
        instructions: Some(InstructionsInForce::default()),
        denials: Denials::default(),
        max_turns: conversation
            .max_turns
            .or(config.env.parse("CLAUDE_CODE_MAX_TURNS")),
        state: Arc::new(state),
    });
    let source = match origin {
        Origin::New if conversation.is_after_clear => StartSource::Clear,
        Origin::New => StartSource::Startup,
        Origin::Resumed => StartSource::Resume,
        Origin::Forked => StartSource::Fork,
    };
    Ok(OpenSession {
        main,
        broadcast,
        source: converses.then_some(source),
        setup_trigger: conversation.setup_trigger,
        unfinished: restored.unfinished,
    })
}

fn open_log(source: LogSource, config: &Config) -> Result<OpenLog, StartError> {
    match source {
        LogSource::Given {
            id,
            restored,
            storage,
        } => Ok(OpenLog {
            id,
            origin: if restored.is_some() {
                Origin::Resumed
            } else {
                Origin::New
            },
            restored: restored.map(|restored| *restored).unwrap_or_default(),
            storage: Some(storage),
        }),
        LogSource::File {
            which,
            fork,
            new_id,
            persist,
        } => {
            let mut opened = Store::new(config.places()).open(&which, fork, new_id)?;
            for warning in opened.warnings {
                config.warn(warning);
            }
            // A copy can be resumed or rewound before anything is said in it.
            if persist
                && opened.origin == Origin::Forked
                && let Err(error) = opened.writer.save()
            {
                tracing::debug!(
                    "the copy is not saved yet, as the next entry will report: {error}"
                );
            }
            Ok(OpenLog {
                id: opened.id,
                origin: opened.origin,
                restored: opened.restored,
                storage: if persist {
                    Some(Box::new(opened.writer))
                } else {
                    None
                },
            })
        }
    }
}

/// A resumed session keeps a model that was chosen for it, as long as that is still to be had.
fn choose_model(
    pool: &ModelPool,
    conversation: &ConversationSetup,
    earlier: Option<&str>,
) -> Result<Model, SetupError> {
    if conversation.model.is_none() && earlier.is_some() {
        match pool.resolve(earlier) {
            Ok(model) => return Ok(model),
            Err(error) => tracing::warn!("the conversation's own model cannot be had: {error}"),
        }
    }
    pool.resolve(conversation.model.as_deref())
}

fn check_prices(model: &Model, pool: &ModelPool) -> Result<(), StartError> {
    if pool.budget_usd.is_none() {
        return Ok(());
    }
    let mut models = [model].into_iter().chain(&pool.fallbacks);
    match models.find(|model| model.facts().price.is_none()) {
        Some(unpriced) => Err(StartError::UnknownPrice(unpriced.name().to_owned())),
        None => Ok(()),
    }
}

fn workspace(setup: &Setup, id: Uuid, transcript: Option<&AbsPath>) -> Workspace {
    Workspace {
        session_id: id,
        places: setup.config.places().clone(),
        env: child_env(&setup.config, id),
        secrets: setup.secrets.clone(),
        supervisor: setup.supervisor.clone(),
        scratch_dir: scratch_dir(transcript, id, &setup.config.env),
        attendance: setup.attendance,
        bare: setup.bare,
    }
}

/// Beside the transcript, or among the temporary files if nothing is to be kept.
fn scratch_dir(transcript: Option<&AbsPath>, id: Uuid, env: &Env) -> AbsPath {
    if let Some(beside) = transcript.and_then(|path| AbsPath::new(path.with_extension(""))) {
        return beside;
    }
    let chosen = ["CLAUDE_CODE_TMPDIR", "TMPDIR"]
        .into_iter()
        .find_map(|name| AbsPath::new(env.get_os(name)?));
    // The session's id may have been chosen, and a shared folder needs a name that nobody can guess.
    let name = format!("helve-{:08x}-{}", id.as_fields().0, Uuid::new_v4().simple());
    chosen
        .unwrap_or_else(|| AbsPath::root().join("tmp"))
        .join(name)
}

fn child_env(config: &Config, id: Uuid) -> Env {
    let mut env = config.env.clone();
    if env.is_on("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB") {
        let leads_to_keys = |name: &str| {
            name.ends_with("_CUSTOM_HEADERS") || name.ends_with("_APPLICATION_CREDENTIALS")
        };
        env.retain(|name| !keys::is_key_variable(name) && !leads_to_keys(name));
    }
    let plugin_bins: Vec<_> = config
        .plugins()
        .iter()
        .map(|plugin| plugin.root.join("bin").to_path_buf())
        .filter(|bin| bin.is_dir())
        .collect();
    if !plugin_bins.is_empty() {
        let usual = env
            .get_os("PATH")
            .into_iter()
            .flat_map(std::env::split_paths);
        match std::env::join_paths(usual.chain(plugin_bins)) {
            Ok(path) => env.set("PATH", path),
            Err(error) => tracing::warn!("plugins' programs are not on the PATH: {error}"),
        }
    }
    env.set("CLAUDECODE", "1");
    env.set("CLAUDE_CODE_SESSION_ID", id.to_string());
    env
}
