//! Which hooks are in force for one conversation.

use std::sync::{Arc, Mutex, MutexGuard};

use helve_config::Config;
use helve_hooks::Hooks;
use helve_protocol::{AbsPath, HookEvent, lock};
use helve_state::LiveSettings;
use helve_tool_api::HookSource;

pub(crate) struct ActiveHooks {
    session: Arc<SessionHooks>,
    scope: Scope,
}

enum Scope {
    /// What it adds holds for the whole session.
    Main,
    /// What it adds holds for it alone.
    Subagent(Mutex<Hooks>),
    /// A hook's own subagent, for which no hook fires.
    Deaf,
}

struct SessionHooks {
    settings: Arc<LiveSettings>,
    loaded: Mutex<Loaded>,
    /// The files that hooks have asked to have watched.
    watched: Mutex<Vec<AbsPath>>,
}

struct Loaded {
    from: Arc<Config>,
    hooks: Hooks,
}

impl ActiveHooks {
    pub(crate) fn new(settings: Arc<LiveSettings>, sources: Vec<HookSource>) -> Self {
        let config = settings.config();
        let mut hooks = Hooks::load(&config);
        for source in sources {
            hooks.add(source, &config);
        }
        let session = SessionHooks {
            settings,
            loaded: Mutex::new(Loaded {
                from: config,
                hooks,
            }),
            watched: Mutex::default(),
        };
        Self {
            session: Arc::new(session),
            scope: Scope::Main,
        }
    }

    pub(crate) fn for_subagent(&self, serves_hook: bool) -> Self {
        let scope = if serves_hook || self.serves_hook() {
            Scope::Deaf
        } else {
            Scope::Subagent(Mutex::default())
        };
        Self {
            session: self.session.clone(),
            scope,
        }
    }

    pub(crate) fn serves_hook(&self) -> bool {
        matches!(self.scope, Scope::Deaf)
    }

    pub(crate) fn listen(&self, event: HookEvent) -> bool {
        match &self.scope {
            Scope::Main => self.session.current().hooks.listens(event),
            Scope::Subagent(own) => {
                self.session.current().hooks.listens(event) || lock(own).listens(event)
            }
            Scope::Deaf => false,
        }
    }

    /// A copy, so that nothing is locked while they run.
    pub(crate) fn all(&self) -> Hooks {
        let mut hooks = self.session.current().hooks.clone();
        if let Scope::Subagent(own) = &self.scope {
            hooks.keep_added(&lock(own));
        }
        hooks
    }

    pub(crate) fn add(&self, source: HookSource) {
        let config = self.session.settings.config();
        match &self.scope {
            Scope::Main => self.session.current().hooks.add(source, &config),
            Scope::Subagent(own) => {
                let mut added = self.session.current().hooks.emptied();
                added.add(source, &config);
                lock(own).keep_added(&added);
            }
            Scope::Deaf => {}
        }
        self.session.settings.show_warnings();
    }

    pub(crate) fn watched(&self) -> Vec<AbsPath> {
        lock(&self.session.watched).clone()
    }

    pub(crate) fn watch(&self, paths: Vec<AbsPath>) {
        *lock(&self.session.watched) = paths;
    }
}

impl SessionHooks {
    fn current(&self) -> MutexGuard<'_, Loaded> {
        let config = self.settings.config();
        let mut loaded = lock(&self.loaded);
        if !Arc::ptr_eq(&loaded.from, &config) {
            let mut hooks = Hooks::load(&config);
            hooks.keep_added(&loaded.hooks);
            *loaded = Loaded {
                from: config,
                hooks,
            };
        }
        loaded
    }
}
