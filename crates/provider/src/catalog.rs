//! The one table of models and aliases. `docs/models.md` names the sources of its figures.

use std::borrow::Cow;

use crate::Effort::{self, High, Low, Max, Medium, XHigh};
use crate::ThinkingStyle::{self, Adaptive, Always, Budget};
use crate::{LongPrompt, ModelFacts, Price};

pub(crate) struct Alias {
    pub name: &'static str,
    /// Variables that point it elsewhere. The first one set wins.
    pub variables: &'static [&'static str],
    pub id: &'static str,
    pub purpose: &'static str,
}

#[rustfmt::skip]
pub(crate) const ALIASES: &[Alias] = &[
    Alias { name: "sonnet", id: "claude-sonnet-5-6", purpose: "everyday work", variables: &["ANTHROPIC_DEFAULT_SONNET_MODEL"] },
    Alias { name: "opus",   id: "claude-opus-5-6",   purpose: "harder work",   variables: &["ANTHROPIC_DEFAULT_OPUS_MODEL"] },
    Alias { name: "fable",  id: "claude-fable-5-2",  purpose: "the hardest and longest work", variables: &["ANTHROPIC_DEFAULT_FABLE_MODEL"] },
    Alias { name: "haiku",  id: "claude-haiku-5-5",  purpose: "quick, cheap work", variables: &["ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_SMALL_FAST_MODEL"] },
];

/// With no model named, the first of these whose provider is set up. OpenAI's later models cannot
/// both reason and call tools through Chat Completions.
pub(crate) const DEFAULTS: &[&str] = &["sonnet", "openai/gpt-5.5", "gemini/gemini-pro-latest"];

const ALL: &[Effort] = &[Low, Medium, High, XHigh, Max];
const NO_XHIGH: &[Effort] = &[Low, Medium, High, Max];
const NO_MAX: &[Effort] = &[Low, Medium, High, XHigh];
pub(crate) const BASIC_EFFORTS: &[Effort] = &[Low, Medium, High];
const NO: ThinkingStyle = ThinkingStyle::None;
const FLAT: Option<LongPrompt> = None;
const HAIKU: Option<LongPrompt> = Some(LongPrompt {
    above: 100_000,
    input: 5.0,
    output: 5.0,
});
const GPT: Option<LongPrompt> = Some(LongPrompt {
    above: 272_000,
    input: 2.0,
    output: 1.5,
});
const GEMINI: Option<LongPrompt> = Some(LongPrompt {
    above: 200_000,
    input: 2.0,
    output: 1.5,
});

/// Id, window, output limit, thinking, efforts, prices (input, output, cache read, cache write), and
/// the surcharge for long prompts.
type Row = (
    &'static str,
    u64,
    u64,
    ThinkingStyle,
    &'static [Effort],
    [f64; 4],
    Option<LongPrompt>,
);

#[rustfmt::skip]
const MODELS: &[Row] = &[
    ("claude-fable-5-2",       1_000_000, 128_000, Always,   ALL,           [8.0,  40.0, 0.2,   10.0],  FLAT),
    ("claude-fable-5-1",       1_000_000, 128_000, Always,   ALL,           [10.0, 50.0, 0.25,  12.5],  FLAT),
    ("claude-fable-5",         1_000_000, 128_000, Always,   ALL,           [10.0, 50.0, 1.0,   12.5],  FLAT),
    ("claude-opus-5-6",        1_000_000, 128_000, Always,   ALL,           [4.0,  20.0, 0.2,   5.0],   FLAT),
    ("claude-opus-5-5",        1_000_000, 128_000, Always,   ALL,           [4.0,  20.0, 0.2,   5.0],   FLAT),
    ("claude-opus-5",          1_000_000, 128_000, Adaptive, ALL,           [5.0,  25.0, 0.5,   6.25],  FLAT),
    ("claude-opus-4-8",        1_000_000, 128_000, Adaptive, ALL,           [5.0,  25.0, 0.5,   6.25],  FLAT),
    ("claude-opus-4-7",        1_000_000, 128_000, Adaptive, ALL,           [5.0,  25.0, 0.5,   6.25],  FLAT),
    ("claude-opus-4-6",        1_000_000, 128_000, Adaptive, NO_XHIGH,      [5.0,  25.0, 0.5,   6.25],  FLAT),
    ("claude-opus-4-5",          200_000,  64_000, Budget,   BASIC_EFFORTS, [5.0,  25.0, 0.5,   6.25],  FLAT),
    ("claude-sonnet-5-6",      1_000_000, 128_000, Always,   ALL,           [2.0,  10.0, 0.1,   2.5],   FLAT),
    ("claude-sonnet-5-5",      1_000_000, 128_000, Always,   ALL,           [2.0,  10.0, 0.1,   2.5],   FLAT),
    ("claude-sonnet-5",        1_000_000, 128_000, Adaptive, ALL,           [2.0,  10.0, 0.2,   2.5],   FLAT),
    ("claude-sonnet-4-6",      1_000_000, 128_000, Adaptive, NO_XHIGH,      [3.0,  15.0, 0.3,   3.75],  FLAT),
    ("claude-sonnet-4-5",        200_000,  64_000, Budget,   &[],           [3.0,  15.0, 0.3,   3.75],  FLAT),
    ("claude-haiku-5-5",       1_000_000, 128_000, Adaptive, ALL,           [0.1,  0.5,  0.01,  0.125], HAIKU),
    ("claude-haiku-4-5",         200_000,  64_000, Budget,   &[],           [1.0,  5.0,  0.1,   1.25],  FLAT),
    ("gpt-6.2-astra",            922_000, 128_000, NO,       NO_MAX,        [8.0,  40.0, 0.4,   10.0],  GPT),
    ("gpt-6.2-sol",              922_000, 128_000, NO,       NO_MAX,        [2.0,  10.0, 0.1,   2.5],   GPT),
    ("gpt-6.1-sol",              922_000, 128_000, NO,       NO_MAX,        [2.0,  10.0, 0.1,   2.5],   GPT),
    ("gpt-6.1-terra",            922_000, 128_000, NO,       NO_MAX,        [1.0,  5.0,  0.05,  1.25],  GPT),
    ("gpt-6-astra",              922_000, 128_000, NO,       NO_MAX,        [10.0, 50.0, 1.0,   12.5],  GPT),
    ("gpt-6-sol",                922_000, 128_000, NO,       NO_MAX,        [2.0,  10.0, 0.2,   2.5],   GPT),
    ("gpt-6-luna",               922_000, 128_000, NO,       NO_MAX,        [0.1,  0.5,  0.01,  0.125], GPT),
    ("gpt-5.6-sol",              922_000, 128_000, NO,       NO_MAX,        [5.0,  30.0, 0.5,   6.25],  GPT),
    ("gpt-5.6-terra",            922_000, 128_000, NO,       NO_MAX,        [2.0,  12.0, 0.2,   2.5],   GPT),
    ("gpt-5.6-luna",             922_000, 128_000, NO,       NO_MAX,        [0.2,  1.2,  0.02,  0.25],  GPT),
    ("gpt-5.5",                1_050_000, 128_000, NO,       NO_MAX,        [5.0,  30.0, 0.5,   5.0],   GPT),
    ("gpt-5.4",                1_050_000, 128_000, NO,       NO_MAX,        [2.5,  15.0, 0.25,  2.5],   GPT),
    ("gpt-5.4-mini",             272_000, 128_000, NO,       NO_MAX,        [0.75, 4.5,  0.075, 0.75],  FLAT),
    ("gpt-5.2",                  272_000, 128_000, NO,       NO_MAX,        [1.75, 14.0, 0.175, 1.75],  FLAT),
    ("gpt-5.1",                  272_000, 128_000, NO,       BASIC_EFFORTS, [1.25, 10.0, 0.125, 1.25],  FLAT),
    ("gpt-5",                    272_000, 128_000, NO,       BASIC_EFFORTS, [1.25, 10.0, 0.125, 1.25],  FLAT),
    ("gpt-4.1",                1_047_576,  32_768, NO,       &[],           [2.0,  8.0,  0.5,   2.0],   FLAT),
    ("gpt-4o",                   128_000,  16_384, NO,       &[],           [2.5,  10.0, 1.25,  2.5],   FLAT),
    ("gemini-pro-latest",      1_048_576,  65_536, NO,       BASIC_EFFORTS, [2.0,  12.0, 0.2,   2.0],   GEMINI),
    ("gemini-flash-latest",    1_048_576,  65_536, NO,       BASIC_EFFORTS, [0.75, 3.75, 0.075, 0.75],  FLAT),
    ("gemini-3.8-flash",       1_048_576,  65_536, NO,       BASIC_EFFORTS, [0.75, 3.75, 0.075, 0.75],  FLAT),
    ("gemini-3.1-pro-preview", 1_048_576,  65_536, NO,       BASIC_EFFORTS, [2.0,  12.0, 0.2,   2.0],   GEMINI),
];

/// The facts of `id` as `provider` serves it, if it is listed or is a Claude model.
pub(crate) fn facts(provider: &str, id: &str) -> Option<ModelFacts> {
    let id = id.rsplit('/').next().unwrap_or(id).to_ascii_lowercase();
    let (mut facts, maker) = match Claude::parse(&id) {
        Some(claude) => (claude.facts(), "anthropic"),
        None if id.starts_with("gpt-") => (listed(undated(&id))?, "openai"),
        None => (listed(&id)?, "gemini"),
    };
    let is_makers = provider.trim_end_matches("-responses") == maker;
    facts.pdf = is_makers && maker != "gemini";
    // Resellers and local servers have prices of their own.
    facts.price = facts.price.filter(|_| is_makers);
    Some(facts)
}

/// A cautious guess, for a model that nothing is known of.
pub(crate) fn unlisted(context_window: u64) -> ModelFacts {
    ModelFacts {
        context_window,
        max_output_tokens: 16_384,
        price: None,
        thinking: NO,
        efforts: Cow::Borrowed(&[]),
        edits_unread_files: false,
        // A server that refuses pictures is asked again without them.
        vision: true,
        pdf: false,
    }
}

fn listed(id: &str) -> Option<ModelFacts> {
    let &(_, context_window, max_output_tokens, thinking, efforts, prices, long_prompt) =
        MODELS.iter().find(|row| row.0 == id)?;
    let [input, output, read, write] = prices;
    Some(ModelFacts {
        context_window,
        max_output_tokens,
        price: Some(Price {
            input,
            output,
            cache_read: Some(read),
            cache_write: Some(write),
            long_prompt,
        }),
        thinking,
        efforts: efforts.into(),
        edits_unread_files: false,
        vision: true,
        pdf: false,
    })
}

/// `gpt-5.5` from `gpt-5.5-2026-04-23`.
fn undated(id: &str) -> &str {
    let is_date =
        |rest: &str| rest.len() == 8 && rest.bytes().all(|b| b.is_ascii_digit() || b == b'-');
    id.rsplit_once("-20")
        .filter(|(_, rest)| is_date(rest))
        .map_or(id, |(id, _)| id)
}

/// A Claude model, however a gateway spells it: `claude-haiku-4-5-20251001`, `claude-3-5-haiku`,
/// `claude-opus-4.6`, `us.anthropic.claude-opus-4-6-v1:0`.
struct Claude<'a> {
    family: &'a str,
    version: (u8, u8),
}

impl<'a> Claude<'a> {
    fn parse(id: &'a str) -> Option<Self> {
        let words = id
            .split_once("claude-")?
            .1
            .split([':', '@'])
            .next()?
            .split(['-', '.']);
        let family = words
            .clone()
            .find(|word| word.starts_with(char::is_alphabetic))?;
        let mut numbers = words.filter_map(|word| word.parse().ok());
        Some(Self {
            family,
            version: (numbers.next()?, numbers.next().unwrap_or(0)),
        })
    }

    fn facts(&self) -> ModelFacts {
        let Self { family, version } = *self;
        let id = match version {
            (major, 0) => format!("claude-{family}-{major}"),
            (major, minor) => format!("claude-{family}-{major}-{minor}"),
        };
        let like_its_generation = || {
            let (window, max_output_tokens, thinking, efforts) = match version.0 {
                5.. => (1_000_000, 128_000, Always, ALL),
                4 => (200_000, 32_000, Budget, &[][..]),
                _ => (200_000, 8_192, NO, &[][..]),
            };
            ModelFacts {
                max_output_tokens,
                thinking,
                efforts: efforts.into(),
                ..unlisted(window)
            }
        };
        ModelFacts {
            edits_unread_files: version > (4, 6),
            ..listed(&id).unwrap_or_else(like_its_generation)
        }
    }
}
