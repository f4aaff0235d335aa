//! A package with no recipe: its extension modules are resolved, and its source shows which of them count.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::other_files::{Unjudged, hidden_by_damage, is_module, libraries, lost_libraries, stem};
use super::recipe::{CUDA, ROCM, api_among, api_of};
use super::{nvidia, torch_extensions};
use crate::loader::{Kind, Load, Problem as LoadProblem};
use crate::model::{Impact, Problem};
use crate::needs::python::distribution::Distribution;
use crate::needs::python::files;
use crate::needs::python::import::{Import, Purpose, Step};
use crate::needs::python::installation::Installation;
use crate::needs::python::peek::{Peek, peek};
use crate::needs::python::source::{MODULES, Reach};
use crate::text::Glob;

/// They hold libraries for other packages to load, or only open the driver when they are called.
const SUPPLIERS: [&str; 9] = [
    "nvidia-*",
    "cuda-*",
    "cutensor*",
    "*triton*",
    "rocm*",
    "intel-*",
    "mkl*",
    "onemkl*",
    "torch-c-dlpack-ext",
];
/// They ship code for some releases of torch, and work without it.
const CAN_DO_WITHOUT: [&str; 2] = ["torchao", "torch-c-dlpack-ext"];
/// Libraries that one module may count on its package to preload.
const PRELOADS: usize = 32;

/// The files of a package that use a GPU or torch.
pub(in crate::needs::python) struct Binaries {
    pub package: Distribution,
    pub site: PathBuf,
    pub extends_torch: bool,
    /// Or torch. Only a package that was named may do neither.
    pub uses_gpu: bool,
    pub top_level: Vec<String>,
    /// Those that Python, or the package's own code, opens.
    entries: Vec<(PathBuf, Peek)>,
    all: Vec<PathBuf>,
}

fn links_torch(file: &Peek) -> bool {
    file.needed
        .iter()
        .any(|name| ["libtorch.", "libtorch_", "libc10"].iter().any(|start| name.starts_with(start)))
}

impl Binaries {
    /// If it was not named, it has none unless it is a GPU package. The error is for damage that hides whether it is one.
    pub fn of(
        installation: &Installation,
        package: &Distribution,
        is_named: bool,
    ) -> Result<Option<Self>, Unjudged> {
        let is_supplier = SUPPLIERS.iter().any(|pattern| Glob::new(pattern).matches(&package.name));
        if is_supplier && !is_named {
            return Ok(None);
        }
        let (site, all) = libraries(installation, package)?;
        let peeked = Vec::from_iter(all.iter().map(|path| (path.clone(), peek(path))));
        // A loader of drivers alone does not make a GPU package: many programs link one just in case.
        let uses_gpu = |file: &Peek| {
            file.has_gpu_code
                || links_torch(file)
                || file
                    .needed
                    .iter()
                    .any(|name| api_of(name).is_some_and(|api| is_named || api.vendor.is_some()))
        };
        let mut names = BTreeSet::from_iter(
            peeked.iter().filter(|(_, file)| uses_gpu(file)).map(|(path, _)| files::name_of(path)),
        );
        let lost = lost_libraries(installation, package, &site, &peeked);
        let requires = |start: &str| {
            package.requirements().iter().any(|wanted| wanted.name.starts_with(start) && !wanted.has_marker)
        };
        let has_vendors_library =
            all.iter().any(|path| api_of(files::name_of(path)).is_some_and(|api| api.vendor.is_some()));
        if !lost.is_empty() {
            // What such a file linked cannot be read, so other signs have to show that this is a GPU package.
            if is_named
                || !names.is_empty()
                || has_vendors_library
                || ["torch", "nvidia-", "cuda-"].into_iter().any(requires)
            {
                names.extend(lost.iter().map(|path| files::name_of(path)));
            } else {
                return hidden_by_damage(installation, package, &site, &peeked, &lost).map_or(Ok(None), Err);
            }
        }
        while let Some((path, _)) = peeked.iter().find(|(path, file)| {
            !names.contains(files::name_of(path))
                && file.needed.iter().any(|name| names.contains(name.as_str()))
        }) {
            names.insert(files::name_of(path));
        }
        let has_modules = all.iter().any(|path| is_module(path));
        let is_entry = |(path, file): &&(PathBuf, Peek)| {
            let is_bundled = path.parent().is_some_and(|folder| files::name_of(folder).ends_with(".libs"));
            let is_opened = is_module(path)
                || links_torch(file)
                || (!has_modules && (file.has_gpu_code || lost.contains(&path.as_path())));
            !is_bundled
                && is_opened
                && (names.contains(files::name_of(path)) || (is_named && names.is_empty()))
        };
        let mut entries = Vec::from_iter(peeked.iter().filter(is_entry).cloned());
        // Beside modules that are whole, a lost one is judged as any other damaged module is.
        if entries.iter().any(|(path, _)| !lost.contains(&path.as_path())) {
            entries.retain(|(path, _)| !is_module(path) || !lost.contains(&path.as_path()));
        }
        // Modules link the libraries beside them by name, and count on those being loaded.
        entries.sort_by_key(|(path, _)| is_module(path));
        let extends_torch = peeked.iter().any(|(_, file)| links_torch(file))
            || (!lost.is_empty() && requires("torch") && installation.distribution("torch").is_some());
        let uses_gpu = !names.is_empty();
        let is_wanted = is_named || !entries.is_empty();
        let binaries = || Self {
            package: package.clone(),
            site,
            extends_torch,
            uses_gpu,
            top_level: package.top_level(),
            entries,
            all,
        };
        Ok(is_wanted.then(binaries))
    }

    pub fn import(&self, import: &mut Import<'_>) -> Step {
        let reach = Reach::of(&self.site, &self.top_level);
        let is_certain = |path: &Path| {
            let relative = path.strip_prefix(&self.site).unwrap_or(path).with_file_name(stem(path));
            reach.modules.contains(&*relative.to_string_lossy())
        };
        let needed = self.entries.iter().flat_map(|(_, file)| file.needed.clone());
        import.purpose = api_among(needed).map_or(Purpose::Unstated, Purpose::Gpu);

        let (mut loaded, mut failed) = (Vec::new(), Vec::new());
        for (path, _) in &self.entries {
            let module = path.with_file_name(stem(path));
            if is_module(path)
                && is_certain(path)
                && import.module_file(&module.to_string_lossy())?.is_some_and(|chosen| chosen != *path)
            {
                continue;
            }
            match self.open(import, path, reach.opens_libraries)? {
                None => loaded.push(path),
                Some(problem) => failed.push((path, problem)),
            }
        }
        let optional = self.entries.iter().filter(|(path, _)| !is_certain(path) && self.entries.len() > 1);
        import.optional = optional.map(|(path, _)| files::name_of(path).to_owned()).collect();
        let with_code = Vec::from_iter(
            self.entries.iter().filter(|(path, file)| file.has_gpu_code && loaded.contains(&path)),
        );
        if self.entries.len() > 1 && !with_code.iter().any(|(path, _)| is_certain(path)) {
            import.alternatives = with_code.into_iter().map(|(path, _)| path.clone()).collect();
        }
        if import.api().is_none() {
            let linked = api_among(import.new_files().flat_map(|file| file.linked_names()));
            let with_code = import.new_files().map(|file| peek(&file.path)).find(|file| file.has_gpu_code);
            let by_code = with_code.map(|file| if file.has_nvidia_code { CUDA } else { ROCM });
            import.purpose = linked.or(by_code).map_or(Purpose::Unstated, Purpose::Gpu);
        }

        // Of variants such as `core6.so` and `core7.so` a package picks the one that loads.
        let kind = |path: &Path| path.to_string_lossy().replace(|c: char| c.is_ascii_digit(), "");
        failed.retain(|(path, _)| is_certain(path) || !loaded.iter().any(|own| kind(own) == kind(path)));
        failed.sort_by_key(|(path, _)| !is_certain(path));
        let Some((path, problem)) = failed.first() else {
            if self.extends_torch {
                torch_extensions::warn_of_pin(import);
            }
            return Ok(());
        };
        let finding = if self.extends_torch {
            torch_extensions::explain(import, problem)
        } else if reach.opens_libraries {
            import.explain(problem)
        } else {
            nvidia::explain_without_wheels(import, problem)
        };
        let is_for_other_torch = self.extends_torch && torch_extensions::is_mismatch(problem);
        let is_needed = is_certain(path) || loaded.is_empty() || is_for_other_torch;
        if is_needed && !CAN_DO_WITHOUT.contains(&self.package.name.as_str()) {
            return Err(finding);
        }
        if reach.is_cut_short && !is_needed {
            let limit = format!(
                "whether it needs that file lies past the limit of {MODULES} modules of {} MiB",
                files::SOURCE_BYTES >> 20
            );
            let message = format!("{}; {limit}", finding.message);
            return Err(Box::new(Problem { impact: Impact::Unknown, message, ..*finding }));
        }
        let message = format!("{}; the package may do without that file", finding.message);
        import.warn(Problem { message, ..*finding });
        Ok(())
    }

    /// A package that opens libraries itself is taken to preload those that the environment has.
    fn open(&self, import: &mut Import<'_>, path: &Path, may_preload: bool) -> Step<Option<LoadProblem>> {
        let mut pending = vec![path.to_owned()];
        let mut first = None;
        for _ in 0..2 * PRELOADS {
            let Some(next) = pending.last() else { break };
            let Err(problem) = import.attempt(&Load::new(next))? else {
                pending.pop();
                continue;
            };
            let Kind::LibraryMissing { name, .. } = &problem.kind else { return Ok(Some(problem)) };
            let own = self.all.iter().find(|own| files::name_of(own) == name).cloned();
            let anyones = || {
                let owners = import.installation.owners(name).into_iter();
                owners.map(|(owner, row)| owner.site.join(row.path)).find(|path| path.exists())
            };
            match own.or_else(anyones).filter(|copy| may_preload && !pending.contains(copy)) {
                Some(copy) => pending.push(copy),
                None => return Ok(Some(problem)),
            }
            first.get_or_insert(problem);
        }
        match first {
            Some(problem) if pending.is_empty() => {
                let message =
                    format!("{} is taken to preload a library, since {}", import.title(), problem.sentence());
                import.findings.push(Problem::of_rule(import.rule("libraries"), Impact::Note, message));
                Ok(None)
            }
            unresolved => Ok(unresolved),
        }
    }
}
