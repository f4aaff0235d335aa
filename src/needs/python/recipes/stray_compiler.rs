//! Judges a package for CUDA 12 that gets the NVRTC of CUDA 13, because `cuda.pathfinder` takes the newest that it finds.
//!
//! That is harmless where CUDA 13 runs. Elsewhere every kernel that the package compiles fails.

use std::sync::Arc;

use crate::backend::{self, Demand, Judgement};
use crate::model::{FactRef, Fix, Problem, Subject, cause};
use crate::needs::python::checks::Check;
use crate::needs::python::import::Import;
use crate::packages::cudnn::is_before_turing;
use crate::packages::is_package_name;

/// The folder that all the wheels of CUDA 13's toolkit share.
const CUDA_13_FOLDER: &str = "nvidia/cu13/";

/// The demand that CUDA 13 runs on a device, with the `failure` to report if it does not.
#[derive(Debug)]
struct StrayCompiler {
    /// What its runtime asks of the driver.
    cuda_13: Arc<dyn Demand>,
    failure: Problem,
}

/// Gives the demand of an import for CUDA 12, if it has loaded the NVRTC of CUDA 13.
pub(super) fn demand_of(import: &Import<'_>) -> Option<Arc<dyn Demand>> {
    let installation = import.installation;
    let path = &import.process().ok()?.file(import.find_loaded("libnvrtc.so.13")?).path;
    let fix = if installation.owner_of(path).is_some_and(|owner| !owner.is_from_conda()) {
        let nvidias = installation.distributions.iter().filter(|package| package.name.starts_with("nvidia-"));
        let for_cuda_13 = nvidias.filter(|wheel| !wheel.recorded_files(CUDA_13_FOLDER).is_empty());
        let names: Vec<&str> =
            for_cuda_13.map(|wheel| &*wheel.name).filter(|name| is_package_name(name)).collect();
        Fix::from(installation.installer().uninstall(&names))
    } else {
        Fix::from("Take CUDA 13 out of the environment and of `LD_LIBRARY_PATH`.")
    };
    let message = format!(
        "{} compiles its kernels with {}, the newest NVRTC that it finds, and CUDA 13 does not run here",
        import.title(),
        path.display()
    );
    Some(Arc::new(StrayCompiler {
        cuda_13: (backend::find("cuda")?.libraries.runtime)("libcudart.so.13")?,
        failure: Problem::diagnosed(cause::PACKAGE_CONFLICT, message, fix)
            .under_rule(import.rule(Check::Libraries)),
    }))
}

impl Demand for StrayCompiler {
    fn facts(&self) -> Vec<FactRef> {
        self.cuda_13.facts()
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let fails =
            is_before_turing(device) || self.cuda_13.judge(device).problems.iter().any(Problem::is_failure);
        Judgement { problems: fails.then(|| self.failure.clone()).into_iter().collect(), ..Judgement::PASS }
    }
}
