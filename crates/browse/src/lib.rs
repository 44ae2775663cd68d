//! What WebFetch and WebSearch do on the network. The tools themselves are with the other built-in
//! ones.

mod content;
mod error;
mod fetch;
mod html;
pub mod search;

pub use content::Page;
pub use error::FetchError;
pub use fetch::{Fetched, fetch, parse_address};
