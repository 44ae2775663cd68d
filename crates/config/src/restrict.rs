//! Holds a project's settings to the table in [`keys`].

use helve_protocol::PermissionMode;
use serde_json::Value;

use crate::json::{self, Object};
use crate::settings::keys::{self, Key, ProjectRule, Tighter, Voucher};
use crate::{Config, ConfigError, Layer, Scope, trust};

/// Takes from a project's layer what it may not set, and says what was held back. `config` has
/// the layers from outside the project.
pub(crate) fn restrict(layer: &mut Layer, config: &Config) -> Result<(), ConfigError> {
    // Trust is looked up, and git is run, only if some key depends on them.
    let is_own_file = std::cell::LazyCell::new(|| {
        let file = layer.file.as_ref().filter(|_| layer.scope == Scope::Local);
        file.is_some_and(|file| trust::is_users_own(file, config))
    });
    let is_vouched_for =
        |voucher| config.trust().project || (voucher == Voucher::FolderOrOwnFile && *is_own_file);

    let mut taken = Object::new();
    let mut held = Vec::new();
    for key in keys::all() {
        let Some(value) = layer.value(key.path) else {
            continue;
        };
        match rule_for(key, value, layer, config) {
            ProjectRule::Never => config.warn(format!(
                "{}: `{}` is ignored: a project cannot set it",
                layer.label, key.path
            )),
            ProjectRule::IfTrusted(voucher) if !is_vouched_for(voucher) => {
                if value.as_array().is_none_or(|items| !items.is_empty()) {
                    held.push(key.path.to_owned());
                }
            }
            _ => json::add_at(&mut taken, key.path, value.clone()),
        }
    }
    if let Some(Value::Object(variables)) = taken.get_mut("env") {
        variables.retain(|name, _| {
            let waits = routes_requests(name) && !is_vouched_for(Voucher::Folder);
            if waits {
                held.push(format!("env.{name}"));
            }
            !waits
        });
    }

    if !held.is_empty() {
        config.warn(format!(
            "{}: this folder is not trusted, so {} did not apply. To trust it, run `helve trust`.",
            layer.label,
            held.join(", ")
        ));
    }
    layer.narrow_to(taken)
}

/// The rule for this very value: never `TightenOnly`.
fn rule_for(key: &Key, value: &Value, layer: &Layer, config: &Config) -> ProjectRule {
    // Even a trusted project cannot choose a mode in which nobody is asked.
    let mode = layer.settings().permissions.default_mode;
    if key.path == "permissions.defaultMode"
        && matches!(
            mode,
            Some(PermissionMode::Auto | PermissionMode::BypassPermissions)
        )
    {
        return ProjectRule::Never;
    }
    let ProjectRule::TightenOnly(tighter) = key.from_project else {
        return key.from_project;
    };
    let tightens = match (tighter, value) {
        (Tighter::Values(values), Value::String(word)) => values.contains(&word.as_str()),
        (Tighter::Values(values), other) => values.contains(&other.to_string().as_str()),
        (Tighter::FirstList, _) => !config.layers().iter().any(|layer| layer.sets(key.path)),
    };
    if tightens {
        ProjectRule::Always
    } else {
        ProjectRule::IfTrusted(Voucher::FolderOrOwnFile)
    }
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
