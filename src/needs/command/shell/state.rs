//! What a shell knows at one point of a script, and how a command of it can end.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use brush_parser::ast::CompoundCommand;

use crate::model::Problem;
use crate::needs::command::context::{Context, UNKNOWN, is_among};

/// The longest value that is kept. Linux refuses to pass on a longer one.
pub(super) const MAX_VALUE_BYTES: usize = 128 << 10;

/// The variables that the shell sets itself, to values that only it knows.
const SET_BY_SHELL: &str = "FUNCNAME GROUPS HOSTNAME HOSTTYPE IFS LINENO MACHTYPE OPTARG OPTIND PIPESTATUS PPID RANDOM REPLY SECONDS SHELL SHLVL";

/// What is known of a command's exit status.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Status {
    True,
    /// It fails. Holds the reason as a clause, unless it only answers a question, as `test` does.
    False(Option<String>),
    /// It is a program that does some work, and is taken to succeed.
    Presumed,
    /// It answers a question, and only running it would show how.
    Unknown,
}

impl From<Option<bool>> for Status {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Unknown, |is_true| if is_true { Self::True } else { Self::False(None) })
    }
}

impl Status {
    /// The failure of a script that is given to dash, at a `feature` of bash.
    pub fn lacking_in_dash(feature: &str) -> Self {
        Self::False(Some(format!("sh has no {feature}, which only bash has")))
    }

    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::True => Some(true),
            Self::False(_) => Some(false),
            Self::Presumed | Self::Unknown => None,
        }
    }
}

/// Why the commands that follow one are not run.
pub(super) enum Jump {
    /// The shell exits, or replaces itself with a program.
    Exit(Status),
    Return(Status),
    Break,
    Continue,
    /// The script cannot be followed any further.
    Lost(Box<Problem>),
}

impl From<Box<Problem>> for Jump {
    fn from(problem: Box<Problem>) -> Self {
        Self::Lost(problem)
    }
}

pub(super) type Ran = Result<Status, Jump>;

#[derive(Clone)]
pub(super) struct State {
    /// The exported variables and the working folder.
    pub context: Context,
    /// The variables that are not exported. One that is no array has a single element.
    private: BTreeMap<String, Vec<String>>,
    /// The names that are exported as soon as they get a value.
    marked_for_export: BTreeSet<String>,
    /// `$0`, and then the arguments.
    pub arguments: Vec<String>,
    pub functions: BTreeMap<String, Rc<CompoundCommand>>,
    /// Whether `set -e` is in force.
    pub exits_on_failure: bool,
    /// Whether `set -u` is in force.
    pub refuses_unset: bool,
    /// The variable that an expansion has demanded and not found. The shell exits at that.
    pub missing_variable: Option<String>,
    /// Whether `set -a` is in force.
    pub exports_all: bool,
    /// Whether the shell is dash, which lacks bash's additions.
    pub is_dash: bool,
    /// Whether a program has run that may have made or changed files.
    pub may_have_new_files: bool,
    /// Whether folders or files of data may have been made, as by `mkdir` or a redirection.
    pub may_have_new_data: bool,
}

impl State {
    pub fn new(context: Context, arguments: Vec<String>, is_dash: bool) -> Self {
        let mut state = Self {
            context,
            private: BTreeMap::new(),
            marked_for_export: BTreeSet::new(),
            arguments,
            functions: BTreeMap::new(),
            exits_on_failure: false,
            refuses_unset: false,
            missing_variable: None,
            exports_all: false,
            is_dash,
            may_have_new_files: false,
            may_have_new_data: false,
        };
        if is_dash {
            state.set_array("PS1", vec!["$ ".to_owned()]);
        } else {
            // bash has no prompt while it runs a script, which is how `.bashrc` knows to stop.
            state.context.unset("PS1");
            state.set_array("BASH_VERSION", vec!["5".to_owned()]);
            state.set_array("OSTYPE", vec!["linux-gnu".to_owned()]);
        }
        state
    }

    /// Tells whether the script may have made or changed any file so far.
    pub fn may_have_changed_files(&self) -> bool {
        self.may_have_new_files || self.may_have_new_data
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.elements(name).into_iter().next()
    }

    /// Returns the elements of an array. Any other variable has one, or none if it is unset.
    pub fn elements(&self, name: &str) -> Vec<String> {
        let is_set_by_shell = is_among(name, SET_BY_SHELL) || (name.starts_with("BASH") && !self.is_dash);
        let value = match name {
            _ if self.private.contains_key(name) => return self.private[name].clone(),
            "PWD" => Some(self.context.folder.to_string_lossy().into_owned()),
            "UID" | "EUID" => self.context.system.user().map(|user| user.id.to_string()),
            _ => self.context.get(name).or(is_set_by_shell.then(|| UNKNOWN.to_owned())),
        };
        value.into_iter().collect()
    }

    pub fn set(&mut self, name: &str, value: String) {
        let value = if value.len() > MAX_VALUE_BYTES { UNKNOWN.to_owned() } else { value };
        if self.exports_all || self.marked_for_export.contains(name) || self.context.get(name).is_some() {
            self.private.remove(name);
            self.context.set(name, value);
        } else {
            self.set_array(name, vec![value]);
        }
    }

    pub fn set_array(&mut self, name: &str, elements: Vec<String>) {
        self.private.insert(name.to_owned(), elements);
    }

    pub fn export(&mut self, name: &str) {
        self.marked_for_export.insert(name.to_owned());
        if let Some(value) = self.get(name) {
            self.set(name, value);
        }
    }

    pub fn unset(&mut self, name: &str) {
        self.private.remove(name);
        self.marked_for_export.remove(name);
        self.context.unset(name);
    }

    /// Joins this state with the one that another branch leaves. What differs becomes unknown.
    pub fn merge(&mut self, other: Self) {
        self.context.merge(&other.context);
        let names: Vec<String> = self.private.keys().chain(other.private.keys()).cloned().collect();
        for name in names {
            if self.private.get(&name) != other.private.get(&name) {
                self.set_array(&name, vec![UNKNOWN.to_owned()]);
            }
        }
        if self.arguments != other.arguments {
            self.arguments.splice(1.., [UNKNOWN.to_owned()]);
        }
        self.functions.extend(other.functions);
        self.may_have_new_files |= other.may_have_new_files;
        self.may_have_new_data |= other.may_have_new_data;
    }
}
