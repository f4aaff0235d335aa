//! Follows a command line, step by step, until it reaches programs that start no other.

use std::path::{Path, PathBuf};

use super::context::is_known;
use super::invocation::{Followed, Invocation, Weight, known, lost, stopped};
use super::launchers::{self, Next, is_shell};
use super::shell::{self, is_harmless};
use crate::loader::find_refusal_to_run;
use crate::model::{Impact, Problem};
use crate::needs::command_rules::FILE;
use crate::needs::program::command::first_line_of;
use crate::needs::python::{
    CommandLine, Entry, PythonProgram, PythonTarget, is_named_python, leads_to_python,
};
use crate::system::System;
use crate::text::printable;

/// The most launchers and scripts that may stand between the command and one of its programs.
const MAX_DEPTH: usize = 16;

/// The most command lines that are followed for one command.
const MAX_INVOCATIONS: usize = 256;

/// A program at the end of a trail.
#[derive(PartialEq)]
pub(super) enum Program {
    File(PathBuf),
    Python(PythonTarget),
}

/// All that a command starts.
#[derive(Default)]
pub(super) struct Trail {
    /// Each program, with the invocation that starts it.
    pub programs: Vec<(Program, Invocation)>,
    /// What was found wrong on the way. Only the last can have ended the trail.
    pub problems: Vec<Problem>,
    invocations: usize,
}

impl Trail {
    pub fn of(invocation: &Invocation) -> Self {
        let mut trail = Self::default();
        if let Err(problem) = trail.follow(invocation, 0) {
            trail.problems.push(*problem);
        }
        trail
    }

    fn follow(&mut self, invocation: &Invocation, depth: usize) -> Followed<()> {
        self.invocations += 1;
        if depth == MAX_DEPTH || self.invocations > MAX_INVOCATIONS {
            return Err(lost(format!(
                "it has more than the limit of {MAX_DEPTH} launchers, or of {MAX_INVOCATIONS} commands"
            )));
        }
        let Err(problem) = self.start(invocation, depth + 1) else { return Ok(()) };
        // An earlier program may have built `./app`, but hardly a helper that is looked for on `PATH`.
        let is_not_on_path = |word: &String| !word.contains('/') && invocation.context.locate(word).is_none();
        let is_helper = invocation.weight == Weight::Tolerated && is_not_on_path(&invocation.words[0]);
        match invocation.weight {
            _ if !problem.is_failure() => return Err(problem),
            Weight::Optional => {}
            Weight::Possible if invocation.may_have_new_files => {}
            _ if invocation.may_have_new_files && !is_helper => {
                return Err(lost(format!("{} yet", problem.message)));
            }
            Weight::Decisive => return Err(problem),
            Weight::Possible | Weight::Tolerated => self.problems.push(problem.at_most_warning()),
        }
        Ok(())
    }

    fn start(&mut self, invocation: &Invocation, depth: usize) -> Followed<()> {
        let Some(word) = invocation.words.first() else { return Ok(()) };
        let context = &invocation.context;
        if let Some(unknown) = context.first_unknown() {
            return Err(lost(format!("only running it shows {unknown} in {}", invocation.caller)));
        }
        let Some(program) =
            context.locate(known(word, &format!("which program {} starts", invocation.caller))?)
        else {
            return Err(describe_missing_program(invocation));
        };
        let first_line = first_line_of(&*context.system, &program);
        let python =
            first_line.as_deref().map(interpreter_in).filter(|words| is_named_python(words[0].as_ref()));
        // A launcher that is written in Python needs its interpreter, so a wrapper of its name is followed first.
        match launchers::follow(invocation, &program)? {
            Next::Itself => {}
            Next::Python(..) if python.is_none() => {}
            next => return self.take(next, python, depth),
        }
        let is_python = leads_to_python(&*context.system, &program);
        match first_line {
            Some(line) if is_python => {
                // A script in Python's place is asked which Python it starts, if reading it does not tell.
                let count = self.programs.len();
                self.start_script(&program, line, invocation, depth).or_else(|_| {
                    self.programs.truncate(count);
                    self.start_python(&program, invocation, None, depth)
                })
            }
            Some(line) => self.start_script(&program, line, invocation, depth),
            None if is_python => self.start_python(&program, invocation, None, depth),
            // `execvp` and the shells give a text with no `#!` to sh.
            None if is_text(&*context.system, &program) => {
                self.start_script(&program, vec!["/bin/sh".to_owned()], invocation, depth)
            }
            None => {
                self.add(Program::File(program), invocation);
                refuse_unknown_launcher(invocation)
            }
        }
    }

    /// Goes on to what a launcher does next. `python` is the launcher's own interpreter with its options, if it has one.
    fn take(&mut self, next: Next, python: Option<Vec<String>>, depth: usize) -> Followed<()> {
        match (next, python) {
            (Next::Command(invocation), _) => self.follow(&invocation, depth),
            (Next::Shell(script, caller), _) => {
                self.problems
                    .extend(script.code.contains('\r').then(|| describe_windows_line_ends(&script.name)));
                let name = script.name.clone();
                let (started, end) = shell::interpret(script, &Invocation { caller: name, ..caller });
                started.iter().try_for_each(|invocation| self.follow(invocation, depth))?;
                end.map_or(Ok(()), Err)
            }
            (Next::Python(module, invocation), Some(python)) => {
                let invocation = invocation.of(python.iter().chain(&invocation.words));
                let interpreter = invocation
                    .context
                    .locate(&python[0])
                    .ok_or_else(|| describe_missing_program(&invocation))?;
                self.start_python(&interpreter, &invocation, module.map(str::to_owned), depth)
            }
            _ => Ok(()),
        }
    }

    /// Starts a script as the kernel does: the words of its first `line`, then the script, then its arguments.
    fn start_script(
        &mut self,
        script: &Path,
        line: Vec<String>,
        invocation: &Invocation,
        depth: usize,
    ) -> Followed<()> {
        let context = &invocation.context;
        let interpreter = context.folder.join(&line[0]);
        // Reading the script as a program explains what is wrong with it or with its first line.
        if !context.system.is_file(&interpreter) || find_refusal_to_run(&*context.system, script).is_some() {
            self.add(Program::File(script.to_owned()), invocation);
            return Ok(());
        }
        let as_written = invocation.words.first().filter(|word| word.contains('/')).cloned();
        let script_word = as_written.unwrap_or(script.to_string_lossy().into_owned());
        let next = invocation.of(line.iter().chain([&script_word]).chain(&invocation.words[1..]));
        let words = interpreter_in(&line);
        let language = words[0].rsplit('/').next().unwrap_or_default();
        if !is_named_python(language.as_ref()) && !is_shell(language) && language != "uv" {
            self.add(Program::File(interpreter), &next);
            return Err(lost(format!(
                "{} is a script for {language}, which gpugate does not read",
                invocation.name()
            )));
        }
        self.follow(&next, depth)
    }

    /// Starts an interpreter. `launcher_module` is what a launcher has imported before the program runs.
    fn start_python(
        &mut self,
        interpreter: &Path,
        invocation: &Invocation,
        launcher_module: Option<String>,
        depth: usize,
    ) -> Followed<()> {
        let context = &invocation.context;
        let system = context.adjustments().applied_to(&context.system);
        let CommandLine { options, entry, arguments } = CommandLine::parse(&*system, &invocation.words[1..]);
        let entry = match entry.or(invocation.input.clone().map(Entry::Code)) {
            None => return Err(lost(format!("{} reads its code from its input", invocation.name()))),
            Some(Entry::Script(path)) if !is_known(&path.to_string_lossy()) => {
                return Err(lost("only running it shows which script Python runs"));
            }
            Some(Entry::Code(text) | Entry::Module(text)) if !is_known(&text) => {
                return Err(lost("only running it shows which code Python runs"));
            }
            Some(entry) => entry,
        };
        if let Entry::Module(module) = &entry {
            match launchers::follow_module(
                &invocation.of([module].into_iter().chain(&arguments)),
                interpreter,
            )? {
                Next::Itself => {}
                next => {
                    return self.take(next, Some(vec![interpreter.to_string_lossy().into_owned()]), depth);
                }
            }
        }
        let program = PythonProgram { entry, arguments, launcher_module, ranks: invocation.ranks.clone() };
        let target = PythonTarget {
            environment: Some(interpreter.to_owned()),
            packages: Vec::new(),
            options,
            program: Some(program),
        };
        self.add(Program::Python(target), invocation);
        Ok(())
    }

    /// Adds a program, unless a loop has started it in the same way before.
    fn add(&mut self, program: Program, invocation: &Invocation) {
        let is_repeat = self.programs.iter().any(|(known, earlier)| {
            *known == program
                && earlier.words == invocation.words
                && earlier.weight >= invocation.weight
                && earlier.context.adjustments() == invocation.context.adjustments()
        });
        if !is_repeat {
            self.programs.push((program, invocation.clone()));
        }
    }
}

/// Returns the interpreter that a script's first line stands for, with its options. For `/usr/bin/env -S A=1 python3 -u`
/// that is `python3 -u`.
fn interpreter_in(first_line: &[String]) -> Vec<String> {
    let after_env = match first_line {
        [env, argument] if env.ends_with("/env") => argument.split_whitespace(),
        _ => return first_line.to_vec(),
    };
    let words: Vec<String> =
        after_env.skip_while(|word| word.starts_with('-') || word.contains('=')).map(str::to_owned).collect();
    if words.is_empty() { first_line.to_vec() } else { words }
}

fn is_text(system: &dyn System, file: &Path) -> bool {
    system.os() != "windows"
        && system.read_start(file, 80).is_ok_and(|start| !start.is_empty() && !start.contains(&0))
}

fn describe_windows_line_ends(script: &str) -> Problem {
    let message = format!(
        "{script} has Windows line ends, so the shell adds a carriage return to each line's last word"
    );
    Problem::of_rule(FILE, Impact::Warning, printable(&message)).with_fix("Convert it with dos2unix.")
}

fn describe_missing_program(invocation: &Invocation) -> Box<Problem> {
    let (word, context) = (&invocation.words[0], &invocation.context);
    stopped(&match word.contains(['/', '\\']) {
        true if context.system.is_file(&context.folder.join(word)) => {
            format!("the program {word} is not executable")
        }
        true => format!("the program {word} does not exist"),
        false => format!("the program {word} is not on PATH"),
    })
}

/// Ends the trail at a program that is given Python as an argument, since it is probably a launcher too.
fn refuse_unknown_launcher(invocation: &Invocation) -> Followed<()> {
    let is_python = |pair: &&[String]| {
        (is_named_python(pair[0].as_ref()) || pair[0] == "torchrun")
            && invocation.context.locate(&pair[0]).is_some()
    };
    let name = invocation.name();
    match invocation.words[1..].windows(2).find(is_python) {
        Some(pair) if !is_harmless(name) => {
            Err(lost(format!("{name} may start {}, in a way that gpugate does not know", pair[0])))
        }
        _ => Ok(()),
    }
}
