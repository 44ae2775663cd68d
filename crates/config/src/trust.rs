//! Which folders the user trusts.

use std::collections::HashMap;
use std::time::Duration;

use helve_files::read_text;
use helve_process::{Git, Supervisor};
use helve_protocol::AbsPath;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::MAX_STATE_MEBIBYTES;
use crate::{Config, ConfigError, Places, edit_settings};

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
        crate::json::merge(projects, json!({ places.trust_root().to_string(): trust }));
    })
}

/// Trust given in helve or in Claude Code.
pub(crate) fn look_up(places: &Places) -> Trust {
    let ours = read_trust(&store(places), places);
    let theirs = read_trust(&places.claude_state_file, places);
    Trust {
        project: ours.project || theirs.project,
        outside_imports: ours.outside_imports || theirs.outside_imports,
    }
}

/// A record that cannot be read grants nothing.
fn read_trust(file: &AbsPath, places: &Places) -> Trust {
    #[derive(Deserialize)]
    struct Record {
        #[serde(default)]
        projects: HashMap<String, Trust>,
    }
    let record = read_text(file, MAX_STATE_MEBIBYTES)
        .and_then(|text| Ok(serde_json::from_str::<Record>(&text)?));
    match record {
        Ok(record) => {
            let root = places.trust_root().to_str();
            root.and_then(|root| record.projects.get(root).copied())
                .unwrap_or_default()
        }
        Err(error) => {
            tracing::debug!(%file, %error, "no record of trust");
            Trust::default()
        }
    }
}

fn store(places: &Places) -> AbsPath {
    places.state_dir.join("trust.json")
}

/// Whether a local settings file was made here, and did not come with the repository.
pub(crate) fn is_users_own(file: &AbsPath, config: &Config) -> bool {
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
