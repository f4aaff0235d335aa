//! `gpugate init`.

use anyhow::{Context, Error, Result, bail};

use super::args::{Global, InitArgs};
use super::{live, machines};
use crate::backend::{BACKENDS, read_builds};
use crate::init::{BuildSections, Survey};
use crate::load::Machine;
use crate::profile::Profile;

/// A machine that cannot be read or used is an error: passing it over could give a profile that it fails.
pub(super) fn run(args: &InitArgs, global: &Global) -> Result<String> {
    let builds = args.binary.iter().map(|path| read_builds(path, BACKENDS)).collect::<Result<Vec<_>>>()?;
    let build = BuildSections::new(builds.concat());
    if let Some(build) = build.as_ref().filter(|_| args.source.from.is_empty()) {
        return Ok(format!("# Made by `gpugate init`.\n\n{}", build.text));
    }
    let mut survey = Survey::new(build)?;
    if args.source.from.is_empty() {
        let snapshot = live::prober(global).snapshot();
        survey.add(snapshot.machine.clone().unwrap_or_default(), &snapshot).map_err(Error::msg)?;
    } else {
        let take = |machine: Machine| match machine.unreadable {
            Some(unreadable) => bail!(unreadable.message),
            None => survey.add(machine.name, &machine.snapshot).map_err(Error::msg),
        };
        machines::each(&args.source.from, global, |machine| machine, take)?;
    }
    let text = survey.to_toml();
    Profile::from_toml("init", &text).context("the machines' facts do not make a valid profile")?;
    Ok(text)
}
