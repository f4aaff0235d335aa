//! Finds out which of NVIDIA's libraries a lock file gives a package.

use super::problems::rule_for;
use super::stacks::LockedStack;
use crate::model::{Fix, Version};
use crate::packages::cudnn::{self, NewCudnn};
use crate::packages::{Slot, Wheel};

/// Names the libraries that a slot's `wheel` needs, and that an installer would not install from this file.
pub(super) fn missing(locked: &LockedStack<'_>, slot: &Slot, wheel: &Wheel) -> Vec<String> {
    let mut needed: Vec<&str> = wheel.libraries().collect();
    if slot.package.is_torch() && has_all_that_torch_gets(locked) {
        // An override can take a library out of the file, though torch pins it.
        let pinned = wheel.requires().iter().filter(|wanted| wanted.text().contains("=="));
        needed.extend(pinned.map(|wanted| &*wanted.name).filter(|name| name.starts_with("nvidia-")));
    }
    needed.retain(|library| locked.stack.find(library).is_none() && !is_implied(locked, library));
    needed.into_iter().map(str::to_owned).collect()
}

/// Describes the cuDNN that the file gives a slot's `wheel`, if it has no code for old GPUs. Messages call the slot `user`.
pub(super) fn new_cudnn(
    locked: &LockedStack<'_>,
    slot: &Slot,
    wheel: &Wheel,
    user: &str,
) -> Option<NewCudnn> {
    let stack = &locked.stack;
    let takes_cudnn = wheel.libraries().any(|library| library == cudnn::WHEEL);
    let listed = stack.find(cudnn::WHEEL).filter(|_| takes_cudnn)?;
    let title = match Version::parse(&listed.version) {
        Some(release) => cudnn::omits_old_gpus(&release).then(|| format!("cuDNN {release}"))?,
        None if locked.stack.wheels().any(|wheel| wheel.pins(cudnn::WHEEL)) => return None,
        None => "the newest cuDNN".to_owned(),
    };
    Some(NewCudnn {
        user: user.to_owned(),
        title,
        rule: rule_for(slot.package.name, "libraries"),
        fix: Fix::from(format!("Lock {}.", cudnn::LAST_FOR_OLD_GPUS)).of_library(),
    })
}

/// Tells whether an installer would add a library that the file does not list, because a package requires it.
fn is_implied(locked: &LockedStack<'_>, library: &str) -> bool {
    let mut without_extras = locked.stack.wheels().filter(|wheel| !wheel.has_optional_libraries());
    !has_all_that_torch_gets(locked)
        && without_extras.any(|wheel| wheel.requires().iter().any(|wanted| wanted.name == library))
}

/// Tells whether the file lists all that is installed with torch on this platform. A requirements file need not, nor does
/// an excerpt of a lock file, which is told by its lack of SymPy. Every release of torch requires that.
fn has_all_that_torch_gets(locked: &LockedStack<'_>) -> bool {
    let mut torch = locked.entries_named("torch");
    locked.is_complete
        && locked.stack.find("sympy").is_some()
        && !torch.any(|entry| entry.lacks_wheel_for(locked.stack.platform, &locked.pythons))
}
