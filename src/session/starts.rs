//! Reads the files of starts while the drivers wake.

use std::sync::mpsc;
use std::thread;

use anyhow::Result;

use super::plan::Plan;
use super::prober::Prober;
use crate::backend::Backend;
use crate::needs::Target;
use crate::needs::{Needs, Setting};

/// Each target is read on a thread of its own. As soon as all have said which backends they expect,
/// `live` has the prober start on those and on its plan, for the next probe to take over.
pub(crate) fn read_starts(
    targets: &[(&Target, Setting<'_>)],
    live: Option<(&mut Prober, Plan)>,
) -> Vec<Result<Needs>> {
    thread::scope(|scope| {
        let (mut guesses, mut readers) = (Vec::new(), Vec::new());
        for (target, setting) in targets {
            let (sender, guess) = mpsc::channel::<Vec<&'static Backend>>();
            guesses.push(guess);
            readers.push(scope.spawn(move || {
                let expect = |backends: &[&'static Backend]| drop(sender.send(backends.to_vec()));
                target.read(&Setting { expect: &expect, ..*setting })
            }));
        }
        // A reader that ends without a guess has nothing slow left to do, or has failed.
        let expected: Vec<_> = guesses.iter().filter_map(|guess| guess.recv().ok()).collect();
        if let Some((prober, mut plan)) = live.filter(|_| !expected.is_empty()) {
            expected.concat().into_iter().for_each(|backend| plan.add_backend_for_code(backend));
            prober.wake(&plan);
        }
        readers
            .into_iter()
            .map(|reader| reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
