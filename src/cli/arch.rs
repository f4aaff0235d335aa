//! `gpugate arch`. Standard output gets the value or nothing, since scripts paste it into commands.

use std::collections::BTreeSet;

use anyhow::Result;

use super::args::{ArchArgs, Global};
use super::exit::Exit;
use super::{machines, output};
use crate::backend::cuda::build_flags::{self, Refusal};
use crate::backend::cuda::{self, Pair};
use crate::model::{Device, Snapshot, Status};
use crate::session::Plan;
use crate::text::counted;

/// Why there is no value.
type Stop = (Exit, String);

pub(super) fn run(args: &ArchArgs, global: &Global) -> Result<Exit> {
    let mut plan = Plan::default();
    plan.add_backend(&cuda::BACKEND);
    let snapshot = machines::one(&args.source, &plan, global)?;
    let stop = |refusal: Refusal| match refusal {
        Refusal::Unsupported(_) => (Exit::Failure, refusal.to_string()),
        Refusal::Mixed(_) => (Exit::Error, refusal.to_string()),
    };
    match capabilities(&snapshot, args.device)
        .and_then(|found| build_flags::spell(args.tool, &found).map_err(stop))
    {
        Ok(value) => output::print(&format!("{value}\n")).map(|()| Exit::Success),
        Err((exit, reason)) => {
            output::tell(&reason);
            Ok(exit)
        }
    }
}

fn capabilities(snapshot: &Snapshot, chosen: Option<usize>) -> Result<BTreeSet<Pair>, Stop> {
    let unknown = |reason: &str| (Exit::Unknown, reason.to_owned());
    let inventory = snapshot
        .inventory(cuda::BACKEND.key)
        .ok_or_else(|| unknown("nothing is known of CUDA on this machine"))?;
    let fault = match inventory.status {
        Status::Ok => None,
        Status::Absent => Some((Exit::Failure, "there is no CUDA driver")),
        Status::Error => Some((Exit::Failure, "CUDA error")),
        Status::Crashed => Some((Exit::Unknown, "the CUDA probe crashed")),
        Status::Timeout => Some((Exit::Unknown, "the CUDA probe hung")),
    };
    let platform_error = inventory.platforms.iter().find_map(|platform| platform.error.as_ref());
    if let Some((exit, lead)) = fault.or(platform_error.map(|_| (Exit::Failure, "CUDA error"))) {
        let detail = inventory.error.as_ref().or(platform_error).map(|error| format!(": {error}"));
        return Err((exit, format!("{lead}{}", detail.unwrap_or_default())));
    }
    let devices: Vec<&Device> = inventory.devices().collect();
    let complete = inventory.complete && inventory.platforms.iter().all(|platform| platform.complete);
    let indices = match chosen {
        Some(index) if index < devices.len() => index..index + 1,
        _ if !complete => {
            return Err(unknown("the list of CUDA devices may be incomplete; --device picks a listed one"));
        }
        _ if devices.is_empty() => return Err((Exit::Failure, "there is no CUDA device".to_owned())),
        Some(index) => {
            let count = counted(devices.len(), "CUDA device");
            return Err((Exit::Error, format!("--device {index}: the machine has {count}, counted from 0")));
        }
        None => 0..devices.len(),
    };
    let capability = |index: usize| match devices[index].facts.version("compute_capability") {
        Some(capability) => Ok(capability.major_minor()),
        None => Err(unknown(&format!("the compute capability of device {index} is unknown"))),
    };
    indices.map(capability).collect()
}
