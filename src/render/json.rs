//! One JSON document, with a line for each machine and profile.

use std::io::{self, Write};

use serde::Serialize;

use super::renderer::{Renderer, Setting, Tally};
use crate::eval::{JudgedMachine, Verdict};
use crate::model::MachineRemark;
use crate::question::Question;

pub(super) struct Json<'a> {
    setting: Setting<'a>,
    started: bool,
    /// Further members of the document, each with a comma before it.
    more: String,
}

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
        Self { setting, started: false, more: String::new() }
    }
}

/// The same document, with what `pick` chose.
pub(crate) fn picked_json(
    profiles: &[Question],
    machine: &JudgedMachine,
    picked: Option<&str>,
) -> io::Result<String> {
    let setting = Setting { profiles, now: jiff::Timestamp::UNIX_EPOCH, colour: false };
    let mut json = Json { more: format!(",\"picked\":{}", serde_json::json!(picked)), ..Json::new(setting) };
    let (mut bytes, mut tally) = (Vec::new(), Tally::default());
    tally.add(machine.outcome());
    json.machine(&mut bytes, machine)?;
    json.finish(&mut bytes, tally)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

impl Renderer for Json<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        for (profile, verdict) in self.setting.profiles.iter().zip(&machine.verdicts) {
            out.write_all(if self.started { ",\n" } else { OPENING }.as_bytes())?;
            self.started = true;
            let entry = Entry {
                machine: &machine.name,
                profile: profile.name(),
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
            self.more
        )
    }
}
