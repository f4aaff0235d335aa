//! Lines that count wherever they stand: the loader's errors, and llama.cpp's list of devices.

use std::collections::BTreeMap;

use regex::Captures;

use super::collector::Run;
use crate::backend::vulkan::evidence::MOST_MESSAGES;
use crate::backend::vulkan::facts::DEVICE;
use crate::backend::vulkan::registry::REGISTRY;
use crate::model::{DriverError, Facts, Status, Value};
use crate::paste::{Lines, ReportError, marks, within_device_limit, within_report_limit};

pub(super) fn find(text: &str) -> Result<Lines, ReportError> {
    // Most texts are of other backends, and need none of the patterns compiled.
    if !["ulkan", "vkCreate", "vkEnumerate", "[Loader Message]"].iter().any(|word| text.contains(word)) {
        return Ok(Vec::new());
    }
    let mut runs = errors(text)?;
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
    runs.extend(ggml(text)?);
    Ok(runs.into_iter().map(|(at, run)| (at, Box::new(run) as _)).collect())
}

fn errors(text: &str) -> Result<Vec<(usize, Run)>, ReportError> {
    let patterns = regex!(concat!(
        r"(vkCreateInstance|vkEnumeratePhysicalDevices|vkCreateDevice) failed with (?:VK_)?(ERROR_[A-Z_]+)",
        r"|vulkaninfo\.[ch]p*:[0-9]+: ?failed with (?:VK_)?(ERROR_[A-Z_]+)",
        r"|(vkCreateInstance: Found no drivers|Cannot create Vulkan instance|Failed to detect any valid GPUs)",
    ));
    let mut runs = Vec::new();
    for found in patterns.captures_iter(text) {
        let error = match found.get(2).or(found.get(3)).map(|name| name.as_str()) {
            Some(name) => {
                let call = found.get(1).map(|call| call.as_str().to_owned());
                let code =
                    REGISTRY.enumeration("VkResult").value(name).and_then(|own| own.number.try_into().ok());
                let is_absent = name == "ERROR_INCOMPATIBLE_DRIVER"
                    || (name == "ERROR_INITIALIZATION_FAILED"
                        && call.as_deref() == Some("vkEnumeratePhysicalDevices"));
                (
                    if is_absent { Status::Absent } else { Status::Error },
                    DriverError { call, code, message: format!("VK_{name}") },
                )
            }
            None => (Status::Absent, DriverError::message(&found[4])),
        };
        runs.push((found.get_match().start(), Run { error: Some(error), ..Run::default() }));
        within_report_limit(runs.len())?;
    }
    Ok(runs)
}

/// It lists only the devices that it accepts, so its list is never complete.
fn ggml(text: &str) -> Result<Vec<(usize, Run)>, ReportError> {
    let lines = regex!(concat!(
        r"ggml_vulkan: Found [0-9]+ Vulkan devices",
        r"|(?:ggml_vulkan: ([0-9]+) =|Vulkan([0-9]+):) ([^|\n]+?)(?: \(([^()|\n]+)\))? \| uma: ([01]) \|([^\n]*)",
        // Early versions name only the device that they use.
        r"|ggml_vulkan: Using ([^|\n]+) \| (?:uma|fp16): [01]",
    ));
    let mut lists: Vec<(usize, BTreeMap<String, Facts>)> = Vec::new();
    for found in lines.captures_iter(text) {
        let index = found.get(1).or(found.get(2)).or(found.get(7));
        if index.is_none() || lists.is_empty() {
            lists.push((found.get_match().start(), BTreeMap::new()));
            within_report_limit(lists.len())?;
        }
        let is_cut = marks::cut_mark(&found[0]).or_else(|| marks::ellipsis(&found[0])).is_some();
        if let (Some(index), Some((_, devices)), false) = (index, lists.last_mut(), is_cut) {
            devices.entry(format!("{:0>8}", index.as_str())).or_insert_with(|| ggml_device(&found));
            within_device_limit(devices.len())?;
        }
    }
    Ok(lists.into_iter().map(|(at, devices)| (at, Run::partial(devices.into_values().collect()))).collect())
}

fn ggml_device(found: &Captures<'_>) -> Facts {
    let mut facts = Facts::new(&DEVICE);
    facts.set("name", Value::text(found.get(7).map_or_else(|| &found[3], |name| name.as_str())));
    let Some(driver) = found.get(4).map(|own| own.as_str()) else { return facts };
    facts.set("driver_name", Value::text(driver));
    let is_amd = driver == "radv" || driver.starts_with("AMD");
    if &found[5] == "1" {
        facts.set("type", Value::text("integrated"));
    } else if driver == "llvmpipe" || driver.starts_with("SwiftShader") {
        facts.set("type", Value::text("cpu"));
    } else if is_amd || driver.starts_with("Intel") || matches!(driver, "NVIDIA" | "NVK") {
        facts.set("type", Value::text("discrete"));
        facts.mark_inferred(DEVICE.row("type"));
    }
    for pair in regex!(r"(warp size|shared memory): ([0-9]+) \|").captures_iter(&found[6]) {
        match (&pair[1], pair[2].parse()) {
            // On AMD's GPUs it prints the size that it will ask for.
            ("warp size", Ok(size)) if !is_amd => facts.set("subgroup_size", Value::Integer(size)),
            ("shared memory", Ok(size)) => facts.set("max_compute_shared_memory_size", Value::Integer(size)),
            _ => {}
        }
    }
    facts
}
