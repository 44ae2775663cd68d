//! The ways in which servers say when to come back.

use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;
use serde_json::Value;

pub(super) fn in_headers(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    if let Some(millis) = header("retry-after-ms").and_then(|text| text.parse::<f64>().ok())
        && let Some(wait) = seconds(millis / 1e3)
    {
        return Some(wait);
    }
    let text = header("retry-after")?;
    if let Ok(count) = text.parse() {
        return seconds(count);
    }
    let when = DateTimeParser::new().parse_timestamp(text).ok()?;
    seconds(when.duration_since(Timestamp::now()).as_secs_f64().max(0.0))
}

/// Gemini has a field for it. OpenAI and Groq say `try again in 7m12.5s`.
pub(super) fn in_report(error: &Value, said: &str) -> Option<Duration> {
    let details = error["details"].as_array().into_iter().flatten();
    let mut fields = details.filter_map(|detail| detail["retryDelay"].as_str());
    if let Some(text) = fields.next() {
        return duration(text);
    }
    let (_, rest) = said.split_once("try again in ")?;
    let words: Vec<_> = rest.split_whitespace().take(2).collect();
    // Others put a space before the unit.
    duration(words.first()?).or_else(|| duration(&words.join(" ")))
}

fn duration(text: &str) -> Option<Duration> {
    let parsed = text.trim_end_matches(['.', ',']).parse::<SignedDuration>();
    parsed.ok()?.try_into().ok()
}

fn seconds(count: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count).ok()
}
