//! PTX files: text that opens with `.version` and `.target`.

use anyhow::{Context, Result};

use super::module::CodeObject;
use super::target::{Form, Target};
use crate::model::Version;

/// `None` if `start`, the beginning of a file, is not that of PTX.
pub(super) fn read(start: &[u8]) -> Result<Option<CodeObject>> {
    let text = String::from_utf8_lossy(start);
    let mut rest = text.trim_start_matches('\u{feff}');
    let mut words = std::iter::from_fn(|| next_word(&mut rest));
    if words.next() != Some(".version") {
        return Ok(None);
    }
    let Some(isa) = words.next().and_then(Version::parse) else { return Ok(None) };
    let target = (words.next() == Some(".target"))
        .then(|| words.take(8).find(|word| word.starts_with("sm_") || word.starts_with("compute_")))
        .flatten()
        .and_then(|word| Target::parse(word)?.pop())
        .context("damaged: the PTX has no valid `.target`")?;
    Ok(Some(CodeObject { isa: Some(isa.major_minor()), ..Target { form: Form::Ptx, ..target }.into() }))
}

fn next_word<'a>(text: &mut &'a str) -> Option<&'a str> {
    let is_separator = |c: char| c.is_whitespace() || c == ',';
    loop {
        *text = text.trim_start_matches(is_separator);
        if text.starts_with("//") {
            *text = text.split_once('\n')?.1;
        } else if let Some(comment) = text.strip_prefix("/*") {
            *text = comment.split_once("*/")?.1;
        } else {
            // A word at the very end may have been cut short.
            let (word, rest) = text.split_at(text.find(|c| is_separator(c) || c == '/')?);
            *text = rest;
            return Some(word);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_target_options_are_passed_over() {
        let text = b"/* .version 1.0 */ // .target sm_10\r\n.version 8.4//x\n.target texmode_independent, sm_90a, debug\n";
        let code = read(text).unwrap().unwrap();
        assert_eq!((code.target.to_string().as_str(), code.isa), ("compute_90a", Some((8, 4))));
    }

    #[test]
    fn other_text_is_not_ptx_and_a_cut_target_is_damage() {
        assert!(read(b"# PTX starts with\n.version 8.4\n.target sm_90\n").unwrap().is_none());
        assert!(read(b".version 9.0\n.target sm_12").is_err());
    }
}
