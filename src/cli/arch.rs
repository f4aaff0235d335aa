//! `gpugate arch` prints the architectures of the machine's GPUs in the syntax that a build tool
//! takes, such as `sm_90`.
//!
//! Standard output gets the value or nothing, since scripts paste it into commands.

use anyhow::{Result, bail};

use super::args::{ArchArgs, ArchBackend, ArchTool, Global};
use super::exit::Exit;
use super::{machines, output};
use crate::backend::{Backend, cuda, hip};
use crate::backend::{Refusal, Tool};
use crate::model::{Device, Facts, HOST, Snapshot, Status};
use crate::session::Plan;
use crate::text::counted;

/// The exit code and the message for standard error, when there is no value to print.
type Stop = (Exit, String);
/// A backend's function that formats the architectures of devices for a build tool. Each device
/// comes with its index, as `--device` counts it.
type Spell = fn(Tool, &[(usize, &Facts)]) -> Result<String, Refusal>;

pub(super) fn run(args: &ArchArgs, global: &Global) -> Result<Exit> {
    let (backend, spell): (&Backend, Spell) = match (args.backend, args.tool) {
        (Some(ArchBackend::Cuda), ArchTool::Hipcc) => bail!("--for hipcc needs --backend hip"),
        (Some(ArchBackend::Hip), ArchTool::Nvcc) => bail!("--for nvcc needs --backend cuda"),
        (Some(ArchBackend::Hip), _) | (None, ArchTool::Hipcc) => (&hip::BACKEND, hip::build_flags::spell),
        (Some(ArchBackend::Cuda) | None, _) => (&cuda::BACKEND, cuda::build_flags::spell),
    };
    let tool = match args.tool {
        ArchTool::Sm => Tool::Plain,
        ArchTool::Kokkos => Tool::Kokkos,
        ArchTool::Cmake => Tool::Cmake,
        ArchTool::Nvcc | ArchTool::Hipcc => Tool::Compiler,
        ArchTool::Torch => Tool::Torch,
    };
    let mut plan = Plan::default();
    plan.add_backend(backend);
    plan.add_fact(&HOST, HOST.row("gpu_vendors"));
    let snapshot = machines::one(&args.source, &plan, global)?;
    let stop = |refusal: Refusal| match refusal {
        Refusal::Unsupported(reason) => (Exit::Failure, reason),
        Refusal::Mixed(reason) => (Exit::Error, reason),
        Refusal::Unknown(reason) => (Exit::Unknown, reason),
    };
    match devices(backend, &snapshot, args.device).and_then(|found| spell(tool, &found).map_err(stop)) {
        Ok(value) => output::print(&format!("{value}\n")).map(|()| Exit::Success),
        Err((exit, reason)) => {
            output::tell(&reason);
            let has_amd = snapshot.host.has("gpu_vendors", "amd") == Some(true)
                || snapshot
                    .inventory(hip::BACKEND.key)
                    .is_some_and(|inventory| inventory.devices().next().is_some());
            if has_amd && *backend == cuda::BACKEND && args.backend.is_none() {
                output::tell("for the AMD GPU, add --backend hip");
            }
            Ok(exit)
        }
    }
}

/// The device that `--device` has `chosen`, or else all of them, each with its position.
fn devices<'a>(
    backend: &Backend,
    snapshot: &'a Snapshot,
    chosen: Option<usize>,
) -> Result<Vec<(usize, &'a Facts)>, Stop> {
    let title = backend.title;
    let inventory = snapshot
        .inventory(backend.key)
        .ok_or_else(|| (Exit::Unknown, format!("nothing is known of {title} on this machine")))?;
    let error = || (Exit::Failure, format!("{title} error"));
    let fault = match inventory.status {
        Status::Ok => None,
        Status::Absent => Some((Exit::Failure, format!("there is no {title} driver"))),
        Status::Error => Some(error()),
        Status::Crashed => Some((Exit::Unknown, format!("the {title} probe crashed"))),
        Status::Timeout => Some((Exit::Unknown, format!("the {title} probe hung"))),
    };
    let platform_error = inventory.platforms.iter().find_map(|platform| platform.error.as_ref());
    if let Some((exit, summary)) = fault.or(platform_error.map(|_| error())) {
        let detail = inventory.error.as_ref().or(platform_error).map(|error| format!(": {error}"));
        return Err((exit, format!("{summary}{}", detail.unwrap_or_default())));
    }
    let devices: Vec<&Device> = inventory.devices().collect();
    let complete = inventory.lists_every_device();
    let indices = match chosen {
        Some(index) if index < devices.len() => index..index + 1,
        _ if !complete => {
            return Err((
                Exit::Unknown,
                format!("the list of {title} devices may be incomplete; --device picks a listed one"),
            ));
        }
        _ if devices.is_empty() => return Err((Exit::Failure, format!("there is no {title} device"))),
        Some(index) => {
            let count = counted(devices.len(), &format!("{title} device"));
            return Err((Exit::Error, format!("--device {index}: the machine has {count}, counted from 0")));
        }
        None => 0..devices.len(),
    };
    Ok(indices.map(|index| (index, &devices[index].facts)).collect())
}
