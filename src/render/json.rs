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

/// The document of `pick`, which also has the name of the profile that was chosen.
pub(crate) struct PickedJson<'a> {
    json: Json<'a>,
    bytes: Vec<u8>,
    tally: Tally,
}

impl<'a> PickedJson<'a> {
    pub fn new(questions: &'a [Question]) -> Self {
        let setting = Setting { questions, now: jiff::Timestamp::UNIX_EPOCH, colour: false };
        Self { json: Json::new(setting), bytes: Vec::new(), tally: Tally::default() }
    }

    pub fn add(&mut self, machine: &JudgedMachine) -> io::Result<()> {
        self.tally.add(machine.outcome());
        self.json.machine(&mut self.bytes, machine)
    }

    pub fn finish(mut self, picked: Option<&str>) -> io::Result<String> {
        self.json.extra_members = format!(",\"picked\":{}", serde_json::json!(picked));
        self.json.finish(&mut self.bytes, self.tally)?;
        String::from_utf8(self.bytes).map_err(io::Error::other)
    }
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
