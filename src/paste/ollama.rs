//! Ollama's server log, from release 0.1.35 on. It lists the devices of several APIs in one form.

use regex::Regex;

use super::marks;

/// The log from one search for GPUs to the next.
pub(crate) struct Start<'a> {
    /// The position of its first entry, if it has one.
    pub at: usize,
    pub text: &'a str,
    /// Up to the end of its last entry.
    pub search: &'a str,
    pub entries: Vec<Entry<'a>>,
    /// No entry can be missing.
    pub is_whole: bool,
}

/// The `key=value` pairs of one line.
pub(crate) struct Entry<'a>(Vec<[&'a str; 2]>);

impl<'a> Entry<'a> {
    fn of(line: &'a str) -> Self {
        let pairs = regex!(r#"([a-z_]+)=(?:"([^"]*)"|([^ "]*) )"#).captures_iter(line);
        // What follows a cut may be another device's.
        let end = marks::cut_mark(line).map_or(line.len(), |mark| mark.start);
        Self(
            pairs
                .take_while(|pair| pair.get_match().end() <= end)
                .take(30)
                .map(|pair| pair.extract().1)
                .collect(),
        )
    }

    /// Empty if the line lacks it.
    pub fn field(&self, key: &str) -> &'a str {
        self.0.iter().find(|[own, _]| *own == key).map_or("", |[_, value]| *value)
    }
}

/// Each start of the server. `messages` matches those of the lines that are about a device.
pub(crate) fn starts<'a>(text: &'a str, messages: &'static Regex) -> impl Iterator<Item = Start<'a>> {
    let searches =
        regex!(r#"discovering available GPUs\.{0,3}"?|looking for compatible GPUs|msg="server config""#);
    let (mut from, mut has_start) = (0, false);
    searches.find_iter(text).map(Some).chain([None]).map(move |next| {
        let end = next.map_or(text.len(), |next| next.start());
        let start = read(&text[from..end], has_start, messages);
        let at = from + start.at;
        (from, has_start) = next.map_or((end, false), |next| (next.end(), !next.as_str().contains("config")));
        Start { at, ..start }
    })
}

/// `has_start` says that `text` begins where the search for GPUs did.
fn read<'a>(text: &'a str, has_start: bool, messages: &Regex) -> Start<'a> {
    let mut entries = Vec::new();
    let (mut first, mut end, mut is_whole) = (None, 0, has_start);
    let mut found = messages.find_iter(text).peekable();
    while let Some(entry) = found.next() {
        let rest = &text[entry.end()..found.peek().map_or(text.len(), |next| next.start())];
        let line = rest.split('\n').next().unwrap_or(rest);
        let last = regex!(r#" (?:available|required_driver)="[^"]*""#).find(line);
        let line = last.map_or(line, |last| &line[..last.end()]);
        // Between two devices stand only other entries of the log.
        let between = first.map_or("", |_| &text[end..entry.start()]);
        is_whole &=
            last.is_some() && between.lines().skip(1).all(|line| line.contains("msg=") || line.is_empty());
        (first, end) = (first.or(Some(entry.start())), entry.end() + line.len());
        entries.push(Entry::of(line));
    }
    let is_whole = is_whole && first.is_some() && is_ended(text, end);
    Start { at: first.unwrap_or(0), text, search: &text[..end], entries, is_whole }
}

/// Nothing ends the list, so the two lines after it must not look like a cut either.
fn is_ended(text: &str, end: usize) -> bool {
    let after: usize = text[end..].split_inclusive('\n').take(3).map(str::len).sum();
    let is_cut = |line: &str| marks::cut_mark(line).is_some() || marks::tells_of_a_cut(line);
    let is_open = text[end..]
        .split_once('\n')
        .is_some_and(|(_, next)| !next.contains("msg=") && next.contains("time="));
    !is_open && !text[..end + after].lines().any(is_cut)
}
