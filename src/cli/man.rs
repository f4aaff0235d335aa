//! The man page, from the help text: one page, with a subsection for each command.

use std::io;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

pub(crate) fn man_page(command: Command) -> io::Result<String> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let man = Man::new(command.clone()).title("GPUGATE");
    let mut page = rendered(|out| man.render_title(out))?;
    // These turn off hyphenation and justification. A hyphenated flag cannot be searched for or copied.
    page += ".nh\n.ad l\n";
    page += &rendered(|out| man.render_name_section(out))?;
    page += &format!(".SH SYNOPSIS\n{}", usage(&command));
    page += &format!(".SH OPTIONS\n{}", options(command.clone())?);
    page += ".SH COMMANDS\n";
    add_subcommands(&mut page, &command)?;
    page += &format!(".SH \"EXIT STATUS\"\n{}", verbatim(&after_help(&command)));
    Ok(page)
}

/// Adds a subsection for each command below `parent`.
fn add_subcommands(page: &mut String, parent: &Command) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let about = command.get_long_about().or(command.get_about()).unwrap_or_default();
        let mut heading = Roff::new();
        heading.control("SS", command.get_bin_name()).text([roman(about.to_string())]).control("PP", []);
        *page += &(heading.to_roff() + &usage(command));
        // The options that every command takes are listed once, at the top of the page.
        *page += &options(command.clone().mut_args(|argument| {
            let hidden = argument.is_hide_set() || argument.is_global_set() || argument.get_id() == "help";
            argument.hide(hidden)
        }))?;
        if after_help(command) != after_help(parent) {
            *page += &verbatim(&after_help(command));
        }
        add_subcommands(page, command)?;
    }
    Ok(())
}

/// The line of usage, as clap writes it. clap_mangen's leaves out the values of options, and the `--` before a command.
fn usage(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string();
    Roff::new().text([bold(usage.trim_start_matches("Usage: "))]).to_roff()
}

/// The list of a command's options, without a heading.
fn options(command: Command) -> io::Result<String> {
    let section = rendered(|out| Man::new(command).render_options_section(out))?;
    Ok(section.split_inclusive('\n').filter(|line| !line.starts_with(".SH")).collect())
}

fn after_help(command: &Command) -> String {
    command.get_after_help().map(ToString::to_string).unwrap_or_default()
}

/// A paragraph that keeps the line breaks of `text`.
fn verbatim(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    Roff::new().control("PP", []).control("nf", []).text([roman(text)]).control("fi", []).to_roff()
}

fn rendered(render: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<String> {
    let mut bytes = Vec::new();
    render(&mut bytes)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}
