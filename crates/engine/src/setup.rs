//! What a session is started with.

use std::sync::Arc;

use helve_config::Config;
use helve_process::Supervisor;
use helve_protocol::{AbsPath, PermissionMode, Uuid};
use helve_provider::{RequestOptions, SetupError};
use helve_tool_api::{AnyTool, Attendance, Extension, HookSource, ToolFilter};
use helve_transcript::{StoreError, Which};

pub struct Setup {
    pub config: Arc<Config>,
    pub supervisor: Supervisor,
    pub attendance: Attendance,
    /// Whether the front end answers questions. If not, a call that would ask is refused.
    pub can_ask: bool,
    /// A tool that answers questions in the front end's stead.
    pub answering_tool: Option<String>,
    pub bare: bool,
    pub tools: Vec<AnyTool>,
    /// Limits the main conversation's tools, and not its subagents'.
    pub main_tools: ToolFilter,
    pub extensions: Vec<Arc<dyn Extension>>,
    pub hooks: Vec<HookSource>,
    /// `None` leaves it to the resumed session, and then to settings.
    pub mode: Option<PermissionMode>,
    /// Whether the mode may later be changed to `bypassPermissions`.
    pub may_bypass: bool,
    /// Files and folders, beyond the settings, that steer the session and so are never written unasked.
    pub protected: Vec<AbsPath>,
    /// Folders that may be read without asking, such as those of skills.
    pub readable: Vec<AbsPath>,
    /// `None` makes a session that has no model and no transcript, and only runs calls.
    pub conversing: Option<Conversing>,
}

#[derive(Clone, Debug)]
pub struct Conversing {
    pub which: Which,
    pub fork: bool,
    pub session_id: Option<Uuid>,
    pub persist: bool,
    pub title: Option<String>,
    pub model: Option<String>,
    pub fallback_models: Vec<String>,
    pub request: RequestOptions,
    pub system: crate::SystemPrompt,
    pub max_turns: Option<u32>,
    pub max_budget_usd: Option<f64>,
    /// The matcher subject for Setup hooks, if they are to run.
    pub setup_trigger: Option<&'static str>,
    /// It takes the place of a conversation that the user has cleared.
    pub is_after_clear: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Model(#[from] SetupError),
    #[error(transparent)]
    Transcript(#[from] StoreError),
    #[error("{0}")]
    Mode(String),
    #[error("{0}")]
    Call(String),
    #[error(
        "the price of {0} is unknown, so a budget cannot be kept; give its `price` under `models` in settings"
    )]
    UnknownPrice(String),
}

impl Setup {
    /// A session with no tools, in which nobody can be asked.
    pub fn new(config: Arc<Config>, supervisor: Supervisor) -> Self {
        Self {
            config,
            supervisor,
            attendance: Attendance::Nobody,
            can_ask: false,
            answering_tool: None,
            bare: false,
            tools: Vec::new(),
            main_tools: ToolFilter::default(),
            extensions: Vec::new(),
            hooks: Vec::new(),
            mode: None,
            may_bypass: false,
            protected: Vec::new(),
            readable: Vec::new(),
            conversing: None,
        }
    }
}

impl Default for Conversing {
    fn default() -> Self {
        Self {
            which: Which::New,
            fork: false,
            session_id: None,
            persist: true,
            title: None,
            model: None,
            fallback_models: Vec::new(),
            request: RequestOptions::default(),
            system: crate::SystemPrompt::default(),
            max_turns: None,
            max_budget_usd: None,
            setup_trigger: None,
            is_after_clear: false,
        }
    }
}
