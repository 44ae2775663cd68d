//! `helve serve`, and the tools that elsewhere need a vendor's cloud.
//!
//! Every operation is a [`api::Call`] that the [`store::Store`] answers. A session sends it to a
//! server if there is one, and otherwise puts it to the store itself.

mod api;
mod client;
mod error;
mod html;
mod post;
mod secret;
mod server;

mod store;
mod tools;

pub use server::{Server, sign_in_link};
pub use tools::{commands, tools};
