//! The headings that a shell loop echoes for its hosts. Titles and lists have the same forms, so the names
//! and what stands under them have to show that they are hosts.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::formats::{Formats, SNAPSHOT_MARK};
use super::{launchers, marks};

/// What stands right under a heading.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Report,
    /// Of ssh, or of the shell that it starts.
    RemoteFailure,
    Failure,
    Nothing,
    Other,
}

impl Answer {
    /// `command` is the one that printed `lines`, if that says how to read them.
    pub fn of(lines: &[&str], command: &str, formats: &Formats<'_>) -> Self {
        // Room for a tool's warnings, and for the lines by which its report is known.
        const REACH: usize = 30;
        let own = lines.iter().copied().take_while(|line| !marks::is_prompt(line));
        let own = Vec::from_iter(own.filter(|line| !line.is_empty()).take(REACH));
        let Some(first) = own.first() else {
            return if lines.iter().all(|line| line.is_empty()) { Self::Nothing } else { Self::Other };
        };
        if regex!(r"^(?:ssh|bash: line 1): |Permission denied \(|^Host key |^Connection (?:closed|reset) by")
            .is_match(first)
        {
            Self::RemoteFailure
        } else if (formats.has_report)(&format!("{command}\n{}\n", own.join("\n"))) {
            Self::Report
        } else if regex!(r"^(?:-?bash|sh|zsh|timeout): |not found|Segmentation fault|^Killed").is_match(first)
        {
            Self::Failure
        } else {
            Self::Other
        }
    }

    fn is_some(self) -> bool {
        !matches!(self, Self::Nothing | Self::Other)
    }
}

/// What stands around the name in a line such as `== n1 ==`, `Host: n1` or `==> n1.txt <==`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Form<'a> {
    marks: &'a str,
    word: &'a str,
    end: &'a str,
}

impl Form<'_> {
    fn is_labelled(self) -> bool {
        regex!(r"^(?i-u:host|hostname|node|machine|server):? $").is_match(self.word)
    }

    /// Neither Markdown nor a list has it.
    fn is_a_scripts(self) -> bool {
        self.marks.starts_with("==")
            || self.marks.starts_with("--")
            || self.is_labelled() && self.word.contains(':')
    }
}

/// Each with its line's position.
type Names<'a> = Vec<(usize, &'a str)>;

pub(super) fn headings<'a>(lines: &[&'a str], formats: &Formats<'_>) -> Names<'a> {
    // Each takes a search of the text.
    const MOST_FORMS: usize = 8;
    let shape = regex!(concat!(
        r"^((?:[-=#*+\[]{1,40}>? ?)?)((?:[A-Za-z]{1,20}:? )?)(?:[A-Za-z0-9._/-]{0,100}/|[a-z0-9._-]{1,32}@)?",
        r"([A-Za-z0-9][A-Za-z0-9._-]{0,80}?)(?:\.(?:txt|log|out|json))?( ?<?[-=#*+\]:.]{0,40})$",
    ));
    let listed = launchers::hosts_of_loops(lines);
    let mut forms: IndexMap<Form<'_>, Names<'_>> = IndexMap::new();
    for (at, found) in lines.iter().enumerate().filter_map(|(at, line)| Some((at, shape.captures(line)?))) {
        let (_, [marks, word, name, end]) = found.extract();
        let form = Form { marks, word, end };
        let is_name = name.contains(char::is_alphabetic)
            || name.parse::<std::net::Ipv4Addr>().is_ok()
            || form.is_labelled() && !marks.is_empty();
        if is_name
            && (word.is_empty()
                || form.is_labelled()
                || listed.as_ref().is_some_and(|all| all.contains(name)))
        {
            forms.entry(form).or_default().push((at, name));
        }
    }
    let several = forms.into_iter().filter(|(_, names)| are_several(names.iter().map(|(_, name)| *name)));
    let mut hosts = several
        .take(MOST_FORMS)
        .map(|(form, names)| hosts_among(form, &names, lines, listed.as_ref(), formats));
    hosts.find(|hosts| are_several(hosts.iter().map(|(_, name)| *name))).unwrap_or_default()
}

fn are_several<'a>(mut names: impl Iterator<Item = &'a str>) -> bool {
    names.next().is_some_and(|first| names.any(|name| name != first))
}

/// `listed` are the hosts that loops name, if the text shows a loop.
fn hosts_among<'a>(
    form: Form<'_>,
    names: &Names<'a>,
    lines: &[&str],
    listed: Option<&HashSet<&str>>,
    formats: &Formats<'_>,
) -> Names<'a> {
    // The reports' own reader takes those, though it cannot see a snapshot.
    let is_over_snapshot = |(at, _): &(usize, &str)| lines.get(at + 1) == Some(&SNAPSHOT_MARK);
    if form.marks.is_empty()
        && matches!(form.word, "Machine: " | "machine: ")
        && !names.iter().any(is_over_snapshot)
    {
        return Names::new();
    }
    let Some(command) = command_before(&lines[..names[0].0], formats) else { return Names::new() };
    let ends = names.iter().skip(1).map(|(at, _)| *at).chain([lines.len()]);
    let answers =
        names.iter().zip(ends).map(|((at, _), end)| Answer::of(&lines[at + 1..end], &command, formats));
    let all = Vec::from_iter(names.iter().copied().zip(answers));

    let family = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let mut families: HashMap<String, HashSet<&str>> = HashMap::new();
    names.iter().for_each(|(_, name)| _ = families.entry(family(name)).or_default().insert(name));
    // A loop over one machine's devices starts at 0.
    let has_devices = names.iter().any(|(_, name)| regex!(r"^(?i-u:gpu|dev|device|card)-?0$").is_match(name));
    let may_be_host = |name: &str| form.is_labelled() || !is_title(name) && !has_devices;
    let is_listed = |name: &str| listed.is_some_and(|all| all.contains(name));
    let is_likely = |name: &str| form.is_labelled() || may_be_host(name) && families[&family(name)].len() > 1;

    let answering = all.iter().filter(|((_, name), answer)| {
        answer.is_some() && (is_likely(name) || listed.is_some() && may_be_host(name))
    });
    let is_shown = |((_, name), answer): &((usize, &str), Answer)| {
        is_listed(name)
            || *answer == Answer::RemoteFailure && !is_title(name)
            || *answer == Answer::Nothing && form.is_a_scripts() && is_likely(name)
    };
    let are_hosts = all.iter().any(|(_, answer)| *answer == Answer::Report)
        && (all.iter().any(is_shown) || are_several(answering.map(|((_, name), _)| *name)));
    let is_host = |own @ ((_, name), answer): &((usize, &str), Answer)| {
        is_shown(own) || is_likely(name) || answer.is_some() && (!is_title(name) || has_devices)
    };
    all.into_iter().filter(|own| are_hosts && is_host(own)).map(|(own, _)| own).collect()
}

/// The last command in `lines`, or nothing if it does not say how to read its output. `None` if a report
/// follows it, since the names are then that report's.
fn command_before(lines: &[&str], formats: &Formats<'_>) -> Option<String> {
    let last = lines.iter().rposition(|line| marks::is_prompt(line) || formats.command_in(line).is_some());
    let command =
        last.and_then(|at| formats.command_in(lines[at])).map(|own| format!("$ {own}")).unwrap_or_default();
    let output = &lines[last.map_or(0, |at| at + 1)..];
    let is_empty = output.iter().all(|line| matches!(*line, "" | "done"));
    (is_empty || !(formats.has_report)(&format!("{command}\n{}\n", output.join("\n")))).then_some(command)
}

/// It names a tool, or a step of some work.
pub(super) fn is_title(name: &str) -> bool {
    regex!(r"(?i-u)^[a-z_-]*(?:smi|info|query|nvcc)$|^(?:step|test|run|case|try|attempt|example|part|epoch|iteration)[-_]?[0-9]*$")
        .is_match(name)
}
