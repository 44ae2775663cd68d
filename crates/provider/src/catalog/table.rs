//! The facts of models. `data/update.py` makes the table, and credits its source.

use serde::Deserialize;

use super::{Claude, KnownProvider, Line};
use crate::endpoint::ANTHROPIC;
use crate::{FactOverrides, ModelFacts};

const ADDITIONS: &str = include_str!("../../data/additions.jsonl");
const MODELS: &str = include_str!("../../data/models.jsonl");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    /// It is no longer offered, but a gateway may still serve it.
    #[serde(default)]
    is_retired: bool,
    #[serde(flatten)]
    facts: FactOverrides,
}

/// The facts of `id` as `provider` serves it, if that or the model's maker lists it.
pub(crate) fn facts(provider: &str, id: &str) -> Option<ModelFacts> {
    if let Some(claude) = Claude::parse(id) {
        return Some(claude_facts(provider, id, &claude));
    }
    let stated = listed(provider, id).or_else(|| at_maker(id).map(resold))?;
    let mut facts = ModelFacts::unlisted();
    facts.apply(&stated);
    Some(facts)
}

/// The models that `provider` offers, each with its id there.
pub(crate) fn models_of(provider: &str) -> impl Iterator<Item = (&'static str, FactOverrides)> {
    lines().filter_map(move |line| {
        let id = id_at(provider, line)?;
        let row: Row = line.parse()?;
        (!row.is_retired).then_some((id, row.facts))
    })
}

/// Every gateway and cloud spells Claude's ids in its own way.
fn claude_facts(provider: &str, id: &str, claude: &Claude) -> ModelFacts {
    let mut facts = claude.usual_facts();
    let at_anthropic = listed(ANTHROPIC, &claude.plain_id()).unwrap_or_default();
    if provider == ANTHROPIC {
        facts.pdf = true;
        facts.apply(&at_anthropic);
    } else {
        facts.apply(&resold(at_anthropic));
        facts.price = listed(provider, id).and_then(|stated| stated.price);
    }
    facts
}

fn listed(provider: &str, id: &str) -> Option<FactOverrides> {
    let find = |id| lines().find(|&line| id_at(provider, line) == Some(id));
    let row: Row = find(id).or_else(|| find(undated(id)?))?.parse()?;
    Some(row.facts)
}

/// Gateways put a path of their own before a model's id, as in `openai/gpt-5.5`.
fn at_maker(id: &str) -> Option<FactOverrides> {
    let bare = id.rsplit('/').next()?;
    let bare = undated(bare).unwrap_or(bare);
    let is_makers = |line: &Line| {
        line.name.split_once('/').is_some_and(|(provider, its_id)| {
            its_id.eq_ignore_ascii_case(bare)
                && KnownProvider::named(provider).is_some_and(|known| known.is_maker)
        })
    };
    let row: Row = lines().find(is_makers)?.parse()?;
    Some(row.facts)
}

/// A reseller has its own prices, and may not pass a PDF on.
fn resold(facts: FactOverrides) -> FactOverrides {
    FactOverrides {
        price: None,
        pdf: None,
        ..facts
    }
}

fn lines() -> impl Iterator<Item = Line> {
    Line::all_in(ADDITIONS).chain(Line::all_in(MODELS))
}

fn id_at(provider: &str, line: Line) -> Option<&'static str> {
    line.name.strip_prefix(provider)?.strip_prefix('/')
}

/// `gpt-5.5` from `gpt-5.5-2026-04-23`.
fn undated(id: &str) -> Option<&str> {
    let (bare, rest) = id.rsplit_once("-20")?;
    let is_date = rest.len() == 8 && rest.bytes().all(|b| b.is_ascii_digit() || b == b'-');
    is_date.then_some(bare)
}
