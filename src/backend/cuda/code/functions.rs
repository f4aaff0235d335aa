//! Whether another machine's driver has the functions that files here take from it, going by its version.

use std::sync::{Arc, LazyLock};

use super::driver::InstalledDriver;
use super::release;
use crate::backend::cuda::capability::{Pair, dotted};
use crate::backend::cuda::causes;
use crate::backend::cuda::driver_hints::install_driver;
use crate::backend::cuda::facts::PLATFORM;
use crate::backend::function_table::{self, FunctionTable};
use crate::backend::gpu_code::Judgement;
use crate::backend::libraries::{Demand, DriverFunction};
use crate::model::{DriverAction, FactRef, Fix, Impact, Problem, Subject};

/// The tables of libcuda and of NVML do not tell apart the releases up to these.
const OLDEST: Pair = (9, 2);
const OLDEST_OF_NVML: Pair = (11, 4);
/// Driver 565 reports it. No toolkit has this number, so nothing says which of 12.8's functions it has.
const WITHOUT_TOOLKIT: Pair = (12, 7);

fn first_release(symbol: &str) -> Option<Pair> {
    static LIBCUDA: LazyLock<FunctionTable> =
        LazyLock::new(|| function_table::parse(include_str!("functions.txt")));
    static NVML: LazyLock<FunctionTable> =
        LazyLock::new(|| function_table::parse(include_str!("nvml_functions.txt")));
    let table = if is_nvmls(symbol) { &NVML } else { &LIBCUDA };
    table.get(symbol.trim_end_matches("_ptsz").trim_end_matches("_ptds")).copied()
}

fn is_nvmls(symbol: &str) -> bool {
    symbol.starts_with("nvml")
}

#[derive(Debug)]
struct Functions(Vec<DriverFunction>);

/// Takes out those of libcuda and NVML. The driver's other libraries have no table.
pub(crate) fn functions_demand(functions: &mut Vec<DriverFunction>) -> Option<Arc<dyn Demand>> {
    let has_table = |DriverFunction { symbol, .. }: &mut DriverFunction| {
        is_nvmls(symbol) || (symbol.starts_with("cu") && !symbol.starts_with("cuvid"))
    };
    let taken: Vec<_> = functions.extract_if(.., has_table).collect();
    (!taken.is_empty()).then(|| Arc::new(Functions(taken)) as _)
}

impl Demand for Functions {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&PLATFORM, "cuda_version")]
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let version = |key| device.platform.and_then(|platform| platform.version(key));
        let (cuda_version, version) = (version("cuda_version"), version("driver_version"));
        let windows = device.host.text("os").map(|os| os == "windows");
        let driver = InstalledDriver { cuda_version, version, windows, ..InstalledDriver::default() };
        let remarks =
            self.0.iter().filter_map(|own| Some((remark(own, &driver)?, first_release(&own.symbol))));
        let worst = remarks.max_by_key(|(remark, since)| (remark.impact, *since));
        let newest = self.0.iter().filter_map(|own| first_release(&own.symbol)).max().unwrap_or(OLDEST);
        Judgement {
            wanted: format!("a driver for CUDA {}", dotted(newest)),
            found: driver.cuda().map_or("unknown".to_owned(), |own| format!("CUDA {}", dotted(own))),
            problems: Vec::from_iter(worst.map(|(remark, _)| remark)),
        }
    }
}

fn remark(function: &DriverFunction, driver: &InstalledDriver<'_>) -> Option<Problem> {
    let DriverFunction { file, symbol, .. } = function;
    let since = first_release(symbol);
    let oldest = if is_nvmls(symbol) { OLDEST_OF_NVML } else { OLDEST };
    let (impact, why) = match (since, driver.cuda()) {
        (Some(since), Some(cuda)) if cuda >= since => return None,
        (Some(since), _) if since == oldest => {
            (Impact::Note, "is not checked for a driver this old, or of unknown age".to_owned())
        }
        (None, _) => (Impact::Unknown, "no CUDA release that gpugate knows has".to_owned()),
        (Some(since), Some(cuda)) => {
            let is_certain = !is_nvmls(symbol)
                && (cuda, since) != (WITHOUT_TOOLKIT, (12, 8))
                && (driver.cuda_version.is_some() || cuda < release::newest());
            let impact = if is_certain { Impact::Failure } else { Impact::Unknown };
            (impact, format!("came with CUDA {}, and this driver is for {}", dotted(since), dotted(cuda)))
        }
        (Some(since), None) => (
            Impact::Unknown,
            format!("came with CUDA {}, and the driver's version is unknown", dotted(since)),
        ),
    };
    let hint = match (since.and_then(release::drivers), driver.cuda()) {
        (Some(lowest), Some(_)) if impact != Impact::Note => {
            Some(Fix::from(install_driver(DriverAction::Install, "driver", driver.pick(lowest))))
        }
        _ => since.is_none().then(|| "Run gpugate on that machine, where it reads the driver itself.".into()),
    };
    let message = format!("{file} needs the driver's {symbol}, which {why}");
    let cause = (impact == Impact::Failure).then_some(causes::DRIVER_TOO_OLD);
    Some(function.when_missing(Problem { cause, fix: hint, ..Problem::new(impact, message) }))
}
