//! Finds the lines that count wherever they stand: the loader's errors, and the devices in a program's log.

use super::collector::Run;
use crate::backend::vulkan::evidence::MOST_MESSAGES;
use crate::backend::vulkan::facts::DEVICE;
use crate::backend::vulkan::registry::REGISTRY;
use crate::model::{DriverError, Facts, Status, Value};
use crate::paste::programs::{self, Api, LoggedDevice};
use crate::paste::{Lines, ReportError, values, within_report_limit};

/// Gives a run for each failed call, each message of the loader and each logged list of devices.
pub(super) fn find(text: &str) -> Result<Lines, ReportError> {
    // Most texts are of other backends, and need none of the patterns compiled. `ulkan` finds `Vulkan` and `vulkan`.
    if !["ulkan", "vkCreate", "vkEnumerate", "[Loader Message]"].iter().any(|word| text.contains(word)) {
        return Ok(Vec::new());
    }
    let mut runs = failed_calls(text)?;
    // A program that works prints such messages too, so alone they are no report.
    if !runs.is_empty() || text.contains("apiVersion") {
        let messages = regex!(
            r"ERROR: \[Loader Message\] Code [0-9]+ : ([^\n]{1,400})|(The NVIDIA driver was unable to open '[^'\n]+')"
        );
        runs.extend(messages.captures_iter(text).take(MOST_MESSAGES).filter_map(|found| {
            let message = found.get(1).or(found.get(2))?;
            Some((message.start(), Run { messages: vec![message.as_str().to_owned()], ..Run::default() }))
        }));
    }
    for log in programs::device_logs(text, Api::Vulkan)? {
        runs.push((log.at, Run::partial(log.devices.iter().map(device_facts).collect())));
    }
    Ok(runs.into_iter().map(|(at, run)| (at, Box::new(run) as _)).collect())
}

/// Finds `vkCreateInstance failed with ERROR_INCOMPATIBLE_DRIVER` and the like, each with its position.
fn failed_calls(text: &str) -> Result<Vec<(usize, Run)>, ReportError> {
    let patterns = regex!(concat!(
        r"(vkCreateInstance|vkEnumeratePhysicalDevices|vkCreateDevice) failed with (?:VK_)?(ERROR_[A-Z_]+)",
        r"|vulkaninfo\.[ch]p*:[0-9]+: ?failed with (?:VK_)?(ERROR_[A-Z_]+)",
        r"|(vkCreateInstance: Found no drivers|Cannot create Vulkan instance|Failed to detect any valid GPUs)",
    ));
    let mut runs = Vec::new();
    for found in patterns.captures_iter(text) {
        let error = match found.get(2).or(found.get(3)).map(|name| name.as_str()) {
            Some(name) => named_error(found.get(1).map(|call| call.as_str()), name),
            None => (Status::Absent, DriverError::message(&found[4])),
        };
        runs.push((found.get_match().start(), Run { error: Some(error), ..Run::default() }));
        within_report_limit(runs.len())?;
    }
    Ok(runs)
}

/// Describes the failure of `call` with the `VkResult` of this name. Two results mean that Vulkan is absent.
fn named_error(call: Option<&str>, name: &str) -> (Status, DriverError) {
    let code = REGISTRY.enumeration("VkResult").value(name).and_then(|result| result.number.try_into().ok());
    let is_absent = name == "ERROR_INCOMPATIBLE_DRIVER"
        || (name == "ERROR_INITIALIZATION_FAILED" && call == Some("vkEnumeratePhysicalDevices"));
    let error = DriverError { call: call.map(str::to_owned), code, message: format!("VK_{name}") };
    (if is_absent { Status::Absent } else { Status::Error }, error)
}

/// Makes the facts of a device that ggml logged. What its figures mean depends on the driver, so a line that does
/// not name one gives only the device's name.
fn device_facts(device: &LoggedDevice) -> Facts {
    let mut facts = Facts::new(&DEVICE);
    facts.set("name", Value::text(&device.name));
    let driver = device.driver_name.as_str();
    if driver.is_empty() {
        return facts;
    }
    facts.set("driver_name", Value::text(driver));
    let is_amd = driver == "radv" || driver.starts_with("AMD");
    if device.is_integrated == Some(true) {
        facts.set("type", Value::text("integrated"));
    } else if driver == "llvmpipe" || driver.starts_with("SwiftShader") {
        facts.set("type", Value::text("cpu"));
    } else if is_amd || driver.starts_with("Intel") || matches!(driver, "NVIDIA" | "NVK") {
        facts.set("type", Value::text("discrete"));
        facts.mark_inferred(DEVICE.row("type"));
    }
    values::set_stated(
        &mut facts,
        [
            // On AMD's GPUs it prints the size that it will ask for.
            ("subgroup_size", device.warp_size.filter(|_| !is_amd).map(Value::Integer)),
            ("max_compute_shared_memory_size", device.shared_memory.map(Value::Integer)),
        ],
    );
    facts
}
