//! Commands typed with an input method still on.

use unicode_normalization::UnicodeNormalization;

/// The two-set keys for each leading consonant, vowel and trailing consonant, in Unicode's order.
const LEADS: &str = "r R s e E f a q Q t T d w W c z x v g";
const VOWELS: &str = "k o i O j p u P h hk ho hl y n nj np nl b m ml l";
const TAILS: &str = "r R rt s sw sg e f fr fa fq ft fx fv fg a q qt t T d w c z x v g";
/// The same for consonants that stand alone.
const CONSONANTS: &str = "r R rt s sw sg e E f fr fa fq ft fx fv fg a q Q qt t T d w W c z x v g";

/// A full-width form as its ASCII character.
pub(crate) fn narrow(c: char) -> char {
    match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        '\u{3000}' => ' ',
        _ => c,
    }
}

/// The keys that were pressed to give `text`: `ㅗ디ㅔ` and `ｈｅｌｐ` are both `help`.
pub(crate) fn as_keys(text: &str) -> String {
    let mut keys = String::new();
    for c in text.nfd() {
        let (table, first) = match c {
            '\u{1100}'..='\u{1112}' => (LEADS, 0x1100),
            '\u{1161}'..='\u{1175}' => (VOWELS, 0x1161),
            '\u{11a8}'..='\u{11c2}' => (TAILS, 0x11a8),
            'ㄱ'..='ㅎ' => (CONSONANTS, 0x3131),
            'ㅏ'..='ㅣ' => (VOWELS, 0x314f),
            _ => {
                keys.push(narrow(c));
                continue;
            }
        };
        if let Some(pressed) = table.split(' ').nth(c as usize - first) {
            keys.push_str(pressed);
        }
    }
    keys
}

#[cfg(test)]
mod tests {
    #[test]
    fn hangul_and_full_width_text_give_back_their_keys() {
        for (typed, keys) in [
            ("ㅗ디ㅔ", "help"),
            ("ｈｅｌｐ", "help"),
            ("채ㅜㅅㄷㅌㅅ", "context"),
            ("칟ㅁㄱ", "clear"),
        ] {
            assert_eq!(super::as_keys(typed), keys);
        }
    }
}
