//! Probes CUDA on the live machine, through `libcuda.so.1` as a program would see it.
//!
//! NVML, the driver's management library, adds facts and explains failures, but never stands in for CUDA.

mod api;
mod health;
mod jit_variables;
mod linux;
mod nvlink;
mod nvml;
mod nvml_device;
pub(super) mod queries;
mod test_kernel;
mod toolkit;
mod unlisted;

use std::path::Path;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
    CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, CU_DEVICE_ATTRIBUTE_TCC_DRIVER,
};

use self::api::{DriverApi, Ordinal, unpack_version};
use self::queries::{CudaQuery, JitQuery, NvmlQuery, ToolkitQuery};
use super::evidence::{DriverEvidence, KernelEvidence, NvmlEvidence};
use super::facts::{COMPUTE_MODES, DEVICE, KEY, PLATFORM};
use crate::backend::probe::{Again, Gathered, Probe, Probed, Request, SoFar, Traces};
use crate::backend::test_kernel::TestKernel;
use crate::model::{
    Device, DriverError, Facts, Inventory, Kind, Library, Link, MAX_DEVICES, Platform, Status, Table, Value,
    Version, identity,
};
use crate::worker::Loaded;

/// The code that loads NVIDIA's driver and asks it for facts.
pub(super) struct CudaProbe;

impl Probe for CudaProbe {
    fn inventory(&self, request: &Request, so_far: SoFar<'_, Inventory>) -> Inventory {
        read_inventory(request, so_far)
    }

    /// Names the GPUs that CUDA does not list, since their count in a finding does not say which to look at.
    fn follow_up(&self, _: &Request, inventory: &mut Inventory, _: Again<'_>) -> Option<String> {
        NvmlEvidence::of(inventory)?.describe_unlisted()
    }

    fn evidence(&self, probed: &Probed, root: &Path, so_far: SoFar<'_, Gathered>) -> Gathered {
        let mut gathered = Gathered::default();
        gathered.of_system.set(KernelEvidence { kernel_module_version: linux::kernel_module_version(root) });
        // While CUDA lists devices, the first round starts NVML only if a fact needs it. Start it now, since it may
        // know of more GPUs.
        if probed.status == Status::Ok && !probed.has_evidence {
            so_far(&gathered);
            let (_, nvml_evidence) = nvml::start_and_describe();
            gathered.of_backend.set(DriverEvidence { nvml: Some(nvml_evidence) });
        }
        gathered
    }

    fn traces(&self) -> &'static Traces {
        &Traces {
            variables: &["CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"],
            kernel_modules: &["nvidia", "nvidia_uvm", "nouveau"],
            device_nodes: &["nvidiactl", "nvidia-uvm", "nvidia#", "dxg"],
            ..Traces::DEFAULT
        }
    }

    fn kernels(&self) -> &'static [TestKernel] {
        test_kernel::KERNELS
    }
}

/// Loads the driver, and reads the facts that `request` asks for. Before each step that may crash, `so_far` is given
/// what to report in that case.
fn read_inventory(request: &Request, so_far: SoFar<'_, Inventory>) -> Inventory {
    let mut inventory = Inventory::new(KEY, Status::Crashed);
    // Until the library has loaded, its name is all that is known of it.
    inventory.evidence.library = Some(Library { path: api::LIBRARY.to_owned(), version: None });
    so_far(&inventory);
    let api = match Loaded::open(api::LIBRARY) {
        Ok(library) => DriverApi { library },
        Err(reason) => return Inventory::failed(KEY, Status::Absent, DriverError::message(reason)),
    };
    inventory.evidence.library = api.library.describe("cuInit");
    so_far(&inventory);

    let started = api.init();
    let unused_device = 0;
    let mut platform = Platform::new(read_facts(&api, &PLATFORM, request, unused_device));
    inventory.error = started.and_then(|()| list_devices(&api, request, &mut platform)).err();
    inventory.status = if inventory.error.is_some() { Status::Error } else { Status::Ok };
    if inventory.status == Status::Ok || !platform.facts.is_empty() {
        for (fact, query) in request.queries::<JitQuery>(&PLATFORM) {
            platform.facts.insert(fact, Value::Bool(jit_variables::read(*query)));
        }
        inventory.platforms.push(platform);
    }
    if nvml::is_needed(request, &inventory) {
        so_far(&inventory);
        nvml::add_facts(&mut inventory, request);
    }
    for (fact, query) in request.queries::<ToolkitQuery>(&PLATFORM) {
        so_far(&inventory);
        if let Some((platform, reading)) = inventory.platforms.first_mut().zip(toolkit::read(*query)) {
            platform.facts.insert(fact, reading);
        }
    }
    inventory
}

/// Adds the driver's devices to `platform`, and the links between them if those are asked for.
fn list_devices(api: &DriverApi, request: &Request, platform: &mut Platform) -> Result<(), DriverError> {
    let Some(count) = api.device_count().transpose()? else {
        platform.complete = false;
        return Ok(());
    };
    if !usize::try_from(count).is_ok_and(|count| count <= MAX_DEVICES) {
        return Err(DriverError::message(format!("cuDeviceGetCount claims {count} devices")));
    }
    // Programs name devices by position, so the list ends at the first that the driver does not give.
    let mut ordinals = Vec::new();
    for index in 0..count {
        match api.device(index) {
            Some(Ok(ordinal)) => ordinals.push(ordinal),
            Some(Err(error)) if index == 0 => return Err(error),
            _ => break,
        }
    }
    platform.complete = ordinals.len() == count as usize;
    platform.devices =
        ordinals.iter().map(|ordinal| Device::new(read_facts(api, &DEVICE, request, *ordinal))).collect();
    if request.links {
        platform.links = read_peer_links(api, &ordinals);
    }
    Ok(())
}

/// Makes a link for each pair of devices, which says whether each can reach the other's memory.
fn read_peer_links(api: &DriverApi, ordinals: &[Ordinal]) -> Vec<Link> {
    let pairs = (0..ordinals.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    let link = |between: [usize; 2]| {
        let [first, second] = between.map(|index| ordinals[index]);
        let both_ways = api.can_access_peer(first, second).zip(api.can_access_peer(second, first));
        Link { between, direct: None, peer: both_ways.map(|(there, back)| there && back) }
    };
    pairs.map(link).collect()
}

/// Reads the wanted facts of `table` that the driver API can answer. The platform's facts ignore `device`.
fn read_facts(api: &DriverApi, table: &'static Table, request: &Request, device: Ordinal) -> Facts {
    let mut facts = Facts::new(table);
    for fact in request.wanted(table) {
        let value = match (fact.query::<CudaQuery>(), fact.query()) {
            (Some(query), _) => answer(api, *query, fact.kind, device),
            (_, Some(NvmlQuery::DriverModel)) if cfg!(windows) => driver_model(api, device),
            _ => None,
        };
        if let Some(value) = value {
            facts.insert(fact, value);
        }
    }
    facts
}

/// Asks the driver one question about a device. `kind` is that of the fact, which decides how a number is stored.
fn answer(api: &DriverApi, query: CudaQuery, kind: Kind, device: Ordinal) -> Option<Value> {
    let attribute = |attribute| api.attribute(device, attribute);
    match query {
        CudaQuery::DriverApiVersion => unpack_version(api.version()?),
        CudaQuery::Name => api.name(device).map(Value::verbatim),
        CudaQuery::Uuid => uuid(api, device).map(Value::verbatim),
        CudaQuery::PciAddress => Some(Value::verbatim(identity::pci_address(
            attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
            attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
            attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
            0,
        ))),
        CudaQuery::ComputeCapability => {
            let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR).filter(|major| *major > 0)?;
            let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            Some(Value::Version(Version::new(&[major.into(), minor.into()])))
        }
        CudaQuery::TotalMemory => api.total_memory(device).map(Value::Size),
        CudaQuery::ComputeMode => COMPUTE_MODES
            .get(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)? as usize)
            .map(|mode| Value::text(mode)),
        CudaQuery::Attribute(name) => Value::number(kind, attribute(name)?.into()),
        CudaQuery::Megahertz(name) => Some(Value::Integer((u64::from(attribute(name)?) + 500) / 1000)),
    }
}

/// Reads Windows' driver model from CUDA. NVML's answer replaces it, if there is one. CUDA tells only whether the
/// model is TCC, so MCDM, a subset of WDDM, is given as WDDM.
fn driver_model(api: &DriverApi, device: Ordinal) -> Option<Value> {
    match api.attribute(device, CU_DEVICE_ATTRIBUTE_TCC_DRIVER)? {
        0 => Some(Value::text("wddm")),
        1 => Some(Value::text("tcc")),
        _ => None,
    }
}

/// Reads a device's UUID, with `GPU-` or `MIG-` in front. For a MIG instance the newer call gives the instance's UUID,
/// and the older one its GPU's.
fn uuid(api: &DriverApi, device: Ordinal) -> Option<String> {
    let (of_device, of_gpu) = (api.uuid("cuDeviceGetUuid_v2", device), api.uuid("cuDeviceGetUuid", device));
    let is_instance = of_device.is_some() && of_gpu.is_some() && of_device != of_gpu;
    let prefix = if is_instance { "MIG" } else { "GPU" };
    Some(format!("{prefix}-{}", identity::uuid(&of_device.or(of_gpu)?)?))
}
