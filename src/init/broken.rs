//! `--skip-broken`: the machines that a profile should not learn from.

use indexmap::IndexMap;

use crate::backend::{BACKENDS, Backend};
use crate::eval::{Outcome, evaluate};
use crate::model::{Device, Snapshot, Status};
use crate::profile::{Profile, ProfileError};
use crate::render::in_a_line;
use crate::text::{clipped, counted, hostlist, printable};

/// So that the comments leave the profile readable, and within its size limit.
const MOST_REASONS: usize = 50;
const LONGEST_TEXT: usize = 300;

pub(crate) struct Broken {
    health: Vec<(&'static Backend, Profile)>,
    /// The names of those set aside, by reason.
    aside: IndexMap<String, Vec<String>>,
}

impl Broken {
    pub fn new() -> Result<Self, ProfileError> {
        let health = BACKENDS
            .iter()
            .filter_map(|own| Some(Profile::builtin(own.outline.health?).map(|it| (*own, it))));
        Ok(Self { health: health.collect::<Result<_, _>>()?, aside: IndexMap::new() })
    }

    /// What is wrong with a machine that may still have some usable device, if only a CPU.
    pub fn fault(&self, snapshot: &Snapshot) -> Option<String> {
        let devices = |backend: &Backend| {
            let working = snapshot.inventory(backend.key).filter(|own| own.status == Status::Ok);
            working.into_iter().flat_map(|own| own.devices())
        };
        let is_gpu = |device: &Device| device.facts.text("type") != Some("cpu");
        let has_gpus = |portable| {
            BACKENDS.iter().any(|own| own.init.is_portable == portable && devices(own).any(is_gpu))
        };
        let lost = BACKENDS.iter().filter(|own| !own.init.is_portable && own.has_lost_its_gpus(snapshot));
        for (backend, inventory) in lost.filter_map(|own| Some((own, snapshot.inventory(own.key)?))) {
            // A GPU that a portable API reaches needs no driver for its vendor's own.
            if !(has_gpus(false) || inventory.status == Status::Absent && has_gpus(true)) {
                return Some(format!("{} shows no GPU (status {})", backend.title, inventory.status.word()));
            }
        }
        let present = self.health.iter().filter(|(backend, _)| devices(backend).next().is_some());
        let mut verdicts = present.map(|(_, profile)| evaluate(profile, snapshot));
        verdicts.find(|verdict| verdict.outcome == Outcome::Fail).map(|verdict| in_a_line(&verdict))
    }

    pub fn set_aside(&mut self, name: String, why: &str) {
        let is_full = self.aside.len() >= MOST_REASONS && !self.aside.contains_key(why);
        self.aside.entry(if is_full { "other reasons" } else { why }.to_owned()).or_default().push(name);
    }

    /// A line for each reason.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.aside.iter().map(|(why, names)| {
            let (count, list) =
                (counted(names.len(), "machine"), hostlist::fold(names.iter().map(String::as_str)));
            let [list, why] = [&list, why].map(|text| printable(&clipped(text, LONGEST_TEXT)).into_owned());
            format!("Set aside {count}, {list}: {why}")
        })
    }
}
