//! The machines that a command works on: those of `--from`, or else this one.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::args::{Global, SourceArgs};
use super::{live, progress};
use crate::load::{Inputs, Machine, Unreadable};
use crate::model::Snapshot;
use crate::session::Plan;
use crate::text::counted;

/// How many unreadable documents an input may start with. A stream may be endless, so one that starts with this many is
/// taken to hold nothing else.
const MOST_HELD: usize = 1000;

/// An unreadable machine whose result has not been handed on yet.
struct Held<T> {
    why: Unreadable,
    result: T,
}

/// Hands each machine to `work`, in parallel, and the results to `take`, in input order.
///
/// An unreadable input is a machine of which nothing is known, so that it hides no other. But if
/// nothing at all can be read that is an error, and `take` is never called.
pub(super) fn each<T: Send>(
    paths: &[PathBuf],
    global: &Global,
    work: impl Fn(Machine) -> T + Sync,
    mut take: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let inputs = Inputs::new(paths);
    if !global.quiet {
        progress::start(inputs.size());
    }
    // The unreadable machines are held back until a readable one comes. From then on this is `None`.
    let mut held: Option<Vec<Held<T>>> = Some(Vec::new());
    let with_state = |machine: Machine| (machine.unreadable.clone(), work(machine));
    let receive = |(unreadable, result): (Option<Unreadable>, T)| match (unreadable, &mut held) {
        (Some(Unreadable { message, over_limit: true, .. }), _) if inputs.is_one_file() => bail!(message),
        (Some(_), Some(held)) if inputs.is_one_file() && held.len() >= MOST_HELD => {
            bail!(
                "{}; nor can the next {MOST_HELD} documents be read, which is the limit",
                held[0].why.message
            )
        }
        (Some(why), Some(held)) => {
            held.push(Held { why, result });
            Ok(())
        }
        _ => {
            let earlier = held.take().into_iter().flatten().map(|held| held.result);
            earlier.chain([result]).try_for_each(&mut take)
        }
    };
    let read = inputs.read(with_state, receive, progress::advance);
    progress::end();
    read?;
    match held.as_deref() {
        None => Ok(()),
        Some([]) => bail!("the input holds no machine"),
        Some([only]) => bail!(only.why.message.clone()),
        Some([first, rest @ ..]) => {
            bail!("{}; nor can {} be read", first.why.message, counted(rest.len(), "other input"))
        }
    }
}

/// Returns the one machine of `--from`. Without that flag it probes this machine for what `plan` names.
pub(super) fn one(source: &SourceArgs, plan: &Plan, global: &Global) -> Result<Snapshot> {
    if source.from.is_empty() {
        return Ok(live::prober(global).probe(plan));
    }
    Ok(only(&source.from, global)?.snapshot)
}

/// Returns the one machine that `paths` hold. It is an error if they hold several.
pub(super) fn only(paths: &[PathBuf], global: &Global) -> Result<Machine> {
    let mut found: Option<Machine> = None;
    each(
        paths,
        global,
        |machine| machine,
        |machine| match (&machine.unreadable, &found) {
            (Some(unreadable), _) => bail!(unreadable.message.clone()),
            (None, Some(first)) => bail!(
                "this command takes one machine, and the input holds both {} and {}",
                first.name,
                machine.name
            ),
            (None, None) => {
                found = Some(machine);
                Ok(())
            }
        },
    )?;
    found.context("the input holds no machine")
}
