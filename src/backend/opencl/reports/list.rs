//! Reads `clinfo -l`, which has only the names of platforms and devices.
//!
//! ```text
//! Platform #0: Portable Computing Language
//!  +-- Device #0: cpu
//!  `-- Device #1: NVIDIA H200
//! ```

use std::collections::HashMap;

use super::platforms::PlatformList;
use crate::backend::opencl::facts::{DEVICE, PLATFORM};
use crate::model::{Device, Facts, Platform, Value};
use crate::paste::{ReportError, ReportText, Shape, values, within_device_limit};

pub(super) const SHAPE: Shape =
    Shape { resumes: true, ..Shape::of(|line| regex!(r"(?:Platform|-- Device) #[0-9]+: ").is_match(line)) };

/// Lists the platforms and devices. The list is complete if their numbers are in order and its last line is whole.
pub(super) fn read(report: ReportText<'_>) -> Result<PlatformList, ReportError> {
    let mut list = PlatformList::new(Vec::new(), true);
    let (_, entries) = report.sections(regex!(r"(?:Platform|\+?-- (Device)) #([0-9]+): "));
    let (mut is_in_order, mut after_gap) = (true, false);
    for (index, (heading, body)) in entries.enumerate() {
        // Platforms are entries too, so there may be twice as many entries as devices.
        within_device_limit(index / 2)?;
        let is_device = heading.get(1).is_some();
        let mut facts = Facts::new(if is_device { &DEVICE } else { &PLATFORM });
        values::set_stated(&mut facts, [("name", whole_name(body).map(Value::text))]);
        // The last entry decides. A device drawn with `+--` is not its platform's last, so more would have to follow.
        list.complete = !heading[0].starts_with('+') && (!body.may_be_cut || body.text.contains('\n'));
        // A device after a gap may belong to another platform, whose line was cut.
        if is_device && after_gap {
            list.platforms.push(Platform::new(Facts::new(&PLATFORM)));
        }
        after_gap = body.has_gap();
        let number = values::count(&heading[2]);
        match list.platforms.last_mut() {
            Some(platform) if is_device => {
                is_in_order &= number == Some(platform.devices.len());
                if number >= Some(platform.devices.len()) {
                    platform.devices.push(Device::new(facts));
                }
            }
            _ => {
                is_in_order &= number == Some(list.platforms.len());
                list.platforms.push(Platform::new(facts));
            }
        }
    }
    if !is_in_order {
        drop_repeated_devices(&mut list.platforms);
        list.complete = false;
    }
    Ok(list)
}

/// Returns the name that `body` starts with, unless it is cut. In collapsed text the last name runs on into
/// whatever followed the list, which shows in its length or a prompt.
fn whole_name(body: ReportText<'_>) -> Option<&str> {
    const LONGEST: usize = 120;
    let name = body.until_gap().text.lines().next()?;
    let is_cut = body.has_gap() && body.until_gap().may_be_cut;
    (!name.is_empty() && name.len() <= LONGEST && !name.contains('$') && !is_cut).then_some(name)
}

/// Keeps each device's name only under the first platform that has it. In a list that is out of order, a device
/// may come again under another platform.
fn drop_repeated_devices(platforms: &mut [Platform]) {
    let mut first_platforms = HashMap::new();
    let name = |device: &Device| device.facts.text("name").map(str::to_owned);
    for (position, platform) in platforms.iter_mut().enumerate() {
        platform.devices.retain(|device| {
            let first_platform = *first_platforms.entry(name(device)).or_insert(position);
            first_platform == position
        });
    }
}
