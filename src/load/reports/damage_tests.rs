//! No damage to a report turns a machine that does not pass into one that does.
//!
//! `GPUGATE_TEST_REPORTS` names another folder of reports, and makes the run five times as long.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;

use super::pieces::possibly_lost_error;
use super::read_reports;
use crate::model::{Snapshot, Status};
use crate::paste::{clean, marks};
use crate::text::{boundary_from, read_text};
use crate::{Profile, evaluate};

/// What people write where they cut.
#[rustfmt::skip]
const MARKS: &[&str] = &[
    "...", "…", "[...]", "(...)", "<snip>", "[snip]", ". . .", "--8<--", "[12 lines omitted]", "(and 3 more)", "⋮",
    "... output truncated ...",
];
/// Lines that something else may write into a report.
const WARNINGS: &[&str] = &[
    "WARNING: infoROM is corrupted at gpu 0000:3B:00.0",
    "[ 8812.402211] NVRM: Xid (PCI:0000:3b:00): 13, Graphics Exception",
    "libdrm: cannot open /dev/dri/card1",
    "Connection to the daemon was lost, retrying",
];

/// Turns a report's lines into a damaged text.
type Damage = fn(&[&str], &mut Rng) -> String;

const DAMAGES: [(&str, Damage); 5] = [
    ("cut lines", cut_lines),
    ("cut inside lines", cut_inside),
    ("wrap", wrap),
    ("warning", warn),
    ("sample", repeat),
];

fn pick<'a>(choices: &[&'a str], random: &mut Rng) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Chooses the start and end of a cut. Short cuts come as often as long ones.
fn span(length: usize, random: &mut Rng) -> (usize, usize) {
    let start = random.usize(..length);
    let longest = if random.bool() { length / 16 + 2 } else { length };
    (start, length.min(start + random.usize(1..=longest)))
}

fn cut_lines(lines: &[&str], random: &mut Rng) -> String {
    let (start, end) = span(lines.len(), random);
    format!("{}{}\n{}", lines[..start].concat(), pick(MARKS, random), lines[end..].concat())
}

fn cut_inside(lines: &[&str], random: &mut Rng) -> String {
    let text = lines.concat();
    let (start, end) = span(text.len(), random);
    let (head, tail) = (&text[..boundary_from(&text, start)], &text[boundary_from(&text, end)..]);
    format!("{head} {} {tail}", pick(MARKS, random))
}

/// Wraps long lines as a terminal does, or at spaces as a mail program does.
fn wrap(lines: &[&str], random: &mut Rng) -> String {
    let (width, at_spaces) = ([72, 76, 80, random.usize(60..120)][random.usize(..4)], random.bool());
    let mut text = String::new();
    for mut line in lines.iter().copied() {
        while line.trim_end().len() > width {
            let edge = boundary_from(line, width);
            let space = line[..edge].rfind(' ').filter(|_| at_spaces);
            let (head, tail) = line.split_at(space.map_or(edge, |space| space + 1));
            text.extend([head, "\n"]);
            line = tail;
        }
        text.push_str(line);
    }
    text
}

/// Puts a warning between two lines.
fn warn(lines: &[&str], random: &mut Rng) -> String {
    let (head, tail) = lines.split_at(random.usize(..=lines.len()));
    format!("{}{}\n{}", head.concat(), pick(WARNINGS, random), tail.concat())
}

/// Appends the whole report again, or all of it but its heading.
fn repeat(lines: &[&str], random: &mut Rng) -> String {
    let again = lines[random.usize(..lines.len().min(8))..].concat();
    lines.concat() + &again.repeat(random.usize(1..4))
}

/// Makes profiles that ask for just more than `machine` has, and that it therefore does not pass.
/// Each is paired with its TOML text.
fn just_missed(machine: &Snapshot) -> Vec<(String, Profile)> {
    let mut texts = Vec::new();
    // A cut can take out an error whole, and nothing then shows that there was one.
    for inventory in machine.backends.iter().filter(|inventory| inventory.status == Status::Ok) {
        let key = inventory.backend;
        let mut floors: Vec<u64> =
            inventory.devices().filter_map(|device| device.facts.number("memory")).collect();
        floors.extend(floors.clone().into_iter().map(|memory| memory + 1).chain([0]));
        floors.sort_unstable();
        floors.dedup();
        for floor in floors {
            let rule = if floor == 0 { String::new() } else { format!("device.memory = '>= {floor} B'") };
            let counts = (1..=inventory.devices().count() + 1).map(|count| format!("min_count = {count}"));
            let kinds = ["every = true".to_owned()].into_iter().chain(counts);
            texts.extend(kinds.map(|kind| format!("[{key}]\n{kind}\n{rule}")));
            if inventory.devices().any(|device| device.facts.text("type").is_some()) {
                texts.push(format!("[{key}]\ndevice.type = 'gpu'\n{rule}"));
                texts.push(format!("[{key}]\ndevice.type.none_of = ['cpu']\n{rule}"));
            }
            // One device's target must not get another's memory, nor hold for the devices that were cut.
            let targets: BTreeSet<&str> =
                inventory.devices().filter_map(|device| device.facts.text("target")).collect();
            for target in targets {
                for kind in ["", "every = true", "min_count = 2"] {
                    texts.push(format!("[{key}]\n{kind}\ndevice.target = '{target}'\n{rule}"));
                }
            }
        }
    }
    let profiles = texts
        .into_iter()
        .filter_map(|text| Profile::from_toml("floor", &text).ok().map(|profile| (text, profile)));
    profiles.filter(|(_, profile)| !evaluate(profile, machine).passed()).collect()
}

/// Whether the cut in `text` took out all errors of the `whole` report, and each of its `machines` has the remark
/// that one may be missing.
fn admits_lost_errors(whole: &Snapshot, text: &str, machines: &[Snapshot]) -> bool {
    let Some(remark) = marks::first_cut(&clean::clean(text)).map(possibly_lost_error) else { return false };
    !whole.errors.is_empty()
        && machines.iter().all(|machine| machine.errors.is_empty() && machine.remarks.contains(&remark))
}

#[test]
fn no_damage_turns_a_report_that_does_not_pass_into_one_that_does() {
    let other = std::env::var_os("GPUGATE_TEST_REPORTS").map(PathBuf::from);
    let rounds = if other.is_some() { 40 } else { 8 };
    let folder = other.unwrap_or_else(|| PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("fixtures/reports"));
    let (mut reports, mut texts, mut verdicts, mut faults) = (0, 0, 0, Vec::new());
    for file in walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap) {
        let Ok(bytes) = fs::read(file.path()) else { continue };
        let text = read_text(&bytes[..]).unwrap().trim_end_matches('\n').to_owned() + "\n";
        let Ok([machine]) = <[Snapshot; 1]>::try_from(read_reports(&text).unwrap_or_default()) else {
            continue;
        };
        // Where a later tool corrects an earlier one, no cut that takes it out can be noticed.
        if text.contains("NVIDIA-SMI") && text.contains("CUDA Capability") {
            continue;
        }
        let profiles = just_missed(&machine);
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        reports += usize::from(!profiles.is_empty());
        for seed in (0..rounds).filter(|_| !profiles.is_empty()) {
            for (kind, damage) in DAMAGES {
                // These two have few forms.
                if matches!(kind, "wrap" | "sample") && seed >= 10 {
                    continue;
                }
                // More lines of this kind are what it prints for more GPUs.
                if kind == "sample" && text.contains("rocm_agent_enumerator") {
                    continue;
                }
                let damaged = damage(&lines, &mut Rng::with_seed(seed ^ (text.len() as u64) << 16));
                texts += 1;
                let Ok(machines) = read_reports(&damaged) else { continue };
                if admits_lost_errors(&machine, &damaged, &machines) {
                    continue;
                }
                verdicts += profiles.len();
                let passes =
                    |profile: &Profile| machines.iter().all(|machine| evaluate(profile, machine).passed());
                if let Some((toml, _)) = profiles.iter().find(|(_, profile)| passes(profile)) {
                    let name =
                        format!("gpugate-{}-{}-{seed}", file.file_name().display(), kind.replace(' ', "-"));
                    let saved = std::env::temp_dir().join(name);
                    fs::write(&saved, &damaged).unwrap();
                    faults.push(format!("{} passes {toml:?}", saved.display()));
                }
            }
        }
    }
    println!("{reports} reports, {texts} damaged texts, {verdicts} verdicts, {} false passes", faults.len());
    assert!(reports > 20 && verdicts > texts);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
