//! From a [`Setup`] to a main agent that is ready to run.

use std::sync::{Arc, Mutex};

use helve_config::Config;
use helve_hooks::Hooks;
use helve_protocol::{AbsPath, Env, Event, Uuid};
use helve_provider::{Model, Models};
use helve_tool_api::Workspace;
use helve_transcript::{Conversation, Entry, Origin, Store};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::agent::{Agent, Chosen, Role};
use crate::journal::Journal;
use crate::permissions::Permissions;
use crate::shared::{Settings, Shared};
use crate::{Conversing, Setup, StartError, keys};

pub(crate) fn open(
    setup: Setup,
) -> Result<(Arc<Agent>, UnboundedReceiver<Event>, Origin), StartError> {
    let config = setup.config.clone();
    let (places, store) = (config.places(), Store::new(config.places()));
    let (mut id, mut origin, mut conversation, mut writer) =
        (Uuid::new_v4(), Origin::New, Conversation::default(), None);
    if let Some(conversing) = &setup.conversing {
        let opened = store.open(&conversing.which, conversing.fork, conversing.session_id)?;
        opened
            .warnings
            .into_iter()
            .for_each(|warning| config.warn(warning));
        (id, origin, conversation) = (opened.id, opened.origin, opened.conversation);
        writer = conversing.persist.then_some(opened.writer);
        if let Some(writer) = writer.as_mut().filter(|_| origin == Origin::Forked) {
            // A copy can be resumed or rewound before anything is said in it. A failure shows at the next write.
            let _ = writer.flush();
        }
    }
    let transcript = writer.as_ref().map(|writer| writer.path().clone());
    setup.supervisor.cap_memory(&config.env);
    let workspace = Workspace {
        session_id: id,
        places: places.clone(),
        env: child_env(&config, id),
        supervisor: setup.supervisor.clone(),
        scratch_dir: scratch_dir(transcript.as_ref(), id, &config.env),
        attendance: setup.attendance,
        bare: setup.bare,
    };
    let permissions =
        Permissions::new(&setup, &workspace, conversation.mode).map_err(StartError::Mode)?;
    let mut hooks = Hooks::load(&config);
    setup
        .hooks
        .into_iter()
        .for_each(|source| hooks.add(source, &config));
    let secrets = keys::known(&config);
    let models = Models::new(
        config.env.clone(),
        config.settings().models.clone(),
        keys::helper(&config, &setup.supervisor, &secrets),
    );

    let (mut chosen, mut fallbacks) = (None, Vec::new());
    if let Some(conversing) = &setup.conversing {
        let model = choose_model(&models, conversing, &conversation)?;
        fallbacks = models.fallbacks(&conversing.fallback_models)?;
        let unpriced = [&model]
            .into_iter()
            .chain(&fallbacks)
            .find(|model| model.facts().price.is_none());
        if let Some(model) = unpriced.filter(|_| conversing.max_budget_usd.is_some()) {
            return Err(StartError::UnknownPrice(model.name().to_owned()));
        }
        chosen = Some(Chosen {
            model,
            options: conversing.request.clone(),
        });
    }
    let conversing = setup.conversing.unwrap_or_default();
    let (events, receiver) = unbounded_channel();
    let root = places.project.clone();
    let shared = Shared {
        workspace,
        tools: setup.tools,
        extensions: setup.extensions,
        models,
        secrets,
        fallbacks,
        max_budget_usd: conversing.max_budget_usd,
        can_ask: setup.can_ask || setup.answering_tool.is_some(),
        answering_tool: setup.answering_tool,
        transcript,
        events,
        settings: Mutex::new(Settings {
            config: config.clone(),
            hooks,
            permissions,
            frozen: Vec::new(),
        }),
        questions: Default::default(),
        tasks: Default::default(),
        spending: Default::default(),
        busy: Default::default(),
        detach: Default::default(),
        watched: Default::default(),
    };
    let max_turns = conversing
        .max_turns
        .or(config.env.parse("CLAUDE_CODE_MAX_TURNS"));
    let role = Role {
        system: conversing.system,
        filter: setup.main_tools,
        max_turns,
        ..Role::default()
    };
    let named_model = chosen
        .as_ref()
        .filter(|_| conversing.model.is_some())
        .map(|it| it.model.name().to_owned());
    let new_model = named_model.filter(|name| conversation.model.as_ref() != Some(name));
    let agent = Agent::new(
        Arc::new(shared),
        role,
        Journal::new(conversation, writer),
        chosen,
        root,
    );
    new_model
        .into_iter()
        .for_each(|name| agent.record(Entry::Model { name }));
    conversing
        .title
        .into_iter()
        .for_each(|title| agent.record(Entry::Title { title }));
    Ok((agent, receiver, origin))
}

/// A resumed session keeps a model that was chosen for it, as long as that is still to be had.
fn choose_model(
    models: &Models,
    conversing: &Conversing,
    resumed: &Conversation,
) -> Result<Model, StartError> {
    let earlier = resumed
        .model
        .as_deref()
        .filter(|_| conversing.model.is_none());
    let earlier = earlier.and_then(|name| models.resolve(Some(name)).ok());
    Ok(earlier.map_or_else(|| models.resolve(conversing.model.as_deref()), Ok)?)
}

/// Beside the transcript, or among the temporary files if nothing is to be kept.
fn scratch_dir(transcript: Option<&AbsPath>, id: Uuid, env: &Env) -> AbsPath {
    transcript
        .and_then(|path| AbsPath::new(path.with_extension("")))
        .unwrap_or_else(|| {
            let chosen = ["CLAUDE_CODE_TMPDIR", "TMPDIR"]
                .into_iter()
                .find_map(|name| AbsPath::new(env.get_os(name)?));
            // The session's id may have been chosen, and a shared folder needs a name that nobody can guess.
            let name = format!("helve-{:08x}-{}", id.as_fields().0, Uuid::new_v4().simple());
            chosen
                .unwrap_or_else(|| AbsPath::root().join("tmp"))
                .join(name)
        })
}

fn child_env(config: &Config, id: Uuid) -> Env {
    let mut env = config.env.clone();
    if env.is_on("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB") {
        let leads_to_keys = |name: &str| {
            name.ends_with("_CUSTOM_HEADERS") || name.ends_with("_APPLICATION_CREDENTIALS")
        };
        env.retain(|name| !keys::is_key_variable(name) && !leads_to_keys(name));
    }
    let bins = config
        .plugins()
        .iter()
        .map(|plugin| plugin.root.join("bin"))
        .filter(|bin| bin.is_dir());
    let bins: Vec<_> = bins.map(|bin| bin.to_path_buf()).collect();
    if !bins.is_empty()
        && let Ok(path) = std::env::join_paths(
            env.get_os("PATH")
                .into_iter()
                .flat_map(std::env::split_paths)
                .chain(bins),
        )
    {
        env.set("PATH", path);
    }
    env.set("CLAUDECODE", "1");
    env.set("CLAUDE_CODE_SESSION_ID", id.to_string());
    env
}
