//! Which devices of a machine a finding is about, among others of the same name.

use super::reasons::DevicePlace;
use crate::model::{DeviceLabel, Snapshot};
use crate::text::counted;

const MOST_DEVICES: usize = 4;

/// `None` for a platform's only device, if nothing more than its name is known of it.
pub(super) fn label(snapshot: &Snapshot, place: DevicePlace) -> Option<DeviceLabel> {
    let devices = &snapshot.inventory(place.backend)?.platforms.get(place.platform)?.devices;
    let label = DeviceLabel::new(place.index, &devices.get(place.index)?.facts);
    (devices.len() > 1 || label.identities().next().is_some()).then_some(label)
}

/// For each group of machines, the devices that are to blame on the first few.
#[derive(Default)]
pub(super) struct Culprits {
    /// Of machines that have other devices too: a machine's position, and its devices.
    some: Vec<(usize, String)>,
    /// How many more such machines there are.
    more: usize,
    /// The same for the first machine, if all its devices are to blame. That tells nothing in a larger group.
    all: Option<(usize, String)>,
    machines: usize,
}

impl Culprits {
    const MOST_MACHINES: usize = 20;

    /// Gives the bytes that it took. `places` are in order.
    pub fn add(&mut self, machine: usize, snapshot: &Snapshot, places: &[DevicePlace]) -> usize {
        self.machines += 1;
        let Some(first) = places.first() else { return 0 };
        let listed = snapshot.inventory(first.backend).map_or(0, |own| own.devices().count());
        let is_all = places.iter().filter(|place| place.backend == first.backend).count() == listed;
        if is_all && self.machines > 1 {
            return 0;
        } else if self.some.len() == Self::MOST_MACHINES {
            self.more += 1;
            return 0;
        }
        let labels =
            Vec::from_iter(places.iter().take(MOST_DEVICES).filter_map(|place| label(snapshot, *place)));
        if is_all && labels.iter().all(|label| label.identities().next().is_none()) || labels.is_empty() {
            return 0;
        }
        let mut text = Vec::from_iter(labels.into_iter().map(|label| label.short().to_string())).join(", ");
        if places.len() > MOST_DEVICES {
            text += &format!(" and {}", counted(places.len() - MOST_DEVICES, "other"));
        }
        let size = text.len() + size_of::<[(usize, String); 4]>();
        if is_all {
            self.all = Some((machine, text))
        } else {
            self.some.push((machine, text))
        }
        size
    }

    /// `n17: device 3 (0000:4b:00.0)`.
    pub fn lines(&self, names: &[Box<str>]) -> Vec<String> {
        let shown = self.all.iter().filter(|_| self.machines == 1).chain(&self.some);
        let more = (self.more > 0).then(|| format!("some devices of {}", counted(self.more, "more machine")));
        shown.map(|(machine, text)| format!("{}: {text}", names[*machine])).chain(more).collect()
    }
}
