//! Compares the modules that a package's `RECORD` lists with the files on disk.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::distribution::Distribution;
use super::files::{self, Forbidden, MAX_SOURCE_BYTES};
use super::interpreter::Interpreter;
use super::library_summary::{Condition, LibrarySummary};
use super::metadata::RecordRow;
use super::syntax;
use crate::system::{OpenFile, System};

/// Folders that people remove to make an installation smaller, and that no program imports from.
const DISPENSABLE_FOLDERS: [&str; 7] = ["test", "tests", "benchmarks", "examples", "doc", "docs", "include"];

/// How many files one thread examines in a row.
const BATCH_LEN: usize = 256;

/// The way in which a module's file differs from what its package installed.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Damage {
    Deleted,
    /// The user may not read the file, or a folder on the way to it.
    Forbidden(Forbidden),
    /// Something else has taken the file's place, such as a named pipe.
    NotAFile,
    /// A source has NUL bytes, as a crash or a full disk leaves it. Python refuses such a file.
    HoldsZeros,
    /// A source is shorter than was recorded, and stops abruptly.
    Cut,
    /// A source is shorter than was recorded, and looks whole.
    Shortened,
    /// An extension module has lost its table of sections. The loader may still take it.
    DamagedLibrary,
    /// An extension module has lost its table of sections, and it cannot be told whether it loads and works.
    DoubtfulLibrary,
}

/// The file of a module, which is either a source or a compiled extension.
#[derive(Clone, Debug)]
pub(super) struct ModuleFile {
    pub row: RecordRow,
    /// The module's name as a path. It is `a/b` for `a/b.py`, `a/b/__init__.py` and `a/b.abi3.so`.
    pub module: String,
}

impl ModuleFile {
    /// Returns the module in a recorded file, unless this interpreter would not import that file.
    pub fn of(row: RecordRow, interpreter: &Interpreter) -> Option<Self> {
        let (stem, suffix) = files::name_of(row.path.as_ref()).split_once('.')?;
        let is_module = match suffix {
            "py" | "abi3.so" => true,
            "so" => !stem.starts_with("lib"),
            _ => suffix.ends_with(".so") && suffix.starts_with(&interpreter.extension_tag()),
        };
        let module = row.path.strip_suffix(suffix)?.trim_end_matches('.');
        let module = module.strip_suffix("/__init__").unwrap_or(module).to_owned();
        // This leaves out scripts, which lie outside the site, and folders such as `numpy.libs`.
        let is_importable = module.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '/');
        (is_module && is_importable && !module.starts_with('/')).then_some(Self { row, module })
    }

    pub fn is_source(&self) -> bool {
        self.row.path.ends_with(".py")
    }

    /// Tells whether it lies in its package's own folder, and in none below that.
    pub fn is_at_top(&self) -> bool {
        self.row.path.matches('/').count() <= 1
    }

    /// Returns the last part of the module's name, which is `b` for the module `a.b`.
    pub fn last_name(&self) -> &str {
        self.module.rsplit('/').next().unwrap_or_default()
    }
}

/// Tells whether a recorded path is among a package's tests, examples or the like.
pub(super) fn is_dispensable(path: &str) -> bool {
    path.split('/').any(|part| DISPENSABLE_FOLDERS.contains(&part))
}

/// Lists the modules of a package. There are none if it has no `RECORD`.
pub(super) fn list_modules(package: &Distribution, interpreter: &Interpreter) -> Vec<ModuleFile> {
    // In a row of `RECORD`, a comma follows the path.
    let rows = [".py,", ".so,"].into_iter().flat_map(|ending| package.recorded_files(ending));
    rows.filter_map(|row| ModuleFile::of(row, interpreter)).collect()
}

/// Finds those of the `examined` modules that are not as their package installed them. `modules` are all that it has.
pub(super) fn find_damaged(
    package: &Distribution,
    examined: &[&ModuleFile],
    modules: &[ModuleFile],
) -> Vec<(ModuleFile, Damage)> {
    let (system, site) = (package.system(), &package.site);
    // Python finds a module by listing its folder, so being able to open the file is not enough.
    let folders: BTreeSet<&Path> =
        examined.iter().filter_map(|file| Path::new(&file.row.path).parent()).collect();
    let closed_folders: Vec<Forbidden> =
        folders.iter().filter_map(|folder| Forbidden::on_way_to(system, &site.join(folder))).collect();
    let examine = |file: &ModuleFile| {
        let path = package.path_of(&file.row);
        let damage = match closed_folders.iter().find(|Forbidden(folder)| path.parent() == Some(folder)) {
            Some(folder) => Damage::Forbidden(folder.clone()),
            None => examine_file(system, &path, file)?,
        };
        let is_harmless =
            damage == Damage::Deleted && (has_substitute(package, file) || only_marks_folder(file, modules));
        (!is_harmless).then(|| (file.clone(), damage))
    };
    let batches = examined.chunks(BATCH_LEN).collect();
    files::map_in_parallel(batches, |batch| batch.iter().copied().filter_map(examine).collect::<Vec<_>>())
        .concat()
}

/// Finds the damage to the file of one module, which lies at `path`.
fn examine_file(system: &dyn System, path: &Path, file: &ModuleFile) -> Option<Damage> {
    let outcome = system.open(path).and_then(|opened| {
        if file.is_source() {
            return examine_source(opened, file.row.size);
        }
        Ok((LibrarySummary::read(system, path).condition != Condition::Sound)
            .then_some(Damage::DamagedLibrary))
    });
    match outcome {
        Ok(damage) => damage,
        Err(_) if system.is_missing(path) => Some(Damage::Deleted),
        Err(_) if system.metadata(path).is_ok_and(|metadata| !metadata.is_file()) => Some(Damage::NotAFile),
        Err(_) => Forbidden::on_way_to(system, path).map(Damage::Forbidden),
    }
}

/// Finds the damage to a source file. One that is larger than [`MAX_SOURCE_BYTES`] is only checked for zeros.
fn examine_source(mut file: OpenFile, recorded_size: Option<u64>) -> io::Result<Option<Damage>> {
    let size = file.len;
    let mut source = Vec::with_capacity(size.min(MAX_SOURCE_BYTES) as usize);
    file.by_ref().take(size.min(MAX_SOURCE_BYTES)).read_to_end(&mut source)?;
    let is_read_whole = size <= MAX_SOURCE_BYTES;
    if memchr::memchr(0, &source).is_some() || (!is_read_whole && read_last_byte(&mut file)? == 0) {
        return Ok(Some(Damage::HoldsZeros));
    }
    if !is_read_whole || recorded_size.is_none_or(|recorded| size >= recorded) {
        return Ok(None);
    }
    // A write that is interrupted stops at the end of a block.
    let is_cut = size.is_multiple_of(4096) || syntax::ends_abruptly(&source);
    Ok(Some(if is_cut { Damage::Cut } else { Damage::Shortened }))
}

fn read_last_byte(file: &mut OpenFile) -> io::Result<u8> {
    let mut byte = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut byte)?;
    Ok(byte[0])
}

/// Tells whether Python imports a deleted module from another file, as it does where only bytecode is kept.
fn has_substitute(package: &Distribution, file: &ModuleFile) -> bool {
    let endings = [".py", ".pyc", "/__init__.py", "/__init__.pyc"];
    endings
        .iter()
        .any(|ending| package.system().is_file(&package.site.join(format!("{}{ending}", file.module))))
}

/// Tells whether the file is an `__init__.py` that only marks its folder as a package: it is empty, or it is tiny and
/// has only subfolders beside it. Several packages may install that same file, so removing any of them deletes it, and
/// Python imports the folder without it.
fn only_marks_folder(file: &ModuleFile, modules: &[ModuleFile]) -> bool {
    let Some(folder) = file.row.path.strip_suffix("__init__.py") else { return false };
    let paths_inside = || modules.iter().filter_map(|other| other.row.path.strip_prefix(folder));
    let has_only_subfolders = || {
        paths_inside().any(|path| path.contains('/'))
            && paths_inside().all(|path| path.contains('/') || path == "__init__.py")
    };
    file.row.size.is_some_and(|size| size == 0 || (size < 256 && has_only_subfolders()))
}
