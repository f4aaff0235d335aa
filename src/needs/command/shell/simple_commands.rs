//! Runs one command of a script: its assignments and redirections, and then a function, a builtin or a program.

use brush_parser::ast::{
    Assignment, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item, CompoundCommand,
    IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, SimpleCommand,
};

use super::builtins::{self, Runner};
use super::running::Shell;
use super::state::{Jump, Ran, Status};
use super::utilities::{installs_packages, is_echoing_xargs, is_harmless, simulate};
use super::words::Expander;
use crate::needs::command::context::{UNKNOWN, is_among};
use crate::needs::command::invocation::{Invocation, Weight, known, lost};

/// The builtins that take assignments as their arguments.
const DECLARATIONS: &str = "declare export local readonly typeset";

impl Shell<'_> {
    pub fn simple(&mut self, command: &SimpleCommand) -> Ran {
        let piped = self.piped.take();
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let suffix = command.suffix.iter().flat_map(|suffix| &suffix.0);
        if self.state.is_dash && prefix.clone().chain(suffix.clone()).any(assigns_array) {
            return Err(Jump::Exit(Status::lacking_in_dash("syntax for arrays")));
        }
        let mut words =
            command.word_or_name.as_ref().map(|word| self.fields(&word.value)).unwrap_or_default();
        if words.first().is_some_and(|name| is_among(name, DECLARATIONS)) {
            return self.declare(words[0] == "export", suffix);
        }
        for item in suffix.clone() {
            match item {
                Item::Word(word) | Item::AssignmentWord(_, word) => words.extend(self.fields(&word.value)),
                Item::ProcessSubstitution(..) => words.push(UNKNOWN.to_owned()),
                Item::IoRedirect(_) => {}
            }
        }
        // Assignments before a command are for that command alone.
        let outer = (!words.is_empty() && command.prefix.is_some()).then(|| self.state.clone());
        let mut assigned = Vec::new();
        for item in prefix.clone() {
            let Item::AssignmentWord(assignment, _) = item else { continue };
            let name = self.assign(assignment);
            if outer.is_some() {
                self.state.export(name);
                assigned.push(name);
            }
        }
        let (input, is_output_redirected) = self.redirections(prefix.chain(suffix));
        let output = if is_output_redirected { self.output.take() } else { None };
        let outcome = self.run_words(&words, input.or(piped));
        self.output = output.or(self.output.take());
        if let Some(outer) = outer {
            for name in assigned {
                self.state.unset(name);
                outer.context.get(name).into_iter().for_each(|value| self.state.context.set(name, value));
                outer.get(name).into_iter().for_each(|value| self.state.set(name, value));
            }
        }
        outcome
    }

    /// Runs `export`, `local` or one of their relatives.
    fn declare<'i>(&mut self, mut exports: bool, items: impl Iterator<Item = &'i Item>) -> Ran {
        for item in items {
            let names = match item {
                Item::AssignmentWord(assignment, _) => vec![self.assign(assignment).to_owned()],
                Item::Word(word) => self.fields(&word.value),
                _ => continue,
            };
            for word in names {
                let (name, value) =
                    word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
                if let Some(letters) = name.strip_prefix('-') {
                    exports |= letters.contains('x');
                    // `declare -f` and `declare -p` print definitions.
                    if letters.contains(['f', 'F', 'p']) {
                        self.print(UNKNOWN);
                    }
                    continue;
                }
                known(name, "which variables it exports")?;
                if let Some(value) = value {
                    self.state.set(name, value.to_owned());
                }
                if exports {
                    self.state.export(name);
                }
            }
        }
        Ok(Status::True)
    }

    /// Makes an assignment, and returns the name of its variable.
    fn assign<'n>(&mut self, assignment: &'n Assignment) -> &'n str {
        let (AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _)) =
            &assignment.name;
        let mut elements = if assignment.append { self.state.elements(name) } else { Vec::new() };
        match (&assignment.name, &assignment.value) {
            (AssignmentName::ArrayElementName(..), _) => self.state.set_array(name, vec![UNKNOWN.to_owned()]),
            (_, AssignmentValue::Scalar(word)) => {
                let value = elements.concat() + &self.text(&word.value);
                self.state.set(name, value);
            }
            (_, AssignmentValue::Array(words)) => {
                elements.extend(words.iter().flat_map(|(_, word)| self.fields(&word.value)));
                self.steps += elements.len();
                self.state.set_array(name, elements);
            }
        }
        name
    }

    /// Returns the text that a command is given as its input, and whether its output goes to a file.
    fn redirections<'i>(&mut self, items: impl Iterator<Item = &'i Item>) -> (Option<String>, bool) {
        let (mut input, mut is_output_redirected) = (None, false);
        for item in items {
            match item {
                Item::IoRedirect(IoRedirect::HereDocument(_, document)) => {
                    input = Some(document.doc.value.clone())
                }
                Item::IoRedirect(IoRedirect::HereString(_, word)) => input = Some(self.text(&word.value)),
                Item::IoRedirect(IoRedirect::File(None | Some(0), IoFileRedirectKind::Read, target)) => {
                    let IoFileRedirectTarget::Filename(word) = target else { continue };
                    let file = self.text(&word.value);
                    input = self.state.context.read(file.as_ref());
                }
                Item::IoRedirect(IoRedirect::File(None | Some(1), _, target)) => {
                    is_output_redirected = true;
                    if let IoFileRedirectTarget::Filename(word) = target {
                        let file = word.value.trim_matches(['"', '\'']);
                        self.state.may_have_new_files |= file.ends_with(".py") || file.ends_with(".sh");
                        self.state.may_have_new_data |= file != "/dev/null";
                    }
                }
                Item::IoRedirect(IoRedirect::OutputAndError(..)) => is_output_redirected = true,
                _ => {}
            }
        }
        (input, is_output_redirected)
    }

    fn run_words(&mut self, words: &[String], input: Option<String>) -> Ran {
        let words = if self.state.missing_variable.is_some() { &[] } else { words };
        let Some((name, arguments)) = words.split_first() else { return Ok(Status::Presumed) };
        if let Some(body) = self.state.functions.get(name).cloned() {
            return self.call(&body, arguments);
        }
        if let Some(outcome) = builtins::run(self, name, arguments) {
            return outcome;
        }
        match name.as_str() {
            "command" | "builtin" => self.deeper(|shell| shell.run_words(arguments, input)),
            "exec" if arguments.is_empty() => Ok(Status::True),
            "exec" => {
                let options = if arguments[0] == "-a" { 2 } else { usize::from(arguments[0] == "--") };
                self.state.exits_on_failure = true;
                Err(Jump::Exit(self.start(arguments.get(options..).unwrap_or_default(), input)?))
            }
            _ => self.start(words, input),
        }
    }

    fn call(&mut self, function: &CompoundCommand, arguments: &[String]) -> Ran {
        let outer: Vec<String> = self.state.arguments.splice(1.., arguments.to_vec()).collect();
        let was_certain = self.is_certain;
        let outcome = self.deeper(|shell| shell.compound(function));
        self.state.arguments.splice(1.., outer);
        // An early `return` makes only the rest of the function uncertain, and with it the function's status.
        let has_one_way = std::mem::replace(&mut self.is_certain, was_certain) == was_certain;
        match outcome {
            Ok(_) | Err(Jump::Return(_)) if !has_one_way => Ok(Status::Unknown),
            Err(Jump::Return(status)) => Ok(status),
            outcome => {
                self.is_certain &= has_one_way;
                outcome
            }
        }
    }

    /// Starts a program.
    fn start(&mut self, words: &[String], input: Option<String>) -> Ran {
        let weight = match (self.is_certain, self.state.exits_on_failure) {
            _ if self.is_asking => Weight::Optional,
            (false, _) => Weight::Possible,
            (true, false) => Weight::Tolerated,
            (true, true) => Weight::Decisive,
        };
        let context = &self.state.context;
        // After `mkdir out; cd out`, the path `../train.py` leads through a folder that does not exist yet.
        let leaves_new_folder =
            |word: &str| word.starts_with("../") && context.system.is_missing(&context.folder);
        let resolved = words.iter().map(|word| match leaves_new_folder(word) {
            true => context.absolute(word).to_string_lossy().into_owned(),
            false => word.clone(),
        });
        let invocation = Invocation {
            context: context.clone(),
            weight: weight.min(self.caller.weight),
            input,
            may_have_new_files: self.state.may_have_new_files,
            may_have_new_data: self.state.may_have_new_data,
            ..self.caller.of(resolved)
        };
        let name = invocation.name();
        if is_harmless(name) || is_echoing_xargs(words) {
            self.state.may_have_new_data |= ["mkdir", "tee", "touch"].contains(&name);
            self.state.may_have_new_files |= ["chmod", "ln"].contains(&name);
            let (status, output) = simulate(&self.state, name, &words[1..], invocation.input.as_deref());
            if !output.is_empty() || name == "echo" {
                self.print(&output);
            }
            return Ok(status);
        }
        if let Some(installer) = &self.installer {
            return Err(lost(format!("`{installer}` changes what is installed before {name} starts")).into());
        }
        if installs_packages(words) {
            self.installer = Some(words[..words.len().min(4)].join(" "));
        }
        self.print(UNKNOWN);
        self.state.may_have_new_files |= !self.is_asking;
        self.started.push(invocation);
        Ok(Status::Presumed)
    }
}

fn assigns_array(item: &Item) -> bool {
    matches!(item, Item::AssignmentWord(Assignment { value: AssignmentValue::Array(_), .. }, _))
}
