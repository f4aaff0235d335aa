//! Takes the made-up backend through every stage of gpugate, none of which knows of it.

use crate::backend::{BACKENDS, read_builds};
use crate::eval::JudgedMachine;
use crate::init::{BuildSections, Survey};
use crate::load::read_reports;
use crate::render::{Format, Setting, Tally};
use crate::{Outcome, Profile, Snapshot, evaluate, generate};

const REPORT: &str = "$ abacus-info\nFrame: Soroban, Rods: 13, Memory: 4096 MiB\n";

fn machine(report: &str) -> Snapshot {
    read_reports(report).unwrap().pop().unwrap()
}

fn profile(text: &str) -> Profile {
    Profile::from_toml("sums", text).unwrap()
}

fn rendered(format: Format, profile: Profile, snapshot: Snapshot) -> String {
    let profiles = [profile.0];
    let judged = JudgedMachine::new("desk".to_owned(), snapshot, &profiles);
    let mut renderer =
        format.renderer(Setting { questions: &profiles, now: jiff::Timestamp::UNIX_EPOCH, colour: false });
    let mut out = Vec::new();
    renderer.machine(&mut out, &judged).unwrap();
    renderer.finish(&mut out, Tally::default()).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn its_report_is_read_stored_and_judged() {
    let snapshot = machine(REPORT);
    assert!(snapshot.to_json().contains(r#"{"name":"Soroban","rods":13,"memory":4294967296}"#));
    assert_eq!(Snapshot::from_json(&snapshot.to_json()).unwrap(), snapshot);
    assert!(evaluate(&profile("abacus.device.rods = 13"), &snapshot).passed());
    assert_eq!(evaluate(&profile("abacus.device.rods = 14"), &snapshot).outcome, Outcome::Fail);
    let mistake = Profile::from_toml("sums", "abacus.device.rdos = 1").unwrap_err();
    assert!(mistake.to_string().contains("did you mean `rods`?"));
}

#[test]
fn its_report_is_not_read_past_a_gap() {
    for gap in ["[...]", "WARNING: a bead is loose"] {
        let snapshot = machine(&format!("{REPORT}{gap}\nFrame: Suanpan, Rods: 7\n"));
        let platform = &snapshot.backends[0].platforms[0];
        assert_eq!((platform.devices.len(), platform.complete), (1, false), "{gap}");
    }
}

#[test]
fn its_report_is_told_apart_from_other_tools() {
    let snapshot = machine(&format!("{REPORT}GPU 0: Tesla T4 (UUID: GPU-1)\n"));
    let counts: Vec<_> =
        snapshot.backends.iter().map(|inventory| (inventory.backend, inventory.devices().count())).collect();
    assert_eq!(counts, [("cuda", 1), ("abacus", 1)]);
    assert_eq!(read_reports(&format!("{REPORT}{}", REPORT.replace("13", "7"))).unwrap().len(), 2);
}

#[test]
fn its_cause_is_found_and_documented() {
    let verdict = evaluate(&profile("[abacus]"), &machine("abacus-info\n"));
    assert_eq!((verdict.causes[0].code, &*verdict.causes[0].hint), ("no-frame", "Fetch one."));
    assert!(generate::causes_page().contains("| `no-frame` | There is no abacus. |"));
}

#[cfg(feature = "cli")]
#[test]
fn every_format_words_its_verdict() {
    for format in <Format as clap::ValueEnum>::value_variants() {
        let text = rendered(*format, profile("abacus.device.rods = 14"), machine(REPORT));
        let words = match format {
            Format::Brief => "rods of 14 (this computer has 13)",
            Format::Hostlist => "desk",
            _ => "rods is 13, needs 14",
        };
        assert!(text.contains(words), "{format:?}: {text}");
    }
}

#[test]
fn the_text_report_of_it_is_read_back() {
    let text = rendered(Format::Text, profile("abacus.device.rods = 14"), machine(REPORT));
    assert!(evaluate(&profile("abacus.device.rods = 13"), &machine(&text)).passed(), "{text}");
}

#[test]
fn its_own_targets_are_parsed_and_judged() {
    let verdict = evaluate(&profile("abacus.build.targets = ['rods21']"), &machine(REPORT));
    assert_eq!(verdict.causes[0].code, "too-few-rods");
    let mistake = Profile::from_toml("sums", "abacus.build.targets = ['sm_80']").unwrap_err();
    assert!(mistake.to_string().contains("write `rods13`"));
}

#[test]
fn init_writes_its_facts_and_its_build() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("sums"), b"ABACUS\x09").unwrap();
    for (build, expected) in [
        (None, "[abacus.device]\nmemory = \">= 4 GiB\"\n"),
        (
            BuildSections::new(read_builds(&crate::system::ThisMachine, folder.path(), BACKENDS).unwrap()),
            "[abacus.build]\ntargets = [\"rods9\"]",
        ),
    ] {
        let mut survey = Survey::new(build).unwrap();
        survey.add("desk", &machine(REPORT)).unwrap();
        assert!(survey.to_toml(false, &[]).contains(expected), "{}", survey.to_toml(false, &[]));
        assert!(evaluate(&profile(&survey.to_toml(false, &[])), &machine(REPORT)).passed());
    }
}

#[test]
fn doctor_shows_its_devices() {
    let checkup = crate::doctor::Checkup::of(
        &crate::doctor::DoctorQuestions::new().unwrap(),
        "desk".into(),
        &machine(REPORT),
    );
    let text = crate::doctor::text(&checkup, false);
    assert!(text.contains("GPU: Soroban, 4 GiB, 13 rods; reached by Abacus\nSUCCESS: "), "{text}");
}

#[test]
fn the_schema_and_the_facts_page_have_it() {
    let section = &generate::profile_schema()["properties"]["abacus"]["properties"];
    assert_eq!(section["device"]["properties"]["rods"]["description"], "Rods of beads.");
    assert!(section["build"]["properties"]["targets"]["description"].as_str().unwrap().contains("rods13"));
    assert!(section["interconnect"].is_null());
    assert!(generate::facts_page().contains("| `rods` | integer | Rods of beads. |"));
}
