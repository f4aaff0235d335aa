//! The starts that flags and profiles name: read once each, and added to the profiles.

use std::ffi::OsString;

use anyhow::Result;

use super::args::RequirementArgs;
use super::live::Patience;
use crate::model::{FactRef, Impact, Problem};
use crate::needs::Setting;
use crate::needs::Target;
use crate::needs::python::PythonTarget;
use crate::profile::{NamedStart, Profile, ProfileError};
use crate::session::{Plan, Prober, read_starts};

/// How a command wants them read.
pub(super) struct Starts<'a> {
    /// This machine's drivers wake meanwhile. `None` under `--from`.
    pub prober: Option<&'a mut Prober>,
    pub drivers_elsewhere: bool,
    /// A fact that the command will add to the probe.
    pub extra_fact: Option<FactRef>,
    /// The command line of `run --auto`.
    pub auto: Option<&'a [OsString]>,
    /// The command line of `run`, with or without `--auto`.
    pub command: &'a [OsString],
    /// `--verify`
    pub is_verifying: bool,
    /// With `--wait`, files that stop a start are read again until then.
    pub patience: Option<&'a Patience>,
}

impl<'a> Starts<'a> {
    pub fn new(prober: Option<&'a mut Prober>) -> Self {
        Self {
            drivers_elsewhere: prober.is_none(),
            prober,
            extra_fact: None,
            auto: None,
            command: &[],
            is_verifying: false,
            patience: None,
        }
    }

    pub fn has_flags(&self, args: &RequirementArgs) -> bool {
        !of_flags(args).is_empty() || !args.package.is_empty()
    }

    pub fn add_to(self, profiles: &mut [Profile], args: &RequirementArgs) -> Result<()> {
        let flags = of_flags(args);
        let guessed = self.auto.and_then(|command| Target::of_command(&crate::system::ThisMachine, command));
        let is_named = |target: &Target| {
            flags.contains(target)
                || profiles.iter().all(|own| own.starts.iter().any(|named| named.target == *target))
        };
        let guessed = guessed.filter(|target| !is_named(target));
        let mut distinct: Vec<NamedStart> = Vec::new();
        for profile in profiles.iter_mut() {
            profile.starts.extend(
                flags.iter().chain(&guessed).map(|target| NamedStart { target: target.clone(), place: None }),
            );
            if args.python.is_empty() && !args.package.is_empty() {
                name_packages(&mut profile.starts, &args.package);
            }
            for named in &profile.starts {
                if distinct.iter().all(|own| own.target != named.target) {
                    distinct.push(named.clone());
                }
            }
        }
        let launched = Target::of_command(&crate::system::ThisMachine, self.command)
            .filter(|target| matches!(target, Target::Python(_)));
        let setting = Setting {
            drivers_elsewhere: self.drivers_elsewhere,
            is_verifying: self.is_verifying,
            launched_python: launched.as_ref().and_then(Target::file),
            ..Setting::on_this_machine()
        };
        let mut plan = Plan::for_profiles(profiles);
        self.extra_fact.into_iter().for_each(|named| plan.add_fact(named.table, named.fact));
        let is_guess = |named: &NamedStart| guessed.as_ref() == Some(&named.target);
        let targets = Vec::from_iter(
            distinct.iter().map(|named| (&named.target, Setting { is_guess: is_guess(named), ..setting })),
        );
        if let Some(patience) = self.patience.filter(|_| !targets.is_empty()) {
            let stops = |own: &Problem| {
                own.impact == Impact::Failure
                    && !profiles
                        .iter()
                        .any(|profile| own.rule.as_ref().is_some_and(|rule| profile.waived.contains(rule)))
            };
            patience.wait_while(|| {
                let starts = read_starts(&targets, None).into_iter().flatten();
                starts.flat_map(|start| start.problems).find(stops).map(|finding| finding.message)
            });
        }
        let results = read_starts(&targets, self.prober.map(|prober| (prober, plan)));

        let mut errors = Vec::new();
        for (first, result) in distinct.iter().zip(results) {
            let start = match result {
                Ok(start) => start,
                Err(error) => {
                    errors.push(first.mistake(&error));
                    continue;
                }
            };
            for profile in profiles.iter_mut() {
                if let Some(named) = profile.starts.iter().find(|own| own.target == first.target).cloned() {
                    profile.add_start(&named, &start);
                }
            }
        }
        Ok(ProfileError::join(errors)?)
    }
}

fn of_flags(args: &RequirementArgs) -> Vec<Target> {
    let programs =
        args.program.iter().map(|path| Target::Program { path: path.clone(), optional: Vec::new() });
    let environments = args.python.iter().map(|path| {
        let (environment, packages) = (Some(path.clone()), args.package.clone());
        Target::Python(PythonTarget { environment, packages, ..PythonTarget::default() })
    });
    programs.chain(environments).collect()
}

/// `--package` without `--python` is for the environment of the profile or the command, or else of `python3`.
fn name_packages(starts: &mut Vec<NamedStart>, packages: &[String]) {
    if !starts.iter().any(|named| matches!(named.target, Target::Python(_))) {
        starts.push(NamedStart { target: Target::Python(PythonTarget::default()), place: None });
    }
    for named in starts {
        if let Target::Python(target) = &mut named.target {
            target.packages.extend_from_slice(packages);
        }
    }
}
