//! One JSON document, with a line for each machine and profile.

use std::io::{self, Write};

use serde::Serialize;

use super::renderer::{Renderer, Setting, Tally};
use crate::eval::{JudgedMachine, Verdict};
use crate::model::MachineRemark;
use crate::question::Question;

/// Prints the document piece by piece, so that a fleet need not fit in memory.
pub(super) struct Json<'a> {
    setting: Setting<'a>,
    started: bool,
    /// Further members of the document, each with a comma before it.
    extra_members: String,
}

/// One element of `results`: a verdict, with the machine and the profile that it is about.
#[derive(Serialize)]
struct Entry<'a> {
    machine: &'a str,
    profile: &'a str,
    #[serde(flatten)]
    verdict: &'a Verdict,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    remarks: &'a [MachineRemark],
}

const OPENING: &str = "{\"schema\":1,\"results\":[\n";

impl<'a> Json<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, started: false, extra_members: String::new() }
    }
}

/// The document for one machine, with the name of the profile that `pick` chose.
pub(crate) fn picked_json(
    questions: &[Question],
    machine: &JudgedMachine,
    picked: Option<&str>,
) -> io::Result<String> {
    let setting = Setting { questions, now: jiff::Timestamp::UNIX_EPOCH, colour: false };
    let mut json =
        Json { extra_members: format!(",\"picked\":{}", serde_json::json!(picked)), ..Json::new(setting) };
    let (mut bytes, mut tally) = (Vec::new(), Tally::default());
    tally.add(machine.outcome());
    json.machine(&mut bytes, machine)?;
    json.finish(&mut bytes, tally)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

impl Renderer for Json<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        for (question, verdict) in self.setting.questions.iter().zip(&machine.verdicts) {
            out.write_all(if self.started { ",\n" } else { OPENING }.as_bytes())?;
            self.started = true;
            let entry = Entry {
                machine: &machine.name,
                profile: question.name(),
                verdict,
                remarks: &machine.snapshot.remarks,
            };
            out.write_all(&serde_json::to_vec(&entry)?)?;
        }
        Ok(())
    }

    /// The overall verdict comes last because the results are written as they come.
    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        writeln!(
            out,
            "{}\n],\"verdict\":\"{}\"{}}}",
            if self.started { "" } else { OPENING },
            tally.outcome().word(),
            self.extra_members
        )
    }
}
