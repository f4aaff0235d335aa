//! Patterns that ignore letter case and in which only `*` is special.

/// Written by hand because the glob crates make `?` or `[` special, and backtrack. Taking each
/// literal piece at its first place is enough for `*` alone, and takes linear time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Glob(String);

impl Glob {
    pub fn new(pattern: &str) -> Self {
        Self(folded(pattern))
    }

    pub fn matches(&self, text: &str) -> bool {
        let text = folded(text);
        let Some((first, rest)) = self.0.split_once('*') else {
            return self.0 == text;
        };
        let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
        let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
        let skip_past = |text: &'_ str, piece: &str| text.find(piece).map(|at| at + piece.len());
        inner
            .and_then(|inner| {
                middle.split('*').try_fold(inner, |text, piece| Some(&text[skip_past(text, piece)?..]))
            })
            .is_some()
    }
}

/// A web page turns spaces into no-break ones, which look the same in a message.
fn folded(text: &str) -> String {
    let lower = text.to_lowercase();
    if lower.is_ascii() { lower } else { lower.replace('\u{a0}', " ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_star_is_special() {
        for (pattern, text, matches) in [
            ("gpu", "GPU", true),
            ("gpu", "gpus", false),
            ("*adreno*", "QUALCOMM Adreno(TM)", true),
            ("a*b*a", "aba", true),
            ("a*a", "a", false),
            ("*b*a*", "ab", false),
            ("T?00", "T400", false),
            ("*[0x9a40]", "Iris [0x9A40]", true),
            ("*", "", true),
            ("NVIDIA\u{a0}H200", "NVIDIA H200", true),
        ] {
            assert_eq!(Glob::new(pattern).matches(text), matches, "{pattern} on {text}");
        }
    }
}
