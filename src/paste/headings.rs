//! Lines that name the hosts whose output follows.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;

use super::formats::{Formats, SNAPSHOT_MARK};
use super::launchers;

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
    let may_be_hosts = found.values().filter(|own| is_ruled(own) && may_be_host(own.names)).count() > 1;
    if !lines.iter().any(|line| launchers::is_launcher(line)) {
        found.retain(|_, own| {
            !is_ruled(own) || has_digit(own.names) || may_be_hosts && may_be_host(own.names)
        });
    }
    if found.is_empty() && !has_prefixes {
        found
            .extend(of_loop(lines, formats).into_iter().map(|(at, names)| (at, Heading { names, lines: 1 })));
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

/// What stands before and after the name in a line such as `== n1 ==`, `Host: n1` or `==> n1.txt <==`.
type Form<'a> = (&'a str, &'a str);

/// The headings that a shell loop echoes. Titles have the same forms, so the names have to show that they are hosts.
fn of_loop<'a>(lines: &[&'a str], formats: &Formats<'_>) -> Vec<(usize, &'a str)> {
    // Each takes a search of the text.
    const MOST_FORMS: usize = 8;
    let shape = regex!(concat!(
        r"^((?:[-=#*+\[]{1,40}>? ?)?(?i-u:(?:host|hostname|node|machine):? )?)(?:[A-Za-z0-9._/-]{0,100}/)?",
        r"([A-Za-z][A-Za-z0-9.-]{0,80}?|[0-9]{1,3}(?:\.[0-9]{1,3}){3})(?:\.(?:txt|log|out|json))?( ?<?[-=#*+\]:]{0,40})$",
    ));
    let mut forms: IndexMap<Form<'_>, Vec<(usize, &str)>> = IndexMap::new();
    for (at, found) in lines.iter().enumerate().filter_map(|(at, line)| Some((at, shape.captures(line)?))) {
        let (_, [before, name, after]) = found.extract();
        forms.entry((before, after)).or_default().push((at, name));
    }
    let loops = Vec::from_iter(lines.iter().copied().filter(|line| launchers::is_loop(line)));
    let failed = lines.iter().flat_map(|line| launchers::failures(line)).map(|failure| failure.hosts);
    let known = HashSet::from_iter(loops.iter().flat_map(|line| line.split([' ', ';'])).chain(failed));

    let has_report = |lines: &[&str]| {
        let output = lines.iter().filter(|line| formats.command_in(line).is_none());
        (formats.has_report)(&output.flat_map(|line| [*line, "\n"]).collect::<String>())
    };
    let of_hosts = forms.into_iter().filter_map(|((before, _), titles)| {
        // The reports' own reader takes those, and it cannot see a snapshot.
        let is_over_snapshot = |(at, _): &(usize, &str)| lines.get(at + 1) == Some(&SNAPSHOT_MARK);
        let is_taken = matches!(before, "Machine: " | "machine: ") && !titles.iter().any(is_over_snapshot);
        let is_labelled = before.contains(char::is_alphabetic);
        let hosts = hosts_among(titles, &known, before.is_empty(), is_labelled || !loops.is_empty());
        (!is_taken && hosts.iter().any(|(_, name)| *name != hosts[0].1)).then_some(hosts)
    });
    let heads_reports = |hosts: &Vec<(usize, &str)>| {
        let (before, under) = lines.split_at(hosts[0].0);
        !loops.is_empty()
            || !has_report(before) && (has_report(under) || (formats.has_report)(&before.join("\n")))
    };
    of_hosts.take(MOST_FORMS).find(heads_reports).unwrap_or_default()
}

/// The titles of one form that name hosts: those that are `known` or numbered like another, and
/// unless they are bare words, the others beside them.
fn hosts_among<'a>(
    mut titles: Vec<(usize, &'a str)>,
    known: &HashSet<&str>,
    is_bare: bool,
    is_expected: bool,
) -> Vec<(usize, &'a str)> {
    // A loop over one machine's devices starts at 0.
    if titles.iter().any(|(_, name)| regex!(r"^(?i-u:gpu|dev|device)-?0$").is_match(name)) {
        return Vec::new();
    }
    titles.retain(|(_, name)| may_be_host(name) && !(is_bare && name.starts_with(char::is_uppercase)));
    let family = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let mut families: HashMap<String, HashSet<&str>> = HashMap::new();
    titles.iter().for_each(|(_, name)| _ = families.entry(family(name)).or_default().insert(name));
    let is_sure = |(_, name): &(usize, &str)| known.contains(name) || families[&family(name)].len() > 1;
    if is_bare || !(is_expected || titles.iter().any(is_sure)) {
        titles.retain(is_sure);
    }
    titles
}

/// It is no title, tool, version or target.
fn may_be_host(name: &str) -> bool {
    let others = regex!(concat!(
        r"(?i-u)smi|info|query|^(?:nvcc|lspci|lsmod|dmesg|uname|env|done|end|start|begin|summary|output|results?|logs?",
        r"|before|after|system|driver|version|card|cuda|cu|rocm|hip|opencl|vulkan|gfx|sm|py|python|torch|ubuntu|v",
        r"|step|test|run|case|try|attempt|example|part|epoch|iteration|error|option|problem|issue|update|edit)[-.]?(?:[0-9][0-9a-f.]*)?$",
    ));
    !others.is_match(name) && (has_digit(name) || !name.contains(char::is_uppercase))
}

pub(super) fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}
