//! A backend that exists only in the unit tests, to show that one folder and one line of the list are
//! enough. The tests below take it through every stage.
//!
//! Its tool prints `abacus-info`, then a line `Frame: NAME, Rods: N, Memory: N MiB` for each device.
//! Its compiled code is a file that starts with `ABACUS` and the number of rods that it needs.

mod facts;
mod reports;

use std::sync::Arc;

use self::facts::{DEVICE, KEY, PLATFORM};
use super::gpu_code::{Build, CodeMistake, GpuCode, Inspection, Judgement, Scanner};
use super::interface::{Backend, InitRules, Launch};
use super::layout::{Layout, Optional};
use super::libraries::Libraries;
#[cfg(feature = "probe")]
use super::{
    TestKernel,
    probe::{Gathered, Probe, Probed, Request, SoFar, Traces},
};
use crate::binary::{ObjectFile, Place, Unread, Visitor};
use crate::model::cause::cause_kinds;
use crate::model::{FactRef, Problem, PublicWords, Subject, Symptoms};
#[cfg(feature = "probe")]
use crate::model::{Inventory, Status};

pub(super) static BACKEND: Backend = Backend {
    key: KEY,
    title: "Abacus",
    platform: &PLATFORM,
    device: &DEVICE,
    derive: |_| {},
    only_platform: Some("Abacus"),
    listed_by: "abacus-info",
    listed_on_windows_by: None,
    reports: reports::REPORTS,
    causes: ALL,
    diagnose,
    caveats: |_| Vec::new(),
    fit_fix: |_, _, _| {},
    read_evidence: |_, _| Ok(()),
    read_system_evidence: |_, _| Ok(()),
    public_words: &PublicWords { names: "abacus", starts: &[], extensions: &[], api_prefixes: &[] },
    links: None,
    code: Some(&Rods(None)),
    requirement_files: None,
    libraries: Libraries {
        probed: "libabacus.so.1",
        driver: &["libabacus.so*"],
        driver_defines: |symbol| symbol.starts_with("abacus_"),
        is_loader: false,
        functions: |_| None,
        toolkit: &[],
        runtime: |_| None,
        user_runtime: None,
        untried_copy: |_| None,
        toolkit_folders: &[],
        wheel_folders: &[],
    },
    init: InitRules {
        is_portable: false,
        usable: "rods = \">= 1\"",
        platform: &[],
        device: &["memory"],
        comments: &[],
    },
    outline: super::interface::Outline {
        vendor: None,
        is_often_integrated: false,
        is_gpu: "",
        driver: &[],
        gpu: &[("rods", "{} rods")],
        health: None,
        runs: &[],
    },
    launch: Launch {
        variable: "ABACUS_FRAMES",
        hides_devices: false,
        fallback: None,
        by_position: &[],
        value: |_| Ok(None),
        obeys: |_, _| false,
    },
    #[cfg(feature = "probe")]
    probe: &NoDriver,
};

cause_kinds! {
    NO_FRAME "no-frame" "There is no abacus." "Fetch one."
    TOO_FEW_RODS "too-few-rods" "The sum does not fit." "Use a wider frame."
}

fn diagnose(machine: &Symptoms<'_>) -> Vec<Problem> {
    Vec::from_iter((!machine.has_devices()).then(|| Problem::failure(NO_FRAME, "The desk is empty.")))
}

/// The rods that code needs. It serves as the rules, the scanner and the build.
#[derive(Debug, serde::Serialize)]
struct Rods(Option<u64>);

fn target(word: &str) -> Option<u64> {
    word.strip_prefix("rods")?.parse().ok()
}

impl GpuCode for Rods {
    fn scanner(&self, _: &Optional) -> Box<dyn Scanner> {
        Box::new(Self(None))
    }

    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&DEVICE, "rods")]
    }

    fn check_target(&self, word: &str) -> Result<(), CodeMistake> {
        target(word).map(drop).ok_or(CodeMistake { message: "not rods".into(), help: "write `rods13`" })
    }

    fn check_toolkit(&self, _: &str) -> Result<(), CodeMistake> {
        Err(CodeMistake { message: "an abacus has no toolkit".into(), help: "leave it out" })
    }

    fn described(&self, targets: &[&str], _: Option<&str>) -> Arc<dyn Build> {
        Arc::new(Self(targets.iter().copied().filter_map(target).min()))
    }

    fn example_targets(&self) -> &'static [&'static str] {
        &["rods13"]
    }
}

impl Visitor for Rods {
    fn object(&mut self, object: &ObjectFile<'_>, _: &mut Unread) -> anyhow::Result<()> {
        self.0 = self
            .0
            .max(object.start.strip_prefix(b"ABACUS").and_then(<[u8]>::first).map(|rods| (*rods).into()));
        Ok(())
    }

    fn end_file(&mut self, _: &str, _: Place) -> anyhow::Result<()> {
        Ok(())
    }
}

impl Scanner for Rods {
    fn files(&self) -> Vec<&str> {
        Vec::new()
    }

    fn finish(self: Box<Self>, _: Arc<Layout>) -> Result<Arc<dyn Build>, Option<&'static str>> {
        if self.0.is_some() { Ok(Arc::new(*self)) } else { Err(None) }
    }
}

impl Build for Rods {
    fn judge(&self, name: &str, device: &Subject<'_>) -> Judgement {
        let rods = device.device.and_then(|facts| facts.number("rods"));
        let miss = Problem::failure(TOO_FEW_RODS, format!("{name} needs {self}"));
        let remarks = Vec::from_iter((rods < self.0).then_some(miss));
        Judgement { wanted: self.to_string(), found: Self(rods).to_string(), problems: remarks }
    }

    fn targets(&self) -> Vec<String> {
        vec![self.to_string()]
    }

    fn toolkit(&self) -> Option<String> {
        None
    }

    fn as_described(&self) -> Option<Arc<dyn Build>> {
        Some(Arc::new(Self(self.0)))
    }

    fn inspect(&self, _: String, _: Option<Problem>) -> Box<dyn Inspection> {
        Box::new(Self(self.0))
    }
}

impl Inspection for Rods {}

impl std::fmt::Display for Rods {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rods{}", self.0.unwrap_or(0))
    }
}

#[cfg(feature = "probe")]
struct NoDriver;

#[cfg(feature = "probe")]
impl Probe for NoDriver {
    fn inventory(&self, _: &Request, _: SoFar<'_, Inventory>) -> Inventory {
        Inventory::new(KEY, Status::Absent)
    }

    fn evidence(&self, _: &Probed, _: &std::path::Path, _: SoFar<'_, Gathered>) -> Gathered {
        Gathered::default()
    }

    fn traces(&self) -> &'static Traces {
        &Traces { variables: &[], kernel_modules: &[], device_nodes: &[], misleading_variables: &[] }
    }

    fn kernels(&self) -> &'static [TestKernel] {
        &[]
    }
}

#[cfg(test)]
mod tests {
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
        let profiles = [profile];
        let judged = JudgedMachine::new("desk".to_owned(), snapshot, &profiles);
        let mut renderer =
            format.renderer(Setting { profiles: &profiles, now: jiff::Timestamp::UNIX_EPOCH, colour: false });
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
            snapshot.backends.iter().map(|own| (own.backend, own.devices().count())).collect();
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
                BuildSections::new(
                    read_builds(&crate::system::ThisMachine, folder.path(), BACKENDS).unwrap(),
                ),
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
        let checkup =
            crate::doctor::Checkup::of(&crate::doctor::Exam::new().unwrap(), "desk".into(), &machine(REPORT));
        let text = crate::doctor::text(&checkup, false);
        assert!(text.contains("GPU: Soroban, 4 GiB, 13 rods; reached by Abacus\nSUCCESS: "), "{text}");
    }

    #[test]
    fn the_schema_and_the_facts_page_have_it() {
        let section = &generate::profile_schema()["properties"]["abacus"]["properties"];
        assert_eq!(section["device"]["properties"]["rods"]["description"], "Rods of beads.");
        assert!(
            section["build"]["properties"]["targets"]["description"].as_str().unwrap().contains("rods13")
        );
        assert!(section["interconnect"].is_null());
        assert!(generate::facts_page().contains("| `rods` | integer | Rods of beads. |"));
    }
}
