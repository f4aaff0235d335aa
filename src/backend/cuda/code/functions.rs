//! Judges, by its version, whether another machine's driver has the functions that a program's files import from it.

use std::sync::{Arc, LazyLock};

use super::driver::InstalledDriver;
use super::release;
use crate::backend::cuda::capability::{Pair, dotted};
use crate::backend::cuda::causes;
use crate::backend::cuda::driver_fix::install_driver;
use crate::backend::cuda::facts::PLATFORM;
use crate::backend::gpu_code::Judgement;
use crate::backend::libraries::{Demand, DriverFunction, FunctionTable, parse_function_table};
use crate::data;
use crate::model::{DriverAction, FactRef, Impact, Problem, Subject};

/// The table of libcuda's functions does not tell apart the releases up to this one.
const OLDEST_OF_LIBCUDA: Pair = (9, 2);
/// The table of NVML's functions does not tell apart the releases up to this one.
const OLDEST_OF_NVML: Pair = (11, 4);
/// The CUDA version of driver 565. No toolkit has this number, so nothing says which of 12.8's functions it has.
const WITHOUT_TOOLKIT: Pair = (12, 7);

/// Gives the first CUDA release that has a function, if the tables list it.
fn first_release(symbol: &str) -> Option<Pair> {
    static LIBCUDA: LazyLock<FunctionTable> =
        LazyLock::new(|| parse_function_table(data::text!("cuda/driver_functions.txt")));
    static NVML: LazyLock<FunctionTable> =
        LazyLock::new(|| parse_function_table(data::text!("cuda/nvml_functions.txt")));
    let table = if is_nvml_symbol(symbol) { &NVML } else { &LIBCUDA };
    table.get(symbol.trim_end_matches("_ptsz").trim_end_matches("_ptds")).copied()
}

fn is_nvml_symbol(symbol: &str) -> bool {
    symbol.starts_with("nvml")
}

/// The functions of libcuda and NVML that a program uses.
#[derive(Debug)]
struct UsedFunctions(Vec<DriverFunction>);

/// Takes the functions of libcuda and NVML out of the list, as one demand. The driver's other libraries have no table.
pub(crate) fn take_dated_functions(functions: &mut Vec<DriverFunction>) -> Option<Arc<dyn Demand>> {
    let has_table = |DriverFunction { symbol, .. }: &mut DriverFunction| {
        is_nvml_symbol(symbol) || (symbol.starts_with("cu") && !symbol.starts_with("cuvid"))
    };
    let taken: Vec<_> = functions.extract_if(.., has_table).collect();
    (!taken.is_empty()).then(|| Arc::new(UsedFunctions(taken)) as _)
}

impl Demand for UsedFunctions {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&PLATFORM, "cuda_version")]
    }

    /// Reports only the gravest problem, and among equals that of the newest function.
    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let version = |key| device.platform.and_then(|platform| platform.version(key));
        let driver = InstalledDriver {
            cuda_version: version("cuda_version"),
            version: version("driver_version"),
            implied_cuda: None,
            is_for_windows: device.host.text("os").map(|os| os == "windows"),
        };
        let problem_with_release =
            |function| Some((judge_function(function, &driver)?, first_release(&function.symbol)));
        let problems = self.0.iter().filter_map(problem_with_release);
        let gravest = problems.max_by_key(|(problem, since)| (problem.impact, *since));
        let newest = self.0.iter().filter_map(|function| first_release(&function.symbol)).max();
        Judgement {
            wanted: format!("a driver for CUDA {}", dotted(newest.unwrap_or(OLDEST_OF_LIBCUDA))),
            found: driver.cuda().map_or("unknown".to_owned(), |cuda| format!("CUDA {}", dotted(cuda))),
            problems: gravest.map(|(problem, _)| problem).into_iter().collect(),
        }
    }
}

/// Gives the problem with one function, unless the driver is known to have it.
fn judge_function(function: &DriverFunction, driver: &InstalledDriver<'_>) -> Option<Problem> {
    let DriverFunction { file, symbol, .. } = function;
    let message = |reason: &str| format!("{file} needs the driver's {symbol}, which {reason}");
    let oldest = if is_nvml_symbol(symbol) { OLDEST_OF_NVML } else { OLDEST_OF_LIBCUDA };
    let problem = match (first_release(symbol), driver.cuda()) {
        (Some(since), Some(cuda)) if cuda >= since => return None,
        (Some(since), _) if since == oldest => {
            Problem::new(Impact::Note, message("is not checked for a driver this old, or of unknown age"))
        }
        (None, _) => Problem::new(Impact::Unknown, message("no CUDA release that gpugate knows has"))
            .with_fix("Run gpugate on that machine, where it reads the driver itself."),
        (Some(since), None) => {
            let reason = format!("came with CUDA {}, and the driver's version is unknown", dotted(since));
            Problem::new(Impact::Unknown, message(&reason))
        }
        (Some(since), Some(cuda)) => {
            let reason = format!("came with CUDA {}, and this driver is for {}", dotted(since), dotted(cuda));
            // A driver may have a function of NVML before a header names it, and driver 565 may have some of 12.8's.
            let may_have_it_early = is_nvml_symbol(symbol) || (cuda == WITHOUT_TOOLKIT && since == (12, 8));
            // A version that is inferred from the table's last branch may really be a later one.
            let may_be_newer = driver.cuda_version.is_none() && cuda >= release::newest();
            let is_certain = !may_have_it_early && !may_be_newer;
            let problem = if is_certain {
                Problem::failure(causes::DRIVER_TOO_OLD, message(&reason))
            } else {
                Problem::new(Impact::Unknown, message(&reason))
            };
            let lowest = release::drivers(since).map(|drivers| driver.number_for_system(drivers));
            problem.with_optional_fix(
                lowest.map(|number| install_driver(DriverAction::Install, "driver", number)),
            )
        }
    };
    Some(function.when_missing(problem))
}
