//! `gpugate pick`: the first profile that passes on every machine.

use anyhow::{Result, ensure};

use super::args::{Global, PickArgs, TextOrJson};
use super::exit::Exit;
use super::targets::TargetReader;
use super::{live, machines, output, requirements};
use crate::eval::{JudgedMachine, Outcome, Unavailable, Verdict};
use crate::load::Machine;
use crate::question::Purpose;
use crate::render::{PickedJson, driver_trouble, reasons};
use crate::session::Session;

pub(super) fn run(args: &PickArgs, global: &Global) -> Result<Exit> {
    let names: Vec<String> =
        args.requirements.profiles.iter().map(|path| path.display().to_string()).collect();
    ensure!(!names.is_empty(), "name the profiles to pick from, the most wanted first");
    let mut prober = args.source.from.is_empty().then(|| live::prober(global));
    let reader = TargetReader { is_verifying: args.verify, ..TargetReader::new(prober.as_mut()) };
    let questions = requirements::load(&args.requirements, Purpose::ChooseBuild, reader)?;
    let is_json = args.format == TextOrJson::Json;
    let mut standings: Vec<Standing> = names.iter().map(|_| Standing::default()).collect();
    let mut json = is_json.then(|| PickedJson::new(&questions));
    let mut machine_count = 0;
    let mut add = |judged: JudgedMachine| {
        machine_count += 1;
        standings
            .iter_mut()
            .zip(&judged.verdicts)
            .for_each(|(standing, verdict)| standing.add(&judged.name, verdict));
        json.as_mut().map_or(Ok(()), |json| Ok(json.add(&judged)?))
    };
    if let Some(prober) = prober {
        add(Session::new(prober, &questions, args.verify).judge(|judged| is_json || has_to_explain(judged)))?;
    } else {
        let judge = |Machine { name, snapshot, unreadable }| match unreadable {
            Some(why) => {
                JudgedMachine::unavailable(name, None, Unavailable::unreadable(why.message), &questions)
            }
            None => JudgedMachine::new(name, snapshot, &questions),
        };
        machines::each(&args.source.from, global, judge, add)?;
    }

    // An undecided profile ends the search: taking a later one could install the wrong variant.
    let all: Vec<(&String, &Standing)> = names.iter().zip(&standings).collect();
    let failed_count = all.iter().take_while(|(_, standing)| standing.outcome() == Outcome::Fail).count();
    let (failed, rest) = all.split_at(failed_count);
    let (picked, exit) = match rest.first() {
        Some((name, standing)) if standing.outcome() == Outcome::Pass => (Some(*name), Exit::Success),
        Some(_) => (None, Exit::Unknown),
        None if args.fallback.is_some() => (args.fallback.as_ref(), Exit::Success),
        None => (None, Exit::Failure),
    };
    let is_fleet = machine_count > 1;
    let messages = match picked {
        Some(_) => passed_over(failed, is_fleet),
        None => failed
            .iter()
            .chain(rest.first())
            .filter_map(|(name, standing)| standing.refusal(name, is_fleet))
            .collect(),
    };
    if !global.quiet {
        messages.iter().for_each(|line| output::tell(line));
    }
    output::print(&match json {
        None => picked.map(|name| format!("{name}\n")).unwrap_or_default(),
        Some(json) => json.finish(picked.map(String::as_str))?,
    })?;
    Ok(exit)
}

/// How one profile has fared on the machines so far.
#[derive(Default)]
struct Standing {
    /// The first machine on which it fails, or else the first on which it is undecided, with the verdict there.
    obstacle: Option<(String, Verdict)>,
}

impl Standing {
    fn outcome(&self) -> Outcome {
        self.obstacle.as_ref().map_or(Outcome::Pass, |(_, verdict)| verdict.outcome)
    }

    fn add(&mut self, machine: &str, verdict: &Verdict) {
        if Outcome::worst([self.outcome(), verdict.outcome]) != self.outcome() {
            self.obstacle = Some((machine.to_owned(), verdict.clone()));
        }
    }

    /// Names the machine that is in the way, as in " on node7", if there are several.
    fn place(&self, is_fleet: bool) -> String {
        self.obstacle
            .as_ref()
            .filter(|_| is_fleet)
            .map(|(machine, _)| format!(" on {machine}"))
            .unwrap_or_default()
    }

    /// The line that says why the profile `name` is not picked.
    fn refusal(&self, name: &str, is_fleet: bool) -> Option<String> {
        let (_, verdict) = self.obstacle.as_ref()?;
        let lead = if verdict.outcome == Outcome::Fail { "fails" } else { "is undecided" };
        Some(format!("{name} {lead}{}: {}", self.place(is_fleet), reasons(verdict).join("; ")))
    }
}

/// Whether the messages need causes. They do if no profile is picked, or if one that is passed over may lack a driver.
fn has_to_explain(judged: &JudgedMachine) -> bool {
    let failed = judged.verdicts.iter().take_while(|verdict| verdict.outcome == Outcome::Fail);
    let is_picked = judged.verdicts.get(failed.clone().count()).is_some_and(Verdict::passed);
    let may_lack_driver = failed.flat_map(|verdict| &verdict.backends).any(|backend| {
        backend.platforms.is_empty() || backend.platforms.iter().any(|platform| platform.devices.is_empty())
    });
    !is_picked || may_lack_driver
}

/// A line for each problem with a driver among the `failed` profiles. The user may prefer fixing it to taking a later
/// profile.
fn passed_over(failed: &[(&String, &Standing)], is_fleet: bool) -> Vec<String> {
    let mut troubles: Vec<(String, Vec<&str>)> = Vec::new();
    for (name, standing) in failed {
        let Some(trouble) = standing.obstacle.as_ref().and_then(|(_, verdict)| driver_trouble(verdict))
        else {
            continue;
        };
        let trouble = format!("{}: {trouble}", standing.place(is_fleet));
        match troubles.iter_mut().find(|(known, _)| *known == trouble) {
            Some((_, names)) => names.push(name),
            None => troubles.push((trouble, vec![name])),
        }
    }
    troubles
        .into_iter()
        .map(|(trouble, names)| format!("passed over {}{trouble}", names.join(", ")))
        .collect()
}
