//! `gpugate pick`: the first profile that passes.

use anyhow::{Result, ensure};

use super::args::{Global, PickArgs};
use super::exit::Exit;
use super::starts::Starts;
use super::{live, machines, output, requirements};
use crate::eval::{JudgedMachine, Outcome, Verdict};
use crate::render::reasons;
use crate::session::Session;

pub(super) fn run(args: &PickArgs, global: &Global) -> Result<Exit> {
    let names = &args.requirements.profiles;
    ensure!(!names.is_empty(), "name the profiles to pick from, the most wanted first");
    let mut prober = args.source.from.is_empty().then(|| live::prober(global));
    let mut profiles = requirements::load(&args.requirements, Starts::new(prober.as_mut()))?;
    profiles.iter_mut().for_each(|profile| profile.chooses_build = true);
    let judged = if let Some(prober) = prober {
        let refuses = |judged: &JudgedMachine| {
            !judged
                .verdicts
                .iter()
                .find(|verdict| verdict.outcome != Outcome::Fail)
                .is_some_and(Verdict::passed)
        };
        Session::new(prober, &profiles, args.verify).judge(refuses)
    } else {
        JudgedMachine::new(String::new(), machines::only(&args.source.from, global)?, &profiles)
    };
    // An undecided profile ends the search: taking a later one could install the wrong variant.
    let mut outcome = Outcome::Fail;
    let mut refusals = Vec::new();
    for (name, verdict) in names.iter().zip(&judged.verdicts) {
        outcome = verdict.outcome;
        if outcome == Outcome::Pass {
            return output::print(&format!("{}\n", name.display())).map(|()| Exit::Success);
        }
        let lead = if outcome == Outcome::Fail { "fails" } else { "is undecided" };
        refusals.push(format!("{} {lead}: {}", name.display(), reasons(verdict).join("; ")));
        if outcome == Outcome::Unknown {
            break;
        }
    }
    refusals.iter().filter(|_| !global.quiet).for_each(|refusal| output::tell(refusal));
    Ok(outcome.into())
}
