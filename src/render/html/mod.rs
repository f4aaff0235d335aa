//! One self-contained page. It opens on an overview. Each machine's verdicts are data in it, and its
//! script shows a screenful at a time.

mod inventory;
mod overview;

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use serde_json::{Value, json};

use self::overview::Overview;
use super::reasons::{DevicePlace, in_a_line};
use super::renderer::{Renderer, Setting, Tally, subject_word};
use super::which;
use crate::eval::{Finding, JudgedMachine, Outcome, Severity, Verdict};
use crate::model::Snapshot;
use crate::text::printable;

const STYLE: &str = include_str!("page.css");
const BODY: &str = include_str!("page.html");
const SCRIPT: &str = include_str!("page.js");
/// The memory for verdicts that later machines may share.
const SHARED_BUDGET: usize = 16 << 20;

/// Writes the machines' data as they come, and the overview at the end.
pub(super) struct Html<'a> {
    setting: Setting<'a>,
    started: bool,
    /// The JSON of the verdicts written so far, each with its position among them. The machines of a fleet are much
    /// alike, so a verdict that comes again is written as just that position.
    shared: HashMap<String, usize>,
    /// How much of [`SHARED_BUDGET`] has been used.
    shared_bytes: usize,
    /// How many distinct verdicts have been written.
    written: usize,
    overview: Overview<'a>,
}

impl<'a> Html<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self {
            setting,
            started: false,
            shared: HashMap::new(),
            shared_bytes: 0,
            written: 0,
            overview: Overview::new(setting.questions),
        }
    }

    /// The page up to the first machine's data.
    fn opening(&self) -> String {
        let profiles: Vec<_> =
            self.setting.questions.iter().map(|question| printable(question.name())).collect();
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" \
             content=\"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>gpugate report</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n\
             <script type=\"application/json\" id=\"data\">{{\"profiles\":{},\"machines\":[\n",
            embedded(&json!(profiles))
        )
    }

    /// Returns the JSON of a `verdict`, or just its position if it has been written before.
    fn share(&mut self, verdict: String) -> String {
        if let Some(position) = self.shared.get(&verdict) {
            return position.to_string();
        }
        if self.shared_bytes < SHARED_BUDGET {
            self.shared_bytes += verdict.len();
            self.shared.insert(verdict.clone(), self.written);
        }
        self.written += 1;
        verdict
    }
}

impl Renderer for Html<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        let lead = if self.started { ",\n".to_owned() } else { self.opening() };
        self.started = true;
        let snapshot = &machine.snapshot;
        let os = snapshot.host.text("os_name").or(snapshot.host.text("os")).unwrap_or("");
        let taken = snapshot.taken_at.map(|taken| taken.strftime("%F %T UTC").to_string());
        let remarks: Vec<_> = snapshot.remarks.iter().map(|remark| printable(remark)).collect();
        let (verdicts, identities): (Vec<Value>, Vec<_>) =
            machine.verdicts.iter().map(|verdict| described(snapshot, verdict)).unzip();
        let mut about =
            vec![json!(printable(&machine.name)), json!(printable(os)), json!(taken), json!(remarks)];
        if identities.iter().any(|of_verdict| !of_verdict.is_empty()) {
            about.push(json!(identities));
        }
        let about = embedded(&about.into());
        let verdicts: Vec<String> = verdicts.iter().map(|verdict| self.share(embedded(verdict))).collect();
        self.overview.add(machine);
        write!(out, "{lead}[{about},{}]", verdicts.join(","))
    }

    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        write!(
            out,
            "{}\n]}}</script>\n<header><h1>{}</h1><p>Checked by gpugate on {}</p></header>\n<main>\n",
            if self.started { String::new() } else { self.opening() },
            tally.sentence(),
            self.setting.now.strftime("%F %T UTC"),
        )?;
        self.overview.write(out, tally)?;
        write!(out, "{BODY}</main>\n<script>\n{SCRIPT}</script>\n</body>\n</html>\n")
    }
}

/// Writes JSON for a `<script>` element. `<` is escaped, so that no text can end the element.
fn embedded(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

/// Describes a verdict for the page's script.
///
/// Its `subjects` are every device and whatever else has findings, each as `[name, word, [[text, hint], ...]]`.
/// The second result has the address and UUID of each device that misses a rule, by its position among the subjects.
/// Those differ from machine to machine, so they are kept out of the verdict, which machines may share.
fn described(snapshot: &Snapshot, verdict: &Verdict) -> (Value, BTreeMap<usize, String>) {
    let subject = |name: &str, outcome: Outcome, findings: &[Finding]| {
        json!([printable(name), subject_word(outcome), findings.iter().map(line).collect::<Value>()])
    };
    let (mut subjects, mut identities) = (Vec::new(), BTreeMap::new());
    if !verdict.findings.is_empty() {
        let errors = verdict.findings.iter().filter(|finding| finding.severity == Severity::Error);
        subjects.push(subject(
            "host",
            Outcome::worst(errors.map(|finding| finding.outcome)),
            &verdict.findings,
        ));
    }
    for backend in &verdict.backends {
        for (position, platform) in backend.platforms.iter().enumerate() {
            let name = platform.name.as_deref().unwrap_or(backend.name);
            if !platform.findings.is_empty() {
                subjects.push(subject(name, platform.outcome, &platform.findings));
            }
            for (index, device) in platform.devices.iter().enumerate() {
                let place = DevicePlace { backend: backend.name, platform: position, index };
                if device.misses_a_rule()
                    && let Some(label) = which::label(snapshot, place)
                {
                    let identity = label.identities().collect::<Vec<_>>().join(", ");
                    if !identity.is_empty() {
                        identities.insert(subjects.len(), printable(&identity).into_owned());
                    }
                }
                let name = format!("{name} {index}: {}", device.name.as_deref().unwrap_or("device"));
                subjects.push(subject(&name, device.outcome, &device.findings));
            }
        }
        if !backend.findings.is_empty() {
            subjects.push(subject(backend.name, backend.outcome, &backend.findings));
        }
    }
    subjects.extend(
        verdict
            .causes
            .iter()
            .map(|cause| json!([cause.code, "CAUSE", [[printable(&cause.message), printable(&cause.hint)]]])),
    );
    (
        json!({"verdict": verdict.outcome, "reason": printable(&in_a_line(verdict)), "subjects": subjects}),
        identities,
    )
}

/// A finding as `[text, hint]`.
fn line(finding: &Finding) -> Value {
    let lead = if finding.severity == Severity::Warning { "Warning: " } else { "" };
    json!([format!("{lead}{}", printable(&finding.message)), finding.hint.as_deref().map(printable)])
}
