//! Separates a launcher's own options from the command that follows them, as `getopt_long` and its imitators do.

use crate::needs::command::context::is_known;

/// The options that were given to a launcher, and the words after them.
pub(super) struct Options {
    /// Each option under the first of its names, with its values.
    given: Vec<(&'static str, Vec<String>)>,
    pub rest: Vec<String>,
}

impl Options {
    /// Reads `words` up to the first that is no option. The error is a word that `syntax` does not explain.
    ///
    /// `syntax` lists the options, as in `-i -u|--unset= --mca==`. A bar joins the names of one option, and each
    /// equals sign stands for a value. An entry of `--*=` lets any other long option take one value.
    pub fn parse(syntax: &'static str, words: &[String]) -> Result<Self, String> {
        let mut words = words.iter().cloned().peekable();
        let mut given = Vec::new();
        while let Some(word) = words.next_if(|word| word.len() > 1 && word.starts_with('-')) {
            if word == "--" {
                break;
            }
            let (name, attached) =
                word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
            let options = match find(syntax, name) {
                Some(option) => vec![(option, attached)],
                None => split_cluster(syntax, &word).ok_or(&word)?,
            };
            for (option, attached) in options {
                let count = option.matches('=').count().saturating_sub(attached.iter().count());
                let values =
                    attached.map(str::to_owned).into_iter().chain(words.by_ref().take(count)).collect();
                given.push((names_of(option).next().unwrap_or_default(), values));
            }
        }
        Ok(Self { given, rest: words.collect() })
    }

    /// Tells whether the option with this first name was given.
    pub fn has(&self, name: &str) -> bool {
        self.given.iter().any(|(given, _)| *given == name)
    }

    /// Returns the first of some options that was given.
    pub fn first_of<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        names.iter().copied().find(|name| self.has(name))
    }

    /// Lists the values that an option was given, in order.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.given
            .iter()
            .filter(move |(given, _)| *given == name)
            .flat_map(|(_, values)| values)
            .map(String::as_str)
    }

    pub fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.values(name).last()
    }
}

fn names_of(option: &'static str) -> impl Iterator<Item = &'static str> {
    option.trim_end_matches('=').split('|')
}

/// Finds the entry for an option's whole name. A long name may be cut short, and may have `_` in place of `-`.
fn find(syntax: &'static str, name: &str) -> Option<&'static str> {
    let name = Some(name.replace('_', "-")).filter(|name| is_known(name))?;
    let with = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<&'static str> {
        syntax.split_whitespace().filter(|option| names_of(option).any(is_wanted)).collect()
    };
    let exact = with(&|known| known == name).pop();
    if exact.is_some() || !name.starts_with("--") {
        return exact;
    }
    let abbreviated = with(&|known| known.starts_with(&name));
    with(&|known| known == "--*").pop().or((abbreviated.len() == 1).then(|| abbreviated[0]))
}

/// Reads a word such as `-ivk5`, in which the first option that takes a value gets the rest.
fn split_cluster<'w>(syntax: &'static str, word: &'w str) -> Option<Vec<(&'static str, Option<&'w str>)>> {
    let mut options = Vec::new();
    for (position, letter) in word.char_indices().skip(1) {
        let option = find(syntax, &format!("-{letter}")).filter(|_| letter != '-')?;
        let rest = &word[position + letter.len_utf8()..];
        let value = (option.ends_with('=') && !rest.is_empty()).then_some(rest);
        options.push((option, value));
        if value.is_some() {
            break;
        }
    }
    Some(options)
}
