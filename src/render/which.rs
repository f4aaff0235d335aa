//! Which devices of a machine a finding is about, among others of the same name.

use super::reasons::DevicePlace;
use crate::model::{DeviceLabel, Snapshot};
use crate::text::counted;

/// How many devices of one machine are named.
const MOST_DEVICES: usize = 4;
/// On how many machines of a group the devices are named.
const MOST_MACHINES: usize = 20;

/// What tells a device from the others. A platform's only device needs nothing, unless its address or UUID is known.
pub(super) fn label(snapshot: &Snapshot, place: DevicePlace) -> Option<DeviceLabel> {
    let devices = &snapshot.inventory(place.backend)?.platforms.get(place.platform)?.devices;
    let label = DeviceLabel::new(place.index, &devices.get(place.index)?.facts);
    (devices.len() > 1 || label.identities().next().is_some()).then_some(label)
}

/// The devices that are to blame for one reason, on the first few of the machines that share it.
#[derive(Default)]
pub(super) struct Culprits {
    /// For the machines on which only some devices are to blame: the machine's position, and those devices in words.
    on_partly_failing: Vec<(usize, String)>,
    /// How many more such machines there are.
    unnamed_machines: usize,
    /// The position and the devices of the first machine, if all its devices are to blame. It is shown only if no other
    /// machine shares the reason.
    on_wholly_failing: Option<(usize, String)>,
    /// How many machines share the reason.
    machines: usize,
}

impl Culprits {
    /// Adds a machine, and the `places` of its devices that are to blame, in order.
    /// Returns about how many bytes of memory that took.
    pub fn add(&mut self, machine: usize, snapshot: &Snapshot, places: &[DevicePlace]) -> usize {
        self.machines += 1;
        let Some(first) = places.first() else { return 0 };
        let listed = snapshot.inventory(first.backend).map_or(0, |inventory| inventory.devices().count());
        let blames_all = places.iter().filter(|place| place.backend == first.backend).count() == listed;
        if blames_all && self.machines > 1 {
            return 0;
        }
        if self.on_partly_failing.len() == MOST_MACHINES {
            self.unnamed_machines += 1;
            return 0;
        }
        let labels: Vec<DeviceLabel> =
            places.iter().take(MOST_DEVICES).filter_map(|place| label(snapshot, *place)).collect();
        let has_identity = labels.iter().any(|label| label.identities().next().is_some());
        if labels.is_empty() || (blames_all && !has_identity) {
            return 0;
        }
        let mut text =
            labels.into_iter().map(|label| label.short().to_string()).collect::<Vec<_>>().join(", ");
        if places.len() > MOST_DEVICES {
            text += &format!(" and {}", counted(places.len() - MOST_DEVICES, "other"));
        }
        let size = text.len() + size_of::<[(usize, String); 4]>();
        if blames_all {
            self.on_wholly_failing = Some((machine, text));
        } else {
            self.on_partly_failing.push((machine, text));
        }
        size
    }

    /// A line for each machine, such as `n17: device 3 (0000:4b:00.0)`. `names` has the machines' names by position.
    pub fn lines(&self, names: &[Box<str>]) -> Vec<String> {
        let shown =
            self.on_wholly_failing.iter().filter(|_| self.machines == 1).chain(&self.on_partly_failing);
        let unnamed = self.unnamed_machines;
        let more = (unnamed > 0).then(|| format!("some devices of {}", counted(unnamed, "more machine")));
        shown.map(|(machine, text)| format!("{}: {text}", names[*machine])).chain(more).collect()
    }
}
