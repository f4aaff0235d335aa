//! Gives the one fix for all the packages of a stack that do not suit a machine or each other.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use indexmap::IndexSet;

use super::change::Change;
use super::combination::Solution;
use super::companions::is_companion;
use super::installer::Installer;
use super::machine::Machine;
use super::obstacle::Obstacle;
use super::platform::WheelPlatform;
use super::search::{Blame, Search};
use super::stack::{Stack, TieToTorch};
use super::table::{Api, Index, Package, PublishedBuild, Wheel};
use crate::model::{Fix, Snapshot, Step};
use crate::text::{ShellCommand, listed, printable};

/// How many answers are remembered. A fleet has far fewer kinds of machine.
const MOST_REMEMBERED: usize = 1024;

/// A kind of machine, and the faults that the stack has on it.
type Case = (String, Vec<Blame>);

type StackReader = Box<dyn FnOnce() -> Stack + Send>;

/// A stack, and the way to change it.
#[derive(Debug)]
pub(crate) struct Mender {
    /// What the problems of this stack's packages know it by: the path of the interpreter, or of the lock file.
    pub id: Arc<str>,
    platform: WheelPlatform,
    /// An environment's stack is read only once a fix is wanted. That opens some files of every package, which a launch
    /// that passes should not pay for. No outcome rests on it.
    stack: LazyLock<Stack, StackReader>,
    /// The tools of an environment. A lock file has none, since its owner edits it.
    installer: Option<Installer>,
    /// The folder that wheels are installed in, if it is an environment.
    site: Option<String>,
    /// The answers so far, so that a fleet of like machines takes one search.
    answers: Mutex<HashMap<Case, Arc<Mending>>>,
}

/// What can be done about some faults.
#[derive(Debug)]
pub(crate) enum Mending {
    /// No build has to change.
    Needless,
    /// The `fix` gives these `packages` other builds, with which the stack runs. Their `parts` are the packages that are
    /// there because they need them, as Numba is for cuDF.
    Change { packages: Vec<&'static Package>, parts: HashSet<String>, fix: Fix },
    /// No change of builds helps, above all because of one of the faults. The `fix` says so, and says what would.
    Impossible { culprit: Blame, fix: Fix },
    /// No driver lists a GPU that builds could be chosen for.
    Premature,
}

impl Mender {
    pub fn of_environment(
        id: Arc<str>,
        platform: WheelPlatform,
        read_stack: StackReader,
        installer: Installer,
        site: Option<String>,
    ) -> Self {
        Self {
            id,
            platform,
            stack: LazyLock::new(read_stack),
            installer: Some(installer),
            site,
            answers: Mutex::default(),
        }
    }

    pub fn of_lock(id: Arc<str>, stack: Stack) -> Self {
        let platform = stack.platform;
        Self {
            id,
            platform,
            stack: LazyLock::new(Box::new(|| stack)),
            installer: None,
            site: None,
            answers: Mutex::default(),
        }
    }

    /// Returns the platform that a machine is taken to have if its snapshot does not tell.
    fn assumed_platform(&self) -> Option<WheelPlatform> {
        self.installer.is_some().then_some(self.platform)
    }

    /// Tells whether the stack is for this machine's platform.
    pub fn is_for(&self, snapshot: &Snapshot) -> bool {
        Machine::platform_of(snapshot, self.assumed_platform()) == Some(self.platform)
    }

    /// Finds the package of the table that one of the stack's packages is, or is a library of.
    pub fn package_judged_as(&self, name: &str) -> Option<&'static Package> {
        Some(self.stack.slot_with(name)?.package)
    }

    /// Tells whether a package is a build of the table that gets NVIDIA's wheels only if they are asked for.
    pub fn has_optional_libraries(&self, package: &Package) -> bool {
        let wheel = self.stack.slot(package).and_then(|slot| slot.wheel(self.platform));
        wheel.is_some_and(Wheel::has_optional_libraries)
    }

    /// Tells whether a package outside the table takes whichever of its libraries suits torch, or is moved with it.
    pub fn follows_torch(&self, name: &str) -> bool {
        is_companion(name)
            || self.stack.find(name).is_some_and(|listed| listed.tie_to_torch == Some(TieToTorch::Follows))
    }

    pub fn mend(&self, snapshot: &Snapshot, faults: Vec<Blame>) -> Arc<Mending> {
        let machines = [Machine::new(snapshot, self.assumed_platform())];
        let case = (machines[0].kind.clone(), faults);
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = answers.get(&case) {
            return Arc::clone(known);
        }
        let search = Search {
            stack: &self.stack,
            machines: &machines,
            faults: &case.1,
            wishes: &[],
            is_only_pypi: false,
        };
        let mending = Arc::new(match search.solve() {
            Some(solution) if solution.builds.is_empty() => Mending::Needless,
            Some(solution) => {
                let packages: Vec<&Package> = solution.builds.iter().map(|build| build.package).collect();
                let slots = packages.iter().filter_map(|package| self.stack.slot(package));
                let parts = self.stack.parts_of(slots).into_iter().map(str::to_owned).collect();
                Mending::Change { packages, parts, fix: self.fix_for(&search, &solution) }
            }
            None if !machines[0].has_gpus() => Mending::Premature,
            None => {
                let culprit = hardest_fault(&search);
                Mending::Impossible { culprit, fix: explain_failure(&search, culprit.0) }
            }
        });
        if answers.len() < MOST_REMEMBERED {
            answers.insert(case, Arc::clone(&mending));
        }
        mending
    }

    fn fix_for(&self, search: &Search<'_>, solution: &Solution) -> Fix {
        let change = Change::new(search, &solution.builds);
        let mut fix = match &self.installer {
            Some(installer) => Fix::new(
                change
                    .commands(installer)
                    .into_iter()
                    .chain(self.put_on_library_path(&change))
                    .map(Step::Run),
            ),
            None => {
                let mut advice = format!("Lock {} instead", listed(&change.requirements(), "and"));
                let has_label = |build: &&PublishedBuild| {
                    self.stack.slot(build.package).is_some_and(|slot| slot.main().version.contains('+'))
                };
                if !change.indexes().is_empty() {
                    advice += &format!(", with the index {}", change.indexes().join(" and "));
                } else if solution.builds.iter().any(has_label) {
                    advice += ", from PyPI and not from the present index";
                }
                Fix::from(advice + ".")
            }
        };
        if !solution.serves_every_gpu {
            fix = fix.then("No build runs on all of this machine's GPUs, so that serves only some of them.");
        }
        fix
    }

    /// Builds the command that leads the loader to those of NVIDIA's wheels in which a new build does not look by itself.
    fn put_on_library_path(&self, change: &Change<'_>) -> Option<ShellCommand> {
        let site = self.site.as_ref().filter(|_| self.platform != WheelPlatform::Windows)?;
        let folder_of = |wheel: &str| {
            let library = wheel.strip_prefix("nvidia-")?.split_once("-cu1").map(|(library, _)| library);
            // The wheels of CUDA 13's toolkit have no suffix, and share a folder.
            Some(format!("{site}/nvidia/{}/lib", library.unwrap_or("cu13").replace('-', "_")))
        };
        let folders: IndexSet<String> = change.libraries_to_put_on_path().filter_map(folder_of).collect();
        (!folders.is_empty())
            .then(|| ShellCommand::prepend_to("LD_LIBRARY_PATH", &Vec::from_iter(folders).join(":")))
    }
}

/// Finds the fault that would be hardest to mend if it were the only one. Of equals, a program is blamed before its torch.
fn hardest_fault(search: &Search<'_>) -> Blame {
    let ease = |blame: &&Blame| {
        let alone = Search { faults: std::slice::from_ref(*blame), ..*search };
        (search.has_build_of(blame.0), alone.solve().is_some(), !blame.0.is_program, Reverse(blame.1))
    };
    *search.faults.iter().min_by_key(ease).expect("a search for a fix has a fault")
}

/// Says that no change of builds helps the `culprit`, and what would.
fn explain_failure(search: &Search<'_>, culprit: &Package) -> Fix {
    let slot = search.stack.slot(culprit);
    let subject = slot.map_or(culprit.name.to_owned(), |slot| slot.main().title());
    let is_for_cpus = slot.is_some_and(|slot| slot.api() == Some(Api::Cpu));
    let obstacle = Obstacle::of(search);
    let sentences = match obstacle {
        Obstacle::Doubt(_) => obstacle.to_string(),
        Obstacle::Pins(..) if is_for_cpus => {
            format!("No build for GPUs can take the place of {subject}. {obstacle}")
        }
        // The table has only some of conda-forge's builds, so their lack proves nothing.
        Obstacle::Index(_) if search.stack.slots.iter().any(|slot| slot.index() == Index::CondaForge) => {
            format!(
                "gpugate knows no build on conda-forge that suits this machine and this environment, though there may be \
             one. {obstacle}"
            )
        }
        _ => format!(
            "{subject} cannot run on this machine, and no other build can take its place here. {obstacle}"
        ),
    };
    printable(&sentences).into_owned().into()
}
