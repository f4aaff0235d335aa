//! Reading many files side by side.

use std::sync::Mutex;
use std::thread;

/// More would only take cores from the driver, which starts meanwhile.
const THREADS: usize = 4;

/// The results keep the items' order.
pub(super) fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let helpers = items.len().min(THREADS).saturating_sub(1);
    let queue = Mutex::new(items.into_iter().enumerate());
    let drain = || {
        let next = || queue.lock().ok()?.next();
        Vec::from_iter(std::iter::from_fn(next).map(|(position, item)| (position, work(item))))
    };
    let mut results = thread::scope(|scope| {
        // A limit on threads only makes it slower.
        let helpers =
            Vec::from_iter((0..helpers).flat_map(|_| thread::Builder::new().spawn_scoped(scope, drain)));
        let mut results = drain();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
