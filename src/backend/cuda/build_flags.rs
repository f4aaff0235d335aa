//! Compute capabilities as build tools spell them.

use std::collections::BTreeSet;

use super::capability::{self, Pair, dotted};
use crate::backend::build_tool::{Refusal, Tool};
use crate::model::Facts;

pub(crate) fn spell(tool: Tool, devices: &[(usize, &Facts)]) -> Result<String, Refusal> {
    let capability = |(index, device): &(usize, &Facts)| match device.version("compute_capability") {
        Some(capability) => Ok(capability.major_minor()),
        None => Err(Refusal::Unknown(format!("the compute capability of device {index} is unknown"))),
    };
    let capabilities: BTreeSet<Pair> = devices.iter().map(capability).collect::<Result<_, _>>()?;
    let digits = |(major, minor): Pair| format!("{major}{minor}");
    let each = |spell: &dyn Fn(Pair) -> String, separator| {
        capabilities.iter().copied().map(spell).collect::<Vec<_>>().join(separator)
    };
    Ok(match tool {
        Tool::Plain => each(&digits, " "),
        Tool::Cmake => each(&digits, ";"),
        Tool::Torch => each(&dotted, ";"),
        Tool::Compiler => {
            each(&|number| format!("-gencode arch=compute_{0},code=sm_{0}", digits(number)), " ")
        }
        Tool::Kokkos => match capabilities.first().filter(|_| capabilities.len() == 1) {
            Some(&only) => {
                let flag = capability::numbered(only).and_then(|row| row.kokkos);
                let refusal = format!(
                    "Compute capability {} is not supported: Kokkos has no flag for {}",
                    digits(only),
                    dotted(only)
                );
                format!("-DKokkos_ARCH_{}=ON", flag.ok_or(Refusal::Unsupported(refusal))?)
            }
            None => {
                let list = each(&dotted, " and ");
                return Err(Refusal::Mixed(format!(
                    "Kokkos builds for one compute capability, and these GPUs have {list}: choose one with --device"
                )));
            }
        },
    })
}
