//! Joins tools' runs into machines. A run that contradicts those before it starts another machine.

use std::collections::BTreeMap;

use super::said::Said;
use crate::backend::BACKENDS;
use crate::model::Snapshot;
use crate::paste::{AnyCollector, Clues, ErrorLine, ReportError, Statement, ToolOutput};

pub(super) enum Piece {
    /// With its backend's position in the list.
    Run(usize, Box<dyn ToolOutput>),
    /// The name of the machine whose runs follow.
    Heading(String),
    /// About the run before it.
    Remark(String),
    /// With the words that matched.
    Error(&'static ErrorLine, String),
    Statement(Statement),
}

#[derive(Default)]
struct Machine {
    name: Option<String>,
    remark: Option<String>,
    /// By the backend's position in the list.
    collectors: BTreeMap<usize, Box<dyn AnyCollector>>,
    said: Said,
}

impl Machine {
    fn is_empty(&self) -> bool {
        self.collectors.is_empty() && self.said.is_empty()
    }

    fn admits(&self, piece: &Piece) -> bool {
        let (backend, run) = match piece {
            Piece::Run(backend, run) => (backend, run),
            Piece::Heading(_) => return self.is_empty(),
            Piece::Remark(_) | Piece::Error(..) | Piece::Statement(_) => return true,
        };
        self.collectors.iter().all(|(own, known)| {
            if own == backend {
                known.admits_any(&**run)
            } else {
                known.fits(&run.clues()) && run.fits(&known.clues())
            }
        })
    }

    fn add(&mut self, piece: Piece) -> Result<(), ReportError> {
        match piece {
            Piece::Run(backend, run) => {
                self.collectors
                    .entry(backend)
                    .or_insert_with(BACKENDS[backend].reports.collector)
                    .add_any(run)?;
            }
            Piece::Heading(name) => self.name = Some(name),
            Piece::Remark(remark) => self.remark = self.remark.take().or(Some(remark)),
            Piece::Error(row, words) => self.said.add_error(row, words),
            Piece::Statement(statement) => self.said.add_statement(statement),
        }
        Ok(())
    }

    fn into_snapshot(self, transcript: &str) -> Snapshot {
        let mut snapshot =
            Snapshot { machine: self.name, remarks: Vec::from_iter(self.remark), ..Snapshot::empty() };
        let clues = self.collectors.values().map(|known| known.clues()).fold(Clues::default(), Clues::and);
        clues.describe(transcript, &mut snapshot.host);
        for collector in self.collectors.into_values() {
            snapshot.backends.extend(collector.finish(&self.said.variables(), &mut snapshot.remarks));
        }
        self.said.apply(&mut snapshot);
        snapshot
    }
}

pub(super) fn assemble(pieces: Vec<Piece>, transcript: &str) -> Result<Vec<Snapshot>, ReportError> {
    let mut machines = Vec::new();
    let mut current = Machine::default();
    let mut contradicted = false;
    for piece in pieces {
        if !current.admits(&piece) {
            contradicted |= !matches!(piece, Piece::Heading(_));
            machines.push(std::mem::take(&mut current));
        }
        current.add(piece)?;
    }
    machines.extend((!current.is_empty()).then_some(current));

    // With several machines there is no telling whose a banner or prompt is.
    let total = machines.len();
    let transcript = if total == 1 { transcript } else { "" };
    let snapshot = |(index, machine): (usize, Machine)| {
        let mut snapshot = machine.into_snapshot(transcript);
        if contradicted {
            snapshot.remarks.push(format!(
                "The reports in this text contradict each other, so they are read as {total} machines. \
                 This is number {}.",
                index + 1
            ));
        }
        snapshot
    };
    Ok(machines.into_iter().enumerate().map(snapshot).collect())
}
