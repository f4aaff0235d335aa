//! Judging pasted text.

use std::fs;

use serde_json::Value;

use super::{Run, Sandbox, fixture};

pub const TWO_GPUS: &str = "[cuda]\nmin_count = 2";
pub const EVERY_20_GIB: &str = "[cuda]\nevery = true\ndevice.memory = '>= 20 GiB'";
pub const EVERY_10_GIB: &str = "[cuda]\nevery = true\ndevice.memory = '>= 10 GiB'";

pub fn pasted(name: &str) -> String {
    fs::read_to_string(fixture(&format!("reports/{name}"))).unwrap()
}

/// `check` of a profile's text on a pasted one.
pub fn judge_text(profile: &str, text: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("profile.toml", profile);
    sandbox.run_with_input(&["check", "profile.toml", "--from", "-"], text.as_bytes())
}

pub fn machines_in(text: &str) -> Vec<Value> {
    let run = Sandbox::new().run_with_input(&["snapshot", "--from", "-"], text.as_bytes());
    serde_json::Deserializer::from_str(&run.exits(0).stdout).into_iter().map(Result::unwrap).collect()
}

pub fn only_machine(text: &str) -> Value {
    let mut machines = machines_in(text);
    assert_eq!(machines.len(), 1, "{machines:?}");
    machines.remove(0)
}

/// The values of `keys` for each device of a backend.
pub fn devices(machine: &Value, backend: &str, keys: &[&str]) -> Value {
    let platforms = machine["backends"][backend]["platforms"].as_array().into_iter().flatten();
    let devices = platforms.flat_map(|platform| platform["devices"].as_array().unwrap());
    devices.map(|device| Value::from_iter(keys.iter().map(|key| device["facts"][key].clone()))).collect()
}

/// `text` with `mark` in place of all from `from` up to the `to` after it.
pub fn cut(text: &str, from: &str, to: &str, mark: &str) -> String {
    let start = text.find(from).unwrap();
    let end = start + from.len() + text[start + from.len()..].find(to).unwrap();
    [&text[..start], mark, &text[end..]].concat()
}
