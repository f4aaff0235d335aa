//! Spells the commands of pip, uv and conda.

use crate::text::{Shell, ShellCommand};

/// The tools that change one environment.
#[derive(Clone, Debug)]
pub(crate) struct Installer {
    pub tool: PipTool,
    /// The path of the environment's interpreter. Without one, the tool takes the active environment.
    pub python: Option<String>,
    /// The tool for conda's packages, if it is a conda environment.
    pub conda: Option<Conda>,
}

/// A tool that installs wheels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PipTool {
    Pip,
    Uv,
}

/// A conda environment, and the program that manages it.
#[derive(Clone, Debug)]
pub(crate) struct Conda {
    /// `conda`, `mamba` or `micromamba`.
    pub program: &'static str,
    pub prefix: String,
    /// The installed packages that hold a package to its build for CPUs, such as `pytorch-cpu`.
    pub cpu_selectors: Vec<String>,
}

impl Installer {
    /// The pip of whichever environment is active when a command is run.
    pub const ACTIVE: Self = Self { tool: PipTool::Pip, python: None, conda: None };

    /// Builds the command that installs wheels. The `arguments` are options and requirements.
    pub fn install(&self, arguments: &[&str]) -> ShellCommand {
        self.pip("install", arguments)
    }

    /// Builds the command that installs `requirements`, for which PyPI is not enough if there are `indexes`.
    pub fn install_from(&self, indexes: &[&str], requirements: &[&str]) -> ShellCommand {
        let mut arguments: Vec<&str> =
            indexes.iter().flat_map(|index| ["--extra-index-url", index]).collect();
        // uv takes each package from the first index that has its name, and PyTorch's has old copies of many. The
        // packages that are not PyTorch's own may need later ones.
        let is_from_pypi = |requirement: &&str| !requirement.contains('+');
        if self.tool == PipTool::Uv && !indexes.is_empty() && requirements.iter().any(is_from_pypi) {
            arguments.extend(["--index-strategy", "unsafe-best-match"]);
        }
        self.install(&[&arguments, requirements].concat())
    }

    pub fn uninstall(&self, names: &[&str]) -> ShellCommand {
        let options: &[&str] = if self.tool == PipTool::Pip { &["-y"] } else { &[] };
        self.pip("uninstall", &[options, names].concat())
    }

    fn pip(&self, action: &str, arguments: &[&str]) -> ShellCommand {
        let start = match (self.tool, self.python.as_deref()) {
            (PipTool::Pip, Some(python)) => vec![python, "-m", "pip", action],
            (PipTool::Pip, None) => vec!["pip", action],
            (PipTool::Uv, Some(python)) => vec!["uv", "pip", action, "--python", python],
            (PipTool::Uv, None) => vec!["uv", "pip", action],
        };
        Shell::LOCAL.command([&start, arguments].concat())
    }
}

impl Conda {
    /// Builds the command that installs packages from conda-forge. The `arguments` are options and specifications.
    pub fn install(&self, arguments: &[&str]) -> ShellCommand {
        let start = [self.program, "install", "-p", &self.prefix, "-y", "-c", "conda-forge"];
        Shell::LOCAL.command([&start, arguments].concat())
    }

    /// Builds the command that removes packages, and leaves all others where they are.
    pub fn remove(&self, names: &[&str]) -> ShellCommand {
        let start = [self.program, "remove", "-p", &self.prefix, "-y", "--force"];
        Shell::LOCAL.command([&start, names].concat())
    }
}
