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
        let mut text = self.text.clone();
        // The earliest first, so that an earlier marker quoted inside a paste is left as it is.
        for fold in &self.folds {
            if let Some(paste) = fold.content.as_text() {
                text = text.replace(&fold.marker, paste);
            }
        }
        text
    }

    /// The images whose markers are still there, and then the text.
    pub(crate) fn content(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for fold in &self.folds {
            if fold.content.as_text().is_none() && self.text.contains(&fold.marker) {
                blocks.push(fold.content.clone());
            }
        }
        blocks.push(Block::text(self.unfolded()));
        blocks
    }
}
