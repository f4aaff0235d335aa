//! Reads the files of targets while the drivers start up.

use std::sync::mpsc;
use std::thread;

use anyhow::Result;

use super::plan::Plan;
use super::prober::Prober;
use crate::backend::Backend;
use crate::needs::{Needs, Setting, Target, TargetKind};

/// Reads each program and Python environment on a thread of its own. Each reader soon guesses which backends its
/// target needs. On a `live` machine the prober then starts early on those and on the plan, and the next probe
/// reuses its answers.
///
/// Binaries are then read in turn, since a profile may name thousands.
pub(crate) fn read_targets(
    targets: &[(&Target, Setting<'_>)],
    live: Option<(&mut Prober, Plan)>,
) -> Vec<Result<Needs>> {
    thread::scope(|scope| {
        let (mut guesses, mut readers) = (Vec::new(), Vec::new());
        for (target, setting) in targets {
            if target.kind() == TargetKind::Binary {
                readers.push(None);
                continue;
            }
            let (sender, guess) = mpsc::channel::<Vec<&'static Backend>>();
            guesses.push(guess);
            readers.push(Some(scope.spawn(move || {
                let expect = |backends: &[&'static Backend]| drop(sender.send(backends.to_vec()));
                target.read(&Setting { expect: &expect, ..*setting })
            })));
        }
        // A reader that ends without a guess has nothing slow left to do, or has failed.
        let expected: Vec<_> = guesses.iter().filter_map(|guess| guess.recv().ok()).collect();
        if let Some((prober, mut plan)) = live.filter(|_| !expected.is_empty()) {
            for backend in expected.concat() {
                plan.add_backend_for_code(backend);
            }
            prober.probe_early(&plan);
        }
        let results = targets.iter().zip(readers).map(|((target, setting), reader)| match reader {
            Some(reader) => reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => target.read(setting),
        });
        results.collect()
    })
}
