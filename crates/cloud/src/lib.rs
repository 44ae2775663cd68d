//! The three clouds that serve Claude: where each takes a request, and how it is authorised.

mod aws;
mod azure;
mod frames;
mod google;

pub use frames::Frames;
use helve_protocol::Env;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

/// Models that the clouds know only by their dated ids, with the ending of each at Bedrock.
const DATED: [(&str, &str, &str); 4] = [
    ("claude-haiku-4-5", "20251001", "-v1:0"),
    ("claude-sonnet-4-5", "20250929", "-v1:0"),
    ("claude-opus-4-5", "20251101", "-v1:0"),
    ("claude-opus-4-6", "", "-v1"),
];

pub struct Cloud {
    pub base: Url,
    /// The variable that chooses the address.
    pub address_variable: &'static str,
    kind: Kind,
    authority: Authority,
}

enum Kind {
    Bedrock { region: String },
    Vertex { region: String, project: String },
    Foundry,
}

enum Authority {
    /// A gateway adds the credentials.
    None,
    Bearer(&'static str, String),
    Key(&'static str, String),
    Aws(aws::Signer),
    Google(google::Tokens),
    Azure(azure::Tokens),
}

impl Cloud {
    /// The cloud that the variables choose, if any. Nothing is contacted until a request is authorised.
    pub fn from_env(env: &Env) -> Result<Option<Self>, String> {
        let required = |names: &[&str]| {
            let value = names
                .iter()
                .find_map(|name| env.get(name))
                .map(|value| value.trim().to_owned());
            value.ok_or_else(|| format!("{} must be set", names.join(" or ")))
        };
        let given = |name, make: fn(_, _) -> Authority| {
            env.get(name)
                .map(|value| make(name, value.trim().to_owned()))
        };
        let (kind, usual, address_variable, skip, authority) =
            if env.is_on("CLAUDE_CODE_USE_BEDROCK") {
                let region = required(&["AWS_REGION", "AWS_DEFAULT_REGION"])?;
                let usual = format!("https://bedrock-runtime.{region}.amazonaws.com");
                let signer = || Authority::Aws(aws::Signer::new(region.clone(), env));
                let authority =
                    given("AWS_BEARER_TOKEN_BEDROCK", Authority::Bearer).unwrap_or_else(signer);
                (
                    Kind::Bedrock { region },
                    Ok(usual),
                    "ANTHROPIC_BEDROCK_BASE_URL",
                    "BEDROCK",
                    authority,
                )
            } else if env.is_on("CLAUDE_CODE_USE_VERTEX") {
                let region = required(&["CLOUD_ML_REGION"])?;
                let project = required(&[
                    "ANTHROPIC_VERTEX_PROJECT_ID",
                    "GOOGLE_CLOUD_PROJECT",
                    "GCLOUD_PROJECT",
                ])?;
                let usual = match region.as_str() {
                    "global" => "https://aiplatform.googleapis.com/v1".to_owned(),
                    "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com/v1"),
                    _ => format!("https://{region}-aiplatform.googleapis.com/v1"),
                };
                let authority = Authority::Google(google::Tokens::new(env));
                (
                    Kind::Vertex { region, project },
                    Ok(usual),
                    "ANTHROPIC_VERTEX_BASE_URL",
                    "VERTEX",
                    authority,
                )
            } else if env.is_on("CLAUDE_CODE_USE_FOUNDRY") {
                let resource = required(&["ANTHROPIC_FOUNDRY_RESOURCE"]);
                let usual = resource
                    .map(|resource| format!("https://{resource}.services.ai.azure.com/anthropic"));
                let fixed = given("ANTHROPIC_FOUNDRY_AUTH_TOKEN", Authority::Bearer);
                let fixed = fixed.or(given("ANTHROPIC_FOUNDRY_API_KEY", Authority::Key));
                let authority = fixed.unwrap_or_else(|| Authority::Azure(azure::Tokens::new(env)));
                (
                    Kind::Foundry,
                    usual,
                    "ANTHROPIC_FOUNDRY_BASE_URL",
                    "FOUNDRY",
                    authority,
                )
            } else {
                return Ok(None);
            };
        let base = Url::parse(&required(&[address_variable]).or(usual)?)
            .ok()
            .filter(|url| url.has_host());
        let base = base.ok_or_else(|| {
            format!("{address_variable}, or the region or resource, makes no valid address")
        })?;
        let authority = if env.is_on(&format!("CLAUDE_CODE_SKIP_{skip}_AUTH")) {
            Authority::None
        } else {
            authority
        };
        Ok(Some(Self {
            base,
            address_variable,
            kind,
            authority,
        }))
    }

    /// This cloud's name for a model. An id that is not in Anthropic's own form is left alone.
    pub fn model_id(&self, id: &str) -> String {
        let dated = DATED
            .iter()
            .find(|(name, date, _)| id == *name || id == format!("{name}-{date}"));
        match (&self.kind, dated) {
            _ if !id.starts_with("claude-") || id.contains('@') => id.to_owned(),
            (Kind::Bedrock { region }, _) => {
                // A profile of the user's own geography, so that the code stays within it.
                let geography = match region.split('-').next() {
                    _ if region.starts_with("us-gov") => "us-gov",
                    Some(own @ ("us" | "eu")) => own,
                    Some("ap") => "apac",
                    _ => "global",
                };
                let full = |&(name, date, version): &(&str, &str, &str)| {
                    format!("{name}-{date}").trim_end_matches('-').to_owned() + version
                };
                format!(
                    "{geography}.anthropic.{}",
                    dated.map_or(id.to_owned(), full)
                )
            }
            (Kind::Vertex { .. }, Some((name, date, _))) if !date.is_empty() => {
                format!("{name}@{date}")
            }
            _ => id.to_owned(),
        }
    }

    /// Where to post for a streamed reply.
    pub fn url(&self, model: &str) -> Url {
        let (mut url, predict) = (self.base.clone(), format!("{model}:streamRawPredict"));
        let rest = match &self.kind {
            Kind::Bedrock { .. } => vec!["model", model, "invoke-with-response-stream"],
            Kind::Vertex { region, project } => {
                vec![
                    "projects",
                    project,
                    "locations",
                    region,
                    "publishers",
                    "anthropic",
                    "models",
                    &predict,
                ]
            }
            Kind::Foundry => vec!["v1", "messages"],
        };
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(rest);
        }
        url
    }

    /// The API version, for the clouds that want it in the body and the model in the address.
    pub fn body_version(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Bedrock { .. } => Some("bedrock-2023-05-31"),
            Kind::Vertex { .. } => Some("vertex-2023-10-16"),
            Kind::Foundry => None,
        }
    }

    /// Bedrock reads beta features from the body, and answers in [`Frames`].
    pub fn is_bedrock(&self) -> bool {
        matches!(self.kind, Kind::Bedrock { .. })
    }

    pub fn credential_source(&self) -> &'static str {
        match self.authority {
            Authority::None => "none",
            Authority::Bearer(variable, _) | Authority::Key(variable, _) => variable,
            Authority::Aws(_) => "the AWS credential chain",
            Authority::Google(_) => "Google's application default credentials",
            Authority::Azure(_) => "Microsoft Entra ID",
        }
    }

    /// Adds credentials to `headers`. Returns the secret that was sent, to be hidden if the server echoes it.
    pub async fn authorise(
        &self,
        url: &Url,
        headers: &mut HeaderMap,
        body: &[impl AsRef<[u8]>],
    ) -> Result<String, String> {
        let mut add = |name, value: &str| {
            let mut value = HeaderValue::from_str(value)
                .map_err(|_| "the credential has a control character in it")?;
            value.set_sensitive(true);
            headers.insert(name, value);
            Ok::<_, String>(())
        };
        let token = match &self.authority {
            Authority::None => return Ok(String::new()),
            Authority::Key(_, key) => {
                return ["x-api-key", "api-key"]
                    .into_iter()
                    .try_for_each(|name| add(name, key))
                    .map(|()| key.clone());
            }
            Authority::Aws(signer) => {
                let body: Vec<_> = body.iter().map(AsRef::as_ref).collect();
                let signed = signer.sign(url, &body.concat()).await?;
                signed
                    .iter()
                    .try_for_each(|(name, value)| add(name, value))?;
                return Ok(signed
                    .into_iter()
                    .find(|(name, _)| name.ends_with("token"))
                    .unwrap_or_default()
                    .1);
            }
            Authority::Bearer(_, token) => token.clone(),
            Authority::Google(tokens) => tokens.get().await?,
            Authority::Azure(tokens) => tokens.get().await?,
        };
        add(AUTHORIZATION.as_str(), &format!("Bearer {token}")).map(|()| token)
    }
}

/// The SDKs' outer errors say little, and their inner ones lack context.
fn whole_story(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
