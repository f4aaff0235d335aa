//! What can go wrong when a program starts or loads a library, as data. `wording` has the sentences.

use std::path::PathBuf;

use super::place::{Found, Place, Via};
use crate::binary::ReadError;
use crate::model::Impact;

/// Something that goes wrong in a start or a load, or that may go wrong in a later call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoadFailure {
    /// The file that needs what is lacking, or the program if it is itself at fault.
    pub file: PathBuf,
    /// A warning means that the load succeeds, and that a later call may not.
    pub impact: Impact,
    pub kind: FailureKind,
}

/// What exactly goes wrong, with all that is needed to explain it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    /// The search for a library finds no file to load.
    LibraryMissing {
        name: String,
        /// The places that were searched. There are none for a library that is asked for by its path.
        searched: Vec<Place>,
        /// The files of that name that the loader passes over, each with the reason.
        skipped: Vec<(PathBuf, Flaw)>,
    },
    /// The search for a library ends at a file that cannot be loaded.
    LibraryUnusable { found: Box<Found>, flaw: Flaw },
    /// A library lacks versions of symbols, such as `GLIBC_2.38`.
    VersionMissing {
        found: Box<Found>,
        /// The versions that it lacks, from old to new.
        wanted: Vec<String>,
        /// The versions of the same families that it has, from old to new.
        offered: Vec<String>,
    },
    /// Nothing in the process defines some symbols.
    SymbolsMissing {
        symbols: Vec<Symbol>,
        binding: Binding,
        /// The library that should define them, if that is known or can be guessed.
        found: Option<Box<Found>>,
        /// `found` is a guess from similar names, because an ELF symbol without a version names no library.
        guessed: bool,
    },
    /// A library that should be preloaded cannot be, and the loader goes on without it.
    PreloadIgnored {
        name: String,
        /// The setting that lists it.
        via: Via,
        flaw: Flaw,
    },
    /// The program's own file cannot be read or run.
    ProgramUnusable { flaw: Flaw },
    /// The program's permissions do not let this user run it.
    NotExecutable,
    /// The file is built for another architecture, level of processor or operating system.
    OtherPlatform { built_for: String, host: String },
    /// The dynamic loader that the program names cannot be run.
    InterpreterUnusable { path: PathBuf, flaw: Flaw },
    /// The dynamic loader that the program names is neither the usual glibc's nor musl's.
    UnfamiliarLoader { path: PathBuf },
    /// The file does something that the model does not follow.
    NotModelled {
        /// The rest of a sentence that starts with the file's name, such as "is a script".
        what: String,
    },
}

/// Why one file cannot be loaded. Unless a variant says otherwise, its text is the rest of a sentence that starts with
/// the file's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Absent,
    /// This user may not read it.
    Forbidden,
    /// This user may not enter a folder on the way to it, so it is not known whether the file exists. Holds that folder.
    InClosedFolder(PathBuf),
    /// Its mount forbids running programs and mapping libraries.
    OnNoexecMount,
    /// This user may not run it.
    NotExecutable,
    /// It ends, after `len` bytes, in the middle of what is loaded.
    CutShort {
        len: u64,
    },
    /// It holds only zeros from an essential `part`, such as "code", to its end.
    ZeroFilled {
        part: &'static str,
    },
    /// It ends in zeros that reach into its data, and that may or may not have been there before.
    MayBeZeroFilled,
    /// Opening it fails for another reason, such as a loop of links.
    Unopenable(String),
    /// It is built for another architecture. Holds the name of that architecture.
    OtherArchitecture(String),
    /// Its headers or tables make no sense.
    Damaged(String),
    /// It is sound, but not a library that this loader takes.
    Refused(&'static str),
    /// It needs an executable stack, which glibc 2.41 and later refuse to `dlopen`.
    ExecutableStack,
    /// Its initial-exec thread-local variables do not fit in what glibc keeps for later loads.
    StaticTls,
    /// It has more of something than the model reads.
    OverLimit(String),
}

/// A function or variable that a file takes from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    /// Its name, or a number such as `#7` for a Windows import that has none.
    pub name: String,
    pub version: Option<String>,
}

/// When a missing symbol is looked up, which decides what its absence does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Binding {
    /// The symbol is looked up as the file loads.
    AtLoad,
    /// The function is looked up at its first call, and the program will probably make that call.
    AtLikelyCall,
    /// The function is looked up at its first call, which a working program may never make.
    AtFirstCall,
    /// The file is a library that is judged alone, and the program that loads it may define the symbol.
    ByProgram,
}

impl LoadFailure {
    pub(super) fn new(file: impl Into<PathBuf>, kind: FailureKind) -> Self {
        Self { file: file.into(), impact: kind.usual_impact(), kind }
    }

    /// Tells whether the loader crashes over it, so that a caller of `dlopen` has no error to recover from.
    pub fn crashes_loader(&self) -> bool {
        matches!(&self.kind, FailureKind::LibraryUnusable { flaw, .. } if flaw.crashes_loader())
    }

    /// Tells whether permissions or a mount are at fault, so that installing the file again would not help.
    pub fn is_about_access(&self) -> bool {
        matches!(
            self.kind,
            FailureKind::LibraryUnusable {
                flaw: Flaw::Forbidden | Flaw::InClosedFolder(_) | Flaw::OnNoexecMount,
                ..
            }
        )
    }

    /// Returns the library that the loader found and that is at fault, if there is one.
    pub fn found(&self) -> Option<&Found> {
        match &self.kind {
            FailureKind::LibraryUnusable { found, .. } | FailureKind::VersionMissing { found, .. } => {
                Some(found)
            }
            FailureKind::SymbolsMissing { found, .. } => found.as_deref(),
            _ => None,
        }
    }
}

impl FailureKind {
    pub(super) fn not_modelled(what: impl Into<String>) -> Self {
        Self::NotModelled { what: what.into() }
    }

    fn usual_impact(&self) -> Impact {
        match self {
            Self::LibraryUnusable { flaw: Flaw::OverLimit(_) | Flaw::MayBeZeroFilled, .. }
            | Self::InterpreterUnusable { flaw: Flaw::MayBeZeroFilled, .. }
            | Self::SymbolsMissing { binding: Binding::AtLikelyCall, .. }
            | Self::PreloadIgnored { flaw: Flaw::OverLimit(_), .. }
            | Self::ProgramUnusable { flaw: Flaw::OverLimit(_) | Flaw::Forbidden | Flaw::MayBeZeroFilled }
            | Self::UnfamiliarLoader { .. }
            | Self::NotModelled { .. } => Impact::Unknown,
            Self::SymbolsMissing { binding: Binding::AtFirstCall | Binding::ByProgram, .. }
            | Self::PreloadIgnored { .. } => Impact::Warning,
            _ => Impact::Failure,
        }
    }
}

impl Flaw {
    /// Tells whether a loader accepts a file with this flaw, and then crashes on the damage.
    pub(super) fn crashes_loader(&self) -> bool {
        matches!(self, Self::CutShort { .. } | Self::ZeroFilled { .. } | Self::MayBeZeroFilled)
    }

    /// Makes the flaw of a file in which `part`, such as "header", cannot be read.
    pub(super) fn damaged(part: &str) -> Self {
        Self::Damaged(format!("is cut short or damaged in its {part}"))
    }

    /// Makes the flaw of a file that has more than `limit` of some `things`, such as "libraries".
    pub(super) fn over_limit(limit: usize, things: &str) -> Self {
        Self::OverLimit(format!("has more than {limit} {things}"))
    }

    pub(super) fn long_name(limit: usize) -> Self {
        Self::over_limit(limit, "bytes in a name")
    }

    pub(super) fn large_table(limit: u64) -> Self {
        Self::over_limit((limit >> 20) as usize, "MiB in one table")
    }
}

impl From<ReadError> for Flaw {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::TooLarge { limit, .. } => Self::large_table(limit),
            ReadError::NameTooLong { limit, .. } => Self::long_name(limit),
            ReadError::PastEnd { part, .. } | ReadError::Invalid { part } | ReadError::Io { part, .. } => {
                Self::damaged(&part)
            }
        }
    }
}
