//! What a child process is asked to do, and how it does it. A backend goes by its key.

use serde::{Deserialize, Serialize};

use crate::backend::probe::{Gathered, Probed, Request, SoFar};
use crate::backend::{self, DevicePlace, TestKernel};
use crate::host::evidence as system;
use crate::model::{Inventory, KernelTest, Snapshot, SystemEvidence};
use crate::needs::Trial;
use crate::worker::serve_if_child;

pub(crate) const RELEASE: &str = concat!("gpugate ", env!("CARGO_PKG_VERSION"));

/// The result of each of the first three is the JSON of a snapshot that holds just that much.
#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    Inventory(String, Request),
    SystemEvidence,
    BackendEvidence(String, Probed),
    /// With positions in the backend's kernels.
    Kernels(String, DevicePlace, Vec<usize>),
    /// A program and its arguments.
    Trial(Vec<String>),
    /// Answered with [`RELEASE`]. It is the one job that every later release must read too.
    Release,
}

/// In a process that a session started, does the job and never returns.
pub(crate) fn serve_if_worker() {
    serve_if_child(work);
}

fn work(job: Job, send: &dyn Fn(String)) -> String {
    let find = |key: &str| backend::find(key).expect("only gpugate writes jobs");
    match job {
        Job::Inventory(key, request) => {
            let json = |inventory: &Inventory| {
                Snapshot { backends: vec![inventory.clone()], ..Snapshot::empty() }.to_json()
            };
            json(&find(&key).probe.inventory(&request, &mut |so_far| send(json(so_far))))
        }
        Job::SystemEvidence => {
            let json = |evidence: &SystemEvidence| {
                Snapshot { evidence: Some(evidence.clone().into()), ..Snapshot::empty() }.to_json()
            };
            json(&system::gather(&mut |so_far| send(json(so_far))))
        }
        Job::BackendEvidence(key, probed) => {
            let backend = find(&key);
            let json = |gathered: &Gathered| {
                let mut inventory = Inventory::new(backend.key, probed.status);
                inventory.evidence.own = gathered.of_backend.clone();
                let evidence =
                    Some(SystemEvidence { own: gathered.of_system.clone(), ..SystemEvidence::default() });
                Snapshot {
                    backends: vec![inventory],
                    evidence: evidence.map(Into::into),
                    ..Snapshot::empty()
                }
                .to_json()
            };
            json(
                &backend.probe.evidence(&probed, &crate::backend::probe::system_root(), &mut |so_far| {
                    send(json(so_far))
                }),
            )
        }
        Job::Release => RELEASE.to_owned(),
        Job::Trial(command) => serde_json::to_string(&Trial::run(&command)).expect("it has no map"),
        Job::Kernels(key, place, positions) => {
            let json = |tests: &Vec<KernelTest>| serde_json::to_string(tests).expect("every key is a string");
            let kernels: Vec<_> =
                positions.iter().map(|position| &find(&key).probe.kernels()[*position]).collect();
            json(&run_kernels(&kernels, &place, &mut |so_far| send(json(so_far))))
        }
    }
}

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
