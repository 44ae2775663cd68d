//! One conversation's way to its models.

use std::collections::HashMap;
use std::time::Duration;

use helve_protocol::{Reply, StreamEvent};

use crate::body::History;
use crate::concession::RequestDowngrade;
use crate::error::remedy;
use crate::exchange::exchange;
use crate::failure::{Failure, Fault};
use crate::retry::Retries;
use crate::{Model, ProviderError, Remedy, Request};

/// Keeps the conversation's encoded history between requests, so make one for each conversation.
#[derive(Default)]
pub struct Client {
    history: History,
    /// By model name.
    concessions: HashMap<String, Vec<RequestDowngrade>>,
}

/// A `Retry` or a `Fallback` voids whatever was streamed before it.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Stream(StreamEvent),
    Retry {
        attempt: u32,
        max_retries: u32,
        delay: Duration,
        status: Option<u16>,
        kind: &'static str,
        /// One plain line.
        cause: String,
    },
    Fallback {
        from: String,
        to: String,
    },
    /// Something that the user should know of a request that goes on.
    Warning(String),
}

pub(crate) type Listener<'a> = dyn FnMut(Progress) + Send + 'a;

impl Client {
    /// Asks the first of `models`, and the others in turn if it is not to be had. Drop the future to cancel.
    pub async fn complete(
        &mut self,
        models: &[Model],
        request: Request<'_>,
        on: &mut (dyn FnMut(Progress) + Send),
    ) -> Result<Reply, ProviderError> {
        let (mut model, rest) = models.split_first().ok_or_else(ProviderError::no_model)?;
        let first = model.name();
        let mut fallbacks = rest.iter().filter(|fallback| fallback.name() != first);
        loop {
            let fallback = fallbacks.next();
            let mut retries = Retries::new(model.env(), fallback.is_some());
            let failure = match self.ask(model, request, &mut retries, on).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let unavailable =
                remedy(failure.fault) == Remedy::TryLater || failure.fault == Fault::NoSuchModel;
            let Some(fallback) = fallback.filter(|_| unavailable) else {
                return Err(ProviderError::new(model, &failure, retries.made));
            };
            on(Progress::Fallback {
                from: model.name().to_owned(),
                to: fallback.name().to_owned(),
            });
            model = fallback;
        }
    }

    async fn ask(
        &mut self,
        model: &Model,
        request: Request<'_>,
        retries: &mut Retries,
        on: &mut Listener<'_>,
    ) -> Result<Reply, Failure> {
        // A concession is remembered only once it has worked, since its words may have matched by chance.
        let mut concessions = self
            .concessions
            .get(model.name())
            .cloned()
            .unwrap_or_default();
        let mut may_renew_key = true;
        let mut attempt = 0;
        loop {
            let body = self.history.body(model, request, &concessions)?;
            let failure = match exchange(model, request, body, on).await {
                Ok(reply) => {
                    concessions
                        .retain(|&concession| concession != RequestDowngrade::ForgetThinking);
                    self.concessions
                        .insert(model.name().to_owned(), concessions);
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            tracing::debug!(model = model.name(), "{}", failure.cause());

            if failure.fault == Fault::BadKey
                && let Some(key) = &model.provider().key
                && std::mem::take(&mut may_renew_key)
                && key.renew().await
            {
                continue;
            }
            let (delay, cause) =
                match RequestDowngrade::answering(&failure, model.provider().api, &concessions) {
                    Some(concession) => {
                        concessions.push(concession);
                        (Duration::ZERO, concession.explanation().to_owned())
                    }
                    None => match retries.after(&failure) {
                        Some(delay) => (delay, failure.cause()),
                        None => return Err(failure),
                    },
                };
            attempt += 1;
            // Concessions are announced as retries, but do not use them up.
            let max_retries = retries.limit.saturating_add(attempt - retries.made);
            let (status, kind) = (failure.status, failure.kind());
            on(Progress::Retry {
                attempt,
                max_retries,
                delay,
                status,
                kind,
                cause,
            });
            tokio::time::sleep(delay).await;
        }
    }
}
