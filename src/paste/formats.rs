//! What the sorting by hosts needs to know of the report formats.

use super::launchers::is_loop;

/// Stands where a snapshot was taken out, to show that its host answered.
pub(crate) const SNAPSHOT_MARK: &str = "<<gpugate snapshot>>";

pub(crate) struct Formats<'a> {
    /// Whether a text holds the start of a report, or a driver's error.
    pub has_report: &'a dyn Fn(&str) -> bool,
    /// The programs whose options say how to read their output.
    pub commands: &'a [&'a str],
}

impl Formats<'_> {
    /// The part of a command line that each host ran.
    pub(super) fn command_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        // Room for a hundred columns. Each host gets a copy.
        const LONGEST: usize = 2000;
        let start = self.commands.iter().find_map(|command| line.find(&format!("{command} -")))?;
        let command = line[start..].split(" |").next()?;
        // The rest is the loop's, and would make each host's rows pass for samples.
        let command = if is_loop(line) { command.split(';').next()? } else { command };
        (command.len() <= LONGEST).then_some(command)
    }
}
