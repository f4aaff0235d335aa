//! `gpugate diff`: reads a fleet, and prints how its machines differ.

use anyhow::{Error, Result};

use super::args::{DiffArgs, Global, TextOrJson};
use super::exit::Exit;
use super::machines;
use super::output::Destination;
use crate::diff::Fleet;
use crate::load::Machine;

pub(super) fn run(args: &DiffArgs, global: &Global) -> Result<Exit> {
    let mut fleet = Fleet::new(args.by.as_deref(), &args.ignore).map_err(Error::msg)?;
    let take = |Machine { name, snapshot, .. }| {
        // Nothing but a remark is left of an unreadable file, or of the end of a fleet's report that was cut off.
        if snapshot.backends.is_empty() && snapshot.host.is_empty() && !snapshot.remarks.is_empty() {
            fleet.add_unreadable(name, snapshot.remarks_in_a_line());
        } else {
            fleet.add(&name, &snapshot);
        }
        Ok(())
    };
    machines::each(&args.from, global, |machine| machine, take)?;
    let differences = fleet.compare();
    if !global.quiet {
        let mut stdout = Destination::stdout();
        stdout.with(|out| match args.format {
            TextOrJson::Text => differences.write_text(out),
            TextOrJson::Json => differences.write_json(out),
        })?;
        stdout.finish()?;
    }
    Ok(differences.outcome().into())
}
