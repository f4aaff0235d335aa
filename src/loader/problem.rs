//! What can go wrong in a load, as data.

use std::path::PathBuf;

use super::place::{Found, Place, Via};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    /// The file that needs what is lacking, or the program if it is itself at fault.
    pub file: PathBuf,
    pub severity: Severity,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// The load succeeds, but a later call may not.
    Warning,
    /// The model cannot tell.
    Unknown,
    /// The load fails.
    Fatal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// `skipped` has the files of that name that the loader passes over.
    LibraryMissing {
        name: String,
        searched: Vec<Place>,
        skipped: Vec<(PathBuf, Flaw)>,
    },
    /// The search ends at a file that cannot be loaded.
    LibraryUnusable {
        found: Box<Found>,
        flaw: Flaw,
    },
    /// `offered` has the file's nodes of the same families as `wanted`. Both run from old to new.
    VersionMissing {
        found: Box<Found>,
        wanted: Vec<String>,
        offered: Vec<String>,
    },
    /// `found` is the library that should define them. An ELF symbol without a version names none:
    /// then it is `guessed` from similar names, or left out.
    SymbolsMissing {
        symbols: Vec<Symbol>,
        binding: Binding,
        found: Option<Box<Found>>,
        guessed: bool,
    },
    /// The loader goes on without it. `via` is the setting that lists it.
    PreloadIgnored {
        name: String,
        via: Via,
        flaw: Flaw,
    },
    ProgramUnusable {
        flaw: Flaw,
    },
    NotExecutable,
    /// An architecture or an operating system.
    OtherPlatform {
        built_for: String,
        host: String,
    },
    InterpreterUnusable {
        path: PathBuf,
        flaw: Flaw,
    },
    UnfamiliarLoader {
        path: PathBuf,
    },
    /// Something that the model does not follow. It reads on from the name of the file.
    NotModelled {
        what: String,
    },
}

/// Why one file cannot be loaded. The texts read on from "it".
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Absent,
    /// This user may not read it.
    Forbidden,
    /// This user may not enter that folder on the way to it, so it is not known whether the file exists.
    InClosedFolder(PathBuf),
    /// Its mount forbids running programs and mapping libraries.
    OnNoexecMount,
    /// This user may not run it.
    NotExecutable,
    /// It ends, after `len` bytes, in the middle of what is loaded.
    CutShort {
        len: u64,
    },
    /// It holds only zeros from this part on, which it cannot do without.
    ZeroFilled {
        part: &'static str,
    },
    /// It ends in zeros that reach into its data, and that may or may not have been there before.
    MayBeZeroFilled,
    /// A link loop, or another failure to open it.
    Unopenable(String),
    /// It is built for this architecture.
    OtherMachine(String),
    Damaged(String),
    /// It is sound, but not a library that this loader takes.
    Refused(&'static str),
    /// It needs an executable stack, which glibc 2.41 and later refuse to `dlopen`.
    ExecutableStack,
    /// Its initial-exec thread-local variables do not fit in what glibc keeps for later loads.
    StaticTls,
    /// It has more of this than the model reads.
    OverLimit(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    /// `#7` for a Windows import by number.
    pub name: String,
    pub version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Binding {
    AtLoad,
    /// The function is looked up at its first call, and all signs are that the call will come.
    AtLikelyCall,
    /// The function is looked up at its first call, which a working program may never make.
    AtFirstCall,
    /// A library judged alone may count on the program that loads it.
    ByProgram,
}

impl Problem {
    pub(super) fn new(file: impl Into<PathBuf>, kind: Kind) -> Self {
        let severity = match &kind {
            Kind::LibraryUnusable { flaw: Flaw::OverLimit(_) | Flaw::MayBeZeroFilled, .. }
            | Kind::InterpreterUnusable { flaw: Flaw::MayBeZeroFilled, .. }
            | Kind::SymbolsMissing { binding: Binding::AtLikelyCall, .. }
            | Kind::PreloadIgnored { flaw: Flaw::OverLimit(_), .. }
            | Kind::ProgramUnusable { flaw: Flaw::OverLimit(_) | Flaw::Forbidden | Flaw::MayBeZeroFilled }
            | Kind::UnfamiliarLoader { .. }
            | Kind::NotModelled { .. } => Severity::Unknown,
            Kind::SymbolsMissing { binding: Binding::AtFirstCall | Binding::ByProgram, .. }
            | Kind::PreloadIgnored { .. } => Severity::Warning,
            _ => Severity::Fatal,
        };
        Self { file: file.into(), severity, kind }
    }

    /// Whether the loader crashes over it, so that a caller of `dlopen` has no error to recover from.
    pub fn crashes_loader(&self) -> bool {
        matches!(&self.kind, Kind::LibraryUnusable { flaw, .. } if flaw.crashes_loader())
    }

    /// Whether permissions or a mount are at fault, so that installing the file again would not help.
    pub fn is_about_access(&self) -> bool {
        matches!(
            self.kind,
            Kind::LibraryUnusable {
                flaw: Flaw::Forbidden | Flaw::InClosedFolder(_) | Flaw::OnNoexecMount,
                ..
            }
        )
    }

    /// The library that was found and does not do.
    pub fn found(&self) -> Option<&Found> {
        match &self.kind {
            Kind::LibraryUnusable { found, .. } | Kind::VersionMissing { found, .. } => Some(found),
            Kind::SymbolsMissing { found, .. } => found.as_deref(),
            _ => None,
        }
    }
}

impl Kind {
    pub(super) fn not_modelled(what: impl Into<String>) -> Self {
        Self::NotModelled { what: what.into() }
    }
}

impl Flaw {
    /// Whether a loader takes the file, and then runs into the damage.
    pub(super) fn crashes_loader(&self) -> bool {
        matches!(self, Self::CutShort { .. } | Self::ZeroFilled { .. } | Self::MayBeZeroFilled)
    }

    pub(super) fn damaged(part: &str) -> Self {
        Self::Damaged(format!("is cut short or damaged in its {part}"))
    }

    pub(super) fn over(limit: usize, things: &str) -> Self {
        Self::OverLimit(format!("has more than {limit} {things}"))
    }
}
