//! Judges whether another machine's Vulkan loader has the functions that a program links, going by its version.

use std::sync::{Arc, LazyLock};

use super::facts::PLATFORM;
use crate::backend::gpu_code::Judgement;
use crate::backend::libraries::{Demand, DriverFunction, FunctionTable, parse_function_table};
use crate::model::{FactRef, Impact, Problem, Subject, Version, cause};

/// The loader's functions that came after Vulkan 1.0.
static LATER_FUNCTIONS: LazyLock<FunctionTable> =
    LazyLock::new(|| parse_function_table(crate::data::text!("vulkan/loader_functions.txt")));

/// The demand that the loader has all these functions.
#[derive(Debug)]
struct LoaderFunctions(Vec<LinkedFunction>);

/// A function of the loader that a program links.
#[derive(Debug)]
struct LinkedFunction {
    function: DriverFunction,
    /// The major and minor number of the version of Vulkan that added the function.
    since: (u64, u64),
}

/// Takes the functions that came after Vulkan 1.0 out of the list, and makes one demand of them.
pub(super) fn take_demand(functions: &mut Vec<DriverFunction>) -> Option<Arc<dyn Demand>> {
    let linked: Vec<LinkedFunction> = functions
        .extract_if(.., |function| LATER_FUNCTIONS.contains_key(&*function.symbol))
        .map(|function| LinkedFunction { since: LATER_FUNCTIONS[&*function.symbol], function })
        .collect();
    if linked.is_empty() { None } else { Some(Arc::new(LoaderFunctions(linked))) }
}

impl Demand for LoaderFunctions {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&PLATFORM, "version")]
    }

    fn judge(&self, subject: &Subject<'_>) -> Judgement {
        let loader = subject.platform.and_then(|platform| platform.version("version"));
        let lacking =
            self.0.iter().filter(|linked| loader.is_none_or(|loader| loader.major_minor() < linked.since));
        // Prefer a function that keeps the program from starting to one that is looked up later, and then the newest.
        let worst = lacking.max_by_key(|linked| (!linked.function.is_lazy, linked.since));
        let (major, minor) = self.0.iter().map(|linked| linked.since).max().unwrap_or((1, 0));
        Judgement {
            wanted: format!("a loader for Vulkan {major}.{minor}"),
            found: show_version(loader),
            problems: worst.map(|linked| linked.describe_lack(loader)).into_iter().collect(),
        }
    }
}

impl LinkedFunction {
    /// Says that a loader of this version lacks the function, or that one of an unknown version may.
    fn describe_lack(&self, loader: Option<&Version>) -> Problem {
        let DriverFunction { file, symbol, .. } = &self.function;
        let (major, minor) = self.since;
        let message = format!(
            "{file} needs {symbol}, which came with Vulkan {major}.{minor}, and the loader's version is {}",
            show_version(loader)
        );
        self.function.when_missing(match loader {
            Some(_) => Problem::diagnosed(cause::SYMBOL_MISSING, message, "Update the Vulkan loader."),
            None => Problem::new(Impact::Unknown, message),
        })
    }
}

fn show_version(version: Option<&Version>) -> String {
    version.map_or("unknown".to_owned(), ToString::to_string)
}
