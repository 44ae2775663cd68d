use futures_util::future::BoxFuture;
use helve_protocol::TaskStatus;
use tokio_util::sync::CancellationToken;

pub type TaskWork = Box<dyn FnOnce(TaskLink) -> BoxFuture<'static, TaskEnd> + Send>;

/// A running task's link to its session.
pub struct TaskLink {
    /// The task must end soon after this fires.
    pub stop: CancellationToken,
    /// Sends text to the model's inbox.
    pub report: Box<dyn Fn(String) + Send + Sync>,
}

#[derive(Clone, Debug)]
pub struct TaskEnd {
    pub status: TaskStatus,
    /// What the model is told. If empty, it is told nothing.
    pub summary: String,
    /// Whether an idle session starts a turn for it.
    pub wakes: bool,
}

impl TaskEnd {
    pub fn new(status: TaskStatus, summary: String) -> Self {
        Self {
            status,
            summary,
            wakes: true,
        }
    }
}
