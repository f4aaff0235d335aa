//! Lists the GPUs of the HSA runtime that lies under HIP, which calls them agents.
//!
//! `HIP_VISIBLE_DEVICES` counts these, and HIP then leaves out those that it does not support. So a device's position
//! need not be its number in that variable.

#![allow(unsafe_code, reason = "calls into the HSA runtime")]

use std::ffi::c_void;

use crate::model::identity;
use crate::worker::Loaded;

// The attributes of an agent, and the value of `INFO_DEVICE` for a GPU, from `hsa.h` and `hsa_ext_amd.h`.
const INFO_DEVICE: u32 = 17;
const INFO_BDFID: u32 = 0xa006;
const INFO_DOMAIN: u32 = 0xa00f;
const TYPE_GPU: u32 = 1;
/// The status that every function of HSA returns when it succeeds.
const SUCCESS: u32 = 0;

/// HSA's handle for a GPU or a CPU.
type Agent = u64;
type Callback = extern "C" fn(Agent, *mut c_void) -> u32;

/// Adds an agent to the list that `agents` points to. HSA calls it for each agent.
extern "C" fn add_agent(agent: Agent, agents: *mut c_void) -> u32 {
    // SAFETY: `gpu_addresses` passes a list that nothing else uses meanwhile.
    unsafe { (*agents.cast::<Vec<Agent>>()).push(agent) };
    SUCCESS
}

/// Lists the PCI address of each GPU, in HSA's order. Gives `None` unless HIP has started the HSA runtime, and on
/// Windows it never does.
pub(super) fn gpu_addresses() -> Option<Vec<String>> {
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
            (get(agent, attribute, &mut value) == SUCCESS).then_some(value)
        };
        if iterate(add_agent, (&raw mut agents).cast()) != SUCCESS {
            return None;
        }
        let gpus = agents.into_iter().filter(|agent| info(*agent, INFO_DEVICE) == Some(TYPE_GPU));
        gpus.map(|agent| Some(pci_address(info(agent, INFO_DOMAIN)?, info(agent, INFO_BDFID)?))).collect()
    }
}

/// Writes the PCI address of a `location` that packs bus, device and function into 16 bits. The function is written as
/// 0, since the kernel numbers a GPU's partitions in those bits.
pub(super) fn pci_address(domain: u32, location: u32) -> String {
    let (bus, device) = ((location >> 8) & 0xff, (location >> 3) & 0x1f);
    identity::pci_address(domain, bus, device, 0)
}
