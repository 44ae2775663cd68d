//! The session: its loop, its gate and compaction. It knows no one tool and no front end.
//!
//! A `session` takes commands and runs the main `actor`, one `turn` at a time. A turn asks the model
//! and sends each call through the `gate`. A tool reaches back in through `callbacks`.
//!
//! Imports run one way. Each row uses only those below it:
//!
//! 1. `session`
//! 2. `callbacks`
//! 3. `turn`, `subagent`, `report`
//! 4. `compaction`, `mentions`
//! 5. `gate`, `briefing`
//! 6. `actor`, which holds the parts
//! 7. `hooks`, `model`, `questions`, `queue`, `toolbox`, each with a lock of its own
//! 8. `keys`, `slips`, `system_prompt`

mod actor;
mod briefing;
mod callbacks;
mod compaction;
mod gate;
mod hooks;
mod keys;
mod mentions;
mod model;
mod questions;
mod queue;
mod report;
mod session;
mod slips;
mod subagent;
mod system_prompt;
mod toolbox;
mod turn;

pub use keys::add_known_keys;
pub use model::{ModelClient, NewModelClient};
pub use session::{ConversationSetup, Explanation, LogSource, Setup, StartError, explain, start};
pub use system_prompt::SystemPrompt;
