//! Judges the variable that configures torch's allocator of GPU memory. A malformed one stops every program.

use memchr::memmem;

use super::allocator_grammar::{self, Grammar};
use super::torch_build::{TorchApi, TorchBuild};
use crate::model::{Fix, Problem, cause};
use crate::needs::Needs;
use crate::needs::python::installation::Installation;
use crate::text::clipped;

const RULE: &str = "python.torch.allocator";

/// The first release in which one parser serves all kinds of GPU, and reads `PYTORCH_ALLOC_CONF` for them.
const SHARED_PARSER_SINCE: (u64, u64) = (2, 10);

/// The largest library that is searched for the names of options. `libc10.so` has 1.5 MiB.
const MAX_LIBRARY_BYTES: u64 = 64 << 20;

/// Reads whether the installed torch accepts the variable that it would read.
pub(super) fn read(installation: &Installation, torch: &TorchBuild) -> Needs {
    let mut needs = Needs { rule_ids: vec![RULE.to_owned()], ..Needs::default() };
    let variables = &installation.environment.variables;
    // torch reads only the first that is set, even if it is empty.
    let first_set =
        variable_names(torch).iter().find_map(|name| Some((*name, variables.get(*name)?.to_string_lossy())));
    let Some((variable, value)) = first_set else { return needs };

    let libraries = read_libraries(installation, torch);
    let has_name =
        |name: &str| Some(memmem::find(libraries.as_ref()?, format!("{name}\0").as_bytes()).is_some());
    let grammar = Grammar {
        is_shared_parser: torch.release >= SHARED_PARSER_SINCE,
        is_rocm: torch.api == TorchApi::Rocm,
        library_has: &has_name,
    };
    if let Err(mistake) = grammar.check(&value) {
        let fix = match allocator_grammar::corrected(&value).filter(|value| grammar.check(value).is_ok()) {
            Some(corrected) => Fix::set_variable(variable, corrected),
            None => {
                Fix::unset_variable(variable).then("Or correct it: its form is `option:value,option:value`.")
            }
        };
        let message = format!("torch refuses {variable}={}: {mistake}", clipped(&value, 200));
        needs.problems.push(Problem::diagnosed(cause::SETTING_INVALID, message, fix).under_rule(RULE));
    }
    needs
}

/// Lists the variables that this build looks at, in its order.
fn variable_names(torch: &TorchBuild) -> &'static [&'static str] {
    const ALL: [&str; 3] = ["PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF"];
    match torch.api {
        TorchApi::Other => &[],
        _ if torch.release >= SHARED_PARSER_SINCE => &ALL,
        TorchApi::Rocm => &ALL[..2],
        TorchApi::Cuda(_) => &ALL[..1],
    }
}

/// Reads the libraries that hold the parser, and so the name of each option that this release has.
fn read_libraries(installation: &Installation, torch: &TorchBuild) -> Option<Vec<u8>> {
    let read = |name: &str| {
        let files = [format!("lib{name}.so"), format!("{name}.dll")];
        files.iter().find_map(|file| {
            installation.system.read(&torch.folder.join("lib").join(file), MAX_LIBRARY_BYTES).ok()
        })
    };
    let of_api = read(if torch.api == TorchApi::Rocm { "c10_hip" } else { "c10_cuda" })?;
    // Release 2.9 has the shared parser in `libc10.so`, and does not use it yet.
    Some(if torch.release >= SHARED_PARSER_SINCE { [of_api, read("c10")?].concat() } else { of_api })
}
