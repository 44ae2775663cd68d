//! `Artifact` and `ShareOnboardingGuide`.

use helve_config::folder_name;
use helve_protocol::{AbsPath, Access, Detail};
use helve_tool_api::{
    Context, NoInput, Output, PathArg, Plan, Tool, ToolError, Traits, async_trait, save_long_text,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::upload;
use crate::api::{Call, Id, Kind, Upload};
use crate::client::Client;
use crate::store::Item;

const MAX_RESULT_CHARS: usize = 30_000;
const NO_SERVER: &str = "No server is running. `helve serve` starts one, and gives it a link.";

pub(super) struct Artifact;

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Input {
    /// By default, publish.
    action: Option<Action>,
    /// The .html or .md file to publish.
    file_path: Option<PathArg>,
    title: Option<String>,
    /// One line for the index.
    description: Option<String>,
    /// An existing page's link or id. To read an earlier version, add ?v=N to the link.
    url: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    #[default]
    Publish,
    List,
    Read,
    Share,
    Revoke,
}

impl Input {
    fn file(&self) -> Result<(&AbsPath, Kind), ToolError> {
        let path = &self
            .file_path
            .as_ref()
            .ok_or("Publishing needs `file_path`.")?
            .0;
        match path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .to_str()
        {
            Some("html" | "htm") => Ok((path, Kind::Html)),
            Some("md" | "markdown") => Ok((path, Kind::Markdown)),
            _ => Err(format!(
                "{path} is neither HTML nor Markdown. SendUserFile delivers other files."
            )
            .into()),
        }
    }

    /// The page, and the version, that `url` names. The address itself is never called.
    fn page(&self) -> Result<(Id, Option<u32>), ToolError> {
        let text = self
            .url
            .as_deref()
            .ok_or("This action needs `url`.")?
            .trim();
        let Ok(url) = Url::parse(text) else {
            return Ok((text.to_owned().try_into()?, None));
        };
        // The last but one part, in a shared link and a stored file. The last, in a private link.
        let parts: Vec<_> = url.path().split('/').collect();
        let ([.., "p", id] | [.., "s" | "pages", id, _]) = parts[..] else {
            return Err(format!("{text} is not a page's link.").into());
        };
        let version = url
            .query_pairs()
            .find(|(name, _)| name == "v")
            .map(|(_, number)| number.parse());
        Ok((
            id.to_owned().try_into()?,
            version
                .transpose()
                .map_err(|_| "`v` is not a version's number.")?,
        ))
    }
}

#[async_trait]
impl Tool for Artifact {
    type Input = Input;

    fn name(&self) -> &str {
        "Artifact"
    }

    fn description(&self) -> &str {
        include_str!("artifact.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn only_reads(&self, input: &Input) -> bool {
        matches!(input.action, Some(Action::List | Action::Read))
    }

    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        Ok(match input.action.unwrap_or_default() {
            Action::Publish => {
                let (path, _) = input.file()?;
                Plan::new(
                    context.show(path),
                    [Access::Read(path.clone()), Access::Opaque],
                )
            }
            Action::List => Plan::new("List", [Access::Opaque]),
            action => Plan::new(format!("{action:?} {}", input.page()?.0), [Access::Opaque]),
        })
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let client = Client::find(context).await?;
        let text = match input.action.unwrap_or_default() {
            Action::Publish => return describe(&publish(&input, &client).await?, &client),
            Action::List => {
                let pages: Vec<Item> = client.ask(Call::ListPages).await?;
                let line = |page: &Item| {
                    let state = if page.share.is_some() {
                        "shared"
                    } else {
                        "private"
                    };
                    Ok(format!(
                        "{} (version {}, {state}): {}",
                        page.title,
                        page.version,
                        link(page, &client)?
                    ))
                };
                let lines: Vec<_> = pages.iter().map(line).collect::<Result<_, ToolError>>()?;
                if lines.is_empty() {
                    "Nothing has been published.".to_owned()
                } else {
                    lines.join("\n")
                }
            }
            Action::Read => {
                let (id, version) = input.page()?;
                client.ask(Call::ReadPage { id, version }).await?
            }
            action => {
                let call = Call::Share {
                    id: input.page()?.0,
                    shared: action == Action::Share,
                };
                return describe(&client.ask(call).await?, &client);
            }
        };
        Ok(Output::text(save_long_text(
            text,
            MAX_RESULT_CHARS,
            context.workspace(),
        )))
    }
}

async fn publish(input: &Input, client: &Client<'_>) -> Result<Item, ToolError> {
    let (path, kind) = input.file()?;
    upload::check(path)?;
    let id = match input.url {
        Some(_) => input.page()?.0,
        // Remembered here and not on the server, where two people's files may have the same path.
        None => {
            let store = client.store.clone();
            let name = format!("sources/{}", folder_name(path));
            let kept = move || store.kept(&name, || Id::random().to_string());
            helve_tool_api::blocking(move || Ok(kept().map_err(|error| error.1)?))
                .await?
                .try_into()?
        }
    };
    let (title, description) = (input.title.clone(), input.description.clone());
    client
        .ask(Call::Publish(Upload {
            title,
            description,
            ..upload::read(path, id, kind).await?
        }))
        .await
}

fn link(page: &Item, client: &Client) -> Result<String, ToolError> {
    if let Some(link) = client.link(&format!("p/{}", page.id)) {
        return Ok(link);
    }
    let file = client
        .store
        .content_file(page, None)
        .map_err(|error| error.1)?;
    Ok(Url::from_file_path(&file).map_or(file.to_string(), String::from))
}

fn describe(page: &Item, client: &Client) -> Result<Output, ToolError> {
    let (url, shared) = (
        link(page, client)?,
        page.shared_path().and_then(|path| client.link(&path)),
    );
    let reach = match &shared {
        Some(shared) => format!("Anyone can open this link until it is revoked: {shared}"),
        None if client.has_server() => {
            "It is private. `helve serve --link` signs a browser in.".to_owned()
        }
        None => NO_SERVER.to_owned(),
    };
    let detail =
        json!({ "id": page.id, "url": url, "shared_url": shared, "version": page.version });
    let text = format!("{} (version {}): {url}\n{reach}", page.title, page.version);
    Ok(Output::text(text).with_detail(Detail::Json(detail)))
}

pub(super) struct ShareOnboardingGuide;

fn guide(context: &Context) -> Input {
    let root = context.root();
    let title = format!(
        "Onboarding: {}",
        root.file_name().unwrap_or_default().display()
    );
    Input {
        file_path: Some(PathArg(root.join("ONBOARDING.md"))),
        title: Some(title),
        ..Input::default()
    }
}

#[async_trait]
impl Tool for ShareOnboardingGuide {
    type Input = NoInput;

    fn name(&self) -> &str {
        "ShareOnboardingGuide"
    }

    fn description(&self) -> &str {
        "Publishes the ONBOARDING.md at the project's root, and returns a link that teammates can open. \
         Write the file first. Calling this again updates the page behind the same link."
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    async fn plan(&self, _: &NoInput, context: &Context) -> Result<Plan, ToolError> {
        Artifact.plan(&guide(context), context).await
    }

    async fn run(&self, _: NoInput, context: &Context) -> Result<Output, ToolError> {
        let client = Client::find(context).await?;
        let id = publish(&guide(context), &client).await?.id;
        describe(
            &client.ask(Call::Share { id, shared: true }).await?,
            &client,
        )
    }
}
