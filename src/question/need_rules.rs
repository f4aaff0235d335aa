//! How the needs of targets become rules, so that they are judged just as a profile's own rules are.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::backend::NamedBuild;
use crate::model::{Author, FactRef, HOST, Impact, Level};
use crate::needs::{BuildFile, DeviceNeed, HostDemand, Needs, Target, TargetKind};
use crate::profile::{
    Check, Checklist, Condition, Constraint, Hint, IfMissed, IfUnknown, NamedTarget, Policy, Rule,
};

/// A target that a profile names, with what reading it found. Several profiles may share those needs.
#[derive(Clone, Debug)]
pub(crate) struct ReadTarget {
    pub named: NamedTarget,
    pub needs: Arc<Needs>,
}

impl ReadTarget {
    pub fn kind(&self) -> TargetKind {
        self.named.target.kind()
    }

    /// The file and its code, if this target is one of the `files` of a `build` table.
    fn build_of_file(&self) -> Option<(&BuildFile, &NamedBuild)> {
        let Target::BuildFile(file) = &self.named.target else { return None };
        Some((file, self.needs.builds.first()?))
    }

    /// A rule that comes from this target.
    fn rule(&self, id: String, level: Level, check: Check, policy: Policy) -> Rule {
        Rule {
            policy,
            origin: self.named.origin(),
            target: Some(self.kind()),
            ..Rule::checking(id, level, check)
        }
    }
}

/// Returns a profile's `checklist`, with the rules that follow from the needs of its `targets`.
pub(super) fn checklist_with_needs(
    checklist: &Checklist,
    targets: &[ReadTarget],
    waived: &BTreeSet<String>,
) -> Checklist {
    let mut checklist = checklist.clone();
    put_builds_in_place_of_files(&mut checklist, targets);
    // Binaries with fewer builds go first. One with code for a single backend names that backend, which settles the
    // choice for a binary with code for several.
    let mut binaries: Vec<&ReadTarget> =
        targets.iter().filter(|target| matches!(target.named.target, Target::Binary(_))).collect();
    binaries.sort_by_key(|binary| binary.needs.builds.len());
    for binary in binaries {
        add_alternative_builds(&mut checklist, &binary.needs.builds);
    }
    for target in targets {
        checklist.host_rules.extend(target.needs.host.iter().filter_map(|demand| host_rule(target, demand)));
        for need in &target.needs.devices {
            add_device_need(&mut checklist, target, need, waived);
        }
    }
    checklist
}

/// Gives each rule that names a file the code that was found in it.
fn put_builds_in_place_of_files(checklist: &mut Checklist, targets: &[ReadTarget]) {
    let builds: HashMap<&BuildFile, &NamedBuild> =
        targets.iter().filter_map(ReadTarget::build_of_file).collect();
    for rule in checklist.requirements.iter_mut().flat_map(|requirement| &mut requirement.rules) {
        if let Check::LoadsFile { file, has_bundled_runtime } = &rule.check
            && let Some(&build) = builds.get(file)
        {
            let mut build = build.clone();
            if *has_bundled_runtime {
                build.assume_bundled_runtime();
            }
            rule.check = Check::Loads(build);
        }
    }
}

/// Whether `need` has to be met, given the `waived` ids.
pub(super) fn is_binding(need: &DeviceNeed, waived: &BTreeSet<String>) -> bool {
    need.is_required && !waived.contains(&need.device_rule()) && !waived.contains(&need.backend_rule())
}

/// What it does to the verdict if `need` is not met, nor any of its alternatives, given the `waived` ids. Waiving one
/// of several alternatives lifts the need for all of them.
pub(super) fn impact_if_unmet(need: &DeviceNeed, waived: &BTreeSet<String>) -> Impact {
    let Some(alternatives) = &need.alternatives else {
        return if is_binding(need, waived) { Impact::Failure } else { Impact::Warning };
    };
    let rule = need.device_rule();
    let of_backends = alternatives.backends.iter().map(|backend| format!("{rule}.{}", backend.key));
    if of_backends.chain([rule.clone()]).any(|id| waived.contains(&id)) {
        Impact::Warning
    } else {
        alternatives.if_none
    }
}

/// Adds a binary's code. If that is for several backends, one that the profile names has to pass. If the profile
/// names none of them, any will do whose GPUs the machine is known to have.
fn add_alternative_builds(checklist: &mut Checklist, builds: &[NamedBuild]) {
    let is_named = |build: &&NamedBuild| {
        let mut requirements = checklist.requirements.iter();
        requirements.any(|requirement| requirement.backend == build.backend && !requirement.is_guessed)
    };
    let named: Vec<&NamedBuild> = builds.iter().filter(is_named).collect();
    let is_guess = named.is_empty();
    let chosen = if is_guess { builds.iter().collect() } else { named };
    if let [only] = chosen[..] {
        return checklist.require(only.backend).rules.push(Rule::on_build(only.clone()));
    }
    checklist.alternatives.push(chosen.iter().map(|build| build.backend.key).collect());
    for build in chosen {
        let requirement = checklist.requirement_mut(build.backend);
        requirement.rules.push(Rule::on_build(build.clone()));
        if is_guess && !requirement.is_guessed {
            requirement.is_guessed = true;
            // Skip CPU devices: code that runs only on a CPU driver must not pass for code that runs on a GPU.
            let table = build.backend.device;
            let is_no_cpu = |fact| Condition::Fact(FactRef { table, fact }, Constraint::word("cpu", false));
            requirement.select.extend(table.find("type").map(is_no_cpu));
        }
    }
}

/// The rule for what a target demands of the host. It passes where the fact is unknown.
fn host_rule(target: &ReadTarget, demand: &HostDemand) -> Option<Rule> {
    let subject = FactRef::new(&HOST, demand.fact);
    let value = Constraint::parse(subject.fact, &demand.value).ok()?;
    let policy = Policy {
        message: Some(demand.message.clone()),
        hint: Some(Hint::new(demand.hint, Author::Gpugate)),
        if_missed: if demand.is_required { IfMissed::Fail } else { IfMissed::Warn },
        if_unknown: Some(IfUnknown::Pass),
    };
    Some(target.rule(demand.rule.clone(), Level::Host, Check::Holds(Condition::Fact(subject, value)), policy))
}

/// Adds the rules for each device of `need`, and asks for as many devices as it does.
fn add_device_need(
    checklist: &mut Checklist,
    target: &ReadTarget,
    need: &DeviceNeed,
    waived: &BTreeSet<String>,
) {
    let impact = impact_if_unmet(need, waived);
    if let Some(alternatives) = need.alternatives.as_ref().filter(|_| impact == Impact::Failure) {
        let group = alternatives.backends.iter().map(|backend| backend.key).collect();
        if !checklist.alternatives.contains(&group) {
            checklist.alternatives.push(group);
        }
    }
    let requirement = checklist.requirement_mut(need.backend);
    requirement.origin = requirement.origin.take().or_else(|| target.named.origin());
    requirement.bundled_runtime |= need.brings_runtime;
    if is_binding(need, waived) {
        requirement.required = true;
        // A command that lists its own devices gets them all, since `run` cannot hide one from it.
        requirement.every |= need.backend.launch.is_set_in(&target.needs.adjustments);
        requirement.min_count = requirement.min_count.max(need.count);
    }
    let if_missed = match impact {
        Impact::Failure => IfMissed::Fail,
        Impact::Unknown => IfMissed::Doubt,
        Impact::Warning | Impact::Note => IfMissed::Warn,
    };
    let demands = need.demands.iter().map(|demand| (need.runtime_rule(), Check::Meets(demand.clone())));
    let builds = need.builds.iter().map(|build| (need.build_rule(), Check::Loads(build.clone())));
    for (id, check) in demands.chain(builds) {
        let rule = target.rule(id, Level::Device, check, Policy { if_missed, ..Policy::default() });
        requirement.rules.push(Rule { owner: need.owner.clone(), ..rule });
    }
}
