//! What processes that work together on several GPUs need of the host.
//!
//! These are demands on facts, so that a snapshot of another machine is judged by its own.

use std::path::Path;

use super::task::Task;
use crate::needs::python::installation::Installation;
use crate::needs::python::package::Package;
use crate::needs::{HostDemand, Needs};
use crate::text::printable;

const ENLARGE_SHARED_MEMORY: &str = "Start the container with `--shm-size=1g` or `--ipc=host`. In Kubernetes, mount an \
                                     `emptyDir` with `medium: Memory` at /dev/shm.";

/// Reads what the host must offer. Only vLLM's need for shared memory is certain. The rest are risks, which warn.
pub(super) fn read(installation: &Installation, reason: &str, packages: &[Package]) -> Needs {
    let task = Task { installation, reason, rule_prefix: "python.nccl" };
    let mut needs = task.needs_with_rules(&["shm", "locked-memory", "iommu"]);
    let shared_memory = shared_memory_of_vllm(&task, packages).or_else(|| shared_memory_of_nccl(&task));
    needs
        .host
        .extend([shared_memory, locked_memory(&task), untranslated_addresses(&task)].into_iter().flatten());
    needs
}

/// Makes the demand whose miss is a warning. `lack` is a clause that says what is wrong with such a host.
fn risk(
    task: &Task<'_>,
    check: &str,
    fact: &'static str,
    value: &str,
    lack: &str,
    hint: &'static str,
) -> HostDemand {
    let message = printable(&format!("{}, but {lack}", task.reason)).into_owned();
    HostDemand { rule: task.rule(check), fact, value: value.to_owned(), message, hint, is_required: false }
}

/// Tells whether a variable such as `NCCL_IB_DISABLE` turns off one of NCCL's transports.
fn is_turned_off(task: &Task<'_>, variable: &str) -> bool {
    task.installation.variable(variable) == Some("1")
}

/// Returns the demand of a vLLM that refuses to make the queue to its workers without room for all of it.
fn shared_memory_of_vllm(task: &Task<'_>, packages: &[Package]) -> Option<HostDemand> {
    const CHUNKS: u64 = 10;
    const DEFAULT_CHUNK_MIB: u64 = 16;
    packages.iter().find(|package| package.name == "vllm")?;
    let module = task.installation.find_in_sites("vllm/distributed/device_communicators/shm_broadcast.py")?;
    let chunk =
        task.installation.variable("VLLM_MQ_MAX_CHUNK_BYTES_MB").and_then(|number| number.parse().ok());
    let mebibytes = CHUNKS.saturating_mul(chunk.unwrap_or(DEFAULT_CHUNK_MIB));
    let lack = format!("/dev/shm is smaller than the {mebibytes} MiB of vLLM's queue to its workers");
    let demand = risk(task, "shm", "shm_size", &format!(">= {mebibytes} MiB"), &lack, ENLARGE_SHARED_MEMORY);
    // Releases without this check crash only once they have filled the space.
    Some(HostDemand { is_required: task.read_source(&module).contains("check_shm_free_space("), ..demand })
}

/// Returns the demand for more than the 64 MiB that containers get by default. NCCL takes several MiB for each
/// connection, but from release 2.24 it prefers other memory where the driver and the container allow that.
fn shared_memory_of_nccl(task: &Task<'_>) -> Option<HostDemand> {
    let lack = "/dev/shm has 64 MiB or less, which NCCL may run out of";
    (!is_turned_off(task, "NCCL_SHM_DISABLE"))
        .then(|| risk(task, "shm", "shm_size", "> 64 MiB", lack, ENLARGE_SHARED_MEMORY))
}

/// Returns the demand for more locked memory than Linux's default of 8 MiB, on a machine with InfiniBand.
fn locked_memory(task: &Task<'_>) -> Option<HostDemand> {
    let uses_infiniband =
        task.system().is_folder(Path::new("/dev/infiniband")) && !is_turned_off(task, "NCCL_IB_DISABLE");
    let lack = "at most 8 MiB of memory may be locked, and NCCL may need more for InfiniBand";
    let hint =
        "Lift the limit with `ulimit -l unlimited`, or start the container with `--ulimit memlock=-1`.";
    uses_infiniband.then(|| risk(task, "locked-memory", "locked_memory_limit", "> 8 MiB", lack, hint))
}

/// Returns the demand that no IOMMU stands between GPUs that copy to each other.
fn untranslated_addresses(task: &Task<'_>) -> Option<HostDemand> {
    let lack = "an IOMMU translates the GPUs' addresses, so copies between them over PCIe may hang";
    let hint = "If the program hangs, boot with `iommu=pt`, or set `NCCL_P2P_DISABLE=1`, which is slower.";
    (!is_turned_off(task, "NCCL_P2P_DISABLE"))
        .then(|| risk(task, "iommu", "iommu_translation", "false", lack, hint))
}
