//! `gpugate pick`: the first profile that passes.

use anyhow::{Result, ensure};

use super::args::{Global, PickArgs, TextOrJson};
use super::exit::Exit;
use super::targets::TargetReader;
use super::{live, machines, output, requirements};
use crate::eval::{JudgedMachine, Outcome, Verdict};
use crate::load::Machine;
use crate::question::Purpose;
use crate::render::{driver_trouble, picked_json, reasons};
use crate::session::Session;

pub(super) fn run(args: &PickArgs, global: &Global) -> Result<Exit> {
    let names: Vec<String> =
        args.requirements.profiles.iter().map(|path| path.display().to_string()).collect();
    ensure!(!names.is_empty(), "name the profiles to pick from, the most wanted first");
    let mut prober = args.source.from.is_empty().then(|| live::prober(global));
    let reader = TargetReader { is_verifying: args.verify, ..TargetReader::new(prober.as_mut()) };
    let questions = requirements::load(&args.requirements, Purpose::ChooseBuild, reader)?;
    let judged = if let Some(prober) = prober {
        let is_json = args.format == TextOrJson::Json;
        Session::new(prober, &questions, args.verify).judge(|judged| is_json || has_to_explain(judged))
    } else {
        let Machine { name, snapshot, .. } = machines::only(&args.source.from, global)?;
        JudgedMachine::new(name, snapshot, &questions)
    };

    // An undecided profile ends the search: taking a later one could install the wrong variant.
    let all: Vec<(&String, &Verdict)> = names.iter().zip(&judged.verdicts).collect();
    let failed_count = all.iter().take_while(|(_, verdict)| verdict.outcome == Outcome::Fail).count();
    let (failed, rest) = all.split_at(failed_count);
    let (picked, exit) = match rest.first() {
        Some((name, verdict)) if verdict.passed() => (Some(*name), Exit::Success),
        Some(_) => (None, Exit::Unknown),
        None if args.fallback.is_some() => (args.fallback.as_ref(), Exit::Success),
        None => (None, Exit::Failure),
    };
    let messages = match picked {
        Some(_) => passed_over(failed),
        None => failed.iter().chain(rest.first()).map(|(name, verdict)| refusal(name, verdict)).collect(),
    };
    if !global.quiet {
        messages.iter().for_each(|line| output::tell(line));
    }
    output::print(&match args.format {
        TextOrJson::Text => picked.map(|name| format!("{name}\n")).unwrap_or_default(),
        TextOrJson::Json => picked_json(&questions, &judged, picked.map(String::as_str))?,
    })?;
    Ok(exit)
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

/// The line that says why the profile `name` is not picked.
fn refusal(name: &str, verdict: &Verdict) -> String {
    let lead = if verdict.outcome == Outcome::Fail { "fails" } else { "is undecided" };
    format!("{name} {lead}: {}", reasons(verdict).join("; "))
}

/// A line for each problem with a driver among the `failed` profiles. The user may prefer fixing it to taking a later
/// profile.
fn passed_over(failed: &[(&String, &Verdict)]) -> Vec<String> {
    let mut troubles: Vec<(String, Vec<&str>)> = Vec::new();
    for (name, trouble) in failed.iter().filter_map(|(name, verdict)| Some((name, driver_trouble(verdict)?)))
    {
        match troubles.iter_mut().find(|(known, _)| *known == trouble) {
            Some((_, names)) => names.push(name),
            None => troubles.push((trouble, vec![name])),
        }
    }
    troubles
        .into_iter()
        .map(|(trouble, names)| format!("passed over {}: {trouble}", names.join(", ")))
        .collect()
}
