//! What `*` means in names, commands and domains.

/// `*` matches any text, and all else is literal.
pub(crate) fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text
        .strip_prefix(head)
        .and_then(|text| text.strip_suffix(tail));
    between
        .and_then(|text| {
            middle
                .split('*')
                .try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}

/// As [`wildcard_matches`], but a final ` *` or `:*` also matches the prefix alone.
pub(crate) fn command_matches(pattern: &str, command: &str) -> bool {
    match pattern
        .strip_suffix(":*")
        .or_else(|| pattern.strip_suffix(" *"))
    {
        Some(prefix) if prefix.contains('*') => wildcard_matches(&format!("{prefix} *"), command),
        Some(prefix) => command
            .strip_prefix(prefix)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')),
        None => wildcard_matches(pattern, command),
    }
}

/// A leading `*.` matches subdomains of any depth, a lone `*` all hosts, and any other `*` stops at a dot.
pub fn domain_matches(pattern: &str, host: &str) -> bool {
    let [pattern, host] =
        [pattern, host].map(|name| name.trim().trim_end_matches('.').to_lowercase());
    let below = pattern.strip_prefix("*.");
    let mut labels = host.rsplit('.');
    let mut parts = below.unwrap_or(&pattern).rsplit('.');
    pattern == "*"
        || parts.all(|part| {
            labels
                .next()
                .is_some_and(|label| wildcard_matches(part, label))
        }) && labels.next().is_some() == below.is_some()
}
