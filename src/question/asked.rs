//! Defines [`Question`], which holds all that a machine is judged against, and its constructors.
//!
//! A target is a binary, program or Python environment that a profile names. Its needs are what
//! reading it shows that it requires of a machine.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::need_rules::{ReadTarget, checklist_with_needs};
use crate::backend::Backend;
use crate::model::Impact;
use crate::needs::{DeviceNeed, Needs, Setting, Target, TargetKind, Trial};
use crate::profile::{Checklist, NamedTarget, Profile, ProfileError, Requirement, Rule};
use crate::system::Adjustments;

/// The id of a finding about a value in a profile that no machine can have.
pub(crate) const SPELLING_RULE: &str = "profile.spelling";

/// The id of a finding about the program whose error a pasted report shows.
pub(crate) const PROGRAM_ERROR_RULE: &str = "program.reported";

/// The id of a finding about a binary that has code for several backends. It concerns the code for
/// one backend, when the binary passes because of its code for another.
pub(crate) const OTHER_CODE_RULE: &str = "binary.other_code";

/// The options of a run that bear on its verdicts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub purpose: Purpose,
    /// Whether warnings fail, as with `--strict`.
    pub strict: bool,
    /// The ids of the rules that only warn, even if `strict`.
    pub waived: BTreeSet<String>,
}

/// Why a machine is judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// To tell whether it meets all the profiles.
    #[default]
    Check,
    /// To launch a command, from which the devices that do not pass are then hidden.
    Launch,
    /// To choose one of several builds. An error that a pasted report shows is then only a note,
    /// since it may come from another build.
    ChooseBuild,
}

/// One profile, with the needs of its targets and the options of the run beside it.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub profile: Profile,
    pub targets: Vec<ReadTarget>,
    pub options: Options,
    /// The profile's rules, and those that follow from the needs of its targets.
    pub checklist: Checklist,
}

impl Question {
    /// Makes a question of each profile.
    ///
    /// `read` is given the distinct targets that the profiles name, and returns the needs of each in the same order.
    /// The caller thus decides where the files are, and whether they are read side by side.
    pub fn ask(
        profiles: Vec<Profile>,
        options: &Options,
        read: impl FnOnce(&[&Target]) -> Vec<anyhow::Result<Arc<Needs>>>,
    ) -> Result<Vec<Self>, ProfileError> {
        let distinct = first_mentions(profiles.iter().flat_map(|profile| &profile.targets));
        let results = read(&distinct.iter().map(|named| &named.target).collect::<Vec<_>>());
        let (mut found, mut errors) = (HashMap::new(), Vec::new());
        let mut commands: Vec<Arc<Needs>> = Vec::new();
        for (named, result) in distinct.into_iter().zip(results) {
            match result {
                // The drivers are asked once, for all the targets.
                Ok(needs)
                    if named.target.kind() == TargetKind::Command
                        && commands.iter().any(|other| needs.sees_other_devices_than(other)) =>
                {
                    errors.push(named.mistake(&anyhow::anyhow!(
                        "two commands set different variables for the GPU, so each needs a check of its own"
                    )));
                }
                Ok(needs) => {
                    commands.extend((named.target.kind() == TargetKind::Command).then(|| Arc::clone(&needs)));
                    found.insert(named.target.clone(), needs);
                }
                Err(error) => errors.push(named.mistake(&error)),
            }
        }
        ProfileError::join(errors)?;

        let with_needs = |named: &NamedTarget| ReadTarget {
            named: named.clone(),
            needs: Arc::clone(&found[&named.target]),
        };
        let question_of = |profile: Profile| {
            let targets = first_mentions(&profile.targets).into_iter().map(with_needs).collect();
            Self::new(profile, targets, options.clone())
        };
        Ok(profiles.into_iter().map(question_of).collect())
    }

    /// Makes a question of one profile, with the default options. `read` is called for each of its
    /// targets in turn.
    pub fn ask_one(
        profile: Profile,
        read: impl Fn(&Target) -> anyhow::Result<Arc<Needs>>,
    ) -> Result<Self, ProfileError> {
        let read_each = |targets: &[&Target]| targets.iter().map(|target| read(target)).collect();
        Ok(Self::ask(vec![profile], &Options::default(), read_each)?.remove(0))
    }

    /// Makes a question of one profile whose targets are on this machine.
    pub fn ask_here(profile: Profile) -> Result<Self, ProfileError> {
        Self::ask_one(profile, |target| target.read(&Setting::on_this_machine()).map(Arc::new))
    }

    /// The question of a profile that names no target, such as a built-in one.
    pub fn of_rules(profile: Profile) -> Self {
        debug_assert!(profile.targets.is_empty(), "the targets of {} have to be read", profile.name);
        Self::new(profile, Vec::new(), Options::default())
    }

    /// The question of a profile whose `targets` have been read.
    pub fn new(profile: Profile, targets: Vec<ReadTarget>, options: Options) -> Self {
        let checklist = checklist_with_needs(&profile.checklist, &targets, &options.waived);
        Self { profile, targets, options, checklist }
    }

    /// The same question, asked in order to choose among builds.
    pub fn choosing_build(mut self) -> Self {
        self.options.purpose = Purpose::ChooseBuild;
        self
    }

    /// The profile's name.
    pub fn name(&self) -> &str {
        &self.profile.name
    }

    /// What is asked of each backend, in the order of a verdict's backends.
    pub fn requirements(&self) -> &[Requirement] {
        &self.checklist.requirements
    }

    pub fn waives(&self, rule_id: &str) -> bool {
        self.options.waived.contains(rule_id)
    }

    /// The needs of each target.
    pub fn needs(&self) -> impl Iterator<Item = &Needs> {
        self.targets.iter().map(|target| &*target.needs)
    }

    /// The variables and the folder that the commands of some questions set. The drivers are asked under them.
    pub fn adjustments_of(questions: &[Self]) -> Adjustments {
        let all_needs = questions.iter().flat_map(Self::needs);
        all_needs.fold(Adjustments::default(), |all, needs| all.then(&needs.adjustments))
    }

    /// The devices of `backend` that the targets need.
    pub fn device_needs(&self, backend: &Backend) -> impl Iterator<Item = &DeviceNeed> {
        self.needs().flat_map(|needs| &needs.devices).filter(move |need| need.backend == backend)
    }

    /// Whether `need` has to be met. It does not if the target can do without it, or if it is waived.
    pub fn requires(&self, need: &DeviceNeed) -> bool {
        super::need_rules::is_binding(need, &self.options.waived)
    }

    /// What it does to the verdict if `need` is not met, nor any of its alternatives.
    pub fn impact_if_unmet(&self, need: &DeviceNeed) -> Impact {
        super::need_rules::impact_if_unmet(need, &self.options.waived)
    }

    /// The commands that `--verify` runs for the targets.
    pub fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.needs().flat_map(|needs| &needs.trials)
    }

    /// The trials that would not just repeat a failure which the files have shown, and which is not waived.
    pub fn trials_worth_running(&self) -> impl Iterator<Item = &Trial> {
        self.needs().flat_map(|needs| {
            let failures = needs.problems.iter().filter(|problem| problem.is_failure());
            let failed_rules: Vec<&String> = failures
                .filter_map(|problem| problem.rule.as_ref())
                .filter(|rule| !self.waives(rule))
                .collect();
            needs
                .trials
                .iter()
                .filter(move |trial| !trial.presupposes.iter().any(|rule| failed_rules.contains(&rule)))
        })
    }

    /// Whether a target is a program or a Python environment, which has to start. Of a mere binary,
    /// the question asks only whether its GPU code loads.
    pub fn is_about_starting(&self) -> bool {
        self.targets.iter().any(|target| !matches!(target.kind(), TargetKind::Binary | TargetKind::Lock))
    }

    /// A copy of the backend's runtime that comes with a target or a build, if there is one.
    pub fn bundled_runtime(&self, requirement: &Requirement) -> Option<PathBuf> {
        let in_build = |rule: &Rule| {
            let named = rule.build()?;
            Some(named.path.as_ref()?.join(named.build.bundled_runtime_file()?))
        };
        let of_targets = self.device_needs(requirement.backend).find_map(|need| need.bundled_runtime.clone());
        of_targets.or_else(|| requirement.rules.iter().find_map(in_build))
    }

    /// The files and folders that the question was read from, which no report may overwrite.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let of_rules = self.checklist.backend_rules().filter_map(Rule::requirement_file);
        let of_targets = self.profile.targets.iter().filter_map(|named| named.target.file());
        self.profile.files.iter().map(PathBuf::as_path).chain(of_rules).chain(of_targets)
    }

    /// Every id that `--waive` can name.
    pub fn rule_ids(&self) -> Vec<String> {
        let rules = self.checklist.host_rules.iter().chain(self.checklist.backend_rules());
        let mut ids: Vec<String> = rules.map(|rule| rule.id.clone()).collect();
        ids.extend(self.requirements().iter().flat_map(Requirement::ids_of_settings));
        ids.push(PROGRAM_ERROR_RULE.to_owned());
        if !self.profile.misspellings.is_empty() {
            ids.push(SPELLING_RULE.to_owned());
        }
        if self.requirements().iter().any(|requirement| requirement.is_guessed) {
            ids.push(OTHER_CODE_RULE.to_owned());
        }
        for needs in self.needs() {
            ids.extend_from_slice(&needs.rule_ids);
            ids.extend(needs.devices.iter().flat_map(|need| [need.device_rule(), need.backend_rule()]));
        }
        ids
    }
}

/// Keeps the first mention of each target.
fn first_mentions<'t>(targets: impl IntoIterator<Item = &'t NamedTarget>) -> Vec<&'t NamedTarget> {
    let mut seen = HashSet::new();
    targets.into_iter().filter(|named| seen.insert(&named.target)).collect()
}
