//! A server that the user names by its address.

use helve_config::Config;
use helve_provider::ProviderInfo;
use helve_tui::Interview;
use url::{Host, Url};

use super::saved::Entry;
use super::{models_of, models_with};

/// No provider can have this name, since a slash ends one.
const UNNAMED: &str = "/";

/// Asks for an address, and finds the name to save it under.
pub(super) async fn ask(interview: &Interview, config: &Config) -> Option<Entry> {
    let url = loop {
        let title = "The address of its OpenAI-compatible API, such as gpu-box:8000/v1";
        let typed = interview.ask(title, "").await?;
        match parse(&typed) {
            Some(url) => break url,
            None => interview.say_error(format!("`{typed}` is not an http or https address.")),
        }
    };
    let providers = models_of(config).providers();
    if let Some(known) = providers.iter().find(|it| is_at(it, &url)) {
        return Some(Entry {
            provider: known.name.clone(),
            ..Entry::default()
        });
    }

    let mut entry = Entry {
        provider: UNNAMED.to_owned(),
        address: Some(url.to_string()),
        ..Entry::default()
    };
    let mut settings = config.settings().models.clone();
    entry.apply(&mut settings);
    let models = models_with(config, settings);
    let kind = interview.wait("Asking what it is…", models.identify(UNNAMED));
    entry.provider = match kind.await? {
        Some(kind) if !config.settings().models.providers.contains_key(kind) => kind.to_owned(),
        _ => ask_name(interview, &providers).await?,
    };
    Some(entry)
}

async fn ask_name(interview: &Interview, providers: &[ProviderInfo]) -> Option<String> {
    let is_taken = |name: &str| name == "local" || providers.iter().any(|it| it.name == name);
    let suggestion = if is_taken("server") { "" } else { "server" };
    loop {
        let title = "A short name for it. Its models will be NAME/MODEL.";
        let name = interview.ask(title, suggestion).await?;
        let is_plain = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        if name.is_empty() || !name.chars().all(is_plain) {
            interview.say_error("Use letters, digits, `-` and `_`.");
        } else if is_taken(&name) {
            interview.say_error(format!("There is a provider named {name} already."));
        } else {
            return Some(name);
        }
    }
}

/// People leave out the scheme and `/v1`.
fn parse(typed: &str) -> Option<Url> {
    let mut url = if typed.contains("://") {
        Url::parse(typed).ok()?
    } else {
        let plain = Url::parse(&format!("http://{typed}")).ok()?;
        let is_public = matches!(plain.host()?, Host::Domain(name) if name.contains('.'));
        if is_public && plain.port().is_none() {
            Url::parse(&format!("https://{typed}")).ok()?
        } else {
            plain
        }
    };
    if url.path() == "/" {
        url.set_path("/v1");
    }
    matches!(url.scheme(), "http" | "https").then_some(url)
}

/// A provider's own host needs no path to be recognised. On any other, paths tell servers apart.
fn is_at(provider: &ProviderInfo, url: &Url) -> bool {
    let Ok(its) = Url::parse(&provider.address) else {
        return false;
    };
    let root = |url: &Url| {
        url.path()
            .trim_end_matches('/')
            .trim_end_matches("/v1")
            .to_owned()
    };
    let is_in_catalog = provider.key_variable.is_some();
    its.origin() == url.origin()
        && (root(&its) == root(url) || (is_in_catalog && root(url).is_empty()))
}
