//! Works out markers such as `sys_platform == "linux" and python_version < "3.12"`, which say where a requirement applies.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;
#[cfg(not(target_family = "wasm"))]
use pep508_rs::{ExtraName, MarkerEnvironment, MarkerEnvironmentBuilder, MarkerTree};

use crate::packages::{Python, Requirement, WheelPlatform};

/// The most bytes that a marker may have. uv writes some thousands for a project with many conflicting extras.
const MOST_BYTES: usize = 1 << 16;

/// How deeply a marker's brackets may be nested.
const MOST_DEPTH: usize = 32;

/// A platform and a Python for which markers are worked out, with the extras that have been asked for.
#[cfg(not(target_family = "wasm"))]
pub(crate) struct Markers {
    environment: MarkerEnvironment,
    extras: Vec<ExtraName>,
    /// The markers that have been parsed. A lock file repeats a few of them hundreds of times.
    parsed: Rc<RefCell<HashMap<String, Option<MarkerTree>>>>,
    /// What each of them has come to here.
    answers: RefCell<HashMap<String, Option<bool>>>,
}

#[cfg(not(target_family = "wasm"))]
impl Markers {
    pub fn new(platform: WheelPlatform, python: Python) -> Self {
        Self {
            environment: environment_of(platform, python),
            extras: Vec::new(),
            parsed: Rc::default(),
            answers: RefCell::default(),
        }
    }

    /// Makes the evaluator for another platform and Python, which shares what this one has parsed.
    pub fn moved_to(&self, platform: WheelPlatform, python: Python) -> Self {
        Self {
            environment: environment_of(platform, python),
            extras: self.extras.clone(),
            parsed: Rc::clone(&self.parsed),
            answers: RefCell::default(),
        }
    }

    /// Makes `extra == "NAME"` hold for each of these names.
    pub fn with_extras(self, extras: &[String]) -> Self {
        Self {
            extras: extras.iter().filter_map(|extra| extra.parse().ok()).collect(),
            answers: RefCell::default(),
            ..self
        }
    }

    /// Tells whether a marker holds. It gives `None` for a text that is no marker.
    pub fn holds(&self, marker: &str) -> Option<bool> {
        if let Some(answer) = self.answers.borrow().get(marker) {
            return *answer;
        }
        let mut parsed = self.parsed.borrow_mut();
        let tree = parsed.entry(marker.to_owned()).or_insert_with(|| parse(marker));
        let answer = tree.as_ref().map(|tree| tree.evaluate(&self.environment, &self.extras));
        self.answers.borrow_mut().insert(marker.to_owned(), answer);
        answer
    }
}

#[cfg(not(target_family = "wasm"))]
fn parse(marker: &str) -> Option<MarkerTree> {
    let mut depth = 0_usize;
    let is_too_deep = marker.bytes().any(|byte| {
        depth = (depth + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
        depth > MOST_DEPTH
    });
    if is_too_deep || marker.len() > MOST_BYTES || !Requirement::is_safe_to_parse(marker) {
        return None;
    }
    marker.parse().ok()
}

/// Gives the values that markers compare with. The Python is taken to be a late patch of its release.
#[cfg(not(target_family = "wasm"))]
fn environment_of(platform: WheelPlatform, python: Python) -> MarkerEnvironment {
    let (os_name, sys_platform, platform_system, platform_machine) = match platform {
        WheelPlatform::Windows => ("nt", "win32", "Windows", "AMD64"),
        _ => ("posix", "linux", "Linux", platform.arch()),
    };
    let (release, patch) = (format!("3.{}", python.minor), format!("3.{}.99", python.minor));
    let values = MarkerEnvironmentBuilder {
        implementation_name: "cpython",
        implementation_version: &patch,
        os_name,
        platform_machine,
        platform_python_implementation: "CPython",
        platform_release: "",
        platform_system,
        platform_version: "",
        python_full_version: &patch,
        python_version: &release,
        sys_platform,
    };
    values.try_into().expect("the versions are plain numbers")
}

/// The page reads no environment, so it does without the parser of markers and the Unicode tables that come with that.
#[cfg(target_family = "wasm")]
pub(crate) struct Markers;

#[cfg(target_family = "wasm")]
impl Markers {
    pub fn new(_: WheelPlatform, _: Python) -> Self {
        Self
    }

    pub fn holds(&self, _: &str) -> Option<bool> {
        None
    }
}
