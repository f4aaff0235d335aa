//! How the files under a path belong together: which links which, and the package that each is part of.

use std::collections::{BTreeSet, HashMap};

use super::object_file::{Container, ObjectFile, extension};

/// A program, a library, or another file that holds code.
#[derive(Debug, Default)]
pub(crate) struct File {
    pub name: String,
    pub is_program: bool,
    /// The files that it is linked against. Where a name fits several equally well, all are listed.
    pub links: Vec<Vec<usize>>,
    /// Empty for a file that is in no package of its own.
    pub package: String,
}

/// What a walk notes of the files that it passes.
#[derive(Default)]
pub(crate) struct FileNotes {
    linked: Vec<(File, Vec<String>)>,
    /// A symbolic link's name, and that of the file that it leads to.
    aliases: Vec<(String, String)>,
    /// The folders that hold an `__init__.py`.
    python_packages: BTreeSet<String>,
    /// The folders that distributions are installed in, with the name of each.
    distributions: HashMap<String, BTreeSet<String>>,
}

impl FileNotes {
    pub(super) fn name(&mut self, name: &str) {
        let (folder, file) = split(name);
        if file == "__init__.py" {
            self.python_packages.insert(folder.to_owned());
        }
        let (site, record) = split(folder);
        if record.ends_with(".dist-info") || record.ends_with(".egg-info") {
            self.distributions.entry(site.to_owned()).or_default().insert(record.to_owned());
        }
    }

    pub(super) fn alias(&mut self, link: &str, target: &str) {
        self.aliases.push((link.to_owned(), target.to_owned()));
    }

    pub(super) fn object(&mut self, object: &ObjectFile<'_>) {
        let is_program = match &object.container {
            Container::Elf(elf) if !elf.relocatable => {
                use object::elf::{EM_386, EM_AARCH64, EM_ARM, EM_LOONGARCH, EM_PPC64, EM_RISCV, EM_X86_64};
                // Code for a GPU comes in ELF files too.
                let processors = [EM_X86_64, EM_386, EM_AARCH64, EM_ARM, EM_PPC64, EM_RISCV, EM_LOONGARCH];
                !file_name(object.name).contains('.') && processors.contains(&elf.machine)
            }
            Container::Pe(_) => extension(object.name) == "exe",
            _ => return,
        };
        // A file of debugging symbols names libraries in a segment that it no longer has.
        let libraries = object.libraries().unwrap_or_default();
        self.linked.push((File { name: object.name.to_owned(), is_program, ..File::default() }, libraries));
    }
}

/// The programs and libraries under a path, and what is needed to place any other file.
#[derive(Debug, Default)]
pub(crate) struct Files {
    pub all: Vec<File>,
    indices: HashMap<String, usize>,
}

impl Files {
    /// `with_code` names the files that hold GPU code. `is_one_package` is for a path that names a wheel.
    pub fn new(mut notes: FileNotes, with_code: &[&str], is_one_package: bool) -> Self {
        let (mut all, libraries): (Vec<File>, Vec<_>) = std::mem::take(&mut notes.linked).into_iter().unzip();
        let mut indices: HashMap<String, usize> =
            all.iter().enumerate().map(|(index, file)| (file.name.clone(), index)).collect();
        for name in with_code {
            indices.entry((*name).to_owned()).or_insert_with(|| {
                all.push(File { name: (*name).to_owned(), ..File::default() });
                all.len() - 1
            });
        }

        let mut by_library: HashMap<String, Vec<(&str, usize)>> = HashMap::new();
        let aliases = notes.aliases.iter().filter_map(|(link, target)| Some((link, indices.get(target)?)));
        for (name, index) in indices.iter().chain(aliases) {
            for library in library_names(&file_name(name).to_lowercase()) {
                by_library.entry(library.to_owned()).or_default().push((name, *index));
            }
        }
        for (file, libraries) in all.iter_mut().zip(libraries) {
            let found = libraries.iter().filter_map(|name| by_library.get(&file_name(name).to_lowercase()));
            file.links = found.map(|candidates| nearest(&file.name, candidates)).collect();
        }

        if !is_one_package {
            // Code at the top, or in `bin` or `lib`, makes the folder one application.
            let is_application = with_code.iter().any(|name| {
                name.split_once('/').is_none_or(|(top, _)| matches!(top, "bin" | "lib" | "lib64"))
            });
            let mut folders = HashMap::new();
            for file in &mut all {
                // Failing any mark, each folder in a folder of folders is a package, with its variants.
                let top = file.name.split_once('/').map(|(top, _)| top).filter(|_| !is_application);
                let unmarked =
                    top.map(|top| folders.entry(without_numbers(top)).or_insert(top.to_owned()).as_str());
                let package = notes.package_of(&file.name).or(unmarked).unwrap_or_default();
                // auditwheel puts the libraries that it bundles beside the package.
                file.package = package.strip_suffix(".libs").unwrap_or(package).to_owned();
            }
        }
        Self { all, indices }
    }

    pub fn index(&self, name: &str) -> Option<usize> {
        self.indices.get(name).copied()
    }
}

impl FileNotes {
    /// The outermost of: a wheel, an entry of a folder that distributions are installed in, and a Python
    /// package.
    fn package_of<'a>(&self, name: &'a str) -> Option<&'a str> {
        if self.python_packages.contains("") {
            return Some("");
        }
        let ends = name.match_indices('/').map(|(at, _)| at).chain([name.len()]);
        ends.map(|end| &name[..end]).find(|path| {
            let parent = split(path).0;
            let installed = self.distributions.get(parent).map_or(0, BTreeSet::len);
            // The extension modules at the top of one unpacked wheel belong together.
            installed > usize::from(*path == name)
                || matches!(file_name(parent), "site-packages" | "dist-packages")
                || extension(path) == "whl"
                || self.python_packages.contains(*path)
        })
    }
}

/// Its own name, and the shorter ones that `ldconfig` would link to it: `libk.so.1` for `libk.so.1.2`.
fn library_names(file: &str) -> impl Iterator<Item = &str> {
    let shorter = file.match_indices('.').map(|(at, _)| &file[..at]).filter(|name| name.contains(".so."));
    shorter.chain([file])
}

/// The candidates that share the most folders with `name`.
fn nearest(name: &str, candidates: &[(&str, usize)]) -> Vec<usize> {
    let shared = |other: &str| {
        let folders = split(name).0.split('/').zip(split(other).0.split('/'));
        folders.take_while(|(own, other)| own == other).count()
    };
    let most = candidates.iter().map(|(other, _)| shared(other)).max();
    let nearest = candidates.iter().filter(|(other, _)| Some(shared(other)) == most);
    Vec::from_iter(nearest.map(|(_, index)| *index).collect::<BTreeSet<_>>())
}

/// The folder, which is empty at the top, and the rest.
fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

pub(crate) fn file_name(name: &str) -> &str {
    split(name).1
}

/// The same for sibling variants: `k_sm80.so` and `k_sm90a.so`, or `cuda_v12/k.so` and `cuda_v13/k.so`.
pub(crate) fn without_numbers(name: &str) -> String {
    let after_digit = [false].into_iter().chain(name.chars().map(|c| c.is_ascii_digit()));
    let is_number = |c: char, after_digit| c.is_ascii_digit() || (after_digit && matches!(c, 'a' | 'f'));
    name.chars().zip(after_digit).filter(|(c, after)| !is_number(*c, *after)).map(|(c, _)| c).collect()
}
