//! Evidence from the operating system: the PCI bus, kernel modules and device nodes.
//! It only looks, and it explains verdicts without bearing on them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{bus, facts};
use crate::backend::BACKENDS;
use crate::backend::probe::{SoFar, Traces, system_root};
use crate::model::{DeviceNode, SystemEvidence};

/// One list of every backend's traces.
fn traced(list: fn(&Traces) -> &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    BACKENDS.iter().flat_map(move |backend| list(backend.probe.traces())).copied()
}

/// Opening a device node can hang, like a driver, so that comes last, after a call of `so_far`.
pub(crate) fn gather(so_far: SoFar<'_, SystemEvidence>) -> SystemEvidence {
    let variable = |name: &str| Some((name.to_owned(), env::var_os(name)?.to_string_lossy().into_owned()));
    let mut evidence = SystemEvidence {
        environment: traced(|traces| traces.variables).filter_map(variable).collect(),
        ..SystemEvidence::default()
    };
    if !cfg!(target_os = "linux") {
        return evidence;
    }
    let root = system_root();
    evidence.kernel_modules = kernel_modules(&root);
    evidence.pci_gpus = bus::gpus(&root);
    evidence.container = facts::container_marker(&root).map(str::to_owned);
    evidence.wsl = facts::wsl_marker(&root).map(str::to_owned);
    so_far(&evidence);
    evidence.device_nodes = Some(device_nodes(&root));
    evidence
}

fn kernel_modules(root: &Path) -> Option<Vec<String>> {
    let text = fs::read_to_string(root.join("proc/modules")).ok()?;
    let names = text.lines().filter_map(|line| line.split(' ').next());
    Some(
        names
            .filter(|name| traced(|traces| traces.kernel_modules).any(|known| known == *name))
            .map(str::to_owned)
            .collect(),
    )
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn device_nodes(root: &Path) -> Vec<DeviceNode> {
    let is_gpu_node = |path: &PathBuf| {
        let name = file_name(path);
        traced(|traces| traces.device_nodes).any(|known| match known.strip_suffix('#') {
            Some(prefix) => name.strip_prefix(prefix).is_some_and(|number| number.parse::<u32>().is_ok()),
            None => known == name,
        })
    };
    let groups = fs::read_to_string(root.join("etc/group")).unwrap_or_default();
    let node = |path: PathBuf| {
        let gid = group_id(&fs::metadata(&path).ok()?);
        let group = groups.lines().find(|line| line.split(':').nth(2) == Some(&gid.to_string()));
        Some(DeviceNode {
            path: Path::new("/").join(path.strip_prefix(root).ok()?).display().to_string(),
            errno: fs::File::options()
                .read(true)
                .write(true)
                .open(&path)
                .err()
                .and_then(|error| error.raw_os_error()),
            gid,
            group: group.and_then(|line| line.split(':').next()).map(str::to_owned),
        })
    };
    ["dev", "dev/dri"]
        .into_iter()
        .flat_map(|folder| entries(&root.join(folder)))
        .filter(is_gpu_node)
        .filter_map(node)
        .collect()
}

#[cfg(unix)]
fn group_id(metadata: &fs::Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::gid(metadata)
}

#[cfg(not(unix))]
fn group_id(_: &fs::Metadata) -> u32 {
    0
}
