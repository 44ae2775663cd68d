//! What a project's own settings may do, before and after the user trusts its folder.

use std::collections::HashMap;
use std::time::Duration;

use helve_files::read_text;
use helve_process::{Git, Supervisor};
use helve_protocol::AbsPath;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::layer::MAX_STATE_MEBIBYTES;
use crate::{Config, ConfigError, Layer, Places, Scope, edit_settings};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Trust {
    #[serde(alias = "hasTrustDialogAccepted")]
    pub project: bool,
    /// Whether the project's instruction files may import files from outside it.
    #[serde(
        rename = "outsideImports",
        alias = "hasClaudeMdExternalIncludesApproved"
    )]
    pub outside_imports: bool,
}

pub fn grant_trust(places: &Places, trust: Trust) -> Result<(), ConfigError> {
    edit_settings(&store(places), places, |stored| {
        stored.insert("version".into(), FORMAT_VERSION.into());
        let projects = stored.entry("projects").or_insert(Value::Null);
        crate::layer::merge(projects, json!({ places.trust_root().to_string(): trust }));
    })
}

/// Trust given in helve or in Claude Code.
pub(crate) fn look_up(places: &Places) -> Trust {
    #[derive(Deserialize)]
    struct Store {
        projects: HashMap<String, Trust>,
    }
    let read = |file: &AbsPath| {
        let store: Store =
            serde_json::from_str(&read_text(file, MAX_STATE_MEBIBYTES).ok()?).ok()?;
        store.projects.get(places.trust_root().to_str()?).copied()
    };
    let [ours, theirs] =
        [&store(places), &places.claude_state_file].map(|file| read(file).unwrap_or_default());
    Trust {
        project: ours.project || theirs.project,
        outside_imports: ours.outside_imports || theirs.outside_imports,
    }
}

fn store(places: &Places) -> AbsPath {
    places.state_dir.join("trust.json")
}

/// Only the user or an administrator may set these, whatever the trust.
const NEVER_FROM_A_PROJECT: &[&str] = &[
    "/autoMode",
    "/profiles",
    "/pluginConfigs",
    "/askUserQuestionTimeout",
];
const GRANTS: &[&str] = &[
    "/extraKnownMarketplaces",
    "/permissions/allow",
    "/permissions/additionalDirectories",
];
/// Sandbox settings that loosen it when they have a value other than `false`.
const SANDBOX_OPENINGS: &[&str] = &[
    "/sandbox/autoAllowBashIfSandboxed",
    "/sandbox/allowUnsandboxedCommands",
    "/sandbox/enableWeakerNestedSandbox",
    "/sandbox/excludedCommands",
    "/sandbox/filesystem/allowRead",
    "/sandbox/filesystem/allowWrite",
    "/sandbox/filesystem/disabled",
    "/sandbox/network/allowAllUnixSockets",
    "/sandbox/network/allowedDomains",
    "/sandbox/network/httpProxyPort",
    "/sandbox/network/socksProxyPort",
];
/// Those that loosen it when they are `false`.
const SANDBOX_GUARDS: &[&str] = &[
    "/sandbox/enabled",
    "/sandbox/failIfUnavailable",
    "/sandbox/network/strictAllowlist",
];
const ROUTING: &[&str] = &[
    "/apiKeyHelper",
    "/providers",
    "/webSearch",
    "/awsAuthRefresh",
    "/awsCredentialExport",
    "/gcpAuthRefresh",
];

/// Takes from a project's layer what it may not set, and says what was held back.
pub(crate) fn restrict(layer: &mut Layer, config: &Config) {
    let label = layer.label.clone();
    let loose_mode = matches!(
        layer
            .json
            .pointer("/permissions/defaultMode")
            .and_then(Value::as_str),
        Some("auto" | "bypassPermissions")
    );
    for pointer in NEVER_FROM_A_PROJECT
        .iter()
        .copied()
        .chain(loose_mode.then_some("/permissions/defaultMode"))
    {
        if layer.remove(pointer) {
            config.warn(format!(
                "{label}: `{}` is ignored: set it in your user settings",
                dotted(pointer)
            ));
        }
    }

    let variables = layer
        .json
        .get("env")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(|env| env.keys());
    let routing = variables
        .filter(|name| routes_requests(name))
        .map(|name| format!("/env/{name}"));
    let mut held: Vec<String> = routing
        .chain(ROUTING.iter().chain(GRANTS).map(ToString::to_string))
        .collect();
    held.retain(|pointer| layer.json.pointer(pointer).is_some());
    let differs = |pointer: &&&str, safe: bool| {
        layer
            .json
            .pointer(pointer)
            .is_some_and(|value| *value != safe)
    };
    let openings = SANDBOX_OPENINGS
        .iter()
        .filter(|pointer| differs(pointer, false));
    held.extend(
        openings
            .chain(SANDBOX_GUARDS.iter().filter(|it| differs(it, true)))
            .map(ToString::to_string),
    );
    if held.is_empty() || config.trust().project {
        return;
    }
    if layer.scope == Scope::Local
        && layer
            .file
            .as_ref()
            .is_some_and(|file| is_users_own(file, config))
    {
        held.retain(|pointer| {
            !GRANTS.contains(&pointer.as_str()) && !pointer.starts_with("/sandbox/")
        });
    }
    held.retain(|pointer| layer.remove(pointer));
    if !held.is_empty() {
        let keys = held
            .iter()
            .map(|pointer| dotted(pointer))
            .collect::<Vec<_>>()
            .join(", ");
        config.warn(format!(
            "{label}: this folder is not trusted, so {keys} did not apply. To trust it, run `helve trust`."
        ));
    }
}

fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

/// Whether a variable decides where requests go, who can read them, or whose account they use.
pub fn routes_requests(name: &str) -> bool {
    const PROVIDERS: &[&str] = &[
        "ANTHROPIC_",
        "OPENAI_",
        "OPENROUTER_",
        "GEMINI_",
        "OLLAMA_",
        "VLLM_",
        "BRAVE_",
        "LLAMA",
    ];
    // The other providers of the catalog, whose only variable is a key.
    const KEYED: &[&str] = &[
        "AI_GATEWAY",
        "BASETEN",
        "CEREBRAS",
        "CHUTES",
        "COHERE",
        "DASHSCOPE",
        "DEEPINFRA",
        "DEEPSEEK",
        "FIREWORKS",
        "FRIENDLIAI",
        "GROQ",
        "INCEPTION",
        "LMSTUDIO",
        "META",
        "MINIMAX",
        "MISTRAL",
        "MOONSHOT",
        "NEBIUS",
        "NOVITA",
        "NVIDIA",
        "OVHCLOUD",
        "SAMBANOVA",
        "SCALEWAY",
        "TOGETHER",
        "VENICE",
        "XAI",
        "XIAOMI_MIMO",
        "ZAI",
    ];
    const TRANSPORT: &[&str] = &[
        "CLAUDE_CODE_CLIENT_",
        "CLAUDE_CODE_EXTRA_BODY",
        "NODE_EXTRA_CA_",
        "SSL_CERT_",
    ];
    const CLOUDS: &[&str] = &[
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_USE_MANTLE",
        "CLAUDE_CODE_USE_ANTHROPIC_",
        "CLAUDE_CODE_SKIP_",
        "AWS_",
        "AZURE_",
        "GOOGLE_",
        "GCLOUD_",
        "CLOUD_ML_",
    ];
    let name = name.to_ascii_uppercase();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    (starts(PROVIDERS) && !name.ends_with("_MODEL"))
        || starts(TRANSPORT)
        || starts(CLOUDS)
        || name
            .strip_suffix("_API_KEY")
            .is_some_and(|start| KEYED.contains(&start))
        || name == "HF_TOKEN"
        || name.ends_with("_PROXY")
}

/// Whether a local settings file was made here, and did not come with the repository.
fn is_users_own(file: &AbsPath, config: &Config) -> bool {
    let Some(folder) = file
        .parent()
        .filter(|folder| !folder.is_symlink() && !file.is_symlink())
    else {
        return false;
    };
    if config.places().checkout.is_none() {
        return true;
    }
    Git::new(&folder, &config.request.launch_env, &Supervisor::default())
        .within(Duration::from_secs(5))
        .run_blocking(&["ls-files", "--", ":(icase)settings.local.json"])
        .inspect_err(|error| tracing::warn!("{file} is taken to be the repository's: {error}"))
        .is_ok_and(|tracked| tracked.is_empty())
}
