//! Works out how the files under a path belong together: which links which, and the package that each is part of.

use std::collections::{BTreeSet, HashMap};

use object::elf;

use super::object_file::{Container, ObjectFile, extension};

/// The architectures of processors that run programs. Code for a GPU comes in ELF files too.
const PROCESSORS: [elf::Machine; 7] = [
    elf::EM_X86_64,
    elf::EM_386,
    elf::EM_AARCH64,
    elf::EM_ARM,
    elf::EM_PPC64,
    elf::EM_RISCV,
    elf::EM_LOONGARCH,
];

/// A program, a library, or another file that holds code.
#[derive(Debug, Default)]
pub(crate) struct File {
    pub name: String,
    pub is_program: bool,
    /// For each library that it is linked against, the indexes in [`Files::all`] of the files that fit its name best.
    pub links: Vec<Vec<usize>>,
    /// The name of the package that it is part of. It is empty if the whole path is one package.
    pub package: String,
}

/// What a walk records of the files that it passes, from which [`Files`] is made.
#[derive(Default)]
pub(crate) struct FileNotes {
    /// Each program and shared library, with the names of the libraries that it is linked against.
    linked: Vec<(File, Vec<String>)>,
    /// Each symbolic link's name, with that of the file that it leads to.
    aliases: Vec<(String, String)>,
    /// The folders that hold an `__init__.py`.
    python_packages: BTreeSet<String>,
    /// The folders that Python distributions are installed in, each with the names of its `.dist-info` folders.
    distributions: HashMap<String, BTreeSet<String>>,
}

impl FileNotes {
    /// Records what the name of any file says about the Python packages around it.
    pub(super) fn record_name(&mut self, name: &str) {
        let (folder, file) = split_folder(name);
        if file == "__init__.py" {
            self.python_packages.insert(folder.to_owned());
        }
        let (site, record) = split_folder(folder);
        if record.ends_with(".dist-info") || record.ends_with(".egg-info") {
            self.distributions.entry(site.to_owned()).or_default().insert(record.to_owned());
        }
    }

    pub(super) fn record_link(&mut self, link: &str, target: &str) {
        self.aliases.push((link.to_owned(), target.to_owned()));
    }

    /// Records a program or shared library with the libraries that it is linked against. Other files are passed over.
    pub(super) fn record_object(&mut self, object: &ObjectFile<'_>) {
        let is_program = match &object.container {
            Container::Elf(elf) if !elf.relocatable => {
                !file_name(object.name).contains('.') && PROCESSORS.contains(&elf.machine)
            }
            Container::Pe(_) => extension(object.name) == "exe",
            _ => return,
        };
        // A file of debugging symbols names libraries in a segment that it no longer has.
        let libraries = object.libraries().unwrap_or_default();
        self.linked.push((File { name: object.name.to_owned(), is_program, ..File::default() }, libraries));
    }

    /// Finds the package that holds a file. It is the outermost part of the path that is a wheel, a Python package, or
    /// an entry of a folder that distributions are installed in.
    fn package_of<'a>(&self, name: &'a str) -> Option<&'a str> {
        if self.python_packages.contains("") {
            return Some("");
        }
        let ends = name.match_indices('/').map(|(at, _)| at).chain([name.len()]);
        ends.map(|end| &name[..end]).find(|path| {
            let (parent, _) = split_folder(path);
            let distributions = self.distributions.get(parent).map_or(0, BTreeSet::len);
            // A file beside just one distribution is no package by itself: the extension modules at the top of one
            // unpacked wheel belong together.
            let is_the_file = *path == name;
            let is_installed = if is_the_file { distributions > 1 } else { distributions > 0 };
            is_installed
                || matches!(file_name(parent), "site-packages" | "dist-packages")
                || extension(path) == "whl"
                || self.python_packages.contains(*path)
        })
    }
}

/// The programs and libraries under a path, and the other files there that hold GPU code.
#[derive(Debug, Default)]
pub(crate) struct Files {
    pub all: Vec<File>,
    /// The index in `all` of each file, by its name.
    indices: HashMap<String, usize>,
}

impl Files {
    /// Relates the files that a walk has passed. `with_code` names those that hold GPU code. `is_one_package` says that
    /// all belong together, as in a wheel.
    pub fn new(mut notes: FileNotes, with_code: &[&str], is_one_package: bool) -> Self {
        let (all, libraries): (Vec<File>, Vec<_>) = std::mem::take(&mut notes.linked).into_iter().unzip();
        let indices = all.iter().enumerate().map(|(index, file)| (file.name.clone(), index)).collect();
        let mut files = Self { all, indices };
        for name in with_code {
            files.add_if_new(name);
        }
        files.resolve_links(libraries, &notes.aliases);
        if !is_one_package {
            files.assign_packages(&notes, with_code);
        }
        files
    }

    /// Returns the index in [`Self::all`] of the file with this name.
    pub fn index(&self, name: &str) -> Option<usize> {
        self.indices.get(name).copied()
    }

    fn add_if_new(&mut self, name: &str) {
        if !self.indices.contains_key(name) {
            self.indices.insert(name.to_owned(), self.all.len());
            self.all.push(File { name: name.to_owned(), ..File::default() });
        }
    }

    /// Fills in each file's `links`. `libraries` has the names that each file is linked against, in the order of `all`.
    fn resolve_links(&mut self, libraries: Vec<Vec<String>>, aliases: &[(String, String)]) {
        let mut by_library: HashMap<String, Vec<(&str, usize)>> = HashMap::new();
        let aliases = aliases.iter().filter_map(|(link, target)| Some((link, self.indices.get(target)?)));
        for (name, index) in self.indices.iter().chain(aliases) {
            for library in library_names(&file_name(name).to_lowercase()) {
                by_library.entry(library.to_owned()).or_default().push((name, *index));
            }
        }
        for (file, libraries) in self.all.iter_mut().zip(libraries) {
            let found = libraries.iter().filter_map(|name| by_library.get(&file_name(name).to_lowercase()));
            file.links = found.map(|candidates| nearest_candidates(&file.name, candidates)).collect();
        }
    }

    /// Fills in each file's `package`.
    fn assign_packages(&mut self, notes: &FileNotes, with_code: &[&str]) {
        // Code at the top, or in `bin` or `lib`, makes the folder one application.
        let is_application = with_code
            .iter()
            .any(|name| name.split_once('/').is_none_or(|(top, _)| matches!(top, "bin" | "lib" | "lib64")));
        let mut first_variants = HashMap::new();
        for file in &mut self.all {
            // Where nothing marks a package, each top folder is one, together with those that differ only in numbers.
            let top = file.name.split_once('/').map(|(top, _)| top).filter(|_| !is_application);
            let unmarked =
                top.map(|top| first_variants.entry(without_numbers(top)).or_insert(top.to_owned()).as_str());
            let package = notes.package_of(&file.name).or(unmarked).unwrap_or_default();
            // auditwheel puts the libraries that it bundles beside the package.
            file.package = package.strip_suffix(".libs").unwrap_or(package).to_owned();
        }
    }
}

/// Lists a file's name and the shorter ones that `ldconfig` would link to it, such as `libk.so.1` for `libk.so.1.2`.
fn library_names(file: &str) -> impl Iterator<Item = &str> {
    let shorter = file.match_indices('.').map(|(at, _)| &file[..at]).filter(|name| name.contains(".so."));
    shorter.chain([file])
}

/// Returns the sorted indexes of the candidates whose names share the most leading folders with `name`.
fn nearest_candidates(name: &str, candidates: &[(&str, usize)]) -> Vec<usize> {
    let shared_folders = |candidate: &str| {
        let folders = split_folder(name).0.split('/').zip(split_folder(candidate).0.split('/'));
        folders.take_while(|(left, right)| left == right).count()
    };
    let most = candidates.iter().map(|(candidate, _)| shared_folders(candidate)).max();
    let nearest = candidates.iter().filter(|(candidate, _)| Some(shared_folders(candidate)) == most);
    nearest.map(|(_, index)| *index).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Splits a name into its folder, which is empty at the top, and its last part.
fn split_folder(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

/// Returns the last part of a name that has `/` between its parts.
pub(crate) fn file_name(name: &str) -> &str {
    split_folder(name).1
}

/// Removes the numbers from a name, each with an `a` or `f` that follows it. Variants of one file then have the same
/// name, such as `k_sm80.so` and `k_sm90a.so`, or `cuda_v12/k.so` and `cuda_v13/k.so`.
pub(crate) fn without_numbers(name: &str) -> String {
    let mut kept = String::new();
    let mut follows_digit = false;
    for character in name.chars() {
        let is_in_number = character.is_ascii_digit() || (follows_digit && matches!(character, 'a' | 'f'));
        if !is_in_number {
            kept.push(character);
        }
        follows_digit = character.is_ascii_digit();
    }
    kept
}
