//! Puts each failure into one sentence and a fix. Names that come from files are made safe to print.

use std::fmt;
use std::path::{Path, PathBuf};

use super::failure::{Binding, FailureKind, Flaw, LoadFailure, Symbol};
use super::place::{Found, GoodCopy, Place, Via};
use crate::model::{Fix, Impact};
use crate::text::{ShellCommand, clipped, listed, printable};

/// The most symbols or versions that one sentence lists.
const MOST_NAMES: usize = 3;

/// The most settings that one sentence lists as searched.
const MOST_SETTINGS: usize = 8;

impl LoadFailure {
    /// Says what goes wrong, in a sentence without its final full stop.
    pub fn sentence(&self) -> String {
        let file = file_name(&self.file);
        let sentence = match &self.kind {
            FailureKind::LibraryMissing { name, searched, skipped } => {
                let later = if self.impact == Impact::Warning { " for some of its calls" } else { "" };
                format!("{file} needs {name}{later}, which {}", describe_search(searched, skipped))
            }
            FailureKind::LibraryUnusable { found, flaw } => {
                format!("{file} needs {}, but {found} {flaw}", found.name)
            }
            FailureKind::VersionMissing { found, wanted, offered } => {
                let has = if offered.is_empty() {
                    "has no such version".into()
                } else {
                    format!("has {} as its newest", list_newest(offered))
                };
                format!("{file} needs {}, but {found} {has}", list_newest(wanted))
            }
            FailureKind::SymbolsMissing { symbols, binding, found, guessed } => {
                let names: Vec<String> = symbols.iter().map(Symbol::to_string).collect();
                let lack = match found {
                    Some(found) if *guessed => {
                        format!("neither {found} nor any other loaded library defines")
                    }
                    Some(found) => format!("{found} does not define"),
                    None => "no loaded library defines".into(),
                };
                format!(
                    "{file} needs {}, which {lack}{}",
                    list_at_most(&names, MOST_NAMES, "and"),
                    consequence(*binding)
                )
            }
            FailureKind::PreloadIgnored { name, via, flaw } => format!("{via} names {name}, which {flaw}"),
            FailureKind::ProgramUnusable { flaw } => format!("{} {flaw}", self.file.display()),
            FailureKind::NotExecutable => format!("{file} {}", Flaw::NotExecutable),
            FailureKind::OtherPlatform { built_for, host } => {
                format!("{file} is built for {built_for}, and this machine is {host}")
            }
            FailureKind::InterpreterUnusable { path, flaw } => {
                format!("{file} needs the dynamic loader {}, which {flaw}", path.display())
            }
            FailureKind::UnfamiliarLoader { path } => {
                format!("{file} is started by {}, a loader whose rules gpugate does not know", path.display())
            }
            FailureKind::NotModelled { what } => {
                format!("{file} {what}, so gpugate cannot tell what it will load")
            }
        };
        printable(&sentence).into_owned()
    }

    /// Says what the user can do about it.
    pub fn fix(&self) -> Fix {
        let file = file_name(&self.file);
        match &self.kind {
            FailureKind::LibraryMissing { name, searched, skipped } => {
                fix_missing_library(name, &file, searched, skipped)
            }
            FailureKind::LibraryUnusable { flaw: Flaw::OverLimit(_), .. }
            | FailureKind::ProgramUnusable { flaw: Flaw::OverLimit(_) }
            | FailureKind::UnfamiliarLoader { .. }
            | FailureKind::NotModelled { .. } => "Start the program to see whether it loads.".into(),
            FailureKind::LibraryUnusable { found, flaw } => fix_unusable_library(&found.path, flaw),
            FailureKind::VersionMissing { found, wanted, .. }
                if found.via.is_system() && wanted.iter().any(|version| version.starts_with("GLIBC_")) =>
            {
                advise(format!(
                    "Use a build of {file} for an older glibc, or run it in a newer system or container."
                ))
            }
            FailureKind::VersionMissing { found, .. } => fix_setting(found).unwrap_or_else(|| {
                advise(format!(
                    "Update {}, or use a build of {file} for the version that it has.",
                    found.path.display()
                ))
            }),
            FailureKind::SymbolsMissing { found: Some(found), .. }
                if found.via == Via::ApiSet || found.name.eq_ignore_ascii_case("kernel32.dll") =>
            {
                advise(format!("Update Windows, or use a build of {file} for this release of it."))
            }
            FailureKind::SymbolsMissing { found: Some(found), .. } => {
                fix_setting(found).unwrap_or_else(|| {
                    advise(format!(
                        "Install the {} that {file} was built for, or rebuild {file} for this one.",
                        found.name
                    ))
                })
            }
            FailureKind::SymbolsMissing { binding: Binding::ByProgram, .. } => {
                advise(format!("Check the program that loads {file} instead."))
            }
            FailureKind::SymbolsMissing { .. } => {
                advise(format!("Install the library versions that {file} was built for, or rebuild it."))
            }
            FailureKind::PreloadIgnored { name, via, .. } => {
                advise(format!("Correct {name} in {via}, or remove it."))
            }
            FailureKind::ProgramUnusable { flaw: Flaw::Absent | Flaw::Unopenable(_) } => {
                "Check the path.".into()
            }
            FailureKind::ProgramUnusable { flaw } => fix_access(&self.file, flaw)
                .unwrap_or_else(|| advise(format!("Reinstall or rebuild {file}."))),
            FailureKind::NotExecutable => make_executable(&self.file),
            FailureKind::OtherPlatform { host, .. } => advise(format!("Use a build of {file} for {host}.")),
            FailureKind::InterpreterUnusable { path, flaw } => fix_access(path, flaw).unwrap_or_else(|| {
                let path = path.display();
                advise(format!(
                    "Install the C library that provides {path}, or use a build of {file} for this system."
                ))
            }),
        }
    }
}

impl GoodCopy {
    /// Says that this copy would work, in a sentence that follows the failure's own.
    pub fn sentence(&self) -> String {
        let path = self.path.display();
        let sentence = match &self.via {
            Via::ExtraFolder => format!("{path} would do, but the loader does not look there"),
            via => format!("{path} would do, and is within reach of {via}, but the other file comes first"),
        };
        printable(&sentence).into_owned()
    }
}

/// Says where a missing library was looked for. The words follow "which".
fn describe_search(searched: &[Place], skipped: &[(PathBuf, Flaw)]) -> String {
    if let Some(folder) = first_closed_folder(skipped) {
        return format!(
            "is in no folder that this user can search: the loader also looks in {}, which this user may not enter",
            folder.display()
        );
    }
    let mut settings: Vec<String> = searched.iter().map(|place| place.via.to_string()).collect();
    settings.dedup();
    let absence = if settings.is_empty() {
        "was not found".into()
    } else {
        format!("is not in {}", list_at_most(&settings, MOST_SETTINGS, "or"))
    };
    match skipped.first() {
        Some((path, flaw)) => format!("{absence} ({} {flaw})", path.display()),
        None => absence,
    }
}

/// Returns the words that end the sentence about a missing symbol, and say when it matters.
fn consequence(binding: Binding) -> &'static str {
    match binding {
        Binding::AtLoad => "",
        Binding::AtLikelyCall => ", so it starts, and dies when it makes such a call",
        Binding::AtFirstCall => ", so it fails if it makes such a call",
        Binding::ByProgram => ", so it loads only into a program that does",
    }
}

/// Finds the first folder of a search that this user may not enter.
fn first_closed_folder(skipped: &[(PathBuf, Flaw)]) -> Option<&Path> {
    skipped.iter().find_map(|(_, flaw)| match flaw {
        Flaw::InClosedFolder(folder) => Some(folder.as_path()),
        _ => None,
    })
}

/// Turns a sentence into a fix, and makes the names in it safe to print, since they come from files.
fn advise(sentence: String) -> Fix {
    printable(&sentence).into_owned().into()
}

/// Words the fix for the library `name`, which `file` needs and the loader does not find.
fn fix_missing_library(name: &str, file: &str, searched: &[Place], skipped: &[(PathBuf, Flaw)]) -> Fix {
    let has_searched = |via| searched.iter().any(|place| place.via == via);
    advise(if let Some(folder) = first_closed_folder(skipped) {
        format!("Let this user enter {} if {name} is there, or else install it.", folder.display())
    } else if searched.is_empty() {
        format!("Restore {name}, or reinstall {file}.")
    } else if has_searched(Via::AddedFolder) {
        format!("Install {name}, or add its folder with os.add_dll_directory.")
    } else if has_searched(Via::ProgramFolder) {
        format!("Install {name}, or copy it into the program's folder.")
    } else {
        format!("Install {name}, or add its folder to LD_LIBRARY_PATH.")
    })
}

fn fix_unusable_library(path: &Path, flaw: &Flaw) -> Fix {
    match flaw {
        Flaw::ExecutableStack => {
            let command = ShellCommand::new(["patchelf", "--clear-execstack", &path.to_string_lossy()]);
            advise(format!("Update {}, or run {command}.", file_name(path)))
        }
        Flaw::StaticTls => advise(format!("Add {} to LD_PRELOAD.", path.display())),
        _ => {
            fix_access(path, flaw).unwrap_or_else(|| advise(format!("Replace or remove {}.", path.display())))
        }
    }
}

/// Words the fix for a sound file that permissions or its mount keep from this user. Other flaws give `None`.
fn fix_access(path: &Path, flaw: &Flaw) -> Option<Fix> {
    Some(match flaw {
        Flaw::Forbidden => advise(format!("Let this user read {}.", path.display())),
        Flaw::InClosedFolder(folder) => advise(format!("Let this user enter {}.", folder.display())),
        Flaw::OnNoexecMount => advise(format!(
            "Move {} to another file system, or mount this one without noexec.",
            file_name(path)
        )),
        Flaw::NotExecutable => make_executable(path),
        _ => return None,
    })
}

fn make_executable(path: &Path) -> Fix {
    let without_dots: PathBuf = path.components().collect();
    ShellCommand::new(["chmod", "+x", &without_dots.to_string_lossy()]).into()
}

/// Words the fix for a wrong library that a setting such as `LD_LIBRARY_PATH` leads to. Other libraries give `None`.
fn fix_setting(found: &Found) -> Option<Fix> {
    let Found { name, path, via, .. } = found;
    match via {
        Via::LibraryPath | Via::PathVariable => {
            let folder = path.parent().unwrap_or(path).display();
            Some(advise(format!("Take {folder} out of {via}, or update the {name} there.")))
        }
        Via::Preload | Via::PreloadFile => Some(advise(format!("Take {} out of {via}.", path.display()))),
        _ => None,
    }
}

/// Returns the last part of a path as text, or the whole path if it has no such part.
pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Lists names in words. A list of more than `most` ends in a count, as in "a, b and 5 more".
fn list_at_most(names: &[String], most: usize, conjunction: &str) -> String {
    if names.len() <= most {
        return listed(names, conjunction);
    }
    let shown = most - 1;
    format!("{} {conjunction} {} more", names[..shown].join(", "), names.len() - shown)
}

/// Returns the name of a version without its numbers, such as `GLIBCXX` for `GLIBCXX_3.4.30`.
pub(super) fn version_family(version: &str) -> &str {
    version.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '_')
}

/// Lists the newest version of each family in words. The versions must be sorted by family, and from old to new.
fn list_newest(versions: &[String]) -> String {
    let families = versions.chunk_by(|left, right| version_family(left) == version_family(right));
    let newest: Vec<String> = families.filter_map(|family| family.last().cloned()).collect();
    list_at_most(&newest, MOST_NAMES, "and")
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&clipped(&self.name, 160))
    }
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (found through {})", self.path.display(), self.via)
    }
}

/// A flaw is shown as the rest of a sentence that starts with the name of the file.
impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("does not exist"),
            Self::Forbidden => f.write_str("is not readable by this user"),
            Self::InClosedFolder(folder) => {
                write!(f, "is behind {}, a folder that this user may not enter", folder.display())
            }
            Self::OnNoexecMount => f.write_str("is on a file system that is mounted noexec"),
            Self::NotExecutable => f.write_str("is not marked as executable for this user"),
            Self::CutShort { len } => write!(f, "is cut short at {len} bytes"),
            Self::ZeroFilled { part } => {
                write!(f, "holds only zeros from its {part} on, as after a copy that was cut off")
            }
            Self::MayBeZeroFilled => f.write_str(
                "ends in zeros, as after a copy that was cut off, and has probably lost some of its data",
            ),
            Self::OtherArchitecture(name) => write!(f, "is built for {name}"),
            Self::Unopenable(text) | Self::Damaged(text) => f.write_str(text),
            Self::Refused(text) => f.write_str(text),
            Self::ExecutableStack => f.write_str("needs an executable stack, which this glibc refuses"),
            Self::StaticTls => {
                f.write_str("needs more static thread-local storage than is left after the start")
            }
            Self::OverLimit(text) => write!(f, "{text}, the most that gpugate reads"),
        }
    }
}

/// A setting is shown as the words that follow "found through".
impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rpath(file) => return write!(f, "the RPATH of {}", file_name(file)),
            Self::Runpath(file) => return write!(f, "the RUNPATH of {}", file_name(file)),
            Self::PathFile(file) => return write!(f, "the folders of {}", file.display()),
            Self::Program => "the command",
            Self::Interpreter => "the program's choice of loader",
            Self::Path => "its path",
            Self::LibraryPath => "LD_LIBRARY_PATH",
            Self::Preload => "LD_PRELOAD",
            Self::PreloadFile => "/etc/ld.so.preload",
            Self::Cache => "ld.so.cache",
            Self::DefaultFolder => "the system's folders",
            Self::AlreadyLoaded => "an earlier load",
            Self::Provided => "the machine that runs it",
            Self::ExtraFolder => "a folder nearby",
            Self::ApiSet => "an API set",
            Self::Manifest => "the assemblies of a manifest",
            Self::KnownDll => "KnownDLLs",
            Self::ProgramFolder => "the program's folder",
            Self::LibraryFolder => "the library's folder",
            Self::AddedFolder => "the added DLL folders",
            Self::WorkingFolder => "the working folder",
            Self::PathVariable => "PATH",
        })
    }
}
