//! Tokens and keys.

use helve_protocol::Uuid;

/// 122 bits from the system's generator.
pub(crate) fn generate() -> String {
    Uuid::new_v4().simple().to_string()
}

/// Takes the same time wherever the two differ. An empty secret matches nothing.
pub(crate) fn matches(given: &str, secret: &str) -> bool {
    let mut difference = 0;
    for (one, other) in given.bytes().zip(secret.bytes()) {
        difference = std::hint::black_box(difference | (one ^ other));
    }
    !secret.is_empty() && given.len() == secret.len() && difference == 0
}
