//! Each problem as one sentence and a fix. Names from files are made safe to print.

use std::fmt;
use std::path::{Path, PathBuf};

use super::place::{Found, GoodCopy, Place, Via};
use super::problem::{Binding, Flaw, Kind, Problem, Severity, Symbol};
use crate::text::{ShellCommand, clipped, listed, printable};

impl Problem {
    pub fn sentence(&self) -> String {
        let file = file_name(&self.file);
        let sentence = match &self.kind {
            Kind::LibraryMissing { name, searched, skipped } => {
                let later = if self.severity == Severity::Warning { " for some of its calls" } else { "" };
                if let Some(folder) = closed_folder(skipped) {
                    let sentence = format!(
                        "{file} needs {name}{later}, which is in no folder that this user can search: the loader \
                         also looks in {}, which this user may not enter",
                        folder.display()
                    );
                    return printable(&sentence).into_owned();
                }
                let absent = match searched.as_slice() {
                    [] => "which was not found".into(),
                    places => format!("which is not in {}", settings(places)),
                };
                let skipped = skipped.first().map(|(path, flaw)| format!(" ({} {flaw})", path.display()));
                format!("{file} needs {name}{later}, {absent}{}", skipped.unwrap_or_default())
            }
            Kind::LibraryUnusable { found, flaw } => {
                format!("{file} needs {}, but {found} {flaw}", found.name)
            }
            Kind::VersionMissing { found, wanted, offered } => {
                let has = match newest_of_each(offered).as_slice() {
                    [] => "has no such version".into(),
                    newest => format!("has {} as its newest", some_of(newest, "and")),
                };
                format!("{file} needs {}, but {found} {has}", some_of(&newest_of_each(wanted), "and"))
            }
            Kind::SymbolsMissing { symbols, binding, found, guessed } => {
                let names = some_of(&symbols.iter().map(Symbol::to_string).collect::<Vec<_>>(), "and");
                let lack = match found {
                    Some(found) if *guessed => {
                        format!("neither {found} nor any other loaded library defines")
                    }
                    Some(found) => format!("{found} does not define"),
                    None => "no loaded library defines".into(),
                };
                let effect = match binding {
                    Binding::AtLoad => "",
                    Binding::AtLikelyCall => ", so it starts, and dies when it makes such a call",
                    Binding::AtFirstCall => ", so it fails if it makes such a call",
                    Binding::ByProgram => ", so it loads only into a program that does",
                };
                format!("{file} needs {names}, which {lack}{effect}")
            }
            Kind::PreloadIgnored { name, via, flaw } => format!("{via} names {name}, which {flaw}"),
            Kind::ProgramUnusable { flaw } => format!("{} {flaw}", self.file.display()),
            Kind::NotExecutable => format!("{file} {}", Flaw::NotExecutable),
            Kind::OtherPlatform { built_for, host } => {
                format!("{file} is built for {built_for}, and this machine is {host}")
            }
            Kind::InterpreterUnusable { path, flaw } => {
                format!("{file} needs the dynamic loader {}, which {flaw}", path.display())
            }
            Kind::UnfamiliarLoader { path } => {
                format!("{file} is started by {}, a loader whose rules gpugate does not know", path.display())
            }
            Kind::NotModelled { what } => format!("{file} {what}, so gpugate cannot tell what it will load"),
        };
        printable(&sentence).into_owned()
    }

    pub fn fix(&self) -> String {
        const TRY_IT: &str = "Start the program to see whether it loads.";
        let file = file_name(&self.file);
        let fix = match &self.kind {
            Kind::LibraryMissing { name, searched, skipped } => match (closed_folder(skipped), &searched[..])
            {
                (Some(folder), _) => {
                    format!(
                        "Let this user enter {} if {name} is there, or else install it.",
                        folder.display()
                    )
                }
                (_, []) => format!("Restore {name}, or reinstall {file}."),
                (_, places) if places.iter().any(|place| place.via == Via::AddedFolder) => {
                    format!("Install {name}, or add its folder with os.add_dll_directory.")
                }
                (_, places) if places.iter().any(|place| place.via == Via::ProgramFolder) => {
                    format!("Install {name}, or copy it into the program's folder.")
                }
                _ => format!("Install {name}, or add its folder to LD_LIBRARY_PATH."),
            },
            Kind::LibraryUnusable { flaw: Flaw::OverLimit(_), .. }
            | Kind::ProgramUnusable { flaw: Flaw::OverLimit(_) }
            | Kind::UnfamiliarLoader { .. }
            | Kind::NotModelled { .. } => TRY_IT.into(),
            Kind::LibraryUnusable { found, flaw: Flaw::ExecutableStack } => {
                let command =
                    ShellCommand::new(["patchelf", "--clear-execstack", &found.path.to_string_lossy()]);
                format!("Update {}, or run {command}.", file_name(&found.path))
            }
            Kind::LibraryUnusable { found, flaw: Flaw::StaticTls } => {
                format!("Add {} to LD_PRELOAD.", found.path.display())
            }
            Kind::LibraryUnusable { found, flaw } => access_fix(&found.path, flaw)
                .unwrap_or_else(|| format!("Replace or remove {}.", found.path.display())),
            Kind::VersionMissing { found, wanted, .. }
                if found.via.is_system() && wanted.iter().any(|node| node.starts_with("GLIBC_")) =>
            {
                format!("Use a build of {file} for an older glibc, or run it in a newer system or container.")
            }
            Kind::VersionMissing { found, .. } => replace(found, &file, true),
            Kind::SymbolsMissing { found: Some(found), .. } => replace(found, &file, false),
            Kind::SymbolsMissing { binding: Binding::ByProgram, .. } => {
                format!("Check the program that loads {file} instead.")
            }
            Kind::SymbolsMissing { .. } => {
                format!("Install the library versions that {file} was built for, or rebuild it.")
            }
            Kind::PreloadIgnored { name, via, .. } => format!("Correct {name} in {via}, or remove it."),
            Kind::ProgramUnusable { flaw: Flaw::Absent | Flaw::Unopenable(_) } => "Check the path.".into(),
            Kind::ProgramUnusable { flaw } => {
                access_fix(&self.file, flaw).unwrap_or_else(|| format!("Reinstall or rebuild {file}."))
            }
            Kind::NotExecutable => make_executable(&self.file),
            Kind::OtherPlatform { host, .. } => format!("Use a build of {file} for {host}."),
            Kind::InterpreterUnusable { path, flaw } => access_fix(path, flaw).unwrap_or_else(|| {
                let path = path.display();
                format!(
                    "Install the C library that provides {path}, or use a build of {file} for this system."
                )
            }),
        };
        printable(&fix).into_owned()
    }
}

impl GoodCopy {
    /// Follows the problem's own sentence.
    pub fn sentence(&self) -> String {
        let path = self.path.display();
        printable(&match &self.via {
            Via::ExtraFolder => format!("{path} would do, but the loader does not look there"),
            via => format!("{path} would do, and is within reach of {via}, but the other file comes first"),
        })
        .into_owned()
    }
}

/// The first folder of a search that this user may not enter.
fn closed_folder(skipped: &[(PathBuf, Flaw)]) -> Option<&Path> {
    skipped.iter().find_map(|(_, flaw)| match flaw {
        Flaw::InClosedFolder(folder) => Some(folder.as_path()),
        _ => None,
    })
}

/// The fix for a file that is sound, but that permissions or its mount keep from this user.
fn access_fix(path: &Path, flaw: &Flaw) -> Option<String> {
    Some(match flaw {
        Flaw::Forbidden => format!("Let this user read {}.", path.display()),
        Flaw::InClosedFolder(folder) => format!("Let this user enter {}.", folder.display()),
        Flaw::OnNoexecMount => {
            format!("Move {} to another file system, or mount this one without noexec.", file_name(path))
        }
        Flaw::NotExecutable => make_executable(path),
        _ => return None,
    })
}

fn make_executable(path: &Path) -> String {
    // A relative path could be taken for an option.
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    ShellCommand::new(["chmod", "+x", &path.to_string_lossy()]).hint()
}

fn replace(found: &Found, file: &str, is_old: bool) -> String {
    let (name, via) = (&found.name, &found.via);
    match via {
        Via::LibraryPath | Via::PathVariable => {
            let folder = found.path.parent().unwrap_or(&found.path).display();
            format!("Take {folder} out of {via}, or update the {name} there.")
        }
        Via::Preload | Via::PreloadFile => format!("Take {} out of {via}.", found.path.display()),
        _ if is_old => {
            format!("Update {}, or use a build of {file} for the version that it has.", found.path.display())
        }
        _ => format!("Install the {name} that {file} was built for, or rebuild {file} for this one."),
    }
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

fn settings(places: &[Place]) -> String {
    let mut names: Vec<_> = places.iter().map(|place| place.via.to_string()).collect();
    names.dedup();
    list(&names, 8, "or")
}

fn some_of(names: &[String], conjunction: &str) -> String {
    list(names, 3, conjunction)
}

fn list(names: &[String], most: usize, conjunction: &str) -> String {
    if names.len() <= most {
        return listed(names, conjunction);
    }
    format!("{} {conjunction} {} more", names[..most - 1].join(", "), names.len() - most + 1)
}

/// `GLIBCXX` for `GLIBCXX_3.4.30`.
pub(super) fn family(node: &str) -> &str {
    node.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '_')
}

fn newest_of_each(sorted: &[String]) -> Vec<String> {
    sorted.chunk_by(|a, b| family(a) == family(b)).filter_map(|nodes| nodes.last().cloned()).collect()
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

/// Reads on from the name of the file.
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
            Self::OtherMachine(name) => write!(f, "is built for {name}"),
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

/// Reads on from "found through".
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
