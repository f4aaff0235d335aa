//! Finds ggml's GPU plug-ins as ggml itself does, and as Ollama does. `data/programs.toml` names the sources.

use std::path::{Path, PathBuf};

use super::known::Known;
use super::plug_in::PlugIn;
use super::strings::StringReader;
use crate::loader::{Environment, FileId, Load, Process, file_name};

/// The most folders under `lib/ollama`, and the most variants of one plug-in, that are tried.
const MOST_VARIANTS: usize = 32;

/// The most bytes that are read of ggml's registry, which has a few KiB of constants.
const REGISTRY_BYTES: u64 = 8 << 20;

/// Returns what the names of ggml's plug-ins start and end with.
fn prefix_and_extension(environment: &Environment) -> (&'static str, &'static str) {
    if environment.windows.is_some() { ("ggml-", ".dll") } else { ("libggml-", ".so") }
}

/// Lists the plug-ins for `apis` that `ggml_backend_load_all` tries. `registry` is the library that has this function.
/// There are none if nothing calls it.
pub(super) fn plug_ins_of_registry(process: &Process, registry: FileId, apis: &[&str]) -> Vec<PlugIn> {
    if process.imports(|symbol| symbol.starts_with("ggml_backend_load_all")).is_empty() {
        return Vec::new();
    }
    let environment = process.environment();
    // A build may have a folder compiled in, as `GGML_BACKEND_DIR`. The registry holds no other folder's path.
    let mut folders =
        StringReader::new(&*environment.system, REGISTRY_BYTES).absolute_paths(&process.file(registry).path);
    folders.extend(process.file(FileId::PROGRAM).path.parent().map(Path::to_owned));
    folders.push(environment.working_folder.clone());
    folders.dedup();
    let mut plug_ins = plug_ins_in(process, registry, &folders, apis);
    let extra = environment.text_of("GGML_BACKEND_PATH");
    plug_ins.extend(extra.and_then(|path| PlugIn::open(process, &Load { by: registry, ..Load::new(path) })));
    plug_ins
}

/// Lists the plug-ins for `apis` in some folders. For each API, ggml asks every `libggml-API-*.so` for a score, and
/// falls back on the first `libggml-API.so`. A score takes running the plug-in, so each of them may be the one.
fn plug_ins_in(process: &Process, by: FileId, folders: &[PathBuf], apis: &[&str]) -> Vec<PlugIn> {
    let environment = process.environment();
    let (prefix, extension) = prefix_and_extension(environment);
    let list = |folder: &PathBuf| {
        let names = environment.system.names_in(folder).into_iter();
        let names = names.filter(|name| name.starts_with(prefix) && name.ends_with(extension));
        names.map(|name| folder.join(name)).collect::<Vec<_>>()
    };
    let paths: Vec<PathBuf> = folders.iter().flat_map(list).collect();
    let open = |path: &PathBuf| PlugIn::open(process, &Load { by, ..Load::new(path) });
    let mut plug_ins = Vec::new();
    for api in apis {
        let variants = paths.iter().filter(|path| file_name(path).starts_with(&format!("{prefix}{api}-")));
        let variants = variants.take(MOST_VARIANTS).filter_map(open);
        plug_ins.extend(variants.filter(|variant| variant.defines("ggml_backend_score")));
        plug_ins.extend(
            paths.iter().find(|path| file_name(path) == format!("{prefix}{api}{extension}")).and_then(open),
        );
    }
    plug_ins
}

/// Lists the plug-ins that Ollama tries. It starts a child for each folder of plug-ins, with that folder and
/// `lib/ollama` in front of the loader's search path.
pub(super) fn plug_ins_of_ollama(process: &Process, ollama: &Known) -> Vec<PlugIn> {
    let (environment, program) = (process.environment(), &process.file(FileId::PROGRAM).path);
    let Some(root) = ollama_root(environment, program) else { return Vec::new() };
    let subfolders = environment.system.names_in(&root).into_iter().map(|name| root.join(name));
    let subfolders = subfolders.filter(|folder| environment.system.is_folder(folder)).take(MOST_VARIANTS);
    // Some releases keep their plug-ins in `lib/ollama` itself.
    let folders =
        subfolders.filter(|folder| ollama_tries(environment, ollama, &root, folder)).chain([root.clone()]);
    let mut plug_ins = Vec::new();
    for folder in folders {
        if let Ok(child) = Process::start(program, &environment.searching_first(&[&root, &folder])) {
            plug_ins.extend(plug_ins_in(&child, FileId::PROGRAM, &[folder], ollama.apis));
        }
    }
    plug_ins
}

/// Finds Ollama's folder of libraries: that of an installation, or else that of a build from source.
fn ollama_root(environment: &Environment, program: &Path) -> Option<PathBuf> {
    let beside = program.parent()?;
    let mut prefixes = vec![beside.parent().unwrap_or(beside).to_owned(), beside.to_owned()];
    if environment.windows.is_some() {
        prefixes.reverse();
    }
    prefixes.extend([beside.join("build"), environment.working_folder.join("build")]);
    prefixes
        .iter()
        .map(|prefix| prefix.join("lib").join("ollama"))
        .find(|root| environment.system.is_folder(root))
}

/// Tells whether Ollama tries the plug-ins in one `folder` under its `root`.
fn ollama_tries(environment: &Environment, ollama: &Known, root: &Path, folder: &Path) -> bool {
    let (system, name) = (&environment.system, file_name(folder));
    if environment.text_of("OLLAMA_LLM_LIBRARY").is_some_and(|only| only != name && !only.starts_with("mlx_"))
    {
        return false;
    }
    if name.contains("_jetpack") {
        return environment.text_of("JETSON_JETPACK").is_some()
            || system.exists("/etc/nv_tegra_release".as_ref());
    }
    let Some(api) = ollama.switched_apis.iter().find(|api| name.contains(**api)) else { return true };
    let switch = format!("OLLAMA_{}", api.to_uppercase());
    // The change that brought in llama-server also turned the switch on by default.
    let is_on_by_default =
        || ["llama-server", "llama-server.exe"].iter().any(|name| system.exists(&root.join(name)));
    let is_on = |value: &str| !["0", "f", "false"].contains(&value.to_lowercase().as_str());
    environment.text_of(&switch).map_or_else(is_on_by_default, is_on)
}
