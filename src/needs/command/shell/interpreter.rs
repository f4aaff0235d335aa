//! Walks a script's lists, branches and loops, and collects the programs that it starts.

use std::rc::Rc;

use brush_parser::ast::{
    AndOr, AndOrList, Assignment, AssignmentName, AssignmentValue, CaseItem, Command,
    CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, ExtendedTestExpr, IoFileRedirectKind,
    IoFileRedirectTarget, IoRedirect, Pipeline, SeparatorOperator, SimpleCommand,
};

use super::builtins::{self, Runner};
use super::conditions;
use super::parse::parse_script;
use super::state::{Jump, Ran, State, Status};
use super::utilities::{installs_packages, is_among, is_harmless, simulate};
use super::words::Expander;
use crate::model::Problem;
use crate::needs::command::conda;
use crate::needs::command::context::UNKNOWN;
use crate::needs::command::invocation::{Invocation, Weight, known, lost, stopped};

/// The most commands that are worked through for one script, each turn of a loop counted anew.
const MAX_STEPS: usize = 5_000;

/// The deepest that blocks, functions and sourced files are followed into each other.
const MAX_DEPTH: usize = 48;

/// The builtins that take assignments as their arguments.
const DECLARATIONS: &str = "declare export local readonly typeset";

/// Shell code that is about to run.
pub(in crate::needs::command) struct Script {
    pub code: String,
    /// What a message calls it.
    pub name: String,
    /// `$0`, and then its arguments.
    pub arguments: Vec<String>,
    pub is_dash: bool,
    /// Whether the shell is started with `-e`.
    pub exits_on_failure: bool,
}

/// Lists the programs that a script starts, in order. The problem, if there is one, ends the trail after them.
pub(in crate::needs::command) fn interpret(
    script: Script,
    caller: &Invocation,
) -> (Vec<Invocation>, Option<Box<Problem>>) {
    let mut state = State::new(caller.context.clone(), script.arguments, script.is_dash);
    state.exits_on_failure = script.exits_on_failure;
    state.may_have_new_files = caller.may_have_new_files;
    state.set_array("BASH_SOURCE", state.arguments[..1].to_vec());
    let mut shell = Shell {
        state,
        caller,
        started: Vec::new(),
        is_certain: true,
        is_asking: false,
        output: None,
        installer: None,
        steps: 0,
        depth: 0,
    };
    let problem = match shell.run_code(&script.code, &script.name) {
        Err(Jump::Lost(problem)) => Some(problem),
        Ok(Status::False(Some(reason))) | Err(Jump::Exit(Status::False(Some(reason))))
            if shell.is_certain =>
        {
            Some(stopped(&format!("{} fails, since {reason}", script.name)))
        }
        _ => None,
    };
    // A script's status is that of its last command.
    if let Some(last) = shell.started.last_mut().filter(|last| last.weight == Weight::Tolerated) {
        last.weight = caller.weight;
    }
    (shell.started, problem)
}

struct Shell<'a> {
    state: State,
    /// The invocation of the shell itself.
    caller: &'a Invocation,
    started: Vec<Invocation>,
    /// Whether every run of the script gets to this point.
    is_certain: bool,
    /// Whether the command at hand is a condition, so that its failure is only an answer.
    is_asking: bool,
    /// The output so far of the `$(...)` that is being worked out.
    output: Option<String>,
    /// The command that has changed the installed packages, if one has.
    installer: Option<String>,
    steps: usize,
    depth: usize,
}

impl Expander for Shell<'_> {
    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn output_of(&mut self, code: &str) -> String {
        // The code that `conda shell.bash hook` prints defines the function for `conda activate`, which is built in.
        let mut words = code.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let manager = words
            .next()
            .filter(|word| word.ends_with("_EXE") || conda::MANAGERS.iter().any(|name| word.ends_with(name)));
        if let Some(manager) = manager.filter(|_| words.any(|word| word == "hook")) {
            if let Some(program) =
                self.fields(manager).pop().and_then(|name| self.state.context.locate(&name))
            {
                self.state.context.set("CONDA_EXE", program.to_string_lossy());
            }
            self.print(":");
            return ":".to_owned();
        }
        let outer = self.output.replace(String::new());
        let outcome =
            self.asking(|shell| shell.in_subshell(|shell| shell.run_code(code, "a command in the script")));
        let output = std::mem::replace(&mut self.output, outer).filter(|_| outcome.is_ok());
        output.map_or(UNKNOWN.to_owned(), |text| text.trim_end_matches('\n').to_owned())
    }
}

impl Runner for Shell<'_> {
    fn run_code(&mut self, code: &str, name: &str) -> Ran {
        self.count_step(1 + code.len() / 1024)?;
        let program = parse_script(code).map_err(|reason| lost(format!("{name} {reason}")))?;
        self.deeper(|shell| {
            program.complete_commands.iter().try_fold(Status::True, |_, list| shell.list(list))
        })
    }

    fn print(&mut self, text: &str) {
        if let Some(output) = &mut self.output {
            output.extend([if self.is_certain { text } else { UNKNOWN }, "\n"]);
        }
    }
}

// Lists and branches.
impl Shell<'_> {
    fn count_step(&mut self, count: usize) -> Result<(), Jump> {
        self.steps += count;
        let reason = || lost(format!("a script runs more than the limit of {MAX_STEPS} commands"));
        if self.steps > MAX_STEPS { Err(reason().into()) } else { Ok(()) }
    }

    fn deeper(&mut self, run: impl FnOnce(&mut Self) -> Ran) -> Ran {
        if self.depth == MAX_DEPTH {
            return Err(
                lost(format!("a script nests more than the limit of {MAX_DEPTH} blocks and calls")).into()
            );
        }
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    fn asking(&mut self, run: impl FnOnce(&mut Self) -> Ran) -> Ran {
        let outer = std::mem::replace(&mut self.is_asking, true);
        let outcome = run(self);
        self.is_asking = outer;
        outcome
    }

    /// Runs something in a copy of the shell, whose changes are lost afterwards.
    fn in_subshell(&mut self, run: impl FnOnce(&mut Self) -> Ran) -> Ran {
        let (outer, was_certain) = (self.state.clone(), self.is_certain);
        // The output of `$(...)` is right for whichever runs get here.
        self.is_certain |= self.is_asking;
        let outcome = run(self);
        let inner = std::mem::replace(&mut self.state, outer);
        self.state.may_have_new_files = inner.may_have_new_files;
        self.state.may_have_new_folders = inner.may_have_new_folders;
        self.is_certain = was_certain;
        match outcome {
            Err(Jump::Exit(status)) => Ok(status),
            outcome => outcome,
        }
    }

    /// Runs two alternatives of which it is not known which one is taken, and goes on from what they have in common.
    fn both_ways(
        &mut self,
        first: impl FnOnce(&mut Self) -> Ran,
        second: impl FnOnce(&mut Self) -> Ran,
    ) -> Ran {
        let (before, was_certain) = (self.state.clone(), self.is_certain);
        let (count_before, is_failure) =
            (self.started.len(), |ran: &Ran| matches!(ran, Err(Jump::Exit(Status::False(_)))));
        self.is_certain = false;
        let first_outcome = match first(self) {
            lost @ Err(Jump::Lost(_)) => return lost,
            outcome => outcome,
        };
        let after_first = std::mem::replace(&mut self.state, before);
        // A run that gives up is not the one that the user means, so the other way stays as certain as it was.
        let gives_up = is_failure(&first_outcome) && self.started.len() == count_before;
        self.is_certain = was_certain && gives_up;
        let second_outcome = second(self);
        self.is_certain = was_certain
            && [&first_outcome, &second_outcome].iter().all(|outcome| outcome.is_ok() || is_failure(outcome));
        match (first_outcome, second_outcome) {
            (_, lost @ Err(Jump::Lost(_))) => lost,
            (Ok(_), Ok(_)) => {
                self.state.merge(after_first);
                Ok(Status::Presumed)
            }
            (Ok(_), Err(_)) => {
                self.state = after_first;
                Ok(Status::Presumed)
            }
            (Err(_), outcome) => outcome,
        }
    }

    fn list(&mut self, list: &CompoundList) -> Ran {
        list.0.iter().try_fold(Status::True, |_, item| match item.1 {
            SeparatorOperator::Async => self.in_subshell(|shell| shell.chain(&item.0)).map(|_| Status::True),
            SeparatorOperator::Sequence => self.chain(&item.0),
        })
    }

    /// Runs pipelines that are joined by `&&` and `||`.
    fn chain(&mut self, chain: &AndOrList) -> Ran {
        let first_started = self.started.len();
        let status = self.link(&chain.first, chain.additional.is_empty())?;
        self.rest_of_chain(status, &chain.additional, first_started)
    }

    fn rest_of_chain(&mut self, mut status: Status, rest: &[AndOr], first_started: usize) -> Ran {
        for (position, link) in rest.iter().enumerate() {
            let is_last = position + 1 == rest.len();
            status = match (link, &status) {
                (AndOr::And(next), Status::True | Status::Presumed) | (AndOr::Or(next), Status::False(_)) => {
                    match (self.link(next, is_last), &status) {
                        // In `cd build || exit 1`, the first failure is the one to report.
                        (Err(Jump::Exit(Status::False(_) | Status::Presumed)), Status::False(Some(_))) => {
                            return Err(Jump::Exit(status));
                        }
                        (Ok(Status::True), Status::Presumed) => Status::Presumed,
                        (outcome, _) => outcome?,
                    }
                }
                (AndOr::And(_), Status::False(_)) | (AndOr::Or(_), Status::True) => status,
                (AndOr::And(next), _) => {
                    self.both_ways(|shell| shell.link(next, false), |_| Ok(Status::True))?;
                    Status::Unknown
                }
                (AndOr::Or(next), _) => {
                    let before_fallback = self.started.len();
                    let outcome = self.both_ways(|shell| shell.link(next, false), |_| Ok(Status::True));
                    // What has another program as its fallback need not work.
                    if self.started.len() > before_fallback {
                        self.started[first_started..]
                            .iter_mut()
                            .for_each(|started| started.weight = Weight::Possible);
                    }
                    outcome?
                }
            };
        }
        Ok(status)
    }

    /// Runs one pipeline of a chain. `set -e` applies only to the last.
    fn link(&mut self, pipeline: &Pipeline, is_last: bool) -> Ran {
        let status = match &pipeline.seq[..] {
            [command] => self.command(command)?,
            commands => {
                // Only the last program's output leaves the pipeline.
                let outer = self.output.take();
                let outcome = commands
                    .iter()
                    .try_fold(Status::True, |_, command| self.in_subshell(|shell| shell.command(command)));
                self.output = outer;
                self.print(UNKNOWN);
                outcome?
            }
        };
        let is_fatal = self.state.exits_on_failure && is_last && !self.is_asking;
        match status {
            _ if pipeline.bang => Ok(status.truth().map(|is_true| !is_true).into()),
            // The failure of a block's last command has been dealt with inside it.
            Status::False(Some(_)) if is_fatal && matches!(pipeline.seq[..], [Command::Simple(_)]) => {
                Err(Jump::Exit(status))
            }
            status => Ok(status),
        }
    }

    fn command(&mut self, command: &Command) -> Ran {
        self.count_step(1)?;
        match command {
            Command::Simple(simple) => self.simple(simple),
            Command::Compound(compound, _) => self.deeper(|shell| shell.compound(compound)),
            Command::ExtendedTest(test) => Ok(self.extended_test(&test.expr).into()),
            Command::Function(function) => {
                self.state.functions.insert(function.fname.value.clone(), Rc::new(function.body.0.clone()));
                Ok(Status::True)
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Ran {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.in_subshell(|shell| shell.list(&subshell.list)),
            CompoundCommand::Arithmetic(_) => Ok(Status::Unknown),
            CompoundCommand::IfClause(clause) => {
                let others =
                    clause.elses.iter().flatten().map(|other| (other.condition.as_ref(), &other.body));
                let branches: Vec<_> =
                    [(Some(&clause.condition), &clause.then)].into_iter().chain(others).collect();
                self.branches(&branches)
            }
            CompoundCommand::CaseClause(clause) => {
                let value = self.text(&clause.value.value);
                self.cases(&value, &clause.cases)
            }
            CompoundCommand::ForClause(clause) => {
                let values = match &clause.values {
                    Some(words) => words.iter().flat_map(|word| self.fields(&word.value)).collect(),
                    None => self.state.arguments[1..].to_vec(),
                };
                for value in values {
                    self.state.set(&clause.variable_name, value);
                    if !self.turn(&clause.body.list)? {
                        break;
                    }
                }
                Ok(Status::Presumed)
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                self.turn(&clause.body.list).map(|_| Status::Presumed)
            }
            CompoundCommand::WhileClause(clause) => self.repeat(&clause.0, true, &clause.1.list),
            CompoundCommand::UntilClause(clause) => self.repeat(&clause.0, false, &clause.1.list),
        }
    }

    /// Runs the branches of an `if`, each of which is a condition and a body. That of `else` has no condition.
    fn branches(&mut self, branches: &[(Option<&CompoundList>, &CompoundList)]) -> Ran {
        for (position, (condition, body)) in branches.iter().enumerate() {
            let status =
                condition.map_or(Ok(Status::True), |condition| self.asking(|shell| shell.list(condition)))?;
            let rest = |shell: &mut Self| shell.deeper(|shell| shell.branches(&branches[position + 1..]));
            match status.truth() {
                Some(true) => return self.list(body),
                Some(false) => {}
                None => return self.both_ways(|shell| shell.list(body), rest),
            }
        }
        Ok(Status::True)
    }

    fn cases(&mut self, value: &str, cases: &[CaseItem]) -> Ran {
        for (position, case) in cases.iter().enumerate() {
            let matches = case
                .patterns
                .iter()
                .map(|pattern| conditions::matches_pattern(value, &self.text(&pattern.value)));
            let body = |shell: &mut Self| case.cmd.as_ref().map_or(Ok(Status::True), |list| shell.list(list));
            let rest = |shell: &mut Self| shell.deeper(|shell| shell.cases(value, &cases[position + 1..]));
            match matches.fold(Some(false), conditions::either) {
                Some(true) => return body(self),
                Some(false) => {}
                None => return self.both_ways(body, rest),
            }
        }
        Ok(Status::True)
    }

    /// Runs a `while` or an `until`. A turn that changes none of the arguments stands for all that would follow it.
    fn repeat(&mut self, condition: &CompoundList, goes_on_if: bool, body: &CompoundList) -> Ran {
        loop {
            let arguments = self.state.arguments.clone();
            match self.asking(|shell| shell.list(condition))?.truth() {
                None => {
                    return self
                        .both_ways(|shell| shell.turn(body).map(|_| Status::True), |_| Ok(Status::True));
                }
                Some(truth)
                    if truth == goes_on_if && self.turn(body)? && self.state.arguments != arguments => {}
                Some(_) => return Ok(Status::Presumed),
            }
        }
    }

    /// Runs the body of a loop once, and returns whether the loop goes on.
    fn turn(&mut self, body: &CompoundList) -> Result<bool, Jump> {
        match self.list(body) {
            Ok(_) | Err(Jump::Continue) => Ok(true),
            Err(Jump::Break) => Ok(false),
            Err(jump) => Err(jump),
        }
    }

    fn extended_test(&mut self, test: &ExtendedTestExpr) -> Option<bool> {
        match test {
            ExtendedTestExpr::And(left, right) => {
                conditions::both(self.extended_test(left), self.extended_test(right))
            }
            ExtendedTestExpr::Or(left, right) => {
                conditions::either(self.extended_test(left), self.extended_test(right))
            }
            ExtendedTestExpr::Not(inner) => Some(!self.extended_test(inner)?),
            ExtendedTestExpr::Parenthesized(inner) => self.extended_test(inner),
            ExtendedTestExpr::UnaryTest(predicate, word) => {
                let word = self.text(&word.value);
                conditions::unary(&self.state, predicate, &word)
            }
            ExtendedTestExpr::BinaryTest(predicate, left, right) => {
                conditions::binary(predicate, &self.text(&left.value), &self.text(&right.value))
            }
        }
    }
}

// Simple commands.
impl Shell<'_> {
    fn simple(&mut self, command: &SimpleCommand) -> Ran {
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let suffix = command.suffix.iter().flat_map(|suffix| &suffix.0);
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
        let outcome = self.run_words(&words, input);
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
                    let is_code = |name: &str| {
                        [".py", ".sh"].iter().any(|suffix| name.trim_end_matches('"').ends_with(suffix))
                    };
                    self.state.may_have_new_files |=
                        matches!(target, IoFileRedirectTarget::Filename(word) if is_code(&word.value));
                }
                Item::IoRedirect(IoRedirect::OutputAndError(..)) => is_output_redirected = true,
                _ => {}
            }
        }
        (input, is_output_redirected)
    }

    fn run_words(&mut self, words: &[String], input: Option<String>) -> Ran {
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
        let weight = match (self.is_certain && !self.is_asking, self.state.exits_on_failure) {
            (false, _) => Weight::Possible,
            (true, false) => Weight::Tolerated,
            (true, true) => Weight::Decisive,
        };
        let invocation = Invocation {
            context: self.state.context.clone(),
            weight: weight.min(self.caller.weight),
            input,
            may_have_new_files: self.state.may_have_new_files,
            ..self.caller.of(words)
        };
        let name = invocation.name();
        if is_harmless(name) {
            self.state.may_have_new_folders |= name == "mkdir";
            self.state.may_have_new_files |= ["chmod", "ln"].contains(&name);
            let (status, output) = simulate(&self.state.context, name, &words[1..]);
            self.print(&output);
            return Ok(status);
        }
        if let Some(installer) = &self.installer {
            return Err(lost(format!("`{installer}` changes what is installed before {name} starts")).into());
        }
        if installs_packages(words) {
            self.installer = Some(words[..words.len().min(4)].join(" ").replace(UNKNOWN, "…"));
        }
        self.print(UNKNOWN);
        self.state.may_have_new_files |= !self.is_asking;
        self.started.push(invocation);
        Ok(Status::Presumed)
    }
}
