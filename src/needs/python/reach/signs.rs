//! Reads what a program's calls say about its needs: compilers, NCCL, several GPUs, or code that cannot be followed.

use super::found::Reach;
use crate::needs::python::activities::Activity;
use crate::needs::python::outline::{Call, Certainty, Value};

/// A function whose call shows an activity. `applies` says from the arguments how certain that is, if at all.
struct Sign {
    callee: &'static str,
    activity: Activity,
    applies: fn(&Call) -> Option<Certainty>,
}

const fn sign(callee: &'static str, activity: Activity, applies: fn(&Call) -> Option<Certainty>) -> Sign {
    Sign { callee, activity, applies }
}

const SIGNS: [Sign; 12] = [
    sign("torch.compile", Activity::CallsTorchCompile, compiles_with_inductor),
    sign("triton.jit", Activity::CompilesWithTriton, always),
    sign("torch.utils.cpp_extension.load", Activity::BuildsCppExtension, always),
    sign("torch.utils.cpp_extension.load", Activity::BuildsCudaExtension, has_cuda_files),
    sign("torch.utils.cpp_extension.load_inline", Activity::BuildsCppExtension, always),
    sign("torch.utils.cpp_extension.load_inline", Activity::BuildsCudaExtension, has_cuda_text),
    sign("torch.utils.cpp_extension.CUDAExtension", Activity::BuildsCudaPackage, always),
    sign("torch.distributed.init_process_group", Activity::UsesNccl, |call| chooses_backend(call, "nccl")),
    sign("torch.distributed.init_process_group", Activity::UsesGloo, |call| chooses_backend(call, "gloo")),
    sign("torch.distributed.device_mesh.init_device_mesh", Activity::UsesNccl, has_mesh_of_gpus),
    sign("deepspeed.init_distributed", Activity::UsesNccl, always),
    sign("deepspeed.initialize", Activity::UsesNccl, always),
];

/// The classes that give each process of a parallel job a GPU of its own.
const TRAINERS: [&str; 3] = ["accelerate.Accelerator", "accelerate.PartialState", "transformers.Trainer"];

/// The functions that run code which only the running program knows.
const CODE_RUNNERS: [&str; 7] = [
    "exec",
    "__import__",
    "importlib.import_module",
    "importlib.util.spec_from_file_location",
    "runpy.run_module",
    "runpy.run_path",
    "pytest.main",
];

/// Records what a call in `file` shows.
pub(super) fn read_call(reach: &mut Reach, call: &Call, certainty: Certainty, file: &str) {
    let reason = || format!("{file} calls {}", call.callee);
    let is_certain = certainty == Certainty::Certain;
    for sign in SIGNS.iter().filter(|sign| sign.callee == call.callee) {
        let Some(limit) = (sign.applies)(call) else { continue };
        reach.expect(sign.activity, certainty.min(limit), reason());
        // NCCL refuses two ranks on one GPU.
        reach.takes_gpu_by_rank |=
            sign.activity == Activity::UsesNccl && certainty.min(limit) == Certainty::Certain;
    }
    if CODE_RUNNERS.contains(&call.callee.as_str()) || starts_other_program(call) {
        reach.hidden_code.get_or_insert_with(reason);
    }
    reach.speaks_of_gpu |= call.values().any(|value| regex!("(?i-u)cuda|gpu").is_match(value.text()));
    if !is_certain {
        return;
    }
    reach.takes_gpu_by_rank |= TRAINERS.contains(&call.callee.as_str());
    let count = match gpu_chosen_by(call) {
        Some(Value::Known(index)) => index.parse::<u16>().ok().map(|index| usize::from(index) + 1),
        // With `rank % count`, the ranks share the GPUs.
        Some(Value::Computed(source)) => {
            reach.takes_gpu_by_rank |= source.to_lowercase().contains("rank") && !source.contains('%');
            None
        }
        None => call.keyword("tensor_parallel_size").and_then(|size| size.known()?.parse().ok()),
    };
    if let Some(count) = count.filter(|count| *count > reach.gpus_named.as_ref().map_or(1, |named| named.0)) {
        reach.gpus_named = Some((count, format!("{file} counts on {count} GPUs")));
    }
}

/// Returns the index of the GPU that a call names, as `set_device(rank)`, `to("cuda:1")` and `cuda(0)` do.
fn gpu_chosen_by(call: &Call) -> Option<Value> {
    let in_device_name = |value: &Value| match value {
        Value::Known(name) => Some(Value::Known(name.strip_prefix("cuda:")?.to_owned())),
        Value::Computed(source) => source.get(2..)?.starts_with("cuda:{").then(|| value.clone()),
    };
    let takes_device = call.callee.starts_with("torch.") || call.callee.ends_with(".to");
    let by_name =
        call.values().filter(|_| takes_device).chain(call.keyword("device")).find_map(in_device_name);
    by_name.or_else(|| match call.callee.as_str() {
        "torch.cuda.set_device" | "torch.accelerator.set_device_index" | "cupy.cuda.Device" => {
            call.argument(0, "device").cloned()
        }
        "torch.device" if call.argument(0, "type")?.known() == Some("cuda") => {
            call.argument(1, "index").cloned()
        }
        callee if callee.ends_with(".cuda") => call.argument(0, "device").cloned(),
        _ => None,
    })
}

/// Tells whether a call may make modules importable: it hooks into imports, writes a source, or starts a program such as
/// pip or protoc.
pub(super) fn may_add_modules(call: &Call) -> bool {
    let mentions =
        |words: &[&str]| call.values().any(|value| words.iter().any(|word| value.text().contains(word)));
    match call.callee.as_str() {
        "open" => {
            mentions(&[".py"]) && call.argument(1, "mode").is_some_and(|mode| mode.text().contains('w'))
        }
        _ if starts_child(call) => mentions(&["install", "proto", "build", "clone", "make"]),
        callee => callee.starts_with("sys.meta_path.") || callee.starts_with("sys.modules."),
    }
}

fn starts_child(call: &Call) -> bool {
    call.callee.starts_with("subprocess.") || call.callee == "os.system"
}

/// Tells whether a call replaces the process, or starts Python or a script. Helpers such as `git` do not count.
fn starts_other_program(call: &Call) -> bool {
    let names_python = |command: &Value| {
        ["sys.executable", "python", "torchrun", ".py", ".sh"]
            .iter()
            .any(|word| command.text().contains(word))
    };
    call.callee.starts_with("os.exec")
        || (starts_child(call) && call.argument(0, "args").is_some_and(names_python))
}

/// Returns how certain it is that an argument has a value that `is_wanted`, if it may have one.
fn certainty_of(value: &Value, is_wanted: impl Fn(&str) -> bool) -> Option<Certainty> {
    value.known().map_or(Some(Certainty::Possible), |text| is_wanted(text).then_some(Certainty::Certain))
}

fn always(_call: &Call) -> Option<Certainty> {
    Some(Certainty::Certain)
}

fn compiles_with_inductor(call: &Call) -> Option<Certainty> {
    let unless_changed = |keyword, usual| {
        call.keyword(keyword)
            .map_or(Some(Certainty::Certain), |value| certainty_of(value, |text| text == usual))
    };
    unless_changed("backend", "inductor").min(unless_changed("disable", "False"))
}

fn has_cuda_files(call: &Call) -> Option<Certainty> {
    let sources = call.argument(1, "sources")?.text();
    if sources.contains(".cu") {
        return Some(Certainty::Certain);
    }
    let asks_for_cuda =
        call.keyword("with_cuda").and_then(|value| certainty_of(value, |text| text == "True"));
    asks_for_cuda.or((!sources.contains(".c")).then_some(Certainty::Possible))
}

fn has_cuda_text(call: &Call) -> Option<Certainty> {
    let is_empty = |sources: &&Value| ["None", "", "[]"].contains(&sources.text());
    call.argument(2, "cuda_sources").filter(|sources| !is_empty(sources)).map(|_| Certainty::Certain)
}

fn has_mesh_of_gpus(call: &Call) -> Option<Certainty> {
    certainty_of(call.argument(0, "device_type")?, |kind| kind == "cuda")
}

/// Without a backend, torch chooses one for each tensor by where that is.
fn chooses_backend(call: &Call, wanted: &str) -> Option<Certainty> {
    let backend = call.argument(0, "backend");
    backend.map_or(Some(Certainty::Possible), |name| {
        certainty_of(name, |name| name.to_lowercase().contains(wanted))
    })
}
