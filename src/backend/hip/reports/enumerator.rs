//! Reads `rocm_agent_enumerator` and Clang's `amdgpu-arch`, which print the target of each GPU on a line.
//! `gfx000` stands for the CPU.
//!
//! ```text
//! gfx000
//! gfx1100
//! ```

use super::chips;
use super::gpu::Gpu;
use super::listing::{Listing, Source};
use crate::paste::{ReportError, ReportText, Shape, within_report_limit};

pub(super) const SHAPE: Shape = Shape::of(|line| line.starts_with("gfx") && !line.contains(' '));

/// Gives one listing for each run. `report` starts with the command, if the text shows it.
pub(super) fn read(report: ReportText<'_>) -> Result<Vec<Listing>, ReportError> {
    let (command, targets) = report.text.split_at(report.text.find("gfx").unwrap_or(0));
    // These ask the runtime, and so show an override. Without `-name` the enumerator reads the kernel's topology.
    let asks_runtime = command.contains("-name") || command.contains("-arch");
    let source = if asks_runtime { Source::Hsa } else { Source::Enumerator };
    let mut listings = vec![Listing { complete: true, ..Listing::new(source) }];
    // The first line is not checked for its format: where lines were run together, it holds all the targets.
    let lines = targets.split_inclusive('\n').filter(|line| *line != "\n").enumerate();
    for (position, line) in lines {
        if position > 0 && !(SHAPE.is_in_format)(line) {
            // A target with other words after it may be one more GPU, or start a sentence.
            listings.last_mut().expect("there is a first").complete &= !line.starts_with("gfx");
            break;
        }
        let may_be_cut = report.may_be_cut && !line.ends_with('\n');
        for word in line.split_whitespace() {
            let listing = listings.last_mut().expect("there is a first");
            let mut gpu = Gpu::new(Some(listing.gpus.len()));
            listing.complete &= !may_be_cut;
            match chips::target(word) {
                Some(_) if asks_runtime => gpu.set_target(word),
                Some(id) => gpu.set_hardware_target(&id.processor),
                // The CPU comes first, so another run starts here.
                None if word == "gfx000" && !listing.gpus.is_empty() => {
                    listings.push(Listing { complete: true, ..Listing::new(source) });
                    within_report_limit(listings.len())?;
                    continue;
                }
                None if word == "gfx000" || word.contains("-generic") => continue,
                None => {
                    listing.complete = false;
                    return Ok(listings);
                }
            }
            listing.push(gpu)?;
        }
    }
    Ok(listings)
}
