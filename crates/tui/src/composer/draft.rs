use helve_protocol::Block;

/// A message as it stands in the editor, with what its markers stand for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Draft {
    pub text: String,
    pub folds: Vec<Fold>,
}

/// A long paste or an image, shown as a short marker.
#[derive(Clone, Debug)]
pub(crate) struct Fold {
    pub marker: String,
    pub content: Block,
}

impl Draft {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            folds: Vec::new(),
        }
    }

    /// With each paste in its marker's place.
    pub(crate) fn unfolded(&self) -> String {
        let pastes = self
            .folds
            .iter()
            .filter_map(|fold| Some((&fold.marker, fold.content.as_text()?)));
        // The earliest first, so that an earlier marker quoted inside a paste is left as it is.
        pastes.fold(self.text.clone(), |text, (marker, paste)| {
            text.replace(marker, paste)
        })
    }

    pub(crate) fn content(&self) -> Vec<Block> {
        let images = self
            .folds
            .iter()
            .filter(|fold| fold.content.as_text().is_none() && self.text.contains(&fold.marker));
        images
            .map(|fold| fold.content.clone())
            .chain([Block::text(self.unfolded())])
            .collect()
    }
}
