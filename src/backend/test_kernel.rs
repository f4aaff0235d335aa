//! The kernels that `--verify` runs to see that a device really computes, and the answer that each must give.

use serde::{Deserialize, Serialize};

use crate::model::KernelTest;

/// The length of a test kernel's buffer. The kernel writes to each word the [`expected`] value for its index.
pub(crate) const WORDS: usize = 64;

/// The result of running a test kernel. An error says what went wrong, and a success may say what was left untested.
pub(crate) type Tested = Result<Option<&'static str>, String>;

/// A small kernel that shows whether a device can do what it claims.
pub(crate) struct TestKernel {
    /// The words that complete "running ...".
    pub title: &'static str,
    /// The facts or extensions that the kernel puts to the test. The first is a bool fact.
    pub claims: &'static [&'static str],
    /// Runs the kernel and checks its answer. It is called only in a child process.
    pub run: fn(&DevicePlace) -> Tested,
}

impl TestKernel {
    /// Makes the record that is reported if the kernel never finishes.
    pub fn pending(&self) -> KernelTest {
        let claims = self.claims.iter().map(|claim| (*claim).to_owned()).collect();
        KernelTest { claims, passed: None, detail: format!("running {}", self.title) }
    }

    /// Runs the kernel on a device, and records how that went.
    pub fn test(&self, place: &DevicePlace) -> KernelTest {
        let result = (self.run)(place);
        let mut test = self.pending();
        test.passed = Some(result.is_ok());
        test.detail += &match result {
            Ok(None) => " gave the right answer".to_owned(),
            Ok(Some(untested)) => format!(" gave the right answer; {untested}"),
            Err(error) => format!(" failed: {}", error.trim()),
        };
        test
    }
}

/// The position of a device in its driver's lists, by which a new process can find it again.
#[derive(Serialize, Deserialize)]
pub(crate) struct DevicePlace {
    pub platform: usize,
    pub device: usize,
    /// The name that the device had when it was probed.
    pub name: Option<String>,
}

impl DevicePlace {
    /// Checks that the device which is now at this position, and is called `found`, is still the same.
    pub fn check_name(&self, found: Option<&str>) -> Result<(), String> {
        match &self.name {
            Some(name) if Some(name.as_str()) != found.map(str::trim) => {
                Err("the list of devices has changed".to_owned())
            }
            _ => Ok(()),
        }
    }
}

/// Returns the value that a test kernel must write to the word at `index`.
pub(crate) fn expected(index: usize) -> u32 {
    (index * index + 7) as u32
}

/// Checks the buffer that a test kernel has filled.
pub(crate) fn check_words(words: &[u32; WORDS]) -> Result<(), String> {
    match (0..WORDS).find(|index| words[*index] != expected(*index)) {
        Some(index) => {
            Err(format!("wrong answer: word {index} is {}, not {}", words[index], expected(index)))
        }
        None => Ok(()),
    }
}
