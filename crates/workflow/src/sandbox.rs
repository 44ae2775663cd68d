//! QuickJS with no modules, files or clock, and with limits on memory and time.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use rquickjs::context::EvalOptions;
use rquickjs::{CatchResultExt, CaughtError, Context, Ctx, Function, Object, Runtime};
use serde_json::{Value, json};
use tokio::sync::mpsc::Sender;

use crate::{Outcome, Request};

const MAX_MEMORY_MEBIBYTES: usize = 32;
const MAX_STACK_BYTES: usize = 512 << 10;
/// For the script's own work. The wait for its agents is free.
const MAX_RUNNING_TIME: Duration = Duration::from_secs(5);
const MAX_PARSING_TIME: Duration = Duration::from_millis(500);

pub(crate) struct Sandbox {
    context: Context,
    deadline: Rc<Cell<Instant>>,
}

impl Sandbox {
    pub(crate) fn new() -> Result<Self, String> {
        let runtime = Runtime::new().map_err(|error| error.to_string())?;
        runtime.set_memory_limit(MAX_MEMORY_MEBIBYTES << 20);
        runtime.set_max_stack_size(MAX_STACK_BYTES);
        let deadline = Rc::new(Cell::new(Instant::now() + MAX_PARSING_TIME));
        let watched = deadline.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() > watched.get())));
        Ok(Self {
            context: Context::full(&runtime).map_err(|error| error.to_string())?,
            deadline,
        })
    }

    /// `whole` is only compiled. `probe` is the same text, made to return `meta` at once.
    pub(crate) fn meta_of(&self, whole: &str, probe: &str) -> Result<String, String> {
        self.context.with(|ctx| {
            let read = || {
                let prelude: Object = ctx.eval(include_str!("prelude.js"))?;
                compile(&ctx, whole)?;
                let promise: rquickjs::Promise = compile(&ctx, probe)?.call(())?;
                prelude
                    .get::<_, Function>("stringify")?
                    .call((promise.finish::<rquickjs::Value>()?,))
            };
            read().catch(&ctx).map_err(describe)
        })
    }

    pub(crate) fn run(
        &self,
        body: &str,
        args: &Value,
        to_host: &Sender<Request>,
        from_host: &Receiver<(u32, Outcome)>,
    ) -> Result<(), String> {
        self.deadline.set(Instant::now() + MAX_RUNNING_TIME);
        let ended = self.context.with(|ctx| {
            let converse = || -> rquickjs::Result<Result<(), String>> {
                let prelude: Object = ctx.eval(include_str!("prelude.js"))?;
                let entry = |name: &str| prelude.get::<_, Function>(name);
                entry("start")?.call::<_, ()>((compile(&ctx, body)?, args.to_string()))?;
                let mut awaited = 0_usize;
                loop {
                    // A job fails only at a limit. Other exceptions reject a promise.
                    let was_cut_short = ctx.drain_jobs().is_err();
                    let requests: Vec<String> = entry("collect")?.call(())?;
                    if was_cut_short || self.is_overdue() {
                        return Ok(Err("out of memory".to_owned()));
                    }
                    let paused = Instant::now();
                    for request in requests {
                        let request = serde_json::from_str(&request)
                            .unwrap_or_else(|error| Request::Failed(format!("a value is not plain JSON: {error}")));
                        awaited += usize::from(matches!(request, Request::Agent { .. }));
                        match request {
                            Request::Failed(why) => return Ok(Err(why)),
                            Request::Returned(_) => return Ok(to_host.blocking_send(request).or(Ok(()))),
                            _ if to_host.blocking_send(request).is_err() => return Ok(Ok(())),
                            _ => {}
                        }
                    }
                    let Some(rest) = awaited.checked_sub(1) else {
                        return Ok(Err("it stopped with nothing to wait for: it ran out of memory, or awaits a promise that nothing settles".to_owned()));
                    };
                    let Ok((id, outcome)) = from_host.recv() else { return Ok(Ok(())) };
                    awaited = rest;
                    self.deadline.set(self.deadline.get() + paused.elapsed());
                    entry("settle")?.call::<_, ()>((id, json!(outcome).to_string()))?;
                }
            };
            converse().catch(&ctx).map_err(describe)?
        });
        ended.map_err(|why| match why {
            _ if self.is_overdue() => {
                format!(
                    "it computed for over {} seconds. Look for an endless loop",
                    MAX_RUNNING_TIME.as_secs()
                )
            }
            why if why.contains("out of memory") => {
                format!("{why}. A script has {MAX_MEMORY_MEBIBYTES} MiB")
            }
            why => why,
        })
    }

    fn is_overdue(&self) -> bool {
        Instant::now() > self.deadline.get()
    }
}

/// The wrapper shares the first line, so that errors give the script's own line numbers.
fn compile<'js>(ctx: &Ctx<'js>, body: &str) -> rquickjs::Result<Function<'js>> {
    let mut options = EvalOptions::default();
    options.filename = Some("script".to_owned());
    ctx.eval_with_options(format!("(async function () {{ {body}\n}})"), options)
}

fn describe(error: CaughtError) -> String {
    match error {
        // With no memory for an error, QuickJS throws null.
        CaughtError::Value(value) if value.is_null() => "out of memory".to_owned(),
        other => other
            .to_string()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
    }
}
