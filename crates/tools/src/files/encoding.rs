//! Text to bytes and back, exactly or not at all. Nothing is guessed: the encoding is what a
//! byte-order mark says, else what the call names, else UTF-8.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use schemars::JsonSchema;
use serde::Deserialize;

/// A WHATWG label.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Label(#[schemars(with = "String")] pub(super) &'static Encoding);

impl TryFrom<String> for Label {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(|| {
            format!(
                "`{label}` is not a WHATWG encoding label, such as shift_jis, euc-kr, gbk or windows-1252"
            )
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Format {
    pub(super) encoding: &'static Encoding,
    has_mark: bool,
}

impl Format {
    pub(super) fn of(bytes: &[u8], label: Option<Label>) -> Self {
        match Encoding::for_bom(bytes) {
            Some((encoding, _)) => Self {
                encoding,
                has_mark: true,
            },
            None => Self {
                encoding: label.map_or(UTF_8, |label| label.0),
                has_mark: false,
            },
        }
    }

    /// The text, and whether every byte of it was valid.
    pub(super) fn decode_lossy(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        let (text, had_errors) = self.encoding.decode_with_bom_removal(bytes);
        (text, !had_errors)
    }

    /// Fails unless encoding the text would give back the same bytes.
    pub(super) fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, String> {
        let name = self.encoding.name();
        match self.decode_lossy(bytes) {
            (_, false) => Err(format!(
                "it is not valid {name}. If you know its encoding, pass it as `encoding` (such as shift_jis, \
                 euc-kr or windows-1252) to Read and then to this tool"
            )),
            (text, true) if self.is_unicode() || self.encoding.encode(&text).0 == bytes => Ok(text),
            _ => Err(format!(
                "some of its bytes would change if it were saved as {name} again"
            )),
        }
    }

    pub(super) fn encode(self, text: &str) -> Result<Vec<u8>, String> {
        let mark = if self.has_mark { "\u{feff}" } else { "" };
        let units = mark.encode_utf16().chain(text.encode_utf16());
        if self.encoding == UTF_16LE {
            return Ok(units.flat_map(u16::to_le_bytes).collect());
        } else if self.encoding == UTF_16BE {
            return Ok(units.flat_map(u16::to_be_bytes).collect());
        } else if self.encoding == UTF_8 {
            return Ok([mark, text].concat().into_bytes());
        }
        let bytes = self.encoding.encode(text).0;
        let back = self.encoding.decode_without_bom_handling(&bytes).0;
        match text
            .chars()
            .zip(back.chars())
            .find(|(written, read)| written != read)
        {
            Some((lost, _)) => Err(format!(
                "{} cannot hold {lost:?} (U+{:04X})",
                self.encoding.name(),
                u32::from(lost)
            )),
            None => Ok(bytes.into_owned()),
        }
    }

    pub(super) fn has_mark(self) -> bool {
        self.has_mark
    }

    fn is_unicode(self) -> bool {
        [UTF_8, UTF_16LE, UTF_16BE].contains(&self.encoding)
    }
}
