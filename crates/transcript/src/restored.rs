//! All that a log says of a session that is no longer running.

use std::collections::HashSet;

use helve_protocol::{AbsPath, Dequeued, Input, SessionView, Tail, TaskInfo, Uuid, total_cost};

use crate::{Conversation, Entry, Narrator};

/// What applying a log's entries in order gives.
#[derive(Clone, Debug, Default)]
pub struct Restored {
    pub conversation: Conversation,
    pub narrator: Narrator,
    /// The end of what clients were shown.
    pub history: Tail,
    pub unfinished: Unfinished,
    /// The prompts that have joined the conversation.
    pub prompt_ids: HashSet<Uuid>,
    /// As far as prices were known.
    pub cost_usd: f64,
}

/// What was waiting or running when the log ended.
#[derive(Clone, Debug, Default)]
pub struct Unfinished {
    pub queue: Vec<Input>,
    pub news: Vec<String>,
    pub tasks: Vec<TaskInfo>,
    /// Those about the last reply's calls.
    pub questions: Vec<WaitingQuestion>,
    /// The last reply's calls that began to run.
    pub started_calls: HashSet<String>,
}

#[derive(Clone, Debug)]
pub struct WaitingQuestion {
    pub id: u64,
    pub call_id: String,
    pub cwd: AbsPath,
}

impl Restored {
    pub fn apply(&mut self, entry: Entry) {
        if let Some(event) = self.narrator.event(&entry)
            && SessionView::is_history(&event)
        {
            self.history.push(event);
        }
        match &entry {
            Entry::Prompt { id, .. } => {
                self.prompt_ids.insert(*id);
            }
            Entry::Reply {
                receipt: Some(receipt),
                ..
            } => {
                self.cost_usd += receipt.cost_usd.unwrap_or(0.0);
            }
            Entry::Cost { total_usd } => self.cost_usd = *total_usd,
            // A turn's own sum also has its subagents and side requests.
            Entry::TurnEnded { summary } => {
                if let Some(cost) = total_cost(&summary.spending) {
                    self.cost_usd = summary.earlier_cost_usd + cost;
                }
            }
            _ => {}
        }
        self.unfinished.apply(&entry);
        self.conversation.apply(entry);
    }
}

impl Unfinished {
    fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Queued { input } => self.queue.push(input.clone()),
            // A prompt that was only taken is still owed: the kill may have come during its hooks.
            Entry::Dequeued {
                id,
                why: Dequeued::Taken,
            } => {
                self.queue
                    .retain(|input| input.id() != *id || matches!(input, Input::Prompt(_)));
            }
            Entry::Dequeued { id, .. } | Entry::Prompt { id, .. } => {
                self.queue.retain(|input| input.id() != *id);
            }
            Entry::Reply { .. } => {
                self.started_calls.clear();
                self.questions.clear();
            }
            Entry::CallStarted { id, .. } => {
                self.started_calls.insert(id.clone());
            }
            Entry::News { text } => self.news.push(text.clone()),
            Entry::Note {
                delivers_news: true,
                ..
            } => self.news.clear(),
            Entry::Asked { question, cwd } if question.agent.is_none() => {
                self.questions.push(WaitingQuestion {
                    id: question.id,
                    call_id: question.call.id.clone(),
                    cwd: cwd.clone(),
                });
            }
            Entry::Settled { question } => self.questions.retain(|asked| asked.id != *question),
            Entry::TaskStarted { task } => self.tasks.push(task.clone()),
            Entry::TaskEnded {
                task,
                summary,
                is_news,
                ..
            } => {
                self.tasks.retain(|running| running.id != task.id);
                if *is_news {
                    self.news.push(summary.clone());
                }
            }
            _ => {}
        }
    }
}
