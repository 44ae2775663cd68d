//! Where things are sent. A repository's settings have no say in that.

use helve_config::Config;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Destinations {
    pub serve: Option<Endpoint>,
    pub ntfy: Option<Endpoint>,
    pub feedback: Option<Endpoint>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Endpoint {
    pub url: String,
    pub token: Option<String>,
}

impl Destinations {
    /// Each comes whole from one layer, so that a token never goes to another layer's address.
    pub(crate) fn of(config: &Config) -> Self {
        let layers = config
            .layers()
            .iter()
            .filter(|layer| !layer.scope.is_in_project());
        layers.map(|layer| config.section_of::<Self>(layer)).fold(
            Self::default(),
            |lower, higher| Self {
                serve: higher.serve.or(lower.serve),
                ntfy: higher.ntfy.or(lower.ntfy),
                feedback: higher.feedback.or(lower.feedback),
            },
        )
    }
}
