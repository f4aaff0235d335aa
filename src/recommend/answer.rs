//! A recommendation, as the Rust API and JSON have it.

use serde::Serialize;

use crate::eval::Outcome;

/// The answer of [`recommend`](crate::recommend).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Recommendation {
    /// Pass if there are builds for all the machines, fail if there are none, and unknown if that cannot be told.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// The builds: those of the packages that were asked for, and of the torch that they are compiled against.
    pub builds: Vec<RecommendedBuild>,
    /// What to give an installer, such as `torch==2.14.1+cu126`.
    pub requirements: Vec<String>,
    /// The indexes that the installer needs beside PyPI.
    pub indexes: Vec<String>,
    /// The versions of Python for which all the builds have wheels.
    pub pythons: Vec<String>,
    /// The lines that install them, to be run in order.
    pub commands: Vec<String>,
    /// The machine that is in the way, if there are no builds.
    pub machine: Option<String>,
    /// The codes of the [causes](crate::Cause) that keep the builds from running there, where they are of a known kind.
    pub causes: Vec<&'static str>,
    /// Sentences that say why there are no builds, or what else the user should know about them.
    pub remarks: Vec<String>,
}

/// One build of a [`Recommendation`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecommendedBuild {
    /// The package's name, such as `cupy`.
    pub package: &'static str,
    /// The name that this build is installed under, such as `cupy-cuda12x`.
    pub distribution: &'static str,
    /// Its version, such as `2.14.1+cu126`.
    pub version: &'static str,
    /// Its API and toolkit, such as `CUDA 12.6`.
    pub built_for: String,
    /// The address of its index, unless that is PyPI.
    pub index: Option<&'static str>,
}

impl Recommendation {
    /// Writes it as a requirements file, which pip, uv and `check --lock` read.
    pub fn requirements_file(&self) -> String {
        let indexes = self.indexes.iter().map(|index| format!("--extra-index-url {index}\n"));
        indexes.chain(self.requirements.iter().map(|requirement| format!("{requirement}\n"))).collect()
    }

    /// Makes the answer that has no builds.
    pub(crate) fn none(outcome: Outcome, machine: Option<&str>, remarks: Vec<String>) -> Self {
        let machine = machine.map(str::to_owned);
        let [requirements, indexes, pythons, commands] = Default::default();
        Self {
            outcome,
            builds: Vec::new(),
            requirements,
            indexes,
            pythons,
            commands,
            machine,
            causes: Vec::new(),
            remarks,
        }
    }
}
