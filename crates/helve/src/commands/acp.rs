//! `helve acp`.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use helve_acp::{Opening, Sessions};
use helve_config::{Places, Trust, grant_trust};
use helve_engine::Conversing;
use helve_protocol::{AbsPath, Event, Session};
use helve_tool_api::Attendance;
use helve_transcript::{Store, Which};

use crate::launcher::Launcher;

/// What a project may hold that runs, or that widens permissions.
const NEEDS_TRUST: [&str; 3] = [".claude", ".mcp.json", ".lsp.json"];

pub(super) async fn run(launcher: &Launcher) -> Result<u8> {
    helve_acp::serve(Arc::new(Starter(launcher.clone())))
        .await
        .map_err(|why| anyhow!(why))?;
    Ok(0)
}

struct Starter(Launcher);

impl Starter {
    fn at(&self, project: &AbsPath) -> Result<Launcher> {
        Ok(Launcher {
            places: Places::find(project.clone(), &self.0.env)?,
            ..self.0.clone()
        })
    }

    fn try_start(&self, opening: &Opening, trust: Option<bool>) -> Result<Session> {
        let mut launcher = self.at(&opening.project)?;
        launcher.flags.mcp_config.push(opening.servers.to_string());
        match trust {
            // Trust in a home folder is too broad to keep.
            Some(true)
                if launcher
                    .places
                    .home
                    .starts_with(launcher.places.trust_root()) =>
            {
                launcher.trusted_for_now = true
            }
            Some(true) => grant_trust(
                &launcher.places,
                Trust {
                    project: true,
                    ..launcher.config()?.trust()
                },
            )?,
            Some(false) => launcher.flags.setting_sources = Some("user".to_owned()),
            None => {}
        }
        let mut setup = launcher.setup(Attendance::Program)?;
        let session_id = opening.is_new.then_some(opening.id);
        setup.conversing = Some(Conversing {
            which: which(opening),
            session_id,
            ..launcher.conversing(&setup.config)?
        });
        setup.can_ask = true;
        Ok(helve_engine::start(setup)?)
    }
}

impl Sessions for Starter {
    fn needs_trust(&self, project: &AbsPath) -> bool {
        let Ok(config) = self.at(project).and_then(|launcher| launcher.config()) else {
            return false;
        };
        let places = config.places();
        let inside = project
            .ancestors()
            .take_while(|folder| folder.starts_with(places.checkout.as_ref().unwrap_or(project)));
        let mut folders = inside.chain([places.trust_root().clone()]);
        !config.trust().project
            && folders.any(|folder| NEEDS_TRUST.iter().any(|name| folder.join(name).exists()))
    }

    fn past(&self, opening: &Opening) -> Result<Vec<Event>, String> {
        let launcher = self
            .at(&opening.project)
            .map_err(|error| error.to_string())?;
        Store::new(&launcher.places)
            .past(&which(opening))
            .map_err(|error| error.to_string())
    }

    fn start(&self, opening: &Opening, trust: Option<bool>) -> Result<Session, String> {
        self.try_start(opening, trust)
            .map_err(|error| format!("{error:#}"))
    }
}

fn which(opening: &Opening) -> Which {
    if opening.is_new {
        Which::New
    } else {
        Which::Named(opening.id.to_string())
    }
}
