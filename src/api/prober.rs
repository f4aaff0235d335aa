//! Probing this machine from another program.

use std::path::PathBuf;
use std::time::Duration;

use super::profile::Profile;
use crate::model::Snapshot;
use crate::session::{self, RELEASE, Session};
use crate::worker::running_program;

/// Reads this machine's drivers. They are loaded only in child processes, with a deadline, so one that
/// crashes or hangs is data in the snapshot and gives an unknown verdict.
///
/// ```standalone_crate
/// use gpugate::{Need, Prober, Profile, evaluate};
///
/// fn main() -> Result<(), Box<dyn std::error::Error>> {
///     let prober = Prober::own_program();
///
///     let profiles = [Profile::from_need("any", Need::rule("host.memory >= 1 MiB"))?];
///     let snapshot = prober.probe(&profiles)?;
///     assert!(evaluate(&profiles[0], &snapshot).passed());
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Prober {
    worker: PathBuf,
    timeout: Duration,
    verify: bool,
}

/// The program for the child processes cannot be started, or does not answer as this release of gpugate.
#[derive(Debug, thiserror::Error)]
#[error("cannot probe through {}: {reason}", worker.display())]
pub struct ProbeError {
    worker: PathBuf,
    reason: String,
}

impl Prober {
    /// Probes through copies of the running program. **Call it first in `main`**: in such a copy it
    /// does the probing and never returns.
    #[must_use]
    pub fn own_program() -> Self {
        session::serve_if_worker();
        Self::binary(running_program())
    }

    /// Probes through a `gpugate` binary of the same release as this library. A bare name is looked up
    /// in `PATH`.
    ///
    /// ```
    /// let error = gpugate::Prober::binary("/nowhere/gpugate").snapshot().unwrap_err();
    /// assert!(error.to_string().starts_with("cannot probe through /nowhere/gpugate: it could not be started"));
    /// ```
    #[must_use]
    pub fn binary(path: impl Into<PathBuf>) -> Self {
        Self { worker: path.into(), timeout: Duration::from_secs(30), verify: false }
    }

    /// As `--timeout`: the longest wait for a driver, 30 s by default. A probe ends within twice that.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        // Deadlines are multiples of it, which `Duration::MAX` would overflow.
        Self { timeout: timeout.min(Duration::from_secs(u32::MAX.into())), ..self }
    }

    /// As `--verify`: [`Self::probe`] also runs a small kernel on each device that passes.
    #[must_use]
    pub fn verify(self, verify: bool) -> Self {
        Self { verify, ..self }
    }

    /// Reads what `profiles` name, as `gpugate check` does. Other facts are left unknown, and other
    /// drivers are not loaded.
    ///
    /// # Errors
    /// If the program for the child processes does not work. A driver's fault is no error.
    pub fn probe(&self, profiles: &[Profile]) -> Result<Snapshot, ProbeError> {
        let questions: Vec<_> = profiles.iter().map(|profile| profile.0.clone()).collect();
        let mut session = Session::new(self.start()?, &questions, self.verify);
        let needs_causes = |_: &_| true;
        let snapshot = session.judge(needs_causes).snapshot;
        // The calling program keeps running, so children that are not reaped would pile up as zombies.
        session.prober.reap();
        Ok(snapshot)
    }

    /// Reads every driver, as `gpugate snapshot` does.
    ///
    /// # Errors
    /// As [`Self::probe`].
    pub fn snapshot(&self) -> Result<Snapshot, ProbeError> {
        let mut prober = self.start()?;
        let snapshot = prober.snapshot();
        prober.reap();
        Ok(snapshot)
    }

    /// Makes a prober, once the worker has shown that it is of this release. Jobs change between releases, and a child
    /// that cannot read its job would look like a driver's crash.
    fn start(&self) -> Result<session::Prober, ProbeError> {
        let announce_nothing = |_: &str| {};
        let mut prober = session::Prober::new(self.worker.clone(), self.timeout, announce_nothing);
        let reason = match prober.release_of_worker() {
            Ok(release) if release == RELEASE => return Ok(prober),
            Ok(release) => format!("it is {release}, and this library is {RELEASE}"),
            Err(fault) => format!(
                "it {fault}; it has to be {RELEASE}, or call `Prober::own_program` first in its `main`"
            ),
        };
        prober.reap();
        Err(ProbeError { worker: self.worker.clone(), reason })
    }
}
