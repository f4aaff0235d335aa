//! Pins each model of device by itself, where the machines have several.
//!
//! A display card shares almost no value with the GPUs beside it, and would otherwise leave them unpinned.
//! So a fact in which the models differ gets a rule for each:
//!
//! ```toml
//! [[cuda.rule]]
//! id = "cuda.device.pcie_width"
//! when.device.name = "NVIDIA H200"
//! require.device.pcie_width = ">= 16"
//! ```

use super::pin::{Pin, PinLine, Pins, quote_as_constraint};
use crate::model::{Fact, Facts, Table};
use crate::text::Glob;

/// The most GPU models that get rules of their own. If there are more, none does, so that the profile stays readable.
const MOST_MODELS: usize = 16;

/// The pins of each model. It holds `None` if there are too many models, or a device states no name.
#[derive(Clone)]
pub(super) struct ModelPins(Option<Vec<Model>>);

/// The devices that have one name.
#[derive(Clone)]
struct Model {
    /// The name as a profile matches it. Names that a profile cannot tell apart are one model's.
    pattern: Glob,
    /// The name as a TOML string, if a rule can pick out just this model with it.
    quoted_name: Option<String>,
    pins: Pins,
}

impl Model {
    /// Returns `None` if the device states no name.
    fn of(table: &'static Table, device: &Facts) -> Option<Self> {
        let (name_fact, name) = (table.find("name")?, device.text("name")?);
        let quoted_name =
            quote_as_constraint(name_fact, device.reading(name_fact)?).filter(|_| !name.contains('*'));
        // Memory is pinned for each model too, because the bound in the device's section is only the smallest model's.
        let is_pinned = |fact: &&Fact| fact.key != "name" && (fact.pinned || fact.key == "memory");
        let pins = Pins::of_facts(table.facts.iter().filter(is_pinned), [device].into_iter());
        Some(Self { pattern: Glob::new(name), quoted_name, pins })
    }
}

impl ModelPins {
    pub fn of<'a>(table: &'static Table, devices: impl Iterator<Item = &'a Facts>) -> Self {
        let of_device = |device| Self(Model::of(table, device).map(|model| vec![model]));
        devices.map(of_device).reduce(Self::join).unwrap_or(Self(None))
    }

    /// Adds the models of `other`. A model that is in both keeps only the values that are the same in both.
    pub fn join(self, other: Self) -> Self {
        let (Some(mut models), Some(other_models)) = (self.0, other.0) else { return Self(None) };
        for model in other_models {
            match models.iter_mut().find(|known| known.pattern == model.pattern) {
                Some(known) => known.pins = known.pins.clone().join(model.pins),
                None => models.push(model),
            }
        }
        Self((models.len() <= MOST_MODELS).then_some(models))
    }

    /// The models, if there are several and they can be told apart.
    fn several_models(&self) -> Option<&[Model]> {
        self.0.as_deref().filter(|models| models.len() > 1)
    }

    /// Writes the entries of the device's section. `device_pins` is what all the devices share.
    ///
    /// If each of several models has rules, these are only the facts in which all agree, and the list of their names.
    pub fn shared_entries(&self, device_pins: &Pins) -> String {
        let names: Option<Vec<&str>> = self
            .several_models()
            .and_then(|models| models.iter().map(|model| model.quoted_name.as_deref()).collect());
        let Some(names) = names else { return device_pins.to_toml() };
        let agreed = device_pins.iter().filter(|pin| device_pins.shared_reading(pin.fact.key).is_some());
        let entries: String = agreed.map(Pin::to_toml).collect();
        format!("{entries}name = {{ one_of = [{}] }}\n", names.join(", "))
    }

    /// Writes each model's rules for the facts in which the devices do not all agree. One model needs none.
    pub fn rules(&self, backend_key: &str, device_pins: &Pins) -> String {
        let Some(models) = self.several_models() else { return String::new() };
        let mut text =
            "\n# Each model has its own figures. How many a machine has of each is not pinned.".to_owned();
        for Model { quoted_name, pins, .. } in models {
            let Some(name) = quoted_name else { continue };
            for pin in pins.iter().filter(|pin| device_pins.shared_reading(pin.fact.key).is_none()) {
                text += &match pin.line() {
                    Some(PinLine::Entry(entry)) => format!(
                        "\n[[{backend_key}.rule]]\nid = \"{backend_key}.device.{}\"\n\
                         when.device.name = {name}\nrequire.device.{entry}",
                        pin.fact.key
                    ),
                    Some(PinLine::Excuse(sentence)) => format!("\n# {name}: {sentence}\n"),
                    None => continue,
                };
            }
        }
        text
    }
}
