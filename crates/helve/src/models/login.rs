//! From nothing to a model that answers: the first run's questions, `/login` and `/logout`.
//!
//! Each step gives `None` if the user backs out, which leads to the step before.

use anyhow::Result;
use helve_config::Config;
use helve_provider::{Models, ProviderError, ProviderInfo};
use helve_tui::{Choice, Interview, Search};

use super::saved::{self, Entry};
use super::{Asking, Status, Surveyed, address, menu, models_of, models_with, survey, try_model};
use crate::terminal::local_model;

/// Offered by name, since most people who have a key have one of these.
const FEATURED: [&str; 2] = ["anthropic", "openai"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    FirstRun,
    /// `/login`: the user has a key to give, even if there is one already.
    NewKey,
}

/// A model, and what must be saved for it to work.
pub(crate) struct Connection {
    pub model: String,
    entry: Entry,
}

enum Way<'a> {
    Provider(&'a Surveyed),
    AnyProvider,
    AnyModel,
    Address,
    Gguf,
}

/// What to do about a trial that failed.
#[derive(Clone, Copy)]
enum Next {
    AnotherKey,
    AnotherModel,
    TryAgain,
    UseAnyway,
}

/// Shows what works already and the ways to add more, until one of them leads to a model.
pub(crate) async fn run(
    interview: &Interview,
    config: &Config,
    occasion: Occasion,
) -> Option<Connection> {
    let models = models_of(config);
    loop {
        // Again each time, since the user may have started a server meanwhile.
        let looking = survey(&models, Asking::EveryServer);
        let all = interview
            .wait("Looking for keys and local servers…", looking)
            .await?;
        let connection = match choose_way(interview, &all, occasion).await? {
            Way::Provider(surveyed) => connect_to(interview, config, surveyed, occasion).await,
            Way::AnyProvider => match choose_provider(interview, &all).await {
                Some(surveyed) => connect_to(interview, config, surveyed, occasion).await,
                None => None,
            },
            Way::AnyModel => menu::search(interview, config, &all, None)
                .await
                .map(|it| it.0),
            Way::Address => match address::ask(interview, config).await {
                Some(entry) => connect(interview, config, entry, None, false).await,
                None => None,
            },
            Way::Gguf => ask_for_gguf(interview, config).await,
        };
        if connection.is_some() {
            return connection;
        }
    }
}

/// Removes a saved key, and returns its provider's name.
pub(crate) async fn log_out(interview: &Interview, config: &Config) -> Result<Option<String>> {
    let places = config.places();
    let file = places.show(&places.settings_file());
    let mut providers = saved::with_keys(config)?;
    if providers.is_empty() {
        interview.say(format!(
            "No key is saved in {file}. /status shows where the present one comes from."
        ));
        return Ok(None);
    }
    let choices: Vec<_> = providers.iter().map(|it| Choice::new(it, "")).collect();
    let Some(index) = interview.choose("Remove which key?", "", &choices).await else {
        return Ok(None);
    };
    let provider = providers.swap_remove(index);
    saved::remove_key(config, &provider).await?;
    interview.say(format!("The key for {provider} is removed from {file}."));
    Ok(Some(provider))
}

/// Gets a key if one is needed, then a model unless it is `given`, and tries the two together.
pub(super) async fn connect(
    interview: &Interview,
    config: &Config,
    mut entry: Entry,
    mut given: Option<String>,
    mut wants_key: bool,
) -> Option<Connection> {
    loop {
        let (models, provider) = with_entry(config, &entry)?;
        if wants_key {
            entry.key = Some(ask_for_key(interview, &provider).await?);
            entry.tried_at = provider.address_in_variable.map(|address| address.0);
            wants_key = false;
            continue;
        }
        let asking = format!("Asking {}…", provider.address);
        let surveyed = Surveyed::new(&models, provider, Asking::EveryServer);
        let surveyed = interview.wait(&asking, surveyed).await?;
        match &surveyed.status {
            Status::NeedsKey | Status::KeyRefused => {
                if surveyed.status == Status::KeyRefused {
                    say_refused(interview, &surveyed.provider, &entry);
                }
                wants_key = true;
                continue;
            }
            Status::NotRunning | Status::Misconfigured(_) => {
                interview.say_error(format!("{}: {}", surveyed.provider.title, surveyed.note()));
                return None;
            }
            Status::Ready | Status::Unsure(_) => {}
        }
        let model = match given.take() {
            Some(model) => model,
            None => choose_model(interview, &models, &surveyed).await?,
        };
        // A trial would only make the user wait while a local model loads.
        let is_listed = surveyed.models.iter().any(|listed| listed.name == model);
        let provider = &surveyed.provider;
        if (provider.is_local && is_listed && entry.key.is_none()) || !provider.can_be_asked {
            return Some(Connection { model, entry });
        }
        let trying = format!("Trying {model}…");
        let Err(error) = interview.wait(&trying, try_model(&models, &model)).await? else {
            return Some(Connection { model, entry });
        };
        if error.is_bad_key() {
            say_refused(interview, provider, &entry);
            wants_key = true;
        } else {
            match ask_what_next(interview, &model, &error).await? {
                Next::AnotherModel => continue,
                Next::AnotherKey => wants_key = true,
                Next::TryAgain => {}
                Next::UseAnyway => return Some(Connection { model, entry }),
            }
        }
        given = Some(model);
    }
}

impl Connection {
    /// For a model that needs nothing saved.
    pub(super) fn to(model: String) -> Self {
        let entry = Entry::default();
        Self { model, entry }
    }

    /// Saves the key and the address. With `keeps_model`, later sessions start with the model too.
    pub(crate) async fn save(
        &self,
        interview: &Interview,
        config: &Config,
        keeps_model: bool,
    ) -> Result<()> {
        let places = config.places();
        let file = places.show(&places.settings_file());
        if !self.entry.is_empty() {
            saved::save_entry(config, self.entry.clone()).await?;
            let provider = &self.entry.provider;
            interview.say(match self.entry.key {
                Some(_) => {
                    format!("Saved the key for {provider} in {file}, which only you can read.")
                }
                None => format!("Saved the address of {provider} in {file}."),
            });
        }
        if keeps_model {
            saved::save_model(places, &self.model).await?;
            interview.say(format!("Saved {} as your model in {file}.", self.model));
            let reloaded = config.reload(&[])?;
            let in_settings = reloaded.settings().models.model.as_deref();
            let first = config.env.get("ANTHROPIC_MODEL").or(in_settings);
            if let Some(other) = first.filter(|&other| other != self.model) {
                interview.say(format!(
                    "Here helve will still start with {other}: ANTHROPIC_MODEL, a profile or the \
                     project's settings choose it, and rank higher."
                ));
            }
        }
        Ok(())
    }
}

async fn choose_way<'a>(
    interview: &Interview,
    all: &'a [Surveyed],
    occasion: Occasion,
) -> Option<Way<'a>> {
    let is_found = |it: &&Surveyed| {
        let is_local_and_locked = it.provider.is_local && it.status == Status::NeedsKey;
        it.is_usable() || it.status == Status::KeyRefused || is_local_and_locked
    };
    let mut shown: Vec<_> = all.iter().filter(is_found).collect();
    shown.sort_by_key(|it| it.status != Status::Ready);
    let is_featured = |it: &&Surveyed| FEATURED.contains(&it.provider.name.as_str());
    shown.extend(all.iter().filter(|it| is_featured(it) && !is_found(it)));

    let mut ways = Vec::new();
    let mut choices = Vec::new();
    let mut offer = |way, label: &str, note: &str| {
        ways.push(way);
        choices.push(Choice::new(label, note));
    };
    for surveyed in shown {
        offer(
            Way::Provider(surveyed),
            &surveyed.provider.title,
            &surveyed.note(),
        );
    }
    offer(
        Way::AnyProvider,
        "Another provider…",
        "Gemini, OpenRouter, DeepSeek, Ollama and more",
    );
    offer(Way::AnyModel, "Search all models…", "");
    offer(
        Way::Address,
        "A server's address…",
        "a gateway, or a model on another machine",
    );
    let (title, intro) = match occasion {
        Occasion::FirstRun => {
            offer(Way::Gguf, "A GGUF model…", "helve runs llama-server for it");
            ("Welcome to helve.", "How should it reach a model?")
        }
        Occasion::NewKey => ("Log in to which provider?", ""),
    };
    let index = interview.choose(title, intro, &choices).await?;
    ways.into_iter().nth(index)
}

async fn choose_provider<'a>(interview: &Interview, all: &'a [Surveyed]) -> Option<&'a Surveyed> {
    let choice = |it: &Surveyed| {
        let note = format!("{} · {}", it.provider.title, it.note());
        Choice::new(&it.provider.name, note)
    };
    let search = Search {
        title: "Choose the provider",
        intro: "",
        choices: &all.iter().map(choice).collect::<Vec<_>>(),
        takes_any_text: false,
        can_keep: false,
    };
    let name = interview.search(search).await?.text;
    all.iter().find(|it| it.provider.name == name)
}

async fn connect_to(
    interview: &Interview,
    config: &Config,
    surveyed: &Surveyed,
    occasion: Occasion,
) -> Option<Connection> {
    let provider = &surveyed.provider;
    let entry = Entry {
        provider: provider.name.clone(),
        ..Entry::default()
    };
    let has_key = provider.can_be_asked && provider.key_source.is_some();
    let mut wants_key = false;
    if has_key && occasion == Occasion::NewKey && surveyed.is_usable() {
        let choices = [
            Choice::new("Give a new key", ""),
            Choice::new("Go on with the present one", surveyed.note()),
        ];
        wants_key = interview.choose(&provider.title, "", &choices).await? == 0;
    }
    connect(interview, config, entry, None, wants_key).await
}

async fn ask_for_key(interview: &Interview, provider: &ProviderInfo) -> Option<String> {
    let mut title = format!(
        "Your API key for {}, at {}",
        provider.title, provider.address
    );
    if provider.name == "anthropic" {
        title += ". A Claude subscription does not work here.";
    }
    loop {
        let typed = interview.ask_secret(&title).await?;
        // People paste a key with the quotes that it had in a script.
        let key = typed.trim_matches(['"', '\'']).trim();
        if !key.is_empty() {
            return Some(key.to_owned());
        }
    }
}

fn say_refused(interview: &Interview, provider: &ProviderInfo, entry: &Entry) {
    let title = &provider.title;
    interview.say_error(match (&entry.key, &provider.key_source) {
        (Some(_), _) => format!("{title} refused that key, so it was not saved."),
        (None, Some(source)) => format!("{title} refused the key from {source}."),
        (None, None) => format!("{title} wants a key."),
    });
}

async fn choose_model(
    interview: &Interview,
    models: &Models,
    surveyed: &Surveyed,
) -> Option<String> {
    let provider = &surveyed.provider;
    let mut choices = Vec::new();
    if provider.name == "anthropic" {
        // An alias follows its family to newer models.
        choices = menu::aliases(models);
        choices.retain(|choice| choice.label != "default" && !choice.label.contains('/'));
    }
    let listed = surveyed.models.iter();
    choices.extend(listed.map(|model| Choice::new(&model.name, model.summary())));
    let intro = match &surveyed.status {
        _ if !choices.is_empty() => String::new(),
        Status::Unsure(cause) => format!("It gave no list: {cause}. Type a model's name."),
        _ if provider.name == "ollama" => "It has none yet. Run `ollama pull NAME`.".to_owned(),
        _ => "It lists none. Type a model's name.".to_owned(),
    };
    let search = Search {
        title: &format!("Choose a model from {}", provider.title),
        intro: &intro,
        choices: &choices,
        takes_any_text: true,
        can_keep: false,
    };
    let name = interview.search(search).await?.text;
    if name.starts_with(&provider.model_name("")) {
        Some(name)
    } else {
        Some(provider.model_name(&name))
    }
}

async fn ask_what_next(interview: &Interview, model: &str, error: &ProviderError) -> Option<Next> {
    const WAYS_ON: [(Next, &str); 4] = [
        (Next::AnotherModel, "Choose another model"),
        (Next::AnotherKey, "Give another key"),
        (Next::TryAgain, "Try again"),
        (Next::UseAnyway, "Save it anyway"),
    ];
    let title = format!("{model} did not answer, and nothing is saved yet");
    let choices = WAYS_ON.map(|(_, label)| Choice::new(label, ""));
    let index = interview
        .choose(&title, &error.to_string(), &choices)
        .await?;
    WAYS_ON.get(index).map(|&(next, _)| next)
}

async fn ask_for_gguf(interview: &Interview, config: &Config) -> Option<Connection> {
    let title = "A .gguf file, or a Hugging Face name such as MAKER/MODEL-GGUF";
    let typed = interview.ask(title, "").await?;
    match local_model::check(&typed, config) {
        Ok((_, source)) => Some(Connection::to(format!("{}{source}", local_model::PREFIX))),
        Err(problem) => {
            interview.say_error(format!("{problem:#}"));
            None
        }
    }
}

/// The models, and the entry's provider, as they will be once it is saved.
fn with_entry(config: &Config, entry: &Entry) -> Option<(Models, ProviderInfo)> {
    let mut settings = config.settings().models.clone();
    entry.apply(&mut settings);
    let models = models_with(config, settings);
    let mut providers = models.providers().into_iter();
    let provider = providers.find(|provider| provider.name == entry.provider)?;
    Some((models, provider))
}
