//! Reads NVML's record of a GPU's faults, and of what slows the GPU down.

#![allow(unsafe_code, reason = "nvml-wrapper lacks the newer calls")]

use nvml_wrapper::Device;
use nvml_wrapper::enum_wrappers::device::{EccCounter, MemoryError, TemperatureSensor};
use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper_sys::bindings::{self as sys, field_id};

use super::nvml_device::{DeviceHandles, nvml_call};
use super::queries::HealthQuery;
use crate::backend::cuda::facts::SLOWDOWN_BITS;
use crate::backend::cuda::health::RECOVERY_ACTIONS;
use crate::model::{Reading, Value};

/// Asks NVML one question about a GPU's health, and returns `None` if the answer is unknown.
///
/// `key` names the fact that `query` reads. It selects the reason for a `Slowdown` query.
pub(super) fn answer(handles: &DeviceHandles<'_>, query: HealthQuery, key: &str) -> Option<Reading> {
    let gpu = &handles.gpu;
    // Outside MIG mode, `NotSupported` means that the GPU lacks the feature, so its flag is false.
    // In MIG mode it can mean that NVML withholds the answer, which stays unknown.
    let is_not_mig = handles.is_mig == Some(false);
    let flag = |answer: Result<bool, NvmlError>| match answer {
        Err(NvmlError::NotSupported) if is_not_mig => Some(Value::Bool(false)),
        answer => answer.ok().map(Value::Bool),
    };
    let value = match query {
        HealthQuery::UncorrectedErrors => {
            match gpu.total_ecc_errors(MemoryError::Uncorrected, EccCounter::Volatile) {
                Err(NvmlError::NotSupported) if is_not_mig => return Some(Reading::Absent),
                count => count.ok().map(Value::Integer),
            }
        }
        HealthQuery::RowRemapPending => flag(row_remapping(gpu).map(|rows| rows.is_pending)),
        HealthQuery::RowRemapFailed => flag(row_remapping(gpu).map(|rows| rows.has_failed)),
        HealthQuery::PageRetirementPending => flag(gpu.are_pages_pending_retired()),
        HealthQuery::ChannelRepairPending => {
            flag(repair_status(gpu).map(|due| due.bChannelRepairPending != 0))
        }
        HealthQuery::TpcRepairPending => flag(repair_status(gpu).map(|due| due.bTpcRepairPending != 0)),
        HealthQuery::UnrepairableMemory => flag(has_unrepairable_memory(gpu)),
        HealthQuery::SramThresholdExceeded => flag(is_past_sram_threshold(gpu)),
        HealthQuery::RecoveryAction => recovery_action(gpu).map(Value::text),
        HealthQuery::Temperature => temperature(gpu).ok().map(|degrees| Value::Integer(degrees.into())),
        HealthQuery::Slowdown => {
            let (_, bit) = SLOWDOWN_BITS.iter().find(|(slowdown, _)| *slowdown == key)?;
            Some(Value::Bool(slowdown_reasons(gpu).ok()? & bit != 0))
        }
    };
    value.map(Reading::Known)
}

/// Computes `NVML_STRUCT_VERSION(T, 1)` of `nvml.h`, which a call expects in the first field of its struct.
const fn first_version<T>() -> u32 {
    size_of::<T>() as u32 | 1 << 24
}

/// The state of the replacement of a GPU's faulty memory rows.
struct RowRemapping {
    is_pending: bool,
    has_failed: bool,
}

fn row_remapping(gpu: &Device<'_>) -> Result<RowRemapping, NvmlError> {
    let [mut corrected, mut uncorrected, mut pending, mut failed] = [0; 4];
    // SAFETY: all four pointers are to live integers.
    unsafe {
        nvml_call!(
            gpu,
            nvmlDeviceGetRemappedRows,
            &mut corrected,
            &mut uncorrected,
            &mut pending,
            &mut failed
        )
    }?;
    Ok(RowRemapping { is_pending: pending != 0, has_failed: failed != 0 })
}

fn repair_status(gpu: &Device<'_>) -> Result<sys::nvmlRepairStatus_v1_t, NvmlError> {
    let version = first_version::<sys::nvmlRepairStatus_v1_t>();
    let mut status = sys::nvmlRepairStatus_v1_t { version, bChannelRepairPending: 0, bTpcRepairPending: 0 };
    // SAFETY: the pointer is to a live struct of the type in `nvml.h`.
    unsafe { nvml_call!(gpu, nvmlDeviceGetRepairStatus, &mut status) }.map(|()| status)
}

/// Reads the flag for memory that cannot be repaired.
///
/// In `nvml.h` and driver 580 the struct is the flag alone; in nvidia-ml-py a version comes first. Both fit the buffer.
fn has_unrepairable_memory(gpu: &Device<'_>) -> Result<bool, NvmlError> {
    type Call = unsafe extern "C" fn(sys::nvmlDevice_t, *mut [u32; 2]) -> sys::nvmlReturn_t;
    let version = first_version::<[u32; 2]>();
    let mut words = [version, 0];
    // SAFETY: the type is that of `nvml.h`, and the pointer is to enough live memory for either struct.
    unsafe {
        let call = gpu.nvml().lib().__library.get::<Call>(b"nvmlDeviceGetUnrepairableMemoryFlag_v1\0")?;
        nvml_try(call(gpu.handle(), &mut words))?;
    }
    // If the first word still holds the version, the flag is in the second.
    let [first, second] = words;
    let flag = if first == version { second } else { first };
    Ok(flag != 0)
}

fn is_past_sram_threshold(gpu: &Device<'_>) -> Result<bool, NvmlError> {
    // SAFETY: all zeros is a valid value of this plain C struct, which outlives the call.
    unsafe {
        let mut status: sys::nvmlEccSramErrorStatus_v1_t = std::mem::zeroed();
        status.version = first_version::<sys::nvmlEccSramErrorStatus_v1_t>();
        nvml_call!(gpu, nvmlDeviceGetSramEccErrorStatus, &mut status).map(|()| status.bThresholdExceeded != 0)
    }
}

/// Reads one of NVML's numbered fields that holds a small number.
///
/// The value is a C union. On a little-endian machine, a small number reads the same as a `u32`
/// whichever integer member the driver wrote.
fn read_field(gpu: &Device<'_>, id: u32) -> Result<u32, NvmlError> {
    // SAFETY: all zeros is a valid value of this plain C struct and of each member of its union.
    unsafe {
        let mut field: sys::nvmlFieldValue_t = std::mem::zeroed();
        field.fieldId = id;
        nvml_call!(gpu, nvmlDeviceGetFieldValues, 1, &mut field)?;
        nvml_try(field.nvmlReturn).map(|()| field.value.uiVal)
    }
}

/// Reads what the driver asks for to clear a fault, as one of [`RECOVERY_ACTIONS`].
fn recovery_action(gpu: &Device<'_>) -> Option<&'static str> {
    if let Ok(action) = read_field(gpu, field_id::NVML_FI_DEV_GET_GPU_RECOVERY_ACTION) {
        return RECOVERY_ACTIONS.get(action as usize).or(RECOVERY_ACTIONS.last()).copied();
    }
    // An older driver may have the two fields that this one replaced. If it has neither, the need
    // for a reset shows when an ordinary call, here for the temperature, is refused.
    let needs_reset = read_field(gpu, field_id::NVML_FI_DEV_RESET_STATUS).ok().map(|flag| flag != 0);
    let needs_drain =
        read_field(gpu, field_id::NVML_FI_DEV_DRAIN_AND_RESET_STATUS).is_ok_and(|flag| flag != 0);
    if needs_reset == Some(true) || needs_drain || matches!(temperature(gpu), Err(NvmlError::ResetRequired)) {
        Some("reset")
    } else if needs_reset == Some(false) {
        Some("none")
    } else {
        None
    }
}

/// Reads the chip's temperature in degrees Celsius.
fn temperature(gpu: &Device<'_>) -> Result<u32, NvmlError> {
    let version = first_version::<sys::nvmlTemperature_v1_t>();
    let sensor = TemperatureSensor::Gpu;
    let mut reading = sys::nvmlTemperature_v1_t { version, sensorType: sensor.as_c(), temperature: -1 };
    // SAFETY: the pointer is to a live struct of the type in `nvml.h`.
    match unsafe { nvml_call!(gpu, nvmlDeviceGetTemperatureV, &mut reading) } {
        Ok(()) => u32::try_from(reading.temperature).map_err(|_| NvmlError::NoData),
        Err(NvmlError::ResetRequired) => Err(NvmlError::ResetRequired),
        // This falls back on the older call, which `nvml.h` deprecates.
        Err(_) => gpu.temperature(sensor),
    }
}

/// Reads the mask of the reasons for lower clocks. nvml-wrapper's own call refuses a bit that is newer than itself.
fn slowdown_reasons(gpu: &Device<'_>) -> Result<u64, NvmlError> {
    let mut mask = 0;
    // SAFETY: the pointer is to a live integer. The second call is the first one's older name.
    unsafe {
        nvml_call!(gpu, nvmlDeviceGetCurrentClocksEventReasons, &mut mask)
            .or_else(|_| nvml_call!(gpu, nvmlDeviceGetCurrentClocksThrottleReasons, &mut mask))
    }
    .map(|()| mask)
}
