//! The binaries, programs and environments that flags and profiles name, and how a command has them read.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::Result;

use super::args::RequirementArgs;
use super::live::Patience;
use crate::model::{FactRef, Problem};
use crate::needs::{Needs, Setting, Target, TargetKind, locate};
use crate::profile::Profile;
use crate::question::{Options, Purpose, Question};
use crate::session::{Plan, Prober, read_targets};
use crate::system::ThisMachine;

/// How one command wants its targets read.
#[derive(Default)]
pub(super) struct TargetReader<'a> {
    /// The prober of this machine, whose drivers wake while the files are read. There is none under `--from`.
    pub prober: Option<&'a mut Prober>,
    /// Whether the drivers that are judged belong to another machine than the files do.
    pub drivers_elsewhere: bool,
    /// A fact that the command will add to the probe.
    pub extra_fact: Option<FactRef>,
    /// The words after `--`.
    pub command: &'a [OsString],
    /// Whether `command` itself is to be judged, as with `--auto`.
    pub is_auto: bool,
    /// Whether `--verify` allows the programs and environments to be run.
    pub is_verifying: bool,
    /// The time that `--wait` allows for problems in the files to go away, if they would stop a start.
    pub patience: Option<&'a Patience>,
}

impl<'a> TargetReader<'a> {
    pub fn new(prober: Option<&'a mut Prober>) -> Self {
        Self { drivers_elsewhere: prober.is_none(), prober, ..Self::default() }
    }

    /// Adds the targets of the flags to each profile, reads every target once, and returns the questions.
    pub fn ask(
        self,
        mut profiles: Vec<Profile>,
        args: &RequirementArgs,
        options: &Options,
    ) -> Result<Vec<Question>> {
        let of_flags = targets_of_flags(args);
        let command = self.is_auto.then(|| Target::command(self.command));
        for profile in &mut profiles {
            for target in of_flags.iter().chain(&command) {
                profile.add_target(target.clone());
            }
            if args.python.is_empty() && !args.package.is_empty() {
                name_packages(profile, &args.package);
            }
        }

        let launched = self.command.first().filter(|_| options.purpose == Purpose::Launch);
        let launched = launched.and_then(|program| locate(&ThisMachine, program));
        let setting = Setting {
            drivers_elsewhere: self.drivers_elsewhere,
            is_verifying: self.is_verifying,
            is_launching: options.purpose == Purpose::Launch,
            launched_python: launched.as_deref(),
            ..Setting::on_this_machine()
        };
        let mut plan = Plan::default();
        profiles.iter().for_each(|profile| plan.add_checklist(&profile.checklist));
        if let Some(extra) = self.extra_fact {
            plan.add_fact(extra.table, extra.fact);
        }
        let read = |targets: &[&Target]| {
            let targets: Vec<_> = targets.iter().map(|target| (*target, setting)).collect();
            if let Some(patience) = self.patience {
                patience.wait_while(|| first_obstacle(&targets, options));
            }
            let results = read_targets(&targets, self.prober.map(|prober| (prober, plan)));
            results.into_iter().map(|result| result.map(Arc::new)).collect()
        };
        Ok(Question::ask(profiles, options, read)?)
    }
}

/// The message of the first problem in the targets' files that would stop a start, if there is one.
fn first_obstacle(targets: &[(&Target, Setting<'_>)], options: &Options) -> Option<String> {
    let stops = |problem: &Problem| {
        problem.is_failure() && !problem.rule.as_ref().is_some_and(|rule| options.waived.contains(rule))
    };
    let mut startable = targets.to_vec();
    startable.retain(|(target, _)| !matches!(target.kind(), TargetKind::Binary | TargetKind::Lock));
    let all_needs = read_targets(&startable, None).into_iter().flatten();
    all_needs.flat_map(|needs: Needs| needs.problems).find(stops).map(|problem| problem.message)
}

/// The targets of `--binary`, `--program`, `--python` and `--lock`.
pub(super) fn targets_of_flags(args: &RequirementArgs) -> Vec<Target> {
    let binaries = args.binary.iter().cloned().map(Target::Binary);
    let programs = args.program.iter().map(Target::program);
    let environments =
        args.python.iter().map(|path| Target::python(Some(path.clone()), args.package.clone()));
    let locks = args.lock.iter().map(|path| Target::Lock(args.lock_choices.for_lock(path)));
    binaries.chain(programs).chain(environments).chain(locks).collect()
}

/// Applies `--package` without `--python`. The packages are then those of the environment that the profile or the
/// command names, or else of that of `python3`.
fn name_packages(profile: &mut Profile, packages: &[String]) {
    if profile.targets.iter().all(|named| !matches!(named.target, Target::Python(_) | Target::Command(_))) {
        profile.add_target(Target::python(None, Vec::new()));
    }
    for named in &mut profile.targets {
        match &mut named.target {
            Target::Python(target) => target.packages.extend_from_slice(packages),
            Target::Command(target) => target.packages.extend_from_slice(packages),
            _ => {}
        }
    }
}
