//! No damage to a report turns a machine that does not pass into one that does.
//!
//! `GPUGATE_TEST_REPORTS` names another folder of reports, and makes the run five times as long.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;

use super::read_reports;
use crate::eval::evaluate;
use crate::model::{Snapshot, Status};
use crate::profile::Profile;
use crate::text::{boundary_from, read_text};

#[rustfmt::skip]
const MARKS: &[&str] = &[
    "...", "…", "[...]", "(...)", "<snip>", "[snip]", ". . .", "--8<--", "[12 lines omitted]", "(and 3 more)", "⋮",
    "... output truncated ...",
];
const WARNINGS: &[&str] = &[
    "WARNING: infoROM is corrupted at gpu 0000:3B:00.0",
    "[ 8812.402211] NVRM: Xid (PCI:0000:3b:00): 13, Graphics Exception",
    "libdrm: cannot open /dev/dri/card1",
    "Connection to the daemon was lost, retrying",
];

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

/// Short cuts as often as long ones.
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

/// As a terminal does, or at spaces as a mail program does.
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

fn warn(lines: &[&str], random: &mut Rng) -> String {
    let (head, tail) = lines.split_at(random.usize(..=lines.len()));
    format!("{}{}\n{}", head.concat(), pick(WARNINGS, random), tail.concat())
}

/// The whole report again, or all of it but its heading.
fn repeat(lines: &[&str], random: &mut Rng) -> String {
    let again = lines[random.usize(..lines.len().min(8))..].concat();
    lines.concat() + &again.repeat(random.usize(1..4))
}

/// Profiles that ask for just more than `machine` has, and that it therefore does not pass.
fn just_missed(machine: &Snapshot) -> Vec<Profile> {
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
            let targets =
                BTreeSet::from_iter(inventory.devices().filter_map(|device| device.facts.text("target")));
            for (target, kind) in
                targets.iter().flat_map(|own| ["", "every = true", "min_count = 2"].map(|kind| (own, kind)))
            {
                texts.push(format!("[{key}]\n{kind}\ndevice.target = '{target}'\n{rule}"));
            }
        }
    }
    let profiles = texts.iter().filter_map(|text| Profile::from_toml("floor", text).ok());
    profiles.filter(|profile| !evaluate(profile, machine).passed()).collect()
}

/// Whether a cut beside the report took out all its errors, and a remark says that one may be missing.
fn tells_of_lost_errors(whole: &Snapshot, damaged: &[Snapshot]) -> bool {
    let tells = |own: &Snapshot| own.remarks.iter().any(|remark| remark.contains("an error may be missing"));
    !whole.errors.is_empty() && damaged.iter().all(|own| own.errors.is_empty() && tells(own))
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
                if tells_of_lost_errors(&machine, &machines) {
                    continue;
                }
                verdicts += profiles.len();
                let passes =
                    |profile: &&Profile| machines.iter().all(|machine| evaluate(profile, machine).passed());
                if let Some(profile) = profiles.iter().find(passes) {
                    let name =
                        format!("gpugate-{}-{}-{seed}", file.file_name().display(), kind.replace(' ', "-"));
                    let saved = std::env::temp_dir().join(name);
                    fs::write(&saved, &damaged).unwrap();
                    faults.push(format!("{} passes {:?}", saved.display(), profile.to_toml()));
                }
            }
        }
    }
    println!("{reports} reports, {texts} damaged texts, {verdicts} verdicts, {} false passes", faults.len());
    assert!(reports > 20 && verdicts > texts);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
