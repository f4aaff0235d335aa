//! `gpugate recommend`: the builds of Python packages that run on this machine, or on all those of `--from`.
//!
//! Standard output gets the answer or nothing, since scripts hand it to an installer.

use anyhow::{Result, ensure};

use super::args::{Global, RecommendArgs, RecommendFormat};
use super::exit::Exit;
use super::{live, machines, output};
use crate::eval::Outcome;
use crate::load::Machine;
use crate::packages::PipTool;
use crate::recommend::{Fleet, Recommendation, Request};
use crate::session::Plan;

pub(super) fn run(args: &RecommendArgs, global: &Global) -> Result<Exit> {
    let request = read_request(args)?;
    let (mut fleet, mut unreadable) = (Fleet::default(), None);
    if args.source.from.is_empty() {
        let mut plan = Plan::default();
        plan.add_choice_of_builds();
        let mut prober = live::prober(global);
        let mut snapshot = prober.probe(&plan);
        if snapshot.device_count() == 0 {
            prober.gather_evidence(&mut snapshot);
        }
        fleet.add(String::new(), "this machine".to_owned(), snapshot);
    } else {
        let with_kind = |machine: Machine| (Fleet::kind_of(&machine.snapshot), machine);
        machines::each(&args.source.from, global, with_kind, |(kind, machine)| {
            match machine.unreadable {
                Some(why) => drop(unreadable.get_or_insert((machine.name, why.message))),
                None => fleet.add(kind, machine.name, machine.snapshot),
            }
            Ok(())
        })?;
    }
    let mut answer = request.answer(&fleet);
    if let Some((name, reason)) = unreadable.filter(|_| answer.outcome == Outcome::Pass) {
        let remark = format!("It cannot be told which builds run on {name}: {reason}");
        answer = Recommendation::none(Outcome::Unknown, Some(&name), vec![remark]);
    }

    let text = match args.format {
        RecommendFormat::Requirements => answer.requirements_file(),
        RecommendFormat::Pip | RecommendFormat::Uv => {
            let is_safe = answer.outcome != Outcome::Pass || !answer.commands.is_empty();
            ensure!(is_safe, "the path of the environment has characters that are not safe to paste");
            answer.commands.iter().map(|command| format!("{command}\n")).collect()
        }
        RecommendFormat::Json => {
            format!("{}\n", serde_json::to_string(&Document { schema: 1, answer: &answer })?)
        }
    };
    if !global.quiet && args.format != RecommendFormat::Json {
        answer.remarks.iter().for_each(|remark| output::tell(remark));
    }
    output::print(&text)?;
    Ok(answer.outcome.into())
}

#[derive(serde::Serialize)]
struct Document<'a> {
    schema: u32,
    #[serde(flatten)]
    answer: &'a Recommendation,
}

/// Reads the packages, and the environment or the lock file that their builds have to agree with.
fn read_request(args: &RecommendArgs) -> Result<Request> {
    let lock = args.lock.as_ref().map(|path| args.choices.for_lock(path));
    let mut request = Request::read(&args.packages, args.python.as_deref(), lock.as_ref())?;
    match args.format {
        RecommendFormat::Pip => request.installer.tool = PipTool::Pip,
        RecommendFormat::Uv => request.installer.tool = PipTool::Uv,
        RecommendFormat::Requirements | RecommendFormat::Json => {}
    }
    request.python = args.choices.python_version;
    request.is_only_pypi = args.pypi;
    Ok(request)
}
