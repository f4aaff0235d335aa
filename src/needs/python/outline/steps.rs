//! The parts of an outline.
//!
//! Names are written in full. After `import torch.distributed as dist`, a call of `dist.barrier` is one of
//! `torch.distributed.barrier`, and the module's own function `main` is `module.main`.

use std::collections::BTreeMap;
use std::path::Path;

/// Whether every run of a program does something, or only some runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    /// It is under a condition or a `try`, or in a function that is only passed around.
    Possible,
    Certain,
}

/// Where a source stands in a program.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    /// The module's name, such as `a.b`.
    pub module: &'a str,
    /// The package that its relative imports start from. For an `__init__.py` that is the module itself.
    pub package: &'a str,
    /// The value of `__file__`.
    pub file: &'a Path,
    /// Whether it is the module that Python was started with.
    pub is_main: bool,
    /// Whether the program is one of several copies, to each of which a launcher gives `RANK` and `WORLD_SIZE`.
    pub is_among_ranks: bool,
}

/// What a module does.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// What happens as it is imported.
    pub body: Vec<Step>,
    /// What happens as each function is called. A method is named as `Class.method`.
    pub functions: BTreeMap<String, Vec<Step>>,
    /// The full name of each thing that it imports, by the name that the thing has in this module.
    pub imported_names: BTreeMap<String, String>,
    /// The same for what it imports only for type checkers. In a lazy module, those say where each name comes from.
    pub declared_names: BTreeMap<String, String>,
    /// Whether it imports its parts only when they are asked for, through `__getattr__` or a stand-in module.
    pub is_lazy: bool,
    /// Whether it changes its `__path__`, so that its submodules may lie in other folders.
    pub has_own_search_path: bool,
    /// Whether it goes another way on a machine with fewer GPUs.
    pub adapts_to_gpu_count: bool,
    /// The number of the first line that could not be parsed, if there is one.
    pub bad_line: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub action: Action,
    /// Whether the step happens whenever the module or the function that has it runs.
    pub certainty: Certainty,
    /// Whether it is an import that happens only if its package is installed, as under `if is_torch_available():`.
    pub is_if_installed: bool,
    /// Whether it is in a `try` that goes on if a shared library does not load. An import then raises `ImportError`,
    /// and a call such as `ctypes.CDLL` raises `OSError`.
    pub is_guarded: bool,
}

impl Step {
    /// Tells whether it happens in every run, whatever is installed.
    pub fn always_happens(&self) -> bool {
        self.certainty == Certainty::Certain && !self.is_if_installed
    }
}

#[derive(Debug)]
pub(crate) enum Action {
    /// `import module`, or `from module import names`.
    Import { module: String, names: Vec<String> },
    /// A relative import with more dots than the module has packages around it. Python refuses that.
    ImportAbovePackage,
    /// A call. Assigning to `a[b]` is a call of `a.__setitem__`, and applying a decorator is a call of it.
    Call(Call),
    /// A name is used as a value, so whatever it names may be called later.
    Mention(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// The full name of what is called. The result of calling `a.B` is named `a.B()`.
    pub callee: String,
    /// Each argument, with its keyword if it has one.
    pub arguments: Vec<(Option<String>, Value)>,
}

impl Call {
    /// Returns the argument that is passed by `keyword`, or else the one at `position`.
    pub fn argument(&self, position: usize, keyword: &str) -> Option<&Value> {
        let positional = self.arguments.get(position).filter(|(keyword, _)| keyword.is_none());
        self.keyword(keyword).or(positional.map(|(_, value)| value))
    }

    pub fn keyword(&self, keyword: &str) -> Option<&Value> {
        self.arguments.iter().find(|(name, _)| name.as_deref() == Some(keyword)).map(|(_, value)| value)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.arguments.iter().map(|(_, value)| value)
    }
}

/// What can be told of an expression without running it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    /// A constant or a path, as `str` would write it.
    Known(String),
    /// Anything else. Holds the start of its source.
    Computed(String),
}

impl Value {
    pub fn known(&self) -> Option<&str> {
        if let Self::Known(text) = self { Some(text) } else { None }
    }

    /// Returns the value if it is known, and otherwise its source.
    pub fn text(&self) -> &str {
        let (Self::Known(text) | Self::Computed(text)) = self;
        text
    }
}
