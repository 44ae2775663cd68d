//! Model APIs. [`Models`] turns a name into a [`Model`], and a [`Client`] asks it for a reply.
//!
//! A request passes through `body` (JSON), `exchange` (HTTP), one API's decoder and `draft` (the reply).
//! What goes wrong is a `failure`, which `concession` or `retry` may get past and `error` explains.

mod anthropic;
mod body;
mod catalog;
mod client;
mod concession;
mod draft;
mod endpoint;
mod error;
mod exchange;
mod facts;
mod failure;
mod key;
mod model;
mod models;
mod openai;
mod request;
mod responses;
mod retry;

mod sight;

pub use client::{Client, Progress};
pub use error::{LongWait, ProviderError, Remedy, SetupError};
pub use facts::ModelFacts;
pub use helve_config::settings::{
    Api, Effort, FactOverrides, LongPrompt, Price, ProviderConfig, ProviderSettings, Secret,
    ThinkingStyle,
};
pub use key::KeyHelper;
pub use model::Model;
pub use models::{ModelChoice, Models};
pub use request::{Request, RequestOptions, Thinking};
