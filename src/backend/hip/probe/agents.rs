//! The GPUs of the HSA runtime under HIP. `HIP_VISIBLE_DEVICES` counts these, and HIP then leaves out
//! those that it does not support, so a device's position need not be its number in that variable.

#![allow(unsafe_code, reason = "calls into the HSA runtime")]

use std::ffi::c_void;

use crate::model::identity;
use crate::worker::Loaded;

// From `hsa.h` and `hsa_ext_amd.h`.
const INFO_DEVICE: u32 = 17;
const INFO_BDFID: u32 = 0xa006;
const INFO_DOMAIN: u32 = 0xa00f;
const TYPE_GPU: u32 = 1;

type Agent = u64;
type Callback = extern "C" fn(Agent, *mut c_void) -> u32;

extern "C" fn collect(agent: Agent, agents: *mut c_void) -> u32 {
    // SAFETY: `addresses` passes a list that nothing else uses meanwhile.
    unsafe { (*agents.cast::<Vec<Agent>>()).push(agent) };
    0
}

/// In order. `None` unless HIP has started that runtime, as on Windows, where it has another.
pub(super) fn addresses() -> Option<Vec<String>> {
    let library = Loaded::open("libhsa-runtime64.so.1").ok()?;
    let mut agents: Vec<Agent> = Vec::new();
    // SAFETY: the types are those of `hsa.h`, and each of these attributes is 32 bits wide.
    unsafe {
        let iterate: unsafe extern "C" fn(Callback, *mut c_void) -> u32 =
            library.function("hsa_iterate_agents")?;
        let get: unsafe extern "C" fn(Agent, u32, *mut u32) -> u32 =
            library.function("hsa_agent_get_info")?;
        let info = |agent, attribute| {
            let mut value = 0;
            (get(agent, attribute, &mut value) == 0).then_some(value)
        };
        (iterate(collect, (&raw mut agents).cast()) == 0).then_some(())?;
        let gpus = agents.into_iter().filter(|agent| info(*agent, INFO_DEVICE) == Some(TYPE_GPU));
        gpus.map(|agent| Some(address(info(agent, INFO_DOMAIN)?, info(agent, INFO_BDFID)?))).collect()
    }
}

/// Without the function, in whose bits the kernel numbers a GPU's partitions.
pub(super) fn address(domain: u32, location: u32) -> String {
    identity::pci_address(domain, location >> 8 & 0xff, location >> 3 & 0x1f, 0)
}
