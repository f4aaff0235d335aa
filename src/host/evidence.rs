//! Gathers evidence from the operating system: the PCI bus, kernel modules and device nodes.
//! It changes nothing on the machine. Evidence explains a failure, and no profile can name it.

use std::path::Path;
use std::{env, fs};

use super::{bus, facts};
use crate::backend::BACKENDS;
use crate::backend::probe::{SoFar, Traces, system_root};
use crate::model::{DeviceNode, SystemEvidence};
use crate::system::{System, ThisMachine};

/// Gathers all the evidence. Opening a device node can hang, as a driver can, so `so_far` is given the rest first.
pub(crate) fn gather(so_far: SoFar<'_, SystemEvidence>) -> SystemEvidence {
    let read_variable =
        |name: &str| Some((name.to_owned(), env::var_os(name)?.to_string_lossy().into_owned()));
    let mut evidence = SystemEvidence {
        environment: of_all_backends(|traces| traces.variables).filter_map(read_variable).collect(),
        ..SystemEvidence::default()
    };
    if !cfg!(target_os = "linux") {
        return evidence;
    }
    let root = system_root();
    evidence.kernel_modules = loaded_gpu_modules(&root);
    evidence.pci_gpus = bus::gpus(&root);
    evidence.container = facts::container_marker(&root).map(str::to_owned);
    evidence.wsl = facts::wsl_marker(&root).map(str::to_owned);
    so_far(&evidence);
    evidence.device_nodes = Some(gpu_device_nodes(&root));
    evidence
}

/// Joins one of the lists in [`Traces`] over all backends.
fn of_all_backends(list: fn(&Traces) -> &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    BACKENDS.iter().flat_map(move |backend| list(backend.probe.traces())).copied()
}

/// Lists the loaded kernel modules that a backend knows. A line of `/proc/modules` reads `nvidia 54386688 2 - Live`.
fn loaded_gpu_modules(root: &Path) -> Option<Vec<String>> {
    let text = fs::read_to_string(root.join("proc/modules")).ok()?;
    let names = text.lines().filter_map(|line| line.split(' ').next());
    let is_known = |name: &&str| of_all_backends(|traces| traces.kernel_modules).any(|known| known == *name);
    Some(names.filter(is_known).map(str::to_owned).collect())
}

/// Describes the device nodes that a backend knows, and tries to open each.
fn gpu_device_nodes(root: &Path) -> Vec<DeviceNode> {
    let groups = fs::read_to_string(root.join("etc/group")).unwrap_or_default();
    let mut nodes = Vec::new();
    for folder in ["dev", "dev/dri"] {
        for name in ThisMachine.names_in(&root.join(folder)).iter().filter(|name| is_gpu_node(name)) {
            let path = root.join(folder).join(name);
            let Ok(metadata) = ThisMachine.metadata(&path) else { continue };
            let opened = fs::File::options().read(true).write(true).open(&path);
            nodes.push(DeviceNode {
                path: format!("/{folder}/{name}"),
                errno: opened.err().and_then(|error| error.raw_os_error()),
                gid: metadata.group,
                group: group_name(&groups, metadata.group).map(str::to_owned),
            });
        }
    }
    nodes
}

/// Tells whether a backend knows a device node's name. In its list, a final `#` stands for any number.
fn is_gpu_node(name: &str) -> bool {
    of_all_backends(|traces| traces.device_nodes).any(|known| match known.strip_suffix('#') {
        Some(prefix) => name.strip_prefix(prefix).is_some_and(|number| number.parse::<u32>().is_ok()),
        None => known == name,
    })
}

/// Finds a group's name in the text of `/etc/group`, whose lines read `render:x:109:alice`.
fn group_name(groups: &str, id: u32) -> Option<&str> {
    let id = id.to_string();
    groups.lines().find(|line| line.split(':').nth(2) == Some(&id))?.split(':').next()
}
