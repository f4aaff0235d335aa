//! The progress bar on standard error, and keeping it out of other output's way.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};

/// The smallest input, in bytes, that gets a bar. A smaller one is done before anyone could read the bar.
const WORTH_A_BAR: u64 = 4 << 20;

/// The bar, while one is shown. It is global because there is one terminal, whoever writes to it.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn bar() -> MutexGuard<'static, Option<ProgressBar>> {
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Shows a bar, if that is worthwhile. `size` is the bytes to be read, if that is known.
pub(crate) fn start(size: Option<u64>) {
    if !std::io::stderr().is_terminal() || size.is_some_and(|size| size < WORTH_A_BAR) {
        return;
    }
    let (new, template) = match size {
        Some(size) => (ProgressBar::new(size), "reading {wide_bar} {bytes}/{total_bytes}, {eta} left"),
        None => (ProgressBar::no_length(), "reading {spinner} {bytes}"),
    };
    *bar() = ProgressStyle::with_template(template).ok().map(|style| new.with_style(style));
}

pub(crate) fn advance(bytes: u64) {
    if let Some(bar) = &*bar() {
        bar.inc(bytes);
    }
}

pub(crate) fn end() {
    if let Some(bar) = bar().take() {
        bar.finish_and_clear();
    }
}

/// Runs `write`, which puts whole lines on standard error.
pub(crate) fn above(write: impl FnOnce()) {
    match &*bar() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Removes the bar if a report would garble it.
///
/// A report is about to be written in pieces that may end anywhere in a line. Unless standard output is a file, those
/// may reach the terminal, even through a pipe such as `| grep`. The report then shows the progress by itself.
pub(crate) fn give_way() {
    if bar().is_some() && !Path::new("/dev/stdout").is_file() {
        end();
    }
}
