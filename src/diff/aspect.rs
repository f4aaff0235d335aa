//! Lists the aspects in which machines are compared: every fact, and each backend's status, device count and links.

use crate::backend::{BACKENDS, Backend};
use crate::model::{
    Cost, FactRef, Facts, HOST, Inventory, Level, Link, Platform, Reading, Snapshot, Spread, Status, Table,
    Value,
};
use crate::profile::Interconnect;
use crate::text::{Glob, closest};

/// Links are compared among at most this many devices, since pairs grow with the square. The largest NVLink
/// domain has 72 GPUs.
const MOST_LINKED: usize = 128;

/// One thing in which machines can differ.
pub(super) struct Aspect {
    /// Its name in the report and on the command line, such as `host.kernel` or `cuda.device_count`.
    pub name: String,
    /// The backend that it belongs to, or `None` for a fact of the host.
    pub backend: Option<&'static Backend>,
    pub source: Source,
}

/// Where in a snapshot an aspect's values come from.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Fact(FactRef),
    /// The status of the backend's driver.
    Status,
    DeviceCount,
    /// The set of the pairs of devices that this kind of link does not join.
    Links(Interconnect),
}

/// What one host, platform or device has of an aspect.
pub(super) struct Sample<'a> {
    /// The value, or `None` if it is unknown.
    pub reading: Option<&'a Reading>,
    /// For a value that is a set, the further words that it may or may not hold.
    pub undecided: &'a [String],
}

impl Aspect {
    /// Every aspect, the host's first. That includes those which are not [steady](Self::is_steady).
    pub fn all() -> Vec<Self> {
        let mut aspects: Vec<Self> = Self::of_facts(None, &HOST).collect();
        for backend in BACKENDS.iter().copied() {
            aspects.push(Self::of_backend(backend, "status", Source::Status));
            aspects.push(Self::of_backend(backend, "device_count", Source::DeviceCount));
            aspects.extend(Self::of_facts(Some(backend), backend.platform));
            aspects.extend(Self::of_facts(Some(backend), backend.device));
            for (word, kind) in backend.links.iter().flat_map(Interconnect::choices) {
                aspects.push(Self::of_backend(backend, &format!("links.{word}"), Source::Links(kind)));
            }
        }
        aspects
    }

    fn of_facts(backend: Option<&'static Backend>, table: &'static Table) -> impl Iterator<Item = Self> {
        let aspect = move |fact| Self {
            name: table.path(fact),
            backend,
            source: Source::Fact(FactRef { table, fact }),
        };
        table.facts.iter().map(aspect)
    }

    fn of_backend(backend: &'static Backend, key: &str, source: Source) -> Self {
        Self { name: format!("{}.{key}", backend.key), backend: Some(backend), source }
    }

    /// Finds the aspect called `name`. The error is a message for the user.
    pub fn named(name: &str) -> Result<Self, String> {
        Self::all().into_iter().find(|aspect| aspect.name == name).ok_or_else(|| no_such_fact(name))
    }

    /// The steady aspects, without those that an `ignored` pattern names. A pattern that names none is an error.
    pub fn steady_except(ignored: &[String]) -> Result<Vec<Self>, String> {
        let mut aspects = Self::all();
        let mut ignored_globs = Vec::new();
        for pattern in ignored {
            // A pattern names an aspect, or a whole scope such as `host`.
            let globs = [Glob::new(pattern), Glob::new(&format!("{pattern}.*"))];
            if !aspects.iter().any(|aspect| aspect.matches_any(&globs)) {
                return Err(no_such_fact(pattern));
            }
            ignored_globs.extend(globs);
        }
        aspects.retain(|aspect| aspect.is_steady() && !aspect.matches_any(&ignored_globs));
        Ok(aspects)
    }

    fn matches_any(&self, globs: &[Glob]) -> bool {
        globs.iter().any(|glob| glob.matches(&self.name))
    }

    /// Whether machines of the same kind should agree in it. They do not in a UUID, or in free memory.
    pub fn is_steady(&self) -> bool {
        let Source::Fact(FactRef { table, fact }) = self.source else { return true };
        // A fact that lists another fact's undecided words describes a report, and not a machine.
        let lists_undecided = table.facts.iter().any(|other| other.undecided_in == Some(fact.key));
        matches!(fact.spread, Spread::None | Spread::Approximate) && !lists_undecided
    }

    /// Whether it is a size in which machines of the same kind may differ by 1%.
    pub fn is_approximate(&self) -> bool {
        matches!(self.source, Source::Fact(named) if named.fact.spread == Spread::Approximate)
    }

    /// Whether it is a fact of each device.
    pub fn is_of_devices(&self) -> bool {
        matches!(self.source, Source::Fact(named) if named.table.level == Level::Device)
    }

    /// Whether it is the name of each platform. A platform without devices adds nothing to the device count, so
    /// only its name shows that it is there.
    pub fn is_platform_name(&self) -> bool {
        matches!(self.source, Source::Fact(named) if named.table.level == Level::Platform && named.fact.key == "name")
    }

    /// Whether a machine that differs in `cause` may differ in this aspect for that reason alone.
    pub fn follows_from(&self, cause: &Self) -> bool {
        match (self.source, cause.source) {
            (Source::Links(_), Source::DeviceCount) => self.backend == cause.backend,
            (Source::Fact(derived), Source::Fact(stated)) => {
                derived.fact.cost == Cost::Derived
                    && stated.fact.cost != Cost::Derived
                    && derived.table.scope == stated.table.scope
            }
            _ => false,
        }
    }

    /// Hands `take` a sample for the host, or for each platform or device of `machine`.
    ///
    /// There is no sample where the aspect does not apply, as to the devices of a driver that crashed.
    pub fn for_each_sample(&self, machine: &Snapshot, mut take: impl FnMut(Sample<'_>)) {
        let inventory = self.backend.and_then(|backend| machine.inventory(backend.key));
        let mut take_value = |value: Option<Value>, undecided: &[String]| {
            take(Sample { reading: value.map(Reading::Known).as_ref(), undecided });
        };
        match (self.source, inventory.filter(|inventory| inventory.status == Status::Ok)) {
            (Source::Status, _) => {
                take_value(inventory.map(|inventory| Value::text(inventory.status.word())), &[])
            }
            (Source::Fact(named), _) if named.table.level == Level::Host => {
                take(sample_fact(named, &machine.host))
            }
            (_, None) => {}
            (Source::DeviceCount, Some(inventory)) => take_value(device_count(inventory), &[]),
            (Source::Links(kind), Some(inventory)) => {
                for platform in inventory.platforms.iter().filter(|platform| platform.devices.len() > 1) {
                    match missing_links(platform, kind) {
                        Some(MissingLinks { missing, unknown }) => {
                            take_value(Some(Value::Set(missing)), &unknown)
                        }
                        None => take_value(None, &[]),
                    }
                }
            }
            (Source::Fact(named), Some(inventory)) if named.table.level == Level::Device => {
                inventory.devices().for_each(|device| take(sample_fact(named, &device.facts)));
            }
            (Source::Fact(named), Some(inventory)) => {
                inventory.platforms.iter().for_each(|platform| take(sample_fact(named, &platform.facts)));
            }
        }
    }
}

/// Counts the devices. A list that may be incomplete has no count, unless it is known to lack a lost GPU:
/// then its value is `7 and 1 lost`, which differs from every healthy machine's.
fn device_count(inventory: &Inventory) -> Option<Value> {
    let listed = inventory.devices().count();
    if inventory.lists_every_device() {
        return Some(Value::Integer(listed as u64));
    }
    let lost_gpus = |platform: &Platform| platform.facts.number("missing_gpus");
    let lost = inventory.platforms.iter().filter_map(lost_gpus).find(|count| *count > 0)?;
    Some(Value::verbatim(format!("{listed} and {lost} lost")))
}

/// The message for a `name` that is no aspect's, with the one that was probably meant.
fn no_such_fact(name: &str) -> String {
    let aspects = Aspect::all();
    let names = || aspects.iter().map(|aspect| aspect.name.as_str());
    let with_scope = names().find(|full_name| full_name.ends_with(&format!(".{name}")));
    match closest(name, names()).or(with_scope) {
        Some(meant) => format!("there is no fact `{name}`: did you mean `{meant}`?"),
        None => format!("there is no fact `{name}`; `gpugate facts` lists them"),
    }
}

fn sample_fact(named: FactRef, facts: &Facts) -> Sample<'_> {
    let reading = facts.reading(named.fact);
    let is_set = matches!(reading, Some(Reading::Known(Value::Set(_))));
    let undecided = named.fact.undecided_in.filter(|_| is_set).and_then(|key| facts.words(key));
    Sample { reading, undecided: undecided.unwrap_or_default() }
}

/// The pairs of a platform's devices that are not known to be joined, each written as `0-3`.
struct MissingLinks {
    /// The pairs that are not joined.
    missing: Vec<String>,
    /// The pairs that may or may not be.
    unknown: Vec<String>,
}

/// Finds the pairs of devices that this kind of link does not join. Returns `None` if that is unknown of every pair.
///
/// Only devices of one model make a pair: a display card is joined to nothing, wherever it stands in the list.
fn missing_links(platform: &Platform, kind: Interconnect) -> Option<MissingLinks> {
    let count = platform.devices.len();
    if count > MOST_LINKED {
        return None;
    }
    // The cell of a pair is `lower * count + higher`. A pair that is listed twice must be joined both times.
    let mut joined_pairs = vec![None::<bool>; count * count];
    for &Link { between: [first, second], direct, peer } in &platform.links {
        let (lower, higher) = (first.min(second), first.max(second));
        let is_joined = if kind == Interconnect::Direct { direct } else { peer };
        if let Some(is_joined) = is_joined.filter(|_| lower < higher && higher < count) {
            *joined_pairs[lower * count + higher].get_or_insert(is_joined) &= is_joined;
        }
    }
    if joined_pairs.iter().all(Option::is_none) {
        return None;
    }
    let names: Vec<_> = platform.devices.iter().map(|device| device.facts.text("name")).collect();
    let (mut missing, mut unknown) = (Vec::new(), Vec::new());
    for lower in 0..count {
        for higher in (lower + 1..count).filter(|higher| names[lower] == names[*higher]) {
            match joined_pairs[lower * count + higher] {
                Some(true) => {}
                Some(false) => missing.push(format!("{lower}-{higher}")),
                None => unknown.push(format!("{lower}-{higher}")),
            }
        }
    }
    Some(MissingLinks { missing, unknown })
}
