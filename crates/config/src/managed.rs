//! What only an organisation's managed settings can say.

use crate::settings::{Customization, Settings};
use crate::{Config, Layer, Scope};

impl Config {
    /// Lowest precedence first.
    pub fn managed_layers(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.layers()
            .iter()
            .filter(|layer| layer.scope == Scope::Managed)
    }

    /// Whether any managed file turns a switch on.
    pub fn managed_says(&self, switch: impl Fn(&Settings) -> bool) -> bool {
        self.managed_layers().any(|layer| switch(layer.settings()))
    }

    /// Whether `kind` may come only from plugins and managed files.
    pub fn is_plugin_only(&self, kind: Customization) -> bool {
        self.managed_says(|settings| {
            let locked = &settings.extensions.strict_plugin_only_customization;
            locked.as_ref().is_some_and(|locked| locked.covers(kind))
        })
    }
}
