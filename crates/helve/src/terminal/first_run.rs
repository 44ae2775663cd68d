//! What must be settled before the first prompt: a model, and trust in the folder. Neither needs
//! the network.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use helve_config::{Config, Trust, edit_settings, grant_trust};
use helve_provider::{Models, SetupError};
use helve_tui::Interview;
use serde_json::{Value, json};

use super::local_model;
use crate::launcher::Launcher;

const WAYS: [(&str, &str); 5] = [
    (
        "An Anthropic API key",
        "a Claude subscription does not work",
    ),
    ("An OpenAI API key", ""),
    ("A key for a compatible service", "OpenRouter, a gateway"),
    ("A local server", "Ollama, llama.cpp, vLLM"),
    ("A GGUF model", "helve runs llama-server for it"),
];

/// A model's name, and the provider's entry that it needs.
struct Choice {
    model: Option<String>,
    provider: Option<(&'static str, Value)>,
}

/// The settings to start with, or `None` if the user backs out.
pub(super) async fn settle(launcher: &mut Launcher) -> Result<Option<Arc<Config>>> {
    let config = launcher.config()?;
    let (needs_model, needs_trust) = (lacks_model(launcher, &config), !config.trust().project);
    if !needs_model && !needs_trust {
        return Ok(Some(config));
    }
    let mut interview = Interview::begin(&config.env)?;
    if needs_model {
        let Some(choice) = choose_model(&mut interview, &config).await? else {
            return Ok(None);
        };
        save(choice, &config)?;
        interview.say(&format!(
            "Saved in {}, which only you can read.",
            config.places().show(&config.places().settings_file())
        ))?;
    }
    if needs_trust {
        let places = &launcher.places;
        let title = format!("Do you trust {}?", places.trust_root());
        let intro = "Its own settings can run hooks and servers, allow commands, and choose where your key is sent.";
        if interview
            .choose(&title, intro, &[("Yes", ""), ("No, quit", "")])
            .await?
            != Some(0)
        {
            return Ok(None);
        }
        // Trust in a home folder is too broad to keep.
        if places.home.starts_with(places.trust_root()) {
            launcher.trusted_for_now = true;
        } else {
            grant_trust(
                places,
                Trust {
                    project: true,
                    ..config.trust()
                },
            )?;
        }
    }
    launcher.config().map(Some)
}

fn lacks_model(launcher: &Launcher, config: &Config) -> bool {
    let settings = &config.settings().models;
    let has_helper = settings.api_key_helper.is_some();
    let resolved = Models::new(config.env.clone(), settings.clone(), None)
        .resolve(launcher.conversation.model.as_deref());
    // A Claude Code user's settings may name a model, while their sign-in is of no use here.
    let is_unusable =
        matches!(resolved, Err(SetupError::NoKey { .. })) && launcher.conversation.model.is_none();
    !has_helper && (is_unusable || matches!(resolved, Err(SetupError::NoModel)))
}

async fn choose_model(interview: &mut Interview, config: &Config) -> Result<Option<Choice>> {
    while let Some(way) = interview
        .choose("Welcome to helve.", "How should it reach a model?", &WAYS)
        .await?
    {
        if let Some(choice) = ask_details(way, interview, config).await? {
            return Ok(Some(choice));
        }
    }
    Ok(None)
}

/// `None` goes back to the list of ways.
async fn ask_details(
    way: usize,
    interview: &mut Interview,
    config: &Config,
) -> Result<Option<Choice>> {
    macro_rules! ask {
        ($title:expr, $suggestion:expr, $is_secret:expr) => {
            match interview.ask($title, $suggestion, $is_secret).await? {
                Some(text) if !text.is_empty() => text,
                _ => return Ok(None),
            }
        };
    }
    let keyed = |name, key: String| Some((name, json!({ "apiKey": key })));
    Ok(Some(match way {
        0 => Choice {
            provider: keyed("anthropic", ask!("Your Anthropic API key", "", true)),
            model: None,
        },
        1 => Choice {
            provider: keyed("openai", ask!("Your OpenAI API key", "", true)),
            model: Some("openai/gpt-5.5".to_owned()),
        },
        2 | 3 => {
            let (name, usual) = if way == 2 {
                ("service", "https://openrouter.ai/api/v1")
            } else {
                ("server", "http://127.0.0.1:11434/v1")
            };
            let address = ask!("The address of its OpenAI-compatible API", usual, false);
            let address = if address.contains("://") {
                address
            } else {
                format!("{}://{address}", if way == 2 { "https" } else { "http" })
            };
            let mut provider = json!({ "baseUrl": address });
            if way == 2 {
                provider["apiKey"] = ask!("Your key for it", "", true).into();
            }
            let served = if way == 3 {
                first_model(&address, config).await
            } else {
                None
            };
            let model = ask!(
                "The model's name there",
                served.as_deref().unwrap_or_default(),
                false
            );
            Choice {
                model: Some(format!("{name}/{model}")),
                provider: Some((name, provider)),
            }
        }
        _ => {
            let typed = ask!(
                "A .gguf file, or a Hugging Face name such as MAKER/MODEL-GGUF",
                "",
                false
            );
            match local_model::check(&typed, config) {
                Ok((_, source)) => Choice {
                    model: Some(format!("{}{source}", local_model::PREFIX)),
                    provider: None,
                },
                Err(problem) => {
                    return Ok(interview.say(&format!("\n{problem:#}")).map(|()| None)?);
                }
            }
        }
    }))
}

async fn first_model(address: &str, config: &Config) -> Option<String> {
    let base = address.trim_end_matches('/').trim_end_matches("/v1");
    let listed = local_model::get(
        &format!("{base}/v1/models"),
        "",
        &config.env,
        Duration::from_secs(2),
    )
    .await?;
    Some(listed["data"][0]["id"].as_str()?.to_owned())
}

fn save(choice: Choice, config: &Config) -> Result<()> {
    let (places, file) = (config.places(), config.places().settings_file());
    // The file is made private before the key is in it.
    edit_settings(&file, places, |_| {})?;
    fs_err::set_permissions(&file, Permissions::from_mode(0o600))?;
    Ok(edit_settings(&file, places, |settings| {
        settings.extend(choice.model.map(|model| ("model".to_owned(), model.into())));
        if let Some((name, provider)) = choice.provider {
            let mut providers = settings
                .get("providers")
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            providers.insert(name.to_owned(), provider);
            settings.insert("providers".to_owned(), providers.into());
        }
    })?)
}
