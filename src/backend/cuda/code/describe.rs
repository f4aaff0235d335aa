//! Whether a list of targets says all that a build needs.

use super::module::{Module, Modules, Route};
use super::release::Toolkit;
use super::target::Target;
use crate::backend::cuda::capability::Pair;

/// Well past any GPU's compute capability.
const HIGHEST_MAJOR: u64 = 30;

/// As targets and a toolkit, which need no file at hand, if every GPU and driver would fare the same.
/// They would not where modules differ, or where compression or the PTX's version sets the driver.
pub(super) fn as_uniform(build: &Modules) -> Option<Modules> {
    let targets = Vec::from_iter(build.targets());
    let toolkit = build.toolkits().last().map(|toolkit| Toolkit::from(toolkit.lowest()));
    let described = Modules::uniform(&targets, toolkit);
    let uniform = described.counts.keys().next()?;
    let mut devices = (1..=HIGHEST_MAJOR).flat_map(|major| (0..10).map(move |minor| (major, minor)));
    let is_faithful =
        devices.all(|device| build.counts.keys().all(|own| demand(own, device) == demand(uniform, device)));
    let can_be_written = targets.iter().all(|target| Target::parse(&target.to_string()).is_some());
    (is_faithful && can_be_written).then_some(described)
}

/// The CUDA version that the driver needs to load the module, or why none will do.
fn demand(module: &Module, device: Pair) -> Result<Option<Pair>, Route> {
    match module.route(device) {
        Route::Loads { needs, .. } => Ok(needs.iter().map(|need| need.cuda()).max()),
        other => Err(other),
    }
}
