//! Compares the modules that a package's `RECORD` lists with the files on disk.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::distribution::Distribution;
use super::files::{self, SOURCE_BYTES};
use super::interpreter::Interpreter;
use super::metadata::Installed;
use super::peek::{Condition, peek};
use super::{parallel, syntax};

/// Folders that people remove to make an installation smaller, and that no program imports from.
const SPARE_FOLDERS: [&str; 7] = ["test", "tests", "benchmarks", "examples", "doc", "docs", "include"];
/// Files that one thread looks at in a row.
const BATCH: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Damage {
    Deleted,
    /// Holds the file or folder that this user may not read.
    Forbidden(PathBuf),
    /// Such as a named pipe.
    NotAFile,
    /// A source with NUL bytes, as a crash or a full disk leaves it. Python refuses such a file.
    HoldsZeros,
    /// A source that is shorter than was recorded, and stops abruptly.
    Cut,
    /// A source that is shorter than was recorded, and looks whole.
    Shortened,
    /// An extension module whose table of sections is lost. The loader may still take it.
    DamagedLibrary,
    /// Such a module, of which it cannot be told whether it loads and works.
    DoubtfulLibrary,
}

/// The file of a module, in source or compiled.
#[derive(Clone, Debug)]
pub(super) struct ModuleFile {
    pub row: Installed,
    /// As a path: `a/b` for `a/b.py`, `a/b/__init__.py` or `a/b.abi3.so`.
    pub module: String,
}

impl ModuleFile {
    /// `None` for a file that this interpreter would not import.
    pub fn of(row: Installed, interpreter: &Interpreter) -> Option<Self> {
        let (stem, suffix) = files::name_of(row.path.as_ref()).split_once('.')?;
        let is_module = match suffix {
            "py" | "abi3.so" => true,
            "so" => !stem.starts_with("lib"),
            _ => suffix.ends_with(".so") && suffix.starts_with(&format!("{}-", interpreter.tag())),
        };
        let module = row.path.strip_suffix(suffix)?.trim_end_matches('.');
        let module = module.strip_suffix("/__init__").unwrap_or(module).to_owned();
        // That leaves out scripts, which lie outside the site, and folders such as `numpy.libs`.
        let is_importable = module.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '/');
        (is_module && is_importable && !module.starts_with('/')).then_some(Self { row, module })
    }

    pub fn is_source(&self) -> bool {
        self.row.path.ends_with(".py")
    }

    /// `b` for the module `a.b`.
    pub fn last_name(&self) -> &str {
        self.module.rsplit('/').next().unwrap_or_default()
    }
}

/// Whether a recorded path is among a package's tests, examples or the like.
pub(super) fn is_spare(path: &str) -> bool {
    path.split('/').any(|part| SPARE_FOLDERS.contains(&part))
}

/// The modules of a package. There are none if it has no `RECORD`.
pub(super) fn listed(package: &Distribution, interpreter: &Interpreter) -> Vec<ModuleFile> {
    let rows = [".py,", ".so,"].into_iter().flat_map(|ending| package.recorded(ending));
    rows.filter_map(|row| ModuleFile::of(row, interpreter)).collect()
}

/// Those of a package's `modules` that are not as it installed them under `site`.
pub(super) fn damaged(site: &Path, modules: &[ModuleFile]) -> Vec<(ModuleFile, Damage)> {
    // Python finds a module by listing its folder, so being able to open the file is not enough.
    let folders: BTreeSet<&Path> =
        modules.iter().filter_map(|file| Path::new(&file.row.path).parent()).collect();
    let closed: Vec<PathBuf> =
        folders.iter().filter_map(|folder| files::forbidden_part(&site.join(folder))).collect();
    let examine = |file: &ModuleFile| {
        let path = site.join(&file.row.path);
        let damage = match closed.iter().find(|folder| path.parent() == Some(folder)) {
            Some(folder) => Damage::Forbidden(folder.clone()),
            None => damage_of(&path, file)?,
        };
        let is_harmless =
            damage == Damage::Deleted && (has_stand_in(site, file) || is_namespace(file, modules));
        (!is_harmless).then(|| (file.clone(), damage))
    };
    let batches = modules.chunks(BATCH).collect();
    parallel::map(batches, |batch| batch.iter().filter_map(examine).collect::<Vec<_>>()).concat()
}

fn damage_of(path: &Path, file: &ModuleFile) -> Option<Damage> {
    let outcome = path.metadata().and_then(|metadata| match metadata.len() {
        _ if !metadata.is_file() => Ok(Some(Damage::NotAFile)),
        size if file.is_source() => damage_of_source(path, size, file.row.size),
        _ => File::open(path)
            .map(|_| (peek(path).condition != Condition::Sound).then_some(Damage::DamagedLibrary)),
    });
    outcome.unwrap_or_else(|_| match files::forbidden_part(path) {
        Some(part) => Some(Damage::Forbidden(part)),
        None => files::is_gone(path).then_some(Damage::Deleted),
    })
}

fn damage_of_source(path: &Path, size: u64, recorded: Option<u64>) -> io::Result<Option<Damage>> {
    let mut source = Vec::with_capacity(size.min(SOURCE_BYTES) as usize);
    File::open(path)?.take(SOURCE_BYTES).read_to_end(&mut source)?;
    let is_whole = size <= SOURCE_BYTES;
    if memchr::memchr(0, &source).is_some() || (!is_whole && last_byte(path)? == 0) {
        return Ok(Some(Damage::HoldsZeros));
    }
    if !is_whole || recorded.is_none_or(|recorded| size >= recorded) {
        return Ok(None);
    }
    // A write that is interrupted stops at the end of a block.
    let is_cut = size.is_multiple_of(4096) || syntax::ends_abruptly(&source);
    Ok(Some(if is_cut { Damage::Cut } else { Damage::Shortened }))
}

fn last_byte(path: &Path) -> io::Result<u8> {
    let (mut file, mut byte) = (File::open(path)?, [0]);
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut byte)?;
    Ok(byte[0])
}

/// Whether Python imports the module from another file, as where only bytecode is kept.
fn has_stand_in(site: &Path, file: &ModuleFile) -> bool {
    let endings = [".py", ".pyc", "/__init__.py", "/__init__.pyc"];
    endings.iter().any(|ending| site.join(format!("{}{ending}", file.module)).is_file())
}

/// Whether the file is an `__init__.py` that only marks its folder. Several packages may install that same
/// file, so removing any of them deletes it, and Python imports the folder without it.
fn is_namespace(file: &ModuleFile, modules: &[ModuleFile]) -> bool {
    let Some(folder) = file.row.path.strip_suffix("__init__.py") else { return false };
    let mut inside = modules.iter().filter_map(|other| other.row.path.strip_prefix(folder));
    file.row.size == Some(0)
        || (inside.clone().any(|rest| rest.contains('/'))
            && inside.all(|rest| rest.contains('/') || rest == "__init__.py")
            && file.row.size.is_some_and(|size| size < 256))
}
