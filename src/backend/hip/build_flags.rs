//! Spells the targets of a machine's AMD GPUs as build tools take them, for `gpugate arch`.

use std::collections::BTreeSet;

use super::overrides::{Fit, Posing};
use super::target::TargetId;
use crate::backend::gpu_code::{Refusal, Tool};
use crate::model::Facts;

/// The processors that Kokkos 5.2 has a flag for.
const IN_KOKKOS: &[&str] = &[
    "gfx906", "gfx908", "gfx90a", "gfx940", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1103",
    "gfx1201",
];

/// Writes the value that makes `tool` build for all of `devices`. Each device comes with its index, for messages.
///
/// The targets leave out xnack and sramecc, so that the code runs in either mode.
pub(crate) fn spell(tool: Tool, devices: &[(usize, &Facts)]) -> Result<String, Refusal> {
    let mut targets = BTreeSet::new();
    for (index, device) in devices {
        if let Some(posing) = Posing::of(device).filter(|posing| posing.fit != Fit::Works) {
            return Err(Refusal::Unsupported(format!("device {index}: {}. Unset it", posing.in_words())));
        }
        let target = TargetId::of_device(device)
            .ok_or(Refusal::Unknown(format!("the target of device {index} is unknown")))?
            .processor;
        // Sorting by length first puts gfx90a before gfx1030.
        targets.insert((target.len(), target));
    }
    let targets: Vec<&str> = targets.iter().map(|(_, target)| target.as_str()).collect();
    match tool {
        Tool::Plain => Ok(targets.join(" ")),
        Tool::Cmake | Tool::Torch => Ok(targets.join(";")),
        Tool::Compiler => {
            let flags: Vec<String> =
                targets.iter().map(|target| format!("--offload-arch={target}")).collect();
            Ok(flags.join(" "))
        }
        Tool::Kokkos => kokkos_flag(&targets, devices),
    }
}

/// Writes the CMake option of Kokkos, such as `-DKokkos_ARCH_AMD_GFX90A=ON`. Kokkos takes only one.
fn kokkos_flag(targets: &[&str], devices: &[(usize, &Facts)]) -> Result<String, Refusal> {
    let [target] = targets else {
        let list = targets.join(" and ");
        return Err(Refusal::Mixed(format!(
            "Kokkos builds for one target, and these GPUs have {list}: choose one with --device"
        )));
    };
    if !IN_KOKKOS.contains(target) {
        return Err(Refusal::Unsupported(format!("Kokkos has no flag for {target}")));
    }
    // gfx942 is both the MI300X, a card, and the MI300A, which is integrated with a CPU.
    let (_, first_device) = devices[0];
    let suffix = match (*target, first_device.flag("integrated")) {
        ("gfx942", Some(true)) => "_APU",
        ("gfx942", None) => {
            let message = "Kokkos has a flag of its own for the MI300A, and the report does not tell whether this is one";
            return Err(Refusal::Unknown(message.to_owned()));
        }
        _ => "",
    };
    Ok(format!("-DKokkos_ARCH_AMD_{}{suffix}=ON", target.to_ascii_uppercase()))
}
