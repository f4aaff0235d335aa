//! The launchers that belong to the system: `env`, the shells, and those that need a word of their own.

use std::path::Path;

use super::launcher::{Launch, Next};
use crate::needs::command::context::{UNKNOWN, is_known};
use crate::needs::command::invocation::{Followed, known, lost, stopped};
use crate::needs::command::shell::Script;

/// What a login shell reads first. For bash, only the first of the user's files that exists counts.
const LOGIN: &str = r#"[ ! -f /etc/profile ] || . /etc/profile
for file in ${BASH_VERSION:+~/.bash_profile ~/.bash_login} ~/.profile; do
    if [ -f "$file" ]; then . "$file"; break; fi
done
"#;

pub(super) fn env(mut launch: Launch<'_>) -> Followed<Next> {
    let Launch { invocation, options, .. } = &mut launch;
    let context = &mut invocation.context;
    if options.has("-i") || options.rest.first().is_some_and(|word| word == "-") {
        context.unset_all();
    }
    options.values("-u").for_each(|name| context.unset(name));
    if let Some(folder) = options.value("-C") {
        context.folder = context.absolute(folder);
    }
    if let Some(line) = options.value("-S") {
        let words = shlex::split(line).filter(|_| !line.contains('$'));
        let words = words.ok_or_else(|| lost("only running `env -S` shows how it splits its argument"))?;
        let words = invocation.words[..1].iter().chain(&words).chain(&options.rest);
        return Ok(Next::Command(invocation.of(words)));
    }
    let settings = options.rest.iter().take_while(|word| word.contains('=') || *word == "-");
    for (name, value) in settings.clone().filter_map(|word| word.split_once('=')) {
        context.set(known(name, "which variable env sets")?, value);
    }
    let count = settings.count();
    launch.start_rest(count)
}

pub(super) fn shell(launch: Launch<'_>) -> Followed<Next> {
    let Launch { invocation, options, program } = launch;
    let (system, shell) = (&invocation.context.system, invocation.name().to_owned());
    // A lone hyphen ends the options, as in `#!/bin/sh -`.
    let mut arguments = options.rest.strip_prefix(&["-".to_owned()]).unwrap_or(&options.rest).to_vec();
    let (name, mut code) = if options.has("-c") && !arguments.is_empty() {
        (format!("the code of `{shell} -c`"), arguments.remove(0))
    } else if let Some(file) = arguments.first().filter(|_| !options.has("-s")) {
        let path = invocation.context.folder.join(known(file, "which script the shell runs")?);
        if system.is_missing(&path) {
            return Err(stopped(&format!("the script {} does not exist", path.display())));
        }
        let code = invocation.context.read(&path).ok_or_else(|| lost(format!("{file} cannot be read")))?;
        (Path::new(file).file_name().unwrap_or_default().to_string_lossy().into_owned(), code)
    } else {
        arguments.insert(0, shell.clone());
        let code = invocation
            .input
            .clone()
            .filter(|code| is_known(code))
            .ok_or_else(|| lost(format!("{shell} reads its commands from its input")))?;
        (format!("the input of {shell}"), code)
    };
    // Where a Python's path is long or has spaces, installers start a script with a line that both languages read:
    // '''exec' "/my venv/bin/python" "$0" "$@"
    // The shell gets no further, so what follows need not be its syntax.
    if let Some(line) = code.lines().nth(1).filter(|line| line.starts_with("'''exec'")) {
        code = line.to_owned();
    }
    if options.has("-i") {
        return Err(lost(format!("{shell} is started as an interactive shell")));
    }
    if arguments.is_empty() {
        arguments.push(shell);
    }
    let is_dash = system.canonical_or_given(program).ends_with("dash");
    let start_up = match invocation.context.get("BASH_ENV").filter(|_| !is_dash) {
        _ if options.has("-l") && !options.has("--noprofile") => LOGIN,
        Some(_) => "[ ! -f \"$BASH_ENV\" ] || . \"$BASH_ENV\"\n",
        None => "",
    };
    // An unknown part of the code is an unknown part of one of its words, unless it stands for whole commands.
    let code = format!("{start_up}{}", code.replace(UNKNOWN, "${RANDOM}"));
    let exits_on_failure = options.has("-e") || options.values("-o").any(|name| name == "errexit");
    Ok(Next::Shell(Script { code, name, arguments, is_dash, exits_on_failure }, invocation))
}

/// Follows a launcher that has one operand of its own, such as a duration, unless `-p` aims it at a running process.
pub(super) fn after_operand(launch: Launch<'_>) -> Followed<Next> {
    if launch.options.has("--pid") { Ok(Next::Itself) } else { launch.start_rest(1) }
}

pub(super) fn flock(launch: Launch<'_>) -> Followed<Next> {
    match &launch.options.rest[..] {
        [_, option, code] if option == "-c" || option == "--command" => {
            Ok(Next::Command(launch.invocation.of(["/bin/sh", "-c", code])))
        }
        _ => launch.start_rest(1),
    }
}

pub(super) fn runs_elsewhere(launch: Launch<'_>) -> Followed<Next> {
    Err(lost(format!(
        "{} starts it on another machine, in a container or as another user",
        launch.invocation.name()
    )))
}

pub(super) fn runs_other_code(launch: Launch<'_>) -> Followed<Next> {
    Err(lost(format!("{} runs other programs, which only running it shows", launch.invocation.name())))
}
