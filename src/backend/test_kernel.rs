//! The kernels that `--verify` runs, and the answer that each must give.

use serde::{Deserialize, Serialize};

use crate::model::KernelTest;

/// Every test kernel writes [`expected`] of its index to each of this many words.
pub(crate) const WORDS: usize = 64;

/// What went wrong, or else what the right answer leaves untested, if anything.
pub(crate) type Tested = Result<Option<&'static str>, String>;

pub(crate) struct TestKernel {
    /// Completes "running ...".
    pub title: &'static str,
    /// The facts or extensions that it puts to the test; the first is a bool fact.
    pub claims: &'static [&'static str],
    /// In a child process.
    pub run: fn(&DevicePlace) -> Tested,
}

impl TestKernel {
    /// Its record until it has finished.
    pub fn pending(&self) -> KernelTest {
        let claims = self.claims.iter().map(|claim| (*claim).to_owned()).collect();
        KernelTest { claims, passed: None, detail: format!("running {}", self.title) }
    }

    pub fn test(&self, place: &DevicePlace) -> KernelTest {
        let (mut test, result) = (self.pending(), (self.run)(place));
        test.passed = Some(result.is_ok());
        test.detail += &match result {
            Ok(None) => " gave the right answer".to_owned(),
            Ok(Some(limit)) => format!(" gave the right answer; {limit}"),
            Err(error) => format!(" failed: {}", error.trim()),
        };
        test
    }
}

/// A device by its position, so that a new process can find it again.
#[derive(Serialize, Deserialize)]
pub(crate) struct DevicePlace {
    pub platform: usize,
    pub device: usize,
    pub name: Option<String>,
}

impl DevicePlace {
    /// `found` is the name of the device that is there now.
    pub fn check_name(&self, found: Option<&str>) -> Result<(), String> {
        match &self.name {
            Some(name) if Some(name.as_str()) != found.map(str::trim) => {
                Err("the list of devices has changed".to_owned())
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn expected(index: usize) -> u32 {
    (index * index + 7) as u32
}

pub(crate) fn check_words(words: &[u32; WORDS]) -> Result<(), String> {
    match (0..WORDS).find(|index| words[*index] != expected(*index)) {
        Some(index) => {
            Err(format!("wrong answer: word {index} is {}, not {}", words[index], expected(index)))
        }
        None => Ok(()),
    }
}
