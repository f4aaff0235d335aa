//! Maps inputs on several threads, and uses the results in the order of the inputs.

use std::sync::{Condvar, Mutex};
use std::thread;

/// The inputs are read by one thread at a time, which cannot feed more than this many.
const MAX_THREADS: usize = 8;
/// The turn that tells every thread to stop, after an error or a panic.
const STOP: usize = usize::MAX;

/// How many threads [`map`] uses.
pub(super) fn thread_count() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)
}

/// Calls `work` on each input, on any thread, and `finish` on the results in order, until its first error.
///
/// Each thread takes the next input, works on it, and waits for its turn to finish it. So a result is made, used and
/// freed by one thread while it is still in that core's cache, and no more results exist than threads. On small
/// snapshots that is twice as fast as handing the results to the caller's thread.
pub(super) fn map<I: Iterator + Send, T, E: Send>(
    inputs: I,
    work: impl Fn(I::Item) -> T + Sync,
    finish: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let inputs = Mutex::new(inputs.fuse().zip(0..));
    let turns =
        Turns { state: Mutex::new(State { turn: 0, finish, result: Ok(()) }), changed: Condvar::new() };
    // Lock errors mean that another thread has panicked, which the scope passes on.
    let next_input = || inputs.lock().ok()?.next();
    let process = |(input, position)| {
        let _wake = WakeOnPanic(&turns);
        turns.finish_at(position, work(input))
    };
    // The first is done alone, so that one snapshot starts no thread.
    if next_input().is_some_and(process)
        && let Some(second) = next_input()
    {
        thread::scope(|scope| {
            let process_rest = || while next_input().is_some_and(process) {};
            for _ in 1..thread_count() {
                // If a thread cannot be started, the others do its share.
                drop(thread::Builder::new().spawn_scoped(scope, process_rest));
            }
            if process(second) {
                process_rest();
            }
        });
    }
    turns.state.into_inner().map_or(Ok(()), |state| state.result)
}

/// Lets the threads call `finish` one at a time, in the order of their inputs.
struct Turns<F, E> {
    state: Mutex<State<F, E>>,
    changed: Condvar,
}

struct State<F, E> {
    /// The position of the input to be finished next, or [`STOP`].
    turn: usize,
    /// The caller's function that uses each result.
    finish: F,
    /// What the latest call of `finish` returned.
    result: Result<(), E>,
}

impl<F, E> Turns<F, E> {
    /// Waits for the turn of `position`, and finishes its `output`. Returns whether the thread should go on.
    fn finish_at<T>(&self, position: usize, output: T) -> bool
    where
        F: FnMut(T) -> Result<(), E>,
    {
        // `STOP` is above every position, so it ends the wait too.
        let waited =
            self.state.lock().and_then(|state| self.changed.wait_while(state, |state| state.turn < position));
        let Some(mut state) = waited.ok().filter(|state| state.turn == position) else { return false };
        state.result = (state.finish)(output);
        state.turn = if state.result.is_ok() { position + 1 } else { STOP };
        self.changed.notify_all();
        state.result.is_ok()
    }
}

/// Stops the other threads if this one panics, since it then never takes its turn.
struct WakeOnPanic<'a, F, E>(&'a Turns<F, E>);

impl<F, E> Drop for WakeOnPanic<'_, F, E> {
    fn drop(&mut self) {
        if thread::panicking() {
            if let Ok(mut state) = self.0.state.lock() {
                state.turn = STOP;
            }
            self.0.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_until_the_first_error() {
        let mut seen = Vec::new();
        let slow_at_times = |number: u64| {
            thread::sleep(std::time::Duration::from_micros(number % 3 * 200));
            number
        };
        let result = map(0.., slow_at_times, |number| {
            seen.push(number);
            if number < 200 { Ok(()) } else { Err("full") }
        });
        assert_eq!((result, seen), (Err("full"), (0..=200).collect()));
    }

    #[test]
    fn a_panic_is_passed_on_and_hangs_nothing() {
        let run = || map(0..100, |number| assert_ne!(number, 50), |()| Ok::<(), ()>(()));
        assert!(std::panic::catch_unwind(run).is_err());
    }
}
