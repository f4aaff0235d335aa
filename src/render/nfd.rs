//! A feature file for Node Feature Discovery's local source: a node label for each profile.

use std::io::{self, Write};

use jiff::SignedDuration;

use super::reasons::in_a_line;
use super::renderer::{Renderer, Setting, Tally};
use crate::eval::JudgedMachine;
use crate::text::{UniqueNames, fingerprint, printable};

/// The namespace of the labels. nfd-master always allows what is under `feature.node.kubernetes.io`.
const NAMESPACE: &str = "gpugate.feature.node.kubernetes.io";
/// Kubernetes' limit for the name of a label.
const LONGEST_NAME: usize = 63;
/// How much of a profile's name a label keeps if it has to be changed. That leaves room for a fingerprint and a number.
const LONGEST_STEM: usize = LONGEST_NAME - 17;
/// The largest file that nfd-worker reads.
const MAX_BYTES: usize = 64 << 10;
/// A node whose check has stopped running loses its labels after this long.
const LIFETIME: SignedDuration = SignedDuration::from_hours(1);

/// Writes the feature file of one machine.
pub(super) struct Nfd<'a> {
    setting: Setting<'a>,
    /// The file is held back until the end, so that nothing is written if a second machine comes.
    file: Option<String>,
}

impl<'a> Nfd<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, file: None }
    }
}

impl Renderer for Nfd<'_> {
    fn machine(&mut self, _: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        if self.file.is_some() {
            return Err(io::Error::other("an nfd report labels one machine, and the input holds several"));
        }
        let expiry = self.setting.now.checked_add(LIFETIME).map_err(io::Error::other)?;
        // The directive applies to the lines after it.
        let mut file = format!("# +expiry-time={}\n", expiry.strftime("%FT%TZ"));
        let (mut names, mut comments) = (UniqueNames::default(), Vec::new());
        for (question, verdict) in self.setting.questions.iter().zip(&machine.verdicts) {
            let mut name = names.claim(&label_name(question.name()), '-');
            // The number that tells two equal names apart may have made the name too long.
            if name.len() > LONGEST_NAME {
                name = names.claim(&label_name(&name), '-');
            }
            file += &format!("{NAMESPACE}/{name}={}\n", verdict.outcome.word());
            if !verdict.passed() {
                comments.push(format!("# {name}: {}\n", printable(&in_a_line(verdict))));
            }
        }
        if file.len() > MAX_BYTES {
            return Err(io::Error::other("so many profiles pass the limit of 64 KiB for an nfd report"));
        }
        for comment in comments {
            if file.len() + comment.len() <= MAX_BYTES {
                file += &comment;
            }
        }
        self.file = Some(file);
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, _: Tally) -> io::Result<()> {
        out.write_all(self.file.as_deref().unwrap_or("").as_bytes())
    }
}

/// Turns a profile's name into a label's name, which has letters and digits with `-`, `_` and `.` between them. A name
/// that had to be changed gets a fingerprint, so that it differs from others.
fn label_name(profile: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || "_.".contains(c) { c } else { '-' };
    let spelt: String = profile.chars().map(allowed).collect();
    match spelt.trim_matches(['-', '_', '.']) {
        "" => fingerprint(profile),
        name if name == profile && name.len() <= LONGEST_NAME => name.to_owned(),
        name => format!("{}-{}", &name[..name.len().min(LONGEST_STEM)], fingerprint(profile)),
    }
}
