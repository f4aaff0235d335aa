//! Reads the files of targets while the drivers start up.

use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;

use anyhow::Result;

use super::plan::Plan;
use super::prober::Prober;
use crate::backend::Backend;
use crate::needs::{Needs, Setting, Target, TargetKind};
use crate::system::Adjustments;

/// Reads each program, command and Python environment on a thread of its own. Each reader soon guesses which backends its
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
            let (sender, guess) = mpsc::channel::<(Vec<&'static Backend>, Adjustments)>();
            guesses.push(guess);
            readers.push(Some(scope.spawn(move || {
                let latest = Mutex::new(Adjustments::default());
                let lock = || latest.lock().unwrap_or_else(PoisonError::into_inner);
                let expect_adjustments = |adjustments: &Adjustments| lock().clone_from(adjustments);
                let expect =
                    |backends: &[&'static Backend]| drop(sender.send((backends.to_vec(), lock().clone())));
                target.read(&Setting { expect: &expect, expect_adjustments: &expect_adjustments, ..*setting })
            })));
        }
        // A reader that ends without a guess has nothing slow left to do, or has failed.
        let expected: Vec<_> = guesses.iter().filter_map(|guess| guess.recv().ok()).collect();
        if let Some((prober, mut plan)) = live.filter(|_| !expected.is_empty()) {
            let mut all_adjustments = Adjustments::default();
            for (backends, adjustments) in expected {
                backends.into_iter().for_each(|backend| plan.add_backend_for_code(backend));
                all_adjustments = all_adjustments.then(&adjustments);
            }
            prober.adjust(all_adjustments);
            prober.probe_early(&plan);
        }
        let results = targets.iter().zip(readers).map(|((target, setting), reader)| match reader {
            Some(reader) => reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => target.read(setting),
        });
        results.collect()
    })
}
