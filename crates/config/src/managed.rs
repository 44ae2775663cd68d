//! What only an organisation's managed settings can say.

use serde_json::Value;

use crate::{Config, Layer, Scope};

impl Config {
    /// Lowest precedence first.
    pub fn managed_layers(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.layers()
            .iter()
            .filter(|layer| layer.scope == Scope::Managed)
    }

    pub fn managed_says(&self, switch: &str) -> bool {
        self.managed_layers()
            .any(|layer| layer.json[switch] == true)
    }

    /// Whether `kind` (`skills`, `agents`, `hooks` or `mcp`) may come only from plugins and managed files.
    pub fn is_plugin_only(&self, kind: &str) -> bool {
        self.managed_layers()
            .any(|layer| match &layer.json["strictPluginOnlyCustomization"] {
                Value::Array(kinds) => kinds.iter().any(|locked| locked == kind),
                all => all == true,
            })
    }
}
