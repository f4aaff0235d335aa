//! Whether another machine's Vulkan loader has the functions that files here link, going by its version.

use std::sync::{Arc, LazyLock};

use super::facts::PLATFORM;
use crate::backend::function_table::{self, FunctionTable};
use crate::backend::gpu_code::Judgement;
use crate::backend::libraries::{Demand, DriverFunction};
use crate::model::{FactRef, Impact, Problem, Subject, cause};

static FIRST_VERSIONS: LazyLock<FunctionTable> =
    LazyLock::new(|| function_table::parse(include_str!("functions.txt")));

/// Each function with the version of Vulkan that added it.
#[derive(Debug)]
struct LoaderFunctions(Vec<(DriverFunction, (u64, u64))>);

/// Takes out the functions that came after Vulkan 1.0.
pub(super) fn demand(functions: &mut Vec<DriverFunction>) -> Option<Arc<dyn Demand>> {
    let taken = functions.extract_if(.., |function| FIRST_VERSIONS.contains_key(&*function.symbol));
    let dated: Vec<_> = taken
        .map(|function| {
            let version = FIRST_VERSIONS[&*function.symbol];
            (function, version)
        })
        .collect();
    (!dated.is_empty()).then(|| Arc::new(LoaderFunctions(dated)) as _)
}

impl Demand for LoaderFunctions {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&PLATFORM, "version")]
    }

    fn judge(&self, subject: &Subject<'_>) -> Judgement {
        let loader = subject.platform.and_then(|platform| platform.version("version"));
        let found = loader.map_or("unknown".to_owned(), ToString::to_string);
        let lacking =
            self.0.iter().filter(|(_, since)| loader.is_none_or(|loader| loader.major_minor() < *since));
        // One that stops the start says more than one that is looked up later.
        let worst = lacking.max_by_key(|(function, since)| (!function.is_lazy, *since));
        let remark = worst.map(|(function, (major, minor))| {
            let DriverFunction { file, symbol, .. } = function;
            let message = format!(
                "{file} needs {symbol}, which came with Vulkan {major}.{minor}, and the loader's version is {found}"
            );
            function.when_missing(match loader {
                Some(_) => Problem::diagnosed(cause::SYMBOL_MISSING, message, "Update the Vulkan loader."),
                None => Problem::new(Impact::Unknown, message),
            })
        });
        let (major, minor) = self.0.iter().map(|(_, since)| *since).max().unwrap_or((1, 0));
        Judgement {
            wanted: format!("a loader for Vulkan {major}.{minor}"),
            found,
            problems: remark.into_iter().collect(),
        }
    }
}
