//! Finds the lines that name the hosts whose output follows, as launchers and shell loops print them.
//!
//! ```text
//! ---------------
//! node[1-4] (4)
//! ---------------
//! node5 | CHANGED | rc=0 >>
//! ```

use std::collections::BTreeMap;

use super::launchers::{self, Formats};
use super::loops::{self, Answer, is_title};

/// The lines above the output of one or more hosts.
pub(super) struct Heading<'a> {
    /// The hosts, as a hostlist such as `node[1-4]`.
    pub names: &'a str,
    /// The number of lines that the heading takes.
    pub lines: usize,
}

/// Finds the headings, keyed by the position of their first lines. `has_prefixes` says that the lines name their
/// hosts themselves, so that no loop's headings need be guessed.
pub(super) fn find<'a>(
    lines: &[&'a str],
    formats: &Formats<'_>,
    has_prefixes: bool,
) -> BTreeMap<usize, Heading<'a>> {
    let mut found: BTreeMap<_, _> =
        (0..lines.len()).filter_map(|at| Some((at, launcher_heading(&lines[at..])?))).collect();
    // Other programs put a word between rows of dashes too. Such a heading counts only if the text shows a launcher,
    // if what stands under these headings shows that they are hosts, or if its name has a digit.
    let is_ruled = |heading: &Heading<'_>| heading.lines > 1;
    let candidates = found.iter().filter(|(_, heading)| is_ruled(heading) && !is_title(heading.names));
    let answers: Vec<Answer> = candidates
        .map(|(at, heading)| {
            let end = found.range(at + 1..).next().map_or(lines.len(), |(next, _)| *next);
            let no_command = "";
            Answer::of(lines.get(at + heading.lines..end).unwrap_or_default(), no_command, formats)
        })
        .collect();
    let are_hosts =
        answers.len() > 1 && answers.contains(&Answer::Report) && !answers.contains(&Answer::Other);
    if !are_hosts && !lines.iter().any(|line| launchers::is_launcher(line)) {
        found.retain(|_, heading| !is_ruled(heading) || has_digit(heading.names));
    }
    if found.is_empty() && !has_prefixes {
        let of_loop = loops::headings(lines, formats).into_iter();
        found.extend(of_loop.map(|(at, names)| (at, Heading { names, lines: 1 })));
    }
    found
}

/// Reads the heading of `clush -b`, `dshbak`, Ansible or parallel-ssh that `lines` start with.
fn launcher_heading<'a>(lines: &[&'a str]) -> Option<Heading<'a>> {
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
