//! Finds the values that the machines share, and writes them as entries of a profile, for `--pin`.
//!
//! To pin a fact is to require the value that it has now, so that the profile notices when a machine drifts.

use crate::backend::Backend;
use crate::eval::joins_all;
use crate::model::bytes::{self, GIB, KIB, MIB};
use crate::model::{Fact, Facts, Inventory, Kind, Link, Reading, Table, Value};
use crate::profile::{Constraint, Interconnect};

/// For each of several facts, what its readings on some hosts, platforms or devices have in common.
#[derive(Clone)]
pub(super) struct Pins(Vec<Pin>);

impl Pins {
    /// Finds what `subjects` share of the facts of `table` that are marked as pinned.
    pub fn of<'a>(table: &'static Table, subjects: impl Iterator<Item = &'a Facts> + Clone) -> Self {
        Self::of_facts(table.facts.iter().filter(|fact| fact.pinned), subjects)
    }

    /// Finds what `subjects` share of each of `facts`.
    pub fn of_facts<'a>(
        facts: impl Iterator<Item = &'static Fact>,
        subjects: impl Iterator<Item = &'a Facts> + Clone,
    ) -> Self {
        let pin = |fact: &'static Fact| {
            let readings = subjects.clone().map(|subject| subject.reading(fact).cloned());
            let shared =
                readings.map(|reading| reading.map_or(Shared::Unstated, Shared::Same)).reduce(Shared::join);
            Pin { fact, shared: shared.unwrap_or(Shared::Unstated) }
        };
        Self(facts.map(pin).collect())
    }

    /// Keeps what is shared with `other`, which must be about the same facts.
    pub fn join(self, other: Self) -> Self {
        let pairs = self.0.into_iter().zip(other.0);
        Self(
            pairs.map(|(pin, other)| Pin { fact: pin.fact, shared: pin.shared.join(other.shared) }).collect(),
        )
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pin> {
        self.0.iter()
    }

    /// The reading that all have of the fact `key`, if they agree.
    pub fn shared_reading(&self, key: &str) -> Option<&Reading> {
        match &self.0.iter().find(|pin| pin.fact.key == key)?.shared {
            Shared::Same(reading) => Some(reading),
            _ => None,
        }
    }

    /// Whether all have one value of the fact `key`, so that it needs no lower bound besides.
    pub fn requires(&self, key: &str) -> bool {
        matches!(self.shared_reading(key), Some(Reading::Known(_)))
    }

    pub fn to_toml(&self) -> String {
        self.0.iter().map(Pin::to_toml).collect()
    }
}

/// One fact, and what its readings have in common.
#[derive(Clone)]
pub(super) struct Pin {
    pub fact: &'static Fact,
    shared: Shared,
}

/// What a profile says about a pinned fact.
pub(super) enum PinLine {
    /// A line of TOML that requires the value.
    Entry(String),
    /// A sentence for a comment, which says why the fact cannot be pinned.
    Excuse(String),
}

impl Pin {
    /// Gives what the profile says about the fact. It is `None` if the fact is absent or a count of zero, which leaves
    /// nothing to require.
    pub fn line(&self) -> Option<PinLine> {
        let key = self.fact.key;
        let excuse = |reason: &str| Some(PinLine::Excuse(format!("{key} is not pinned: {reason}.")));
        let entry = match (&self.shared, self.shared.number()) {
            (_, Some(size)) if self.fact.kind == Kind::Size => near_size_entry(key, size),
            (Shared::Lowest(least), _) => format!("{key} = \">= {least}\"  # It varies.\n"),
            (_, Some(0)) | (Shared::Same(Reading::Absent), _) => return None,
            (_, Some(count)) => lower_bound_entry(key, &Value::Integer(count)),
            (Shared::Same(Reading::Known(Value::Bool(flag))), _) => format!("{key} = {flag}\n"),
            (Shared::Same(Reading::Known(Value::Version(version))), _) => {
                format!("{key} = \"= {version}\"\n")
            }
            (Shared::Same(reading), _) => match quote_as_constraint(self.fact, reading) {
                Some(text) => format!("{key} = {text}\n"),
                None => return excuse("a profile cannot spell its value"),
            },
            (Shared::Differs, _) => return excuse("it varies"),
            (Shared::Unstated, _) => return excuse("not every machine states it"),
        };
        Some(PinLine::Entry(entry))
    }

    pub fn to_toml(&self) -> String {
        match self.line() {
            Some(PinLine::Entry(entry)) => entry,
            Some(PinLine::Excuse(sentence)) => format!("# {sentence}\n"),
            None => String::new(),
        }
    }
}

/// What several readings of one fact have in common.
#[derive(Clone, PartialEq)]
enum Shared {
    /// They are all this one.
    Same(Reading),
    /// They are counts or sizes that vary, and this is the lowest.
    Lowest(u64),
    /// They vary, and are not numbers.
    Differs,
    /// At least one is unknown.
    Unstated,
}

impl Shared {
    /// The count or size that all reach.
    fn number(&self) -> Option<u64> {
        match self {
            Self::Same(Reading::Known(Value::Integer(number) | Value::Size(number)))
            | Self::Lowest(number) => Some(*number),
            _ => None,
        }
    }

    fn join(self, other: Self) -> Self {
        if self == other {
            self
        } else if self == Self::Unstated || other == Self::Unstated {
            Self::Unstated
        } else if let (Some(first), Some(second)) = (self.number(), other.number()) {
            Self::Lowest(first.min(second))
        } else {
            Self::Differs
        }
    }
}

/// Writes the value as a TOML string, if a profile would read that string as a constraint which the value meets.
pub(super) fn quote_as_constraint(fact: &Fact, reading: &Reading) -> Option<String> {
    let Reading::Known(value) = reading else { return None };
    let text = value.to_string();
    let constraint = Constraint::parse(fact, &text).ok()?;
    (constraint.holds(reading) && constraint.misspellings(fact).is_empty()).then(|| {
        toml_writer::ToTomlValue::to_toml_value(&toml_writer::TomlStringBuilder::new(&text).as_basic())
    })
}

/// Writes a line such as `memory = ">= 79 GiB"`. A size is rounded down to a whole number of its unit.
pub(super) fn lower_bound_entry(key: &str, lowest: &Value) -> String {
    let Value::Size(size) = lowest else { return format!("{key} = \">= {lowest}\"\n") };
    // Drivers keep a little memory back, and how much varies with their version.
    let units = [("GiB", GIB), ("MiB", MIB), ("KiB", KIB)];
    let (unit, scale) = units.into_iter().find(|(_, scale)| *size >= 2 * scale).unwrap_or(("B", 1));
    let note = (size % scale != 0).then(|| format!("  # {}, rounded down", bytes::show(*size)));
    format!("{key} = \">= {} {unit}\"{}\n", size / scale, note.unwrap_or_default())
}

/// Writes a line that requires `size` less 1%, since another kernel or firmware keeps back a little more.
///
/// From 2 GiB on it counts in tenths of a GiB. Rounding down to whole GiB would lower the bound by far more than 1%.
fn near_size_entry(key: &str, size: u64) -> String {
    let least = size - size / 100;
    let tenths = u128::from(least) * 10 / u128::from(GIB);
    if tenths < 20 {
        return lower_bound_entry(key, &Value::Size(least));
    }
    format!("{key} = \">= {}.{} GiB\"  # {} less 1%\n", tenths / 10, tenths % 10, bytes::show(size))
}

/// How the devices of the machines are linked to each other. `None` stands for no link, and the values ascend in
/// strength: `None`, `Peer`, `Direct`.
#[derive(Clone, Copy)]
pub(super) struct LinkPin {
    /// The strongest link that every pair of devices in every machine has.
    of_all_pairs: Option<Interconnect>,
    /// The strongest link that any pair has.
    of_some_pair: Option<Interconnect>,
}

impl LinkPin {
    /// Finds the links of one machine. No link can be pinned if the profile leaves out some of its devices.
    pub fn of(inventory: &Inventory, is_every_device_usable: bool) -> Self {
        let of_all_pairs = match &inventory.platforms[..] {
            [platform] if is_every_device_usable && platform.devices.len() > 1 => {
                [Interconnect::Direct, Interconnect::Peer].into_iter().find(|kind| joins_all(platform, *kind))
            }
            _ => None,
        };
        let strongest_kind = |link: &Link| match (link.direct, link.peer) {
            (Some(true), _) => Some(Interconnect::Direct),
            (_, Some(true)) => Some(Interconnect::Peer),
            _ => None,
        };
        let links = inventory.platforms.iter().flat_map(|platform| &platform.links);
        Self { of_all_pairs, of_some_pair: links.filter_map(strongest_kind).max() }
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            of_all_pairs: self.of_all_pairs.min(other.of_all_pairs),
            of_some_pair: self.of_some_pair.max(other.of_some_pair),
        }
    }

    /// Writes the `interconnect` entry, and a comment if only some pairs have a stronger link.
    pub fn to_toml(self, backend: &Backend) -> String {
        let entry_for = |kind: Option<Interconnect>| {
            Some(format!("interconnect = \"{}\"", kind?.of(backend.links.as_ref()?).word))
        };
        let mut text = String::new();
        if self.of_some_pair > self.of_all_pairs
            && let Some(entry) = entry_for(self.of_some_pair)
        {
            text += &format!("# {entry} is not pinned: not every pair of devices has it.\n");
        }
        if let Some(entry) = entry_for(self.of_all_pairs) {
            text += &format!("{entry}\n");
        }
        text
    }
}
