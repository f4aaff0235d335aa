//! Pasted reports.

use crate::load::{Machine, SnapshotError, read_bytes};
use crate::model::Snapshot;

impl Snapshot {
    /// Reads anything that `--from` reads in a file: the output of GPU tools, logs, or snapshots. There is
    /// a snapshot for each machine, and at least one. Those that give no name are named as after a file
    /// called `name`.
    ///
    /// ```
    /// use gpugate::Snapshot;
    ///
    /// let pasted = "$ nvidia-smi -L\nGPU 0: Tesla T4 (UUID: GPU-5a3b1c2d-0000-1111-2222-333344445555)\n";
    /// let machines = Snapshot::from_report("issue-12.txt", pasted)?;
    /// assert_eq!(machines[0].machine(), Some("issue-12"));
    /// assert!(machines[0].to_json().contains("Tesla T4"));
    ///
    /// assert!(Snapshot::from_report("issue-13.txt", "It does not work.").is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If it holds no report, is over a limit, or has a snapshot that cannot be read.
    pub fn from_report(name: &str, content: impl AsRef<[u8]>) -> Result<Vec<Self>, SnapshotError> {
        let mut snapshots = Vec::new();
        read_bytes(name, content.as_ref(), |Machine { name, snapshot, unreadable }| match unreadable {
            Some(unreadable) => Err(SnapshotError::Unreadable(unreadable.message)),
            None => {
                snapshots.push(Self { machine: Some(name), ..snapshot });
                Ok(())
            }
        })?;
        if snapshots.is_empty() {
            return Err(SnapshotError::Unreadable(format!("{name} holds no machine")));
        }
        Ok(snapshots)
    }
}
