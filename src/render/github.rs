//! GitHub Actions workflow commands: annotations on the lines of the profile that were missed.

use std::io::{self, Write};

use super::reasons::findings;
use super::renderer::{Renderer, Setting, Tally, verdict_word};
use crate::eval::{JudgedMachine, Severity};
use crate::profile::Origin;
use crate::text::printable;

pub(super) struct Github<'a>(pub Setting<'a>);

impl Renderer for Github<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        for (profile, verdict) in self.0.profiles.iter().zip(&machine.verdicts) {
            let title = |detail: &str| format!("{} on {}: {detail}", profile.name, machine.name);
            let mut errors = verdict.causes.len();
            for placed in findings(verdict) {
                let finding = placed.finding;
                let level = match finding.severity {
                    _ if placed.matters => "error",
                    Severity::Warning => "warning",
                    _ => "notice",
                };
                errors += usize::from(placed.matters);
                let message = format!("{}: {}", placed.subject, finding.message);
                annotate(
                    out,
                    level,
                    finding.origin.as_ref(),
                    &title(&finding.rule),
                    &message,
                    finding.hint.as_deref(),
                )?;
            }
            for cause in &verdict.causes {
                annotate(out, "error", None, &title(cause.code), &cause.message, Some(&cause.hint))?;
            }
            if errors == 0 && !verdict.passed() {
                let origin = profile.requirements.first().and_then(|requirement| requirement.origin.as_ref());
                annotate(out, "error", origin, &title(verdict.outcome.word()), &verdict.summary, None)?;
            }
            writeln!(out, "{}: {}", verdict_word(verdict.outcome), printable(&title(&verdict.summary)))?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        if tally.total() > 1 { writeln!(out, "{}", tally.sentence()) } else { Ok(()) }
    }
}

/// The escapes are those of the Actions toolkit's `command.ts`; `printable` leaves no line break.
fn annotate(
    out: &mut dyn Write,
    level: &str,
    origin: Option<&Origin>,
    title: &str,
    message: &str,
    hint: Option<&str>,
) -> io::Result<()> {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = origin.map(|origin| {
        format!("file={},line={},", property(origin.file.trim_start_matches("./")), origin.line)
    });
    let hint = hint.map(|hint| format!("%0Ahint: {}", data(hint)));
    writeln!(
        out,
        "::{level} {}title={}::{}{}",
        place.unwrap_or_default(),
        property(title),
        data(message),
        hint.unwrap_or_default()
    )
}
