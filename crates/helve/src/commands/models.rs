//! `helve models`: what can be used here, and what else there is.

use anyhow::{Result, bail};
use helve::launch::Launcher;
use helve_provider::ListedModel;
use serde::Serialize;

use super::{say, warn};
use crate::models::{Asking, Status, Surveyed, models_of, survey};

/// Of each provider's models, unless all are asked for.
const USUALLY_SHOWN: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Search every provider's models for names with all of these words
    words: Vec<String>,
    /// List every model, also those that need a key
    #[arg(long)]
    all: bool,
    /// Print one JSON object for each model
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonModel<'a> {
    name: &'a str,
    provider: &'a str,
    usable: bool,
    context_window: Option<u64>,
    input_price: Option<f64>,
    output_price: Option<f64>,
}

pub(crate) async fn run(args: Args, launcher: &Launcher) -> Result<u8> {
    let config = launcher.config()?;
    let mut all = survey(&models_of(&config), Asking::EveryServer).await;
    for warning in config.take_warnings() {
        warn(&warning);
    }
    all.sort_by_key(|it| !it.is_usable());
    let words: Vec<_> = args.words.iter().map(|it| it.to_lowercase()).collect();
    let is_overview = !args.all && words.is_empty();
    for surveyed in &mut all {
        let is_wanted = !is_overview || surveyed.is_usable();
        surveyed.models.retain(|model| {
            let name = format!("{}/{}", surveyed.provider.name, model.name).to_lowercase();
            is_wanted && words.iter().all(|word| name.contains(word))
        });
    }
    if !words.is_empty() && all.iter().all(|it| it.models.is_empty()) {
        bail!("no model's name holds `{}`", args.words.join(" "));
    }

    if args.json {
        print_json(&all)?;
    } else if is_overview {
        print_overview(&all)?;
    } else {
        for surveyed in all.iter().filter(|it| !it.models.is_empty()) {
            print_provider(surveyed, usize::MAX)?;
        }
        say("Prices are for a million tokens.")?;
    }
    Ok(0)
}

fn print_overview(all: &[Surveyed]) -> Result<()> {
    let mut without_keys = Vec::new();
    for surveyed in all {
        match surveyed.status {
            Status::NeedsKey => without_keys.push(&surveyed.provider),
            Status::NotRunning => {}
            _ => print_provider(surveyed, USUALLY_SHOWN)?,
        }
    }
    say("Not set up:")?;
    for surveyed in all.iter().filter(|it| it.status == Status::NotRunning) {
        say(&format!(
            "  {:<12} {}",
            surveyed.provider.name,
            surveyed.note()
        ))?;
    }
    for provider in without_keys {
        let need = provider.key_variable.as_deref().unwrap_or("a key");
        say(&format!("  {:<12} needs {need}", provider.name))?;
    }
    say("")?;
    say("Choose a model with --model NAME. `helve models WORD` searches all of them.")?;
    say("In helve, /login saves a key. Prices are for a million tokens.")?;
    Ok(())
}

fn print_provider(surveyed: &Surveyed, limit: usize) -> Result<()> {
    let provider = &surveyed.provider;
    match (&surveyed.status, &provider.key_variable) {
        (Status::NeedsKey, Some(variable)) => {
            say(&format!("{}: needs {variable}", provider.title))?
        }
        _ => say(&format!("{}: {}", provider.title, surveyed.note()))?,
    }
    let shown: Vec<&ListedModel> = surveyed.models.iter().take(limit).collect();
    let width = shown.iter().map(|it| it.name.chars().count()).max();
    let width = width.unwrap_or(0);
    for model in &shown {
        say(format!("  {:width$}  {}", model.name, model.summary()).trim_end())?;
    }
    if let more @ 1.. = surveyed.models.len() - shown.len() {
        say(&format!(
            "  and {more} more: helve models {}/",
            provider.name
        ))?;
    }
    Ok(say("")?)
}

fn print_json(all: &[Surveyed]) -> Result<()> {
    for surveyed in all {
        for model in &surveyed.models {
            say(&serde_json::to_string(&JsonModel {
                name: &model.name,
                provider: &surveyed.provider.name,
                usable: surveyed.is_usable(),
                context_window: model.context_window,
                input_price: model.price.map(|price| price.input),
                output_price: model.price.map(|price| price.output),
            })?)?;
        }
    }
    Ok(())
}
