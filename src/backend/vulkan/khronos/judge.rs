//! Judges a device by a whole Khronos profile, and words all that the device lacks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::block::Need;
use super::compare::{Miss, MissKind, check_need};
use crate::backend::gpu_code::Judgement;
use crate::backend::libraries::Demand;
use crate::backend::vulkan::causes::FEATURE_MISSING;
use crate::backend::vulkan::facts::{DEVICE, PLATFORM};
use crate::model::{FactRef, Facts, Impact, Problem, Subject, Version};
use crate::text::counted;

/// The most names in one message. A finding's text is cut at a limit, and no name may be lost to that.
const NAMES_IN_A_MESSAGE: usize = 12;

/// A profile of a Khronos file, together with the profiles that it requires.
#[derive(Debug)]
pub(super) struct KhronosProfile {
    pub path: PathBuf,
    pub name: String,
    /// The version of Vulkan that both the device and the loader need.
    pub version: Version,
    /// Groups of alternatives. A device has to meet one block of each group.
    pub groups: Vec<Vec<Block>>,
}

/// A named list of needs, all of which a device has to meet.
#[derive(Debug)]
pub(super) struct Block {
    pub name: String,
    pub needs: Vec<Need>,
}

/// How the misses of one kind are put into words.
struct Wording {
    kind: MissKind,
    /// The words before the list of misses.
    lead: &'static str,
    /// The most misses that one message lists.
    in_a_message: usize,
    advice: Option<&'static str>,
}

/// The wording of each kind of miss, in the order in which the problems are reported.
const WORDINGS: [Wording; 7] = [
    Wording {
        kind: MissKind::Extension,
        lead: "extensions lacks ",
        in_a_message: NAMES_IN_A_MESSAGE,
        advice: None,
    },
    Wording {
        kind: MissKind::Feature,
        lead: "features lacks ",
        in_a_message: NAMES_IN_A_MESSAGE,
        advice: None,
    },
    Wording { kind: MissKind::Other, lead: "", in_a_message: 1, advice: None },
    Wording {
        kind: MissKind::Unstated,
        lead: "nothing is stated of ",
        in_a_message: NAMES_IN_A_MESSAGE,
        advice: Some("The output of `gpugate snapshot` on that machine would supply it."),
    },
    Wording {
        kind: MissKind::UnstatedFormats,
        lead: "too little is stated of ",
        in_a_message: 1,
        advice: Some(
            "The output of `gpugate snapshot --full` or `vulkaninfo --json` on that machine \
             would supply them.",
        ),
    },
    Wording {
        kind: MissKind::Unwanted,
        lead: "Khronos's library refuses a device that has ",
        in_a_message: NAMES_IN_A_MESSAGE,
        advice: Some(
            "The profile says `false` there. If the program does not ask that library, \
             take those entries out.",
        ),
    },
    Wording {
        kind: MissKind::Unrecognised,
        lead: "gpugate cannot judge ",
        in_a_message: 1,
        advice: Some(
            "If it is spelt right, it is newer than this gpugate, \
             or one of the few things that it does not read.",
        ),
    },
];

impl Demand for KhronosProfile {
    fn facts(&self) -> Vec<FactRef> {
        // Naming `features` makes the probe read every limit too.
        let mut facts = vec![
            FactRef::new(&PLATFORM, "version"),
            FactRef::new(&DEVICE, "version"),
            FactRef::new(&DEVICE, "features"),
        ];
        let mut needs = self.groups.iter().flatten().flat_map(|block| &block.needs);
        if needs.any(|need| matches!(need, Need::Format(..))) {
            facts.push(FactRef::new(&DEVICE, "formats"));
        }
        facts
    }

    fn judge(&self, subject: &Subject<'_>) -> Judgement {
        let (unknown_instance, unknown_device) = (Facts::new(&PLATFORM), Facts::new(&DEVICE));
        let instance = subject.platform.unwrap_or(&unknown_instance);
        let device = subject.device.unwrap_or(&unknown_device);

        let mut misses = Vec::new();
        misses.extend(self.check_version("the device's", device));
        misses.extend(self.check_version("the loader's", instance));
        misses.extend(self.groups.iter().flat_map(|group| check_alternatives(group, instance, device)));
        let mut seen = HashSet::new();
        misses.retain(|miss| seen.insert(miss.clone()));

        let found = match misses.iter().filter(|miss| miss.fails()).count() {
            0 => "unknown".to_owned(),
            count => format!("{} unmet", counted(count, "requirement")),
        };
        Judgement { wanted: self.name.clone(), found, problems: self.describe_misses(&misses) }
    }

    fn source(&self) -> Option<(&Path, String)> {
        Some((&self.path, format!("#{}", self.name)))
    }
}

impl KhronosProfile {
    /// Checks the version of the device or of the loader. `whose` says which, as in "the device's".
    fn check_version(&self, whose: &str, facts: &Facts) -> Option<Miss> {
        let wanted = &self.version;
        if wanted.major_minor() <= (1, 0) {
            return None;
        }
        match facts.version("version") {
            Some(found) if found >= wanted => None,
            Some(found) => {
                Some(Miss::new(MissKind::Other, format!("{whose} version is {found}, needs >= {wanted}")))
            }
            None => Some(Miss::new(MissKind::Unstated, format!("{whose} version"))),
        }
    }

    /// Gathers the misses of each kind into a few problems.
    fn describe_misses(&self, misses: &[Miss]) -> Vec<Problem> {
        let mut problems = Vec::new();
        for Wording { kind, lead, in_a_message, advice } in WORDINGS {
            let texts: Vec<&str> =
                misses.iter().filter(|miss| miss.kind == kind).map(|miss| miss.text.as_str()).collect();
            for texts in texts.chunks(in_a_message) {
                let message = format!("{lead}{} ({})", texts.join(", "), self.name);
                let problem = if kind.fails() {
                    Problem::failure(FEATURE_MISSING, message)
                } else {
                    Problem::new(Impact::Unknown, message)
                };
                problems.push(problem.with_optional_fix(advice));
            }
        }
        problems
    }
}

/// Checks a group of blocks, of which one is enough. If some block does not fail, the misses are those of the one
/// that is nearest to a pass. Otherwise they say what each block lacks.
fn check_alternatives(group: &[Block], instance: &Facts, device: &Facts) -> Vec<Miss> {
    let check_block =
        |block: &Block| block.needs.iter().filter_map(|need| check_need(need, instance, device)).collect();
    let mut misses_by_block: Vec<Vec<Miss>> = group.iter().map(check_block).collect();
    if misses_by_block.len() == 1 {
        return misses_by_block.remove(0);
    }
    let not_failing = misses_by_block.iter().filter(|misses| !misses.iter().any(Miss::fails));
    if let Some(nearest) = not_failing.min_by_key(|misses| misses.len()) {
        return nearest.clone();
    }
    let names: Vec<&str> = group.iter().map(|block| block.name.as_str()).collect();
    let mut lines = vec![format!("none of the alternatives {} holds", names.join(", "))];
    for (name, misses) in names.iter().zip(&misses_by_block) {
        let clauses: Vec<String> = misses.iter().filter(|miss| miss.fails()).map(as_clause).collect();
        for clauses in clauses.chunks(NAMES_IN_A_MESSAGE) {
            lines.push(format!("alternative {name}: {}", clauses.join("; ")));
        }
    }
    lines.into_iter().map(|line| Miss::new(MissKind::Other, line)).collect()
}

/// Words a miss that fails as a clause, such as "lacks shaderInt64".
fn as_clause(miss: &Miss) -> String {
    if miss.kind == MissKind::Other { miss.text.clone() } else { format!("lacks {}", miss.text) }
}
