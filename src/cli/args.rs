//! The command line, as typed. Doc comments here are the help text.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum, ValueHint};

use crate::needs::LockTarget;
use crate::packages::Python;
use crate::render::Format;
use crate::text::hostlist;

/// Stands for `--nvidia-require` with no value.
pub(crate) const FROM_VARIABLES: &str = "NVIDIA_REQUIRE_*";

const EXIT_CODES: &str = "\
Exit codes:
  0  SUCCESS: the requirements are met
  1  FAILURE: they are not, or there is no driver or device
  2  bad usage, a bad profile or unreadable input
  3  UNKNOWN: a driver crashed or hung, or a report lacks a fact that decides";

const RUN_EXIT_CODES: &str = "\
Exits with the command's own status, or else:
  125  the gate stopped the launch, for whatever reason
  126  the command could not be started
  127  the command was not found";

/// Check a machine's OpenCL, CUDA, HIP and Vulkan devices against requirement profiles.
/// If a GPU program will not start, run `gpugate doctor` first
#[derive(Parser)]
#[command(name = "gpugate", version, after_help = EXIT_CODES, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// The longest wait for a driver; a whole probe ends within twice this
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s", value_parser = timeout)]
    pub timeout: Duration,
    /// Print no report and no progress, only errors
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// When to colour the output
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Start here: list the GPUs and drivers, and say what is wrong and how to fix it
    #[command(
        after_help = "Exits with 0 if a GPU is usable and nothing is wrong, with 1 if not, and with 3 if it cannot tell."
    )]
    Doctor(DoctorArgs),
    /// Judge this machine, or saved snapshots and pasted reports
    #[command(after_help = EXIT_CODES)]
    Check(CheckArgs),
    /// Check this machine, then start a command on the devices that pass
    #[command(after_help = RUN_EXIT_CODES)]
    Run(RunArgs),
    /// Print the first of several profiles that passes, on every machine if there are several
    #[command(
        after_help = "Exits with 1 if none passes and there is no --else, and with 3 if an earlier one is undecided."
    )]
    Pick(PickArgs),
    /// Print the newest builds of Python packages that run on this machine, or on a whole fleet
    #[command(
        after_help = "It installs nothing. Exits with 1 if no build will do, and with 3 if it cannot tell."
    )]
    Recommend(RecommendArgs),
    /// Write every fact of a machine as JSON
    Snapshot(SnapshotArgs),
    /// Show how machines differ, or what changed between snapshots of one; it needs no profile
    #[command(
        after_help = "Exits with 1 if machines differ, else with 3 if one cannot be read, else with 0."
    )]
    Diff(DiffArgs),
    /// Print the GPUs' compute capabilities or gfx targets as a build tool spells them
    Arch(ArchArgs),
    /// List the GPU code in a binary, wheel or folder, and what a program or a Python environment needs
    Inspect(InspectArgs),
    /// Print a profile that this machine or known-good ones meet, or that a build needs
    Init(InitArgs),
    /// List, show and check profiles
    Profiles {
        #[command(subcommand)]
        action: Option<ProfilesAction>,
    },
    /// List the facts that a profile can name
    Facts {
        /// Only facts whose name holds this text; `*` matches anything
        pattern: Option<String>,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print a page that is made from gpugate's own tables
    #[command(hide = true)]
    Generate { page: Page },
}

#[derive(Args)]
pub(crate) struct DoctorArgs {
    #[command(flatten)]
    pub source: SourceArgs,
    /// A Python environment or interpreter [default: that of python3; with --from, none]
    #[arg(long, value_name = "PATH")]
    pub python: Option<PathBuf>,
    /// Only read the files of the active Python environment, and import none of its packages
    #[arg(long, conflicts_with = "verify")]
    pub quick: bool,
    /// Import the GPU packages even of an environment that is not the active one, as with --python or --from
    #[arg(long)]
    pub verify: bool,
    /// The report's format
    #[arg(long, default_value = "text")]
    pub format: DoctorFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum DoctorFormat {
    /// For people
    Text,
    /// One JSON document
    Json,
    /// For a bug report: anonymized, and with a snapshot that --from reads
    Markdown,
}

#[derive(Args)]
pub(crate) struct CheckArgs {
    #[command(flatten)]
    pub requirements: RequirementArgs,
    #[command(flatten)]
    pub source: SourceArgs,
    /// For the pytest plugin: --from is a snapshot of this machine, so programs find their drivers here
    #[arg(long, hide = true, requires = "from")]
    pub same_machine: bool,
    #[command(flatten)]
    pub fleet: FleetArgs,
    #[command(flatten)]
    pub live: LiveArgs,
    /// The report's format
    #[arg(long, default_value = "text")]
    pub format: Format,
    #[command(flatten)]
    pub reports: ReportArgs,
    /// A command to judge as `run --auto` does; it is not started
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub requirements: RequirementArgs,
    #[command(flatten)]
    pub live: LiveArgs,
    /// Judge the command itself: follow its launchers, scripts and imports to what it will use
    #[arg(long)]
    pub auto: bool,
    /// Give the command N CUDA or HIP devices: those that pass and have the most free memory
    #[arg(long, value_name = "N")]
    pub devices: Option<NonZeroUsize>,
    #[command(flatten)]
    pub reports: ReportArgs,
    /// The program and its arguments; no shell is involved
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct PickArgs {
    #[command(flatten)]
    pub requirements: RequirementArgs,
    #[command(flatten)]
    pub source: SourceArgs,
    /// Run a small kernel on each device that passes, and check its answer
    #[arg(long, conflicts_with = "from")]
    pub verify: bool,
    /// Print this and exit with 0 if every profile fails
    #[arg(long = "else", value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub fallback: Option<String>,
    /// The name alone, or the JSON of `check` with the name as "picked"
    #[arg(long, default_value = "text")]
    pub format: TextOrJson,
}

#[derive(Args)]
pub(crate) struct RecommendArgs {
    /// A package such as torch, jax or cupy, perhaps with versions, as in 'torch<2.12'
    #[arg(value_name = "PACKAGE", required = true)]
    pub packages: Vec<String>,
    #[command(flatten)]
    pub source: SourceArgs,
    /// A Python environment or interpreter whose version and other packages the builds must suit
    #[arg(long, value_name = "PATH", conflicts_with_all = ["lock", "python_version"])]
    pub python: Option<PathBuf>,
    /// A lock file whose other pins the builds must suit
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
    #[command(flatten)]
    pub choices: LockChoiceArgs,
    /// Leave out the builds that are not on PyPI
    #[arg(long)]
    pub pypi: bool,
    /// What to print
    #[arg(long, default_value = "requirements")]
    pub format: RecommendFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum RecommendFormat {
    /// A requirements file, which pip, uv and --lock read
    Requirements,
    /// The commands for pip
    Pip,
    /// The commands for uv
    Uv,
    /// One JSON document
    Json,
}

#[derive(Args)]
pub(crate) struct LockChoiceArgs {
    /// With --lock: an extra of the project that is installed too
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "lock")]
    pub extra: Vec<String>,
    /// With --lock: a group of dependencies that is installed beside the default ones
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "lock")]
    pub group: Vec<String>,
    /// The Python that packages are installed for, such as 3.12 [default: the project's, else each that has wheels]
    #[arg(long, value_name = "VERSION")]
    pub python_version: Option<Python>,
}

impl LockChoiceArgs {
    /// Applies the choices to the lock file at `path`.
    pub fn for_lock(&self, path: &Path) -> LockTarget {
        LockTarget {
            path: path.to_owned(),
            extras: self.extra.clone(),
            groups: self.group.clone(),
            python: self.python_version,
        }
    }
}

#[derive(Args)]
pub(crate) struct ReportArgs {
    /// Also write a report to a file, such as junit=gpu.xml
    #[arg(long, value_name = "FORMAT=PATH", value_parser = report_target)]
    pub report: Vec<ReportTarget>,
}

#[derive(Clone)]
pub(crate) struct ReportTarget {
    pub format: Format,
    pub path: PathBuf,
}

#[derive(Args)]
pub(crate) struct RequirementArgs {
    /// A built-in's name, or a path if it ends in .toml or holds a separator [default: ./gpugate.toml, or
    /// else the table tool.gpugate of ./pyproject.toml]
    #[arg(value_name = "PROFILE", value_hint = ValueHint::FilePath)]
    pub profiles: Vec<PathBuf>,
    /// One more rule, such as 'cuda.device.memory >= 16 GiB'
    #[arg(long, value_name = "RULE")]
    pub require: Vec<String>,
    /// A container image's constraint, such as 'cuda>=12.4' [default: the NVIDIA_REQUIRE_* variables]
    #[arg(long, value_name = "EXPR", num_args = 0..=1, default_missing_value = FROM_VARIABLES)]
    pub nvidia_require: Vec<String>,
    /// A Khronos profile that a Vulkan device must meet; NAME is needed if the file has several
    #[arg(long, value_name = "FILE[#NAME]", value_hint = ValueHint::FilePath)]
    pub vulkan_profile: Vec<PathBuf>,
    /// A program, library, wheel, shader or folder whose CUDA or SPIR-V code must load on the device
    #[arg(long, value_name = "PATH")]
    pub binary: Vec<PathBuf>,
    /// A program that must start: its libraries, their GPU code, and a device for each GPU API that it links
    #[arg(long, value_name = "PATH")]
    pub program: Vec<PathBuf>,
    /// A Python environment or interpreter whose GPU packages must work; none of them is imported
    #[arg(long, value_name = "PATH")]
    pub python: Vec<PathBuf>,
    /// Judge only this Python package, and what it is built on [default: each GPU package]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub package: Vec<String>,
    /// A uv.lock, pylock.toml, poetry.lock or requirements file whose GPU packages must work, or - for stdin
    #[arg(long, value_name = "FILE")]
    pub lock: Vec<PathBuf>,
    #[command(flatten)]
    pub lock_choices: LockChoiceArgs,
    /// Make warnings fail
    #[arg(long)]
    pub strict: bool,
    /// Make a rule a warning; GPUGATE_WAIVE takes a list of ids too, separated by commas
    #[arg(long, value_name = "RULE_ID", value_delimiter = ',')]
    pub waive: Vec<String>,
}

#[derive(Args)]
pub(crate) struct SourceArgs {
    /// Instead of this machine: a snapshot, a stream of them, a pasted report, a folder of those, or - for stdin
    #[arg(long, value_name = "PATH", num_args = 1)]
    pub from: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct FleetArgs {
    /// The machines that should be in the input, such as 'n[1-64],login1'; a missing one is UNKNOWN
    #[arg(long, value_name = "HOSTLIST", requires = "from", value_parser = |text: &str| hostlist::expand(text).map(HostList))]
    pub expect: Vec<HostList>,
    /// A snapshot that is older than this, or has no date, is UNKNOWN
    #[arg(long, value_name = "DURATION", requires = "from", value_parser = duration)]
    pub max_age: Option<Duration>,
}

#[derive(Clone)]
pub(crate) struct HostList(pub Vec<String>);

#[derive(Args)]
pub(crate) struct LiveArgs {
    /// Run a small kernel on each device that passes, and a small operation with each Python package. With
    /// --from, only import the packages
    #[arg(long)]
    pub verify: bool,
    /// Try again until the requirements are met, for at most this long
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub wait: Option<Duration>,
}

#[derive(Args)]
pub(crate) struct SnapshotArgs {
    #[command(flatten)]
    pub source: SourceArgs,
    /// A file to write, or a folder in which each machine gets MACHINE.json
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// The machine's name [default: $SLURMD_NODENAME, else the host name]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: Option<String>,
    /// Replace the machine's name, UUIDs and private parts of paths, as for a bug report
    #[arg(long)]
    pub anonymize: bool,
    /// Also record the large tables, such as Vulkan's image formats
    #[arg(long, conflicts_with = "from")]
    pub full: bool,
}

#[derive(Args)]
pub(crate) struct DiffArgs {
    /// Snapshots, streams of them, pasted reports, folders of those, or - for stdin
    #[arg(long, value_name = "PATH", required = true, num_args = 1..)]
    pub from: Vec<PathBuf>,
    /// Compare each machine only with those that share this fact, such as cuda.device.name
    #[arg(long, value_name = "FACT")]
    pub by: Option<String>,
    /// Leave out a fact, or all of a scope such as host; `*` matches anything
    #[arg(long, value_name = "FACT", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// The report's format
    #[arg(long, default_value = "text")]
    pub format: TextOrJson,
}

#[derive(Args)]
pub(crate) struct InitArgs {
    #[command(flatten)]
    pub source: SourceArgs,
    /// A program, library, wheel or folder: require what its GPU code needs. Alone, it probes nothing
    #[arg(long, value_name = "PATH")]
    pub binary: Vec<PathBuf>,
    /// Also require what the machines share, such as driver, ECC, link width and RAM, so as to catch drift
    #[arg(long)]
    pub pin: bool,
    /// Set aside, with a comment, a machine that cannot be read or has a broken driver or GPU
    #[arg(long)]
    pub skip_broken: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ArchTool {
    /// 90 or gfx1100, with a space between several
    Sm,
    /// -DKokkos_ARCH_HOPPER90=ON or -DKokkos_ARCH_AMD_GFX90A=ON
    Kokkos,
    /// 75;90 for CMAKE_CUDA_ARCHITECTURES, or gfx90a;gfx1100 for CMAKE_HIP_ARCHITECTURES and GPU_TARGETS
    Cmake,
    /// -gencode arch=compute_90,code=sm_90
    Nvcc,
    /// 7.5;9.0 for TORCH_CUDA_ARCH_LIST, or gfx90a;gfx1100 for PYTORCH_ROCM_ARCH
    Torch,
    /// --offload-arch=gfx1100
    Hipcc,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ArchBackend {
    Cuda,
    Hip,
}

#[derive(Args)]
pub(crate) struct ArchArgs {
    /// Whose GPUs [default: hip for hipcc, otherwise cuda]
    #[arg(long, value_name = "BACKEND")]
    pub backend: Option<ArchBackend>,
    /// Whose spelling to use
    #[arg(long = "for", value_name = "TOOL", default_value = "sm")]
    pub tool: ArchTool,
    /// Only this device, counted from 0
    #[arg(long, value_name = "N")]
    pub device: Option<usize>,
    #[command(flatten)]
    pub source: SourceArgs,
}

#[derive(Args)]
pub(crate) struct InspectArgs {
    /// A program, library, static archive, .cubin, .fatbin, .ptx or .hsaco file, wheel, folder or Python environment
    #[arg(value_name = "PATH", required_unless_present = "command")]
    pub paths: Vec<PathBuf>,
    /// Exit with 1 unless the code runs on a GPU of each of these targets, such as sm_80,sm_100,gfx1100
    #[arg(long, value_name = "TARGETS")]
    pub covers: Vec<String>,
    /// Instead of paths: list the programs that this command starts, with their arguments and variables
    #[arg(long, value_name = "WORD", num_args = 1.., allow_hyphen_values = true, conflicts_with_all = ["paths", "covers"])]
    pub command: Vec<OsString>,
    /// The report's format
    #[arg(long, default_value = "text")]
    pub format: TextOrJson,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum TextOrJson {
    Text,
    Json,
}

#[derive(Subcommand)]
pub(crate) enum ProfilesAction {
    /// List the built-in profiles (the default)
    List,
    /// Print a profile, with what it extends resolved
    Show {
        /// A built-in's name, or a path
        #[arg(value_name = "NAME")]
        profile: PathBuf,
    },
    /// Report every mistake in profiles, without probing
    Lint {
        #[arg(value_name = "PATH", required = true)]
        profiles: Vec<PathBuf>,
    },
    /// Print the JSON Schema of profiles, for editors
    Schema,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Page {
    Facts,
    Causes,
    Man,
}

/// Reads the value of `--report`, such as `junit=gpu.xml`.
fn report_target(text: &str) -> Result<ReportTarget, String> {
    let (format, path) =
        text.split_once('=').filter(|(_, path)| !path.is_empty()).ok_or("write it like junit=gpu.xml")?;
    let ignore_case = true;
    let format = Format::from_str(format, ignore_case).map_err(|_| {
        let known = Format::value_variants()
            .iter()
            .filter_map(|format| Some(format.to_possible_value()?.get_name().to_owned()));
        format!("the formats are {}", known.collect::<Vec<_>>().join(", "))
    })?;
    Ok(ReportTarget { format, path: path.into() })
}

/// Reads a duration such as `500ms` or `5m`. A bare number is seconds.
fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    };
    parsed
        .map(|duration| duration.min(LONGEST))
        .map_err(|error| format!("{error}; write it like 500ms, 30s, 5m or 1h"))
}

/// Reads the value of `--timeout`, which is a duration other than zero.
fn timeout(text: &str) -> Result<Duration, String> {
    let timeout = duration(text)?;
    if timeout.is_zero() {
        return Err("no driver can answer in no time".to_owned());
    }
    Ok(timeout)
}
