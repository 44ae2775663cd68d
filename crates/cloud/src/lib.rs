//! The three clouds that serve Claude: where each takes a request, and how it is authorised.

mod aws;
mod azure;
mod credentials;
mod frames;
mod google;

pub use credentials::CredentialError;
use credentials::Credentials;
pub use frames::{FrameError, Frames};
use helve_protocol::Env;
use reqwest::Url;
use reqwest::header::HeaderMap;

/// Whoever sets one of these expects that nothing goes to Anthropic's own address.
const UNSUPPORTED_SWITCHES: [&str; 3] = [
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
];

/// Models that the clouds know only by longer ids: Anthropic's, then Bedrock's, then Vertex's.
#[rustfmt::skip]
const LONGER_IDS: [[&str; 3]; 4] = [
    ["claude-haiku-4-5",  "claude-haiku-4-5-20251001-v1:0",  "claude-haiku-4-5@20251001"],
    ["claude-sonnet-4-5", "claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5@20250929"],
    ["claude-opus-4-5",   "claude-opus-4-5-20251101-v1:0",   "claude-opus-4-5@20251101"],
    ["claude-opus-4-6",   "claude-opus-4-6-v1",              "claude-opus-4-6"],
];

pub struct Cloud {
    pub base: Url,
    /// The variable that chooses the address.
    pub address_variable: &'static str,
    /// That variable is set, so requests may pass through something on their way.
    pub is_behind_gateway: bool,
    platform: Platform,
    credentials: Credentials,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CloudError {
    #[error(
        "{switch} is set, and helve does not support that cloud, so nothing was sent. Unset it, \
         and use CLAUDE_CODE_USE_BEDROCK, CLAUDE_CODE_USE_VERTEX or CLAUDE_CODE_USE_FOUNDRY."
    )]
    Unsupported { switch: &'static str },
    #[error("{switch} is set, so {} must be set too.", .variables.join(" or "))]
    Missing {
        switch: &'static str,
        variables: &'static [&'static str],
    },
    #[error("{variable}, or the cloud's region or resource, makes no valid address.")]
    InvalidAddress { variable: &'static str },
}

enum Platform {
    Bedrock { region: String },
    Vertex { region: String, project: String },
    Foundry,
}

/// The variables that each cloud has one of.
struct Variables {
    switch: &'static str,
    address: &'static str,
    /// With this on, a gateway adds the credentials.
    skip_auth: &'static str,
}

const BEDROCK: Variables = Variables {
    switch: "CLAUDE_CODE_USE_BEDROCK",
    address: "ANTHROPIC_BEDROCK_BASE_URL",
    skip_auth: "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
};
const VERTEX: Variables = Variables {
    switch: "CLAUDE_CODE_USE_VERTEX",
    address: "ANTHROPIC_VERTEX_BASE_URL",
    skip_auth: "CLAUDE_CODE_SKIP_VERTEX_AUTH",
};
const FOUNDRY: Variables = Variables {
    switch: "CLAUDE_CODE_USE_FOUNDRY",
    address: "ANTHROPIC_FOUNDRY_BASE_URL",
    skip_auth: "CLAUDE_CODE_SKIP_FOUNDRY_AUTH",
};

impl Cloud {
    /// The cloud that the variables choose, if any. Nothing is contacted until a request is
    /// authorised.
    pub fn from_env(env: &Env) -> Result<Option<Self>, CloudError> {
        if let Some(switch) = UNSUPPORTED_SWITCHES.into_iter().find(|it| env.is_on(it)) {
            Err(CloudError::Unsupported { switch })
        } else if env.is_on(BEDROCK.switch) {
            Self::bedrock(env).map(Some)
        } else if env.is_on(VERTEX.switch) {
            Self::vertex(env).map(Some)
        } else if env.is_on(FOUNDRY.switch) {
            Self::foundry(env).map(Some)
        } else {
            Ok(None)
        }
    }

    /// This cloud's name for a model. An id that is not in Anthropic's own form is left alone.
    pub fn model_id(&self, id: &str) -> String {
        if !id.starts_with("claude-") || id.contains('@') {
            return id.to_owned();
        }
        let longer = LONGER_IDS
            .into_iter()
            .find(|[plain, _, at_vertex]| id == *plain || id == at_vertex.replace('@', "-"));
        let [_, at_bedrock, at_vertex] = longer.unwrap_or([id; 3]);
        match &self.platform {
            Platform::Bedrock { region } => format!("{}.anthropic.{at_bedrock}", geography(region)),
            Platform::Vertex { .. } => at_vertex.to_owned(),
            Platform::Foundry => id.to_owned(),
        }
    }

    /// Where to post for a streamed reply.
    pub fn url(&self, model: &str) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty();
            match &self.platform {
                Platform::Bedrock { .. } => {
                    path.extend(["model", model, "invoke-with-response-stream"]);
                }
                Platform::Vertex { region, project } => {
                    path.extend(["projects", project, "locations", region]);
                    path.extend(["publishers", "anthropic", "models"]);
                    path.push(&format!("{model}:streamRawPredict"));
                }
                Platform::Foundry => {
                    path.extend(["v1", "messages"]);
                }
            }
        }
        url
    }

    /// The API version, for the clouds that want it in the body and the model in the address.
    pub fn body_version(&self) -> Option<&'static str> {
        match self.platform {
            Platform::Bedrock { .. } => Some("bedrock-2023-05-31"),
            Platform::Vertex { .. } => Some("vertex-2023-10-16"),
            Platform::Foundry => None,
        }
    }

    /// Bedrock reads beta features from the body, and answers in [`Frames`].
    pub fn is_bedrock(&self) -> bool {
        matches!(self.platform, Platform::Bedrock { .. })
    }

    /// `None` if the credentials are left to a gateway.
    pub fn credential_source(&self) -> Option<&'static str> {
        self.credentials.source()
    }

    /// Adds credentials to `headers`. Returns the secret that was sent, to be hidden if the server
    /// echoes it.
    pub async fn authorise(
        &self,
        url: &Url,
        headers: &mut HeaderMap,
        body: &[impl AsRef<[u8]>],
    ) -> Result<Option<String>, CredentialError> {
        let body: Vec<_> = body.iter().map(AsRef::as_ref).collect();
        self.credentials.authorise(url, headers, &body).await
    }

    fn bedrock(env: &Env) -> Result<Self, CloudError> {
        let region = BEDROCK.require(env, &["AWS_REGION", "AWS_DEFAULT_REGION"])?;
        let usual = format!("https://bedrock-runtime.{region}.amazonaws.com");
        let credentials = Credentials::bearer(env, "AWS_BEARER_TOKEN_BEDROCK")
            .unwrap_or_else(|| Credentials::Aws(aws::Signer::new(region.clone(), env)));
        BEDROCK.cloud(env, Platform::Bedrock { region }, Ok(usual), credentials)
    }

    fn vertex(env: &Env) -> Result<Self, CloudError> {
        const PROJECT: &[&str] = &[
            "ANTHROPIC_VERTEX_PROJECT_ID",
            "GOOGLE_CLOUD_PROJECT",
            "GCLOUD_PROJECT",
        ];
        let region = VERTEX.require(env, &["CLOUD_ML_REGION"])?;
        let project = VERTEX.require(env, PROJECT)?;
        let usual = match region.as_str() {
            "global" => "https://aiplatform.googleapis.com/v1".to_owned(),
            "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com/v1"),
            _ => format!("https://{region}-aiplatform.googleapis.com/v1"),
        };
        let platform = Platform::Vertex { region, project };
        let credentials = Credentials::Google(google::Tokens::new(env));
        VERTEX.cloud(env, platform, Ok(usual), credentials)
    }

    fn foundry(env: &Env) -> Result<Self, CloudError> {
        let resource = FOUNDRY.require(env, &["ANTHROPIC_FOUNDRY_RESOURCE"]);
        let usual = resource.map(|it| format!("https://{it}.services.ai.azure.com/anthropic"));
        let credentials = Credentials::bearer(env, "ANTHROPIC_FOUNDRY_AUTH_TOKEN")
            .or_else(|| Credentials::key(env, "ANTHROPIC_FOUNDRY_API_KEY"))
            .unwrap_or_else(|| Credentials::Azure(azure::Tokens::new(env)));
        FOUNDRY.cloud(env, Platform::Foundry, usual, credentials)
    }
}

impl Variables {
    /// The value of the first of `variables` that is set.
    fn require(&self, env: &Env, variables: &'static [&str]) -> Result<String, CloudError> {
        let switch = self.switch;
        match variables.iter().find_map(|name| env.get(name)) {
            Some(value) => Ok(value.trim().to_owned()),
            None => Err(CloudError::Missing { switch, variables }),
        }
    }

    /// What the `usual` address lacks is no error if a gateway's is given.
    fn cloud(
        &self,
        env: &Env,
        platform: Platform,
        usual: Result<String, CloudError>,
        mut credentials: Credentials,
    ) -> Result<Cloud, CloudError> {
        let gateway = env.get(self.address);
        let address = match gateway {
            Some(address) => address.trim().to_owned(),
            None => usual?,
        };
        let base = match Url::parse(&address) {
            Ok(url) if url.has_host() && matches!(url.scheme(), "http" | "https") => url,
            _ => {
                let variable = self.address;
                return Err(CloudError::InvalidAddress { variable });
            }
        };
        if env.is_on(self.skip_auth) {
            credentials = Credentials::None;
        }
        Ok(Cloud {
            base,
            address_variable: self.address,
            is_behind_gateway: gateway.is_some(),
            platform,
            credentials,
        })
    }
}

/// The inference profile of the region's own geography, so that the user's code stays within it.
fn geography(region: &str) -> &str {
    match region.split('-').next() {
        _ if region.starts_with("us-gov") => "us-gov",
        Some(own @ ("us" | "eu")) => own,
        Some("ap") => "apac",
        _ => "global",
    }
}
