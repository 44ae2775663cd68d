use std::borrow::Cow;

/// `text` with its control characters written out, so that a terminal shows them and does not obey them.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let show = |c: char| {
        if is_unsafe(c) {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.replace("\r\n", "\n")
        .chars()
        .map(show)
        .collect::<String>()
        .into()
}
