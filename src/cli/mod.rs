//! The command line: its arguments, one file for each subcommand, and the few steps that they share.
//! It only wires the other modules together.

// Each group imports only from those above it.
mod args;
mod exit;
mod man;
mod progress;

mod output;

mod live;
mod machines;
mod nvidia_require;
mod reports;
mod targets;

mod requirements;

mod arch;
mod check;
mod diff;
mod doctor;
mod init;
mod inspect;
mod listings;
mod pick;
mod recommend;
mod run;
mod snapshot;

#[cfg(fuzzing)]
pub mod fuzz;

use std::io::Write;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use owo_colors::OwoColorize;

use self::args::{Cli, Command, Page};
use self::exit::Exit;
use crate::generate;
use crate::profile::ProfileError;
use crate::session::serve_if_worker;
use crate::text::printable;

/// Runs the `gpugate` binary. Returns its exit status, which on Windows may not fit an `ExitCode`.
pub fn main() -> i32 {
    serve_if_worker();
    // Errors of `run` get a code of their own, so that a script can tell them from the codes of the launched command.
    let is_run = || {
        let command = Cli::command();
        std::env::args_os()
            .skip(1)
            .find(|word| command.find_subcommand(word).is_some())
            .is_some_and(|word| word == "run")
    };
    let error_exit = || if is_run() { Exit::Refused } else { Exit::Error };
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { error_exit() } else { Exit::Success }.into();
        }
    };
    match cli.global.color {
        clap::ColorChoice::Auto => {}
        clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
    match std::panic::catch_unwind(|| dispatch(&cli)) {
        Ok(Ok(exit)) => exit,
        Ok(Err(error)) => {
            complain(&error);
            error_exit()
        }
        // The panic has been printed. Even a bug keeps to the documented codes.
        Err(_) => error_exit(),
    }
    .into()
}

/// Runs a subcommand. Those that only give a text have it printed here.
fn dispatch(cli: &Cli) -> Result<Exit> {
    let global = &cli.global;
    let text = match &cli.command {
        Command::Doctor(args) => return doctor::run(args, global),
        Command::Check(args) => return check::run(args, global),
        Command::Run(args) => return run::run(args, global),
        Command::Pick(args) => return pick::run(args, global),
        Command::Recommend(args) => return recommend::run(args, global),
        Command::Snapshot(args) => return snapshot::run(args, global),
        Command::Diff(args) => return diff::run(args, global),
        Command::Arch(args) => return arch::run(args, global),
        Command::Inspect(args) => return inspect::run(args, global),
        Command::Init(args) => init::run(args, global)?,
        Command::Profiles { action } => listings::profiles(action.as_ref(), global)?,
        Command::Facts { pattern } => listings::facts(pattern.as_deref())?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "gpugate", &mut script);
            String::from_utf8(script)?
        }
        Command::Generate { page: Page::Facts } => generate::facts_page(),
        Command::Generate { page: Page::Causes } => generate::causes_page(),
        Command::Generate { page: Page::Man } => man::man_page(Cli::command())?,
    };
    output::print(&text)?;
    Ok(Exit::Success)
}

/// Prints an error that stops the tool itself.
fn complain(error: &anyhow::Error) {
    let text = match error.downcast_ref::<ProfileError>() {
        Some(mistakes) => mistakes.styled(),
        None => format!("{}: {}", "error".red().bold(), printable(&format!("{error:#}"))),
    };
    let _ = writeln!(anstream::stderr(), "{text}");
}
