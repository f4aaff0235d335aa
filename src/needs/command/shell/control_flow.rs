//! Runs a script's lists, pipelines, branches and loops.

use std::rc::Rc;

use brush_parser::ast::{
    AndOr, AndOrList, CaseItem, Command, CompoundCommand, CompoundList, ExtendedTestExpr, Pipeline,
    SeparatorOperator,
};

use super::builtins::Runner;
use super::conditions;
use super::running::Shell;
use super::state::{Jump, Ran, Status};
use super::words::Expander;
use crate::needs::command::invocation::{Invocation, Weight};

impl Shell<'_> {
    pub fn list(&mut self, list: &CompoundList) -> Ran {
        list.0.iter().try_fold(Status::True, |_, item| match item.1 {
            SeparatorOperator::Async => {
                let first_started = self.started.len();
                let outcome = self.in_subshell(|shell| shell.chain(&item.0));
                self.started[first_started..].iter_mut().for_each(Invocation::tolerate);
                outcome.map(|_| Status::True)
            }
            SeparatorOperator::Sequence => self.chain(&item.0),
        })
    }

    /// Runs pipelines that are joined by `&&` and `||`.
    fn chain(&mut self, chain: &AndOrList) -> Ran {
        let first_started = self.started.len();
        let mut status = self.link(&chain.first, chain.additional.is_empty())?;
        for (position, link) in chain.additional.iter().enumerate() {
            let is_last = position + 1 == chain.additional.len();
            let probes = self.started[first_started..].iter_mut().filter(|started| started.is_probe());
            probes.for_each(Invocation::tolerate);
            status = match (link, &status) {
                (AndOr::And(next), Status::True | Status::Presumed) | (AndOr::Or(next), Status::False(_)) => {
                    match (self.link(next, is_last), &status) {
                        // In `cd build || exit 1`, the first failure is the one to report.
                        (Err(Jump::Exit(Status::False(_) | Status::Presumed)), Status::False(Some(_))) => {
                            return Err(Jump::Exit(status));
                        }
                        // In `is-locked && exit 1`, the program is asked a question, and may well say no.
                        (Err(Jump::Exit(Status::False(_))), Status::Presumed) => Status::Unknown,
                        (Ok(Status::True), Status::Presumed) => Status::Presumed,
                        (outcome, _) => outcome?,
                    }
                }
                (AndOr::And(_), Status::False(_)) | (AndOr::Or(_), Status::True) => status,
                (AndOr::And(next), _) => {
                    self.both_ways(|shell| shell.link(next, false), |_| Ok(Status::True))?;
                    Status::Unknown
                }
                (AndOr::Or(next), _) => self.fall_back(next, first_started)?,
            };
        }
        Ok(status)
    }

    /// Runs the pipeline after `||`, which says how much the programs from position `first_started` on matter.
    fn fall_back(&mut self, fallback: &Pipeline, first_started: usize) -> Ran {
        let before_fallback = self.started.len();
        let mut gives_up = false;
        let run_fallback = |shell: &mut Self| {
            let outcome = shell.link(fallback, false);
            gives_up = matches!(outcome, Err(Jump::Exit(Status::False(_) | Status::Presumed)));
            outcome
        };
        let outcome = self.both_ways(run_fallback, |_| Ok(Status::True));
        let has_other_program = self.started.len() > before_fallback;
        for started in &mut self.started[first_started..] {
            match started.weight {
                _ if has_other_program => started.weight = Weight::Optional,
                Weight::Tolerated if gives_up => started.weight = self.caller.weight,
                _ if gives_up => {}
                _ => started.tolerate(),
            }
        }
        if !gives_up && before_fallback > first_started {
            self.last_excused = Some(before_fallback - 1);
        }
        outcome
    }

    /// Runs one pipeline of a chain. `set -e` applies only to the last.
    fn link(&mut self, pipeline: &Pipeline, is_last: bool) -> Ran {
        let status = match &pipeline.seq[..] {
            [command] => self.command(command)?,
            commands => self.pipe(commands)?,
        };
        let is_fatal = self.state.exits_on_failure && is_last && !self.is_asking;
        let is_block = !matches!(pipeline.seq[..], [Command::Simple(_) | Command::ExtendedTest(_)]);
        match status {
            _ if pipeline.bang => Ok(status.truth().map(|is_true| !is_true).into()),
            // The failure of a block's last command has been dealt with inside it.
            Status::False(Some(_)) if is_fatal && !is_block => Err(Jump::Exit(status)),
            status => Ok(status),
        }
    }

    /// Runs commands of which each reads the output of the one before.
    fn pipe(&mut self, commands: &[Command]) -> Ran {
        let outer = self.output.take();
        let outcome = commands.iter().try_fold(Status::True, |_, command| {
            self.piped = self.output.replace(String::new());
            self.in_subshell(|shell| shell.command(command))
        });
        self.piped = None;
        let last_output = std::mem::replace(&mut self.output, outer).unwrap_or_default();
        self.print(last_output.trim_end_matches('\n'));
        outcome
    }

    fn command(&mut self, command: &Command) -> Ran {
        self.count_step(1)?;
        match command {
            Command::Simple(simple) => {
                let outcome = self.simple(simple);
                let Some(name) = self.state.missing_variable.take() else { return outcome };
                Err(Jump::Exit(Status::False(Some(format!("it needs ${name}, which is not set")))))
            }
            Command::Compound(compound, _) => self.deeper(|shell| shell.compound(compound)),
            Command::ExtendedTest(_) if self.state.is_dash => Ok(Status::lacking_in_dash("`[[`")),
            Command::ExtendedTest(test) => Ok(self.extended_test(&test.expr).into()),
            Command::Function(function) => {
                self.state.functions.insert(function.fname.value.clone(), Rc::new(function.body.0.clone()));
                Ok(Status::True)
            }
        }
    }

    pub fn compound(&mut self, compound: &CompoundCommand) -> Ran {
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
