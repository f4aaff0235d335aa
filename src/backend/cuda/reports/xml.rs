//! Reads `nvidia-smi -q -x`. The document is streamed from its root element, so one that is cut gives
//! what it has, and no entity or DTD is ever read.
//!
//! ```text
//! <nvidia_smi_log>
//!     <gpu id="00000000:00:04.0">
//!         <product_name>Tesla T4</product_name>
//! ```

use std::collections::HashMap;
use std::sync::LazyLock;

use quick_xml::Reader;
use quick_xml::events::Event;

use super::gpu::{Gpu, Instance};
use super::listing::{Listing, Source};
use super::{health, smi};
use crate::backend::cuda::facts::{DEVICE, PLATFORM, SMI_XML};
use crate::model::{Fact, Value};
use crate::paste::{
    ReportError, ReportText, Shape, UnrecognizedLines, labelled, values, within_device_limit,
};

pub(super) const SHAPE: Shape = Shape {
    unrecognized: UnrecognizedLines::SkipLogs,
    resumes: true,
    ..Shape::of(|line| line.contains(['<', '>']) || !line.contains(' '))
};

/// The longest path of elements that is followed, several times that of nvidia-smi. It bounds the depth too.
const LONGEST_PATH: usize = 1024;

/// The facts by the paths of their elements, such as `fb_memory_usage/total`.
type Paths = HashMap<&'static str, &'static Fact>;
static PLATFORM_PATHS: LazyLock<Paths> = LazyLock::new(|| labelled(&PLATFORM, SMI_XML).collect());
static DEVICE_PATHS: LazyLock<Paths> = LazyLock::new(|| labelled(&DEVICE, SMI_XML).collect());

/// Lists the GPUs of one document. After a gap, reading goes on at the next GPU.
pub(crate) fn read(report: ReportText<'_>) -> Result<Listing, ReportError> {
    let mut document = Document { listing: Listing::new(Source::Nvml), counters: Vec::new(), processes: 0 };
    let mut is_whole = false;
    for (number, stretch) in report.stretches().enumerate() {
        // After a gap, only the start of a GPU shows whose elements follow.
        is_whole = match stretch.text.find("<gpu id") {
            _ if number == 0 => document.read(stretch.text)?,
            Some(start) => document.read(&format!("<nvidia_smi_log>{}", &stretch.text[start..]))?,
            None => continue,
        };
        if is_whole {
            break;
        }
    }
    Ok(document.listing.closed(is_whole))
}

/// Returns a path without its root element: `gpu/uuid` for `/nvidia_smi_log/gpu/uuid`.
fn below_root(path: &str) -> &str {
    path.strip_prefix("/nvidia_smi_log/").unwrap_or_default()
}

/// What has been read of the document so far.
struct Document {
    listing: Listing,
    /// The current GPU's counters of uncorrected errors.
    counters: Vec<String>,
    /// The current GPU's compute processes so far.
    processes: u64,
}

impl Document {
    /// Reads a stretch that starts with the root element, and returns whether the root's end was reached.
    fn read(&mut self, xml: &str) -> Result<bool, ReportError> {
        let earlier_gpus = self.listing.gpus.len();
        let mut reader = Reader::from_str(xml);
        // Process names are not escaped.
        reader.config_mut().allow_dangling_amp = true;
        let (mut path, mut text) = (String::new(), String::new());
        let is_whole = loop {
            match reader.read_event() {
                Ok(Event::Start(element)) if path.len() < LONGEST_PATH => {
                    path.extend(["/", element.name().into_inner()]);
                    text.clear();
                    self.start(below_root(&path))?;
                }
                Ok(Event::Text(piece)) => text.push_str(&piece),
                // Left as it is written, so that no number comes of it.
                Ok(Event::GeneralRef(name)) => text.extend(["&", &name, ";"]),
                Ok(Event::End(_)) => {
                    // A wrapped value is unusable, since the line break may or may not have replaced a space. The
                    // brackets make it parse as one of nvidia-smi's errors, which leaves the fact unknown.
                    let value = if text.trim().contains('\n') { "[wrapped]" } else { text.trim() };
                    self.end(below_root(&path), value);
                    text.clear();
                    path.truncate(path.rfind('/').unwrap_or(0));
                    if path.is_empty() {
                        break true;
                    }
                }
                Ok(Event::Start(_) | Event::Eof) | Err(_) => break false,
                Ok(_) => {}
            }
        };

        let listing = &mut self.listing;
        if !smi::may_have_mig(&listing.platform) {
            for gpu in &mut listing.gpus[earlier_gpus..] {
                gpu.facts.set("mig", Value::Bool(false));
            }
        }
        // A GPU that is cut before its MIG mode and memory may offer no device at all.
        if !is_whole && listing.gpus.len() > earlier_gpus {
            listing
                .gpus
                .pop_if(|last| smi::may_offer_nothing(&last.facts) && last.facts.is_unknown("memory"));
        }
        Ok(is_whole)
    }

    /// Handles the start of the element at `path`, which may begin a GPU or an instance.
    fn start(&mut self, path: &str) -> Result<(), ReportError> {
        match (path, self.listing.gpus.last_mut()) {
            ("gpu/mig_devices/mig_device", Some(gpu)) => {
                gpu.facts.set("mig", Value::Bool(true));
                gpu.instances.push(Instance::new());
                within_device_limit(gpu.instances.len())
            }
            ("gpu", _) => {
                self.listing.gpus.push(Gpu::new(None));
                (self.counters, self.processes) = (Vec::new(), 0);
                within_device_limit(self.listing.gpus.len())
            }
            _ => Ok(()),
        }
    }

    /// Handles the end of the element at `path`, whose content is `text`.
    fn end(&mut self, path: &str, text: &str) {
        let Some((path, gpu)) = path.strip_prefix("gpu/").zip(self.listing.gpus.last_mut()) else {
            if let Some(fact) = PLATFORM_PATHS.get(path) {
                smi::record(&mut self.listing.platform, fact, text);
            } else if path == "attached_gpus" {
                self.listing.count = values::count(text);
            }
            return;
        };
        health::record_reset_request(&mut gpu.facts, text);
        if let Some((path, instance)) =
            path.strip_prefix("mig_devices/mig_device/").zip(gpu.instances.last_mut())
        {
            if path.ends_with("/multiprocessor_count") {
                smi::record_key(&mut instance.facts, "multiprocessors", text);
            } else if path == "gpu_instance_id" {
                instance.gpu_instance = values::count(text);
            } else if let Some(fact) = DEVICE_PATHS.get(path.trim_start_matches("shared_")) {
                smi::record(&mut instance.facts, fact, text);
            }
            return;
        }
        match (DEVICE_PATHS.get(path), path.strip_prefix("ecc_errors/volatile/")) {
            (Some(fact), _) if fact.key == "uncorrected_errors" => {
                smi::record_uncorrected(&mut gpu.facts, self.counters.iter().map(String::as_str));
                self.counters.clear();
            }
            (Some(fact), _) if fact.key == "processes" && text.is_empty() => {
                gpu.facts.insert(fact, Value::Integer(self.processes));
            }
            (Some(fact), _) => smi::record(&mut gpu.facts, fact, text),
            (_, Some(counter)) if counter == "double_bit/total" || counter.contains("ram_uncorrectable") => {
                self.counters.push(text.to_owned());
            }
            _ if path == "processes/process_info/type" && smi::computes(text) => self.processes += 1,
            _ if path == "mig_devices" => gpu.instances_complete = true,
            _ => {}
        }
    }
}
