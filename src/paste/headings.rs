//! Lines that name the hosts whose output follows.

use std::collections::BTreeMap;

use super::formats::Formats;
use super::launchers;
use super::loops::{self, Answer, is_title};

pub(super) struct Heading<'a> {
    /// A hostlist.
    pub names: &'a str,
    pub lines: usize,
}

/// By the position of their first lines. `has_prefixes` says that the lines name their hosts themselves.
pub(super) fn find<'a>(
    lines: &[&'a str],
    formats: &Formats<'_>,
    has_prefixes: bool,
) -> BTreeMap<usize, Heading<'a>> {
    let of_launchers = (0..lines.len()).filter_map(|at| Some((at, of_launcher(&lines[at..])?)));
    let mut found = BTreeMap::from_iter(of_launchers);
    // Other programs put a word between dashes too.
    let is_ruled = |heading: &Heading<'_>| heading.lines > 1;
    let answers = found.iter().filter(|(_, own)| is_ruled(own) && !is_title(own.names)).map(|(at, own)| {
        let end = found.range(at + 1..).next().map_or(lines.len(), |(next, _)| *next);
        Answer::of(lines.get(at + own.lines..end).unwrap_or_default(), "", formats)
    });
    let answers = Vec::from_iter(answers);
    let are_hosts =
        answers.len() > 1 && answers.contains(&Answer::Report) && !answers.contains(&Answer::Other);
    if !are_hosts && !lines.iter().any(|line| launchers::is_launcher(line)) {
        found.retain(|_, own| !is_ruled(own) || has_digit(own.names));
    }
    if found.is_empty() && !has_prefixes {
        let of_loop = loops::headings(lines, formats).into_iter();
        found.extend(of_loop.map(|(at, names)| (at, Heading { names, lines: 1 })));
    }
    found
}

/// That of `clush -b`, `dshbak`, Ansible or parallel-ssh.
fn of_launcher<'a>(lines: &[&'a str]) -> Option<Heading<'a>> {
    let is_rule = |line: &str| matches!(line.len(), 15 | 16) && line.bytes().all(|byte| byte == b'-');
    if let [above, names, below, ..] = lines
        && is_rule(above)
        && is_rule(below)
    {
        let found = regex!(r"^([A-Za-z0-9][\[\]A-Za-z0-9._,-]*)(?: \([0-9]+\))?$").captures(names)?;
        return Some(Heading { names: found.get(1)?.as_str(), lines: 3 });
    }
    let found = regex!(concat!(
        r"^([A-Za-z0-9._-]+) \| (?:(?:CHANGED|SUCCESS|FAILED) \| rc=|(?:UNREACHABLE|FAILED)! =>)",
        r"|^\[[0-9]+\] [0-9:]{8} \[(?:SUCCESS|FAILURE)\] (?:[^ @]+@)?([A-Za-z0-9._-]+)",
    ))
    .captures(lines.first()?)?;
    Some(Heading { names: found.get(1).or(found.get(2))?.as_str(), lines: 1 })
}

pub(super) fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}
