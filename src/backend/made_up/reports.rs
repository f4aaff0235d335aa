//! Reads the output of `abacus-info`.

use super::facts::{DEVICE, INFO, KEY, PLATFORM};
use crate::model::{Device, Facts, Inventory, Platform, Status, Value};
use crate::paste::{
    Collector, Colon, Dictionary, Opening, ReportError, ReportReader, ReportText, Reports, Shape, ToolOutput,
    VariableSettings, outputs, values,
};

pub(super) const REPORTS: Reports = Reports {
    tools: "abacus-info",
    readers: &[ReportReader {
        openings: &[Opening::Once(|| regex!("abacus-info\n"))],
        shape: Shape::of(|line| line.starts_with("Frame: ")),
        read: |report, _| Ok(outputs([read(report)])),
    }],
    collector: || Box::<Frames>::default(),
    ..Reports::NONE
};

/// The abacus frames that one run lists. A later run that lists the same replaces it.
#[derive(Default)]
struct Frames {
    devices: Vec<Device>,
    is_cut: bool,
}

fn read(report: ReportText<'_>) -> Frames {
    let mut frames = Vec::new();
    for field in Dictionary::new(INFO, [&PLATFORM, &DEVICE], &[], Colon::Required(&[])).fields(report) {
        let (fact, text) = (field.label.facts[0], field.value.trim_end_matches(','));
        if field.states("name") {
            frames.push(Device::new(Facts::new(&DEVICE)));
        }
        if let Some(frame) = frames.last_mut() {
            let value = values::plain(fact, &[], text).unwrap_or_else(|| Value::text(text));
            frame.facts.insert(fact, value);
        }
    }
    Frames { devices: frames, is_cut: false }
}

impl ToolOutput for Frames {
    fn has_devices(&self) -> bool {
        !self.devices.is_empty()
    }

    fn is_complete(&self) -> bool {
        !self.is_cut
    }

    fn mark_incomplete(&mut self) {
        self.is_cut = true;
    }
}

impl Collector for Frames {
    type Output = Self;

    fn admits(&self, new: &Self) -> bool {
        self.devices == new.devices
    }

    fn add(&mut self, new: Self) -> Result<(), ReportError> {
        *self = new;
        Ok(())
    }

    fn into_inventory(self, _: &VariableSettings<'_>, _: &mut Vec<String>) -> Option<Inventory> {
        let platform = Platform {
            devices: self.devices,
            complete: !self.is_cut,
            ..Platform::new(Facts::new(&PLATFORM))
        };
        Some(Inventory { platforms: vec![platform], ..Inventory::new(KEY, Status::Ok) })
    }
}
