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

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a WHATWG encoding label, such as shift_jis, euc-kr, gbk or windows-1252")]
pub(crate) struct UnknownLabel(String);

impl TryFrom<String> for Label {
    type Error = UnknownLabel;

    fn try_from(label: String) -> Result<Self, UnknownLabel> {
        match Encoding::for_label_no_replacement(label.as_bytes()) {
            Some(encoding) => Ok(Self(encoding)),
            None => Err(UnknownLabel(label)),
        }
    }
}

/// Why saving would change more than was asked. Each holds the encoding's name.
#[derive(Debug, thiserror::Error)]
pub(super) enum EncodingError {
    #[error(
        "it is not valid {0}. If you know its encoding, pass it as `encoding` (such as shift_jis, \
         euc-kr or windows-1252) to Read and then to this tool"
    )]
    Invalid(&'static str),
    /// Some legacy encodings have two spellings of one character.
    #[error("some of its bytes would change if it were saved as {0} again")]
    NoRoundTrip(&'static str),
    #[error("{encoding} cannot hold {lost:?} (U+{:04X})", u32::from(*lost))]
    CannotHold { encoding: &'static str, lost: char },
}

/// How one file is saved.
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
    pub(super) fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, EncodingError> {
        let (text, is_valid) = self.decode_lossy(bytes);
        if !is_valid {
            return Err(EncodingError::Invalid(self.encoding.name()));
        }
        if !self.is_unicode() {
            let (encoded_again, _, _) = self.encoding.encode(&text);
            if encoded_again != bytes {
                return Err(EncodingError::NoRoundTrip(self.encoding.name()));
            }
        }
        Ok(text)
    }

    pub(super) fn encode(self, text: &str) -> Result<Vec<u8>, EncodingError> {
        let mark = if self.has_mark { "\u{feff}" } else { "" };
        // The library follows the web's standard, which has no encoder for UTF-16.
        let units = mark.encode_utf16().chain(text.encode_utf16());
        if self.encoding == UTF_16LE {
            Ok(units.flat_map(u16::to_le_bytes).collect())
        } else if self.encoding == UTF_16BE {
            Ok(units.flat_map(u16::to_be_bytes).collect())
        } else if self.encoding == UTF_8 {
            Ok([mark, text].concat().into_bytes())
        } else {
            self.encode_legacy(text)
        }
    }

    /// The encoder swaps in look-alikes and HTML escapes, so its work is checked by decoding it.
    fn encode_legacy(self, text: &str) -> Result<Vec<u8>, EncodingError> {
        let (bytes, _, _) = self.encoding.encode(text);
        let (decoded, _) = self.encoding.decode_without_bom_handling(&bytes);
        for (written, read) in text.chars().zip(decoded.chars()) {
            if written != read {
                return Err(EncodingError::CannotHold {
                    encoding: self.encoding.name(),
                    lost: written,
                });
            }
        }
        Ok(bytes.into_owned())
    }

    pub(super) fn has_mark(self) -> bool {
        self.has_mark
    }

    fn is_unicode(self) -> bool {
        [UTF_8, UTF_16LE, UTF_16BE].contains(&self.encoding)
    }
}
