//! Defines the jobs that a child process is given, and does them in that child.

use serde::{Deserialize, Serialize};

use crate::backend::probe::{Gathered, Probed, Request, SoFar, system_root};
use crate::backend::{self, Backend, DevicePlace, TestKernel};
use crate::host::evidence as system;
use crate::model::{Inventory, KernelTest, Snapshot, SystemEvidence};
use crate::needs::Trial;
use crate::worker::serve_if_child;

/// The name and version of this release, as a snapshot's `probed_by` holds them.
pub(crate) const RELEASE: &str = concat!("gpugate ", env!("CARGO_PKG_VERSION"));

/// What a child is asked to do. A `String` that comes first is a backend's key.
///
/// The result of each of the first three is the JSON of a snapshot that holds just what was asked for.
#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    /// Load the backend's driver, and read the requested facts of its platforms and devices.
    Inventory(String, Request),
    /// Gather what the operating system shows of GPUs and their drivers.
    SystemEvidence,
    /// Gather the evidence that only this backend understands, given how its probe went.
    BackendEvidence(String, Probed),
    /// Run test kernels on one device. They are given by their positions among the backend's kernels.
    Kernels(String, DevicePlace, Vec<usize>),
    /// Run a program with its arguments and some more variables, to see whether it works.
    Trial(Vec<String>, Vec<(String, String)>),
    /// Answer with [`RELEASE`]. It is the one job that every later release must read too.
    Release,
}

/// In a process that a session started, does the job and never returns. In any other it does nothing.
pub(crate) fn serve_if_worker() {
    serve_if_child(do_job);
}

/// Does `job`, and returns its result. On the way it gives `send` what to report should it get no further.
fn do_job(job: Job, send: &dyn Fn(String)) -> String {
    let find_backend = |key: &str| backend::find(key).expect("only gpugate writes jobs");
    match job {
        Job::Inventory(key, request) => {
            let send_so_far = &mut |inventory: &Inventory| send(inventory_json(inventory));
            inventory_json(&find_backend(&key).probe.inventory(&request, send_so_far))
        }
        Job::SystemEvidence => {
            system_evidence_json(&system::gather(&mut |so_far| send(system_evidence_json(so_far))))
        }
        Job::BackendEvidence(key, probed) => {
            let backend = find_backend(&key);
            let to_json = |gathered: &Gathered| backend_evidence_json(backend, &probed, gathered);
            to_json(&backend.probe.evidence(&probed, &system_root(), &mut |so_far| send(to_json(so_far))))
        }
        Job::Kernels(key, place, positions) => {
            let to_json =
                |tests: &Vec<KernelTest>| serde_json::to_string(tests).expect("every key is a string");
            let all_kernels = find_backend(&key).probe.kernels();
            let kernels: Vec<_> = positions.iter().map(|position| &all_kernels[*position]).collect();
            to_json(&run_kernels(&kernels, &place, &mut |so_far| send(to_json(so_far))))
        }
        Job::Trial(command, variables) => {
            serde_json::to_string(&Trial::run(&command, variables)).expect("it has no map")
        }
        Job::Release => RELEASE.to_owned(),
    }
}

fn inventory_json(inventory: &Inventory) -> String {
    Snapshot { backends: vec![inventory.clone()], ..Snapshot::empty() }.to_json()
}

fn system_evidence_json(evidence: &SystemEvidence) -> String {
    Snapshot { evidence: Some(evidence.clone().into()), ..Snapshot::empty() }.to_json()
}

fn backend_evidence_json(backend: &Backend, probed: &Probed, gathered: &Gathered) -> String {
    let mut inventory = Inventory::new(backend.key, probed.status);
    inventory.evidence.specific = gathered.of_backend.clone();
    let of_system = SystemEvidence { specific: gathered.of_system.clone(), ..SystemEvidence::default() };
    Snapshot { backends: vec![inventory], evidence: Some(of_system.into()), ..Snapshot::empty() }.to_json()
}

/// Runs the kernels in order. The first is the plain one that every device has to run. If it fails, the others would
/// tell nothing more and are left out.
fn run_kernels(
    kernels: &[&TestKernel],
    place: &DevicePlace,
    so_far: SoFar<'_, Vec<KernelTest>>,
) -> Vec<KernelTest> {
    let mut tests: Vec<_> = kernels.iter().map(|kernel| kernel.pending()).collect();
    for (position, kernel) in kernels.iter().enumerate() {
        tests[position] = kernel.test(place);
        if tests[0].passed == Some(false) {
            tests.truncate(1);
            break;
        }
        so_far(&tests);
    }
    tests
}
