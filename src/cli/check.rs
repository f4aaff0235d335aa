//! `gpugate check`: judges this machine, or those of `--from`, and writes the reports.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::args::{CheckArgs, Global, HostList};
use super::exit::Exit;
use super::output::Destination;
use super::reports::Reports;
use super::targets::TargetReader;
use super::{live, machines, requirements};
use crate::eval::{JudgedMachine, Unavailable};
use crate::load::{Machine, is_empty};
use crate::model::{Snapshot, TrialResults};
use crate::needs::TargetKind;
use crate::question::{Purpose, Question};
use crate::session::{Session, run_imports};

pub(super) fn run(args: &CheckArgs, global: &Global) -> Result<Exit> {
    ensure!(
        args.source.from.is_empty() || args.live.wait.is_none(),
        "--wait needs the machine itself, not --from"
    );
    let mut prober = args.source.from.is_empty().then(|| live::prober(global));
    let patience = live::Patience::new(&args.live, global);
    let mut reader = TargetReader {
        command: &args.command,
        is_auto: !args.command.is_empty(),
        patience: prober.is_some().then_some(&patience),
        ..TargetReader::new(prober.as_mut())
    };
    if args.same_machine {
        reader.drivers_elsewhere = false;
    }
    reader.is_verifying = args.live.verify;
    let questions = &requirements::load(&args.requirements, Purpose::Check, reader)?;
    let start_reports = || {
        let shown = (!global.quiet).then(|| (args.format, Destination::stdout()));
        Reports::new(questions, shown, &args.reports.report, &args.source.from)
    };
    let mut reports;
    if let Some(prober) = prober {
        let mut session = Session::new(prober, questions, args.live.verify);
        let judged = patience.judge(&mut session);
        reports = start_reports()?;
        reports.add(&judged)?;
    } else {
        let imports =
            if args.live.verify { import_packages(args, questions, global)? } else { TrialResults::new() };
        reports = start_reports()?;
        judge_inputs(args, questions, &imports, global, &mut reports)?;
    }
    Ok(reports.finish()?.outcome().into())
}

/// Does the part of `--verify` that needs no GPU, which is to import the Python packages. It is done once, here, for
/// all the machines of `--from`.
fn import_packages(args: &CheckArgs, questions: &[Question], global: &Global) -> Result<TrialResults> {
    let has_python = |question: &Question| {
        question.trials().next().is_some()
            || question
                .targets
                .iter()
                .any(|target| matches!(target.kind(), TargetKind::Python | TargetKind::Command))
    };
    ensure!(
        questions.iter().any(has_python) && !args.same_machine,
        "--verify needs the machine itself to run kernels; with --from it only imports the packages of --python"
    );
    Ok(run_imports(&mut live::prober(global), questions))
}

/// Judges the machines of `--from`, and adds those that `--expect` names and no input has. The results of the `imports`
/// count for each of them.
fn judge_inputs(
    args: &CheckArgs,
    questions: &[Question],
    imports: &TrialResults,
    global: &Global,
    reports: &mut Reports<'_>,
) -> Result<()> {
    let judge = |Machine { name, snapshot, unreadable }| {
        let stale = || Unavailable::if_stale(&snapshot, args.fleet.max_age?, Timestamp::now());
        match unreadable.map(|unreadable| Unavailable::unreadable(unreadable.message)).or_else(stale) {
            Some(why) => JudgedMachine::unavailable(name, snapshot.taken_at, why, questions),
            None => JudgedMachine::new(name, Snapshot { trials: imports.clone(), ..snapshot }, questions),
        }
    };
    let mut paths = args.source.from.clone();
    if !args.fleet.expect.is_empty() {
        // With `--expect`, an empty input is no error: it means that no machine answered. But an empty file among
        // other inputs stays, since it stands for one machine.
        paths.retain(|path| !is_empty(path) || (path.is_file() && args.source.from.len() > 1));
    }
    let mut expected_hosts = ExpectedHosts::new(&args.fleet.expect);
    if !paths.is_empty() {
        machines::each(&paths, global, judge, |judged| {
            expected_hosts.mark_seen(&judged.name);
            reports.add(&judged)
        })?;
    }
    let absent =
        |name: &str| JudgedMachine::unavailable(name.to_owned(), None, Unavailable::missing(), questions);
    expected_hosts.missing().try_for_each(|name| reports.add(&absent(name)))
}

/// `--expect`: which of the machines that should have sent a snapshot have done so.
struct ExpectedHosts<'a> {
    expected: &'a [HostList],
    /// The names that no input has had yet.
    awaited: HashSet<&'a str>,
}

impl<'a> ExpectedHosts<'a> {
    fn new(expected: &'a [HostList]) -> Self {
        Self { expected, awaited: host_names(expected).collect() }
    }

    /// Records that `name` has answered. `n1.site.example` answers for `n1` too, since schedulers use short names and
    /// some hosts do not.
    fn mark_seen(&mut self, name: &str) {
        if !self.awaited.remove(name)
            && let Some((short, _)) = name.split_once('.')
        {
            self.awaited.remove(short);
        }
    }

    /// The machines that have not answered, each once, in the order given.
    fn missing(mut self) -> impl Iterator<Item = &'a str> {
        host_names(self.expected).filter(move |name| self.awaited.remove(name))
    }
}

fn host_names(lists: &[HostList]) -> impl Iterator<Item = &str> {
    lists.iter().flat_map(|list| &list.0).map(String::as_str)
}
