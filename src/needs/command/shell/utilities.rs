//! What is known of the small programs that scripts use around the one that matters.

use std::path::Path;

use super::state::Status;
use crate::needs::command::context::{Context, UNKNOWN, is_among, is_known};

/// The programs that do a little work, start nothing, and make no file that a launch depends on.
const CHORES: &str = "\
    awk basename cat chmod clear cut date df dirname du echo free head hostname id ldd ln logger ls lscpu mkdir mktemp \
    nproc nvidia-smi printenv printf ps pwd readlink realpath rm rocm-smi seq sleep sort stat tail tee touch tput tr \
    uname uniq wc which whoami";

/// Those of that kind whose exit status answers a question.
const QUESTIONS: &str = "cmp diff expr grep pgrep";

/// The programs that install packages, and the words with which they are told to.
const INSTALLERS: &str = "apt apt-get conda dnf mamba micromamba pip pip3 pixi poetry uv yum";
const INSTALLING: &str = "add create install remove sync uninstall update upgrade venv";

/// Tells whether the program of this name bears on no verdict.
pub(in crate::needs::command) fn is_harmless(name: &str) -> bool {
    is_among(name, CHORES) || is_among(name, QUESTIONS)
}

/// Tells whether a command changes what is installed, as `pip install` and `python -m pip install` do.
pub(super) fn installs_packages(words: &[String]) -> bool {
    let is_installer = |word: &&String| is_among(word.rsplit('/').next().unwrap_or(word), INSTALLERS);
    let mut from_installer = words.iter().take(6).skip_while(|word| !is_installer(word));
    from_installer.any(|word| is_among(word, INSTALLING))
        || words.windows(2).any(|pair| pair == ["-m", "venv"])
}

/// Works out the status and the output of a harmless program, which is given `input`.
pub(super) fn simulate(
    context: &Context,
    name: &str,
    arguments: &[String],
    input: Option<&str>,
) -> (Status, String) {
    let (options, operands): (Vec<&str>, Vec<&str>) = arguments
        .iter()
        .map(String::as_str)
        .filter(|word| *word != "--")
        .partition(|word| word.starts_with('-'));
    let text_of = |path: &Path| path.to_string_lossy().into_owned();
    let real_path = |path: &str| text_of(&context.system.canonical_or_given(&context.folder.join(path)));
    let output = match (name, &options[..], &operands[..]) {
        ("echo", [] | ["-n"], words) => words.join(" "),
        _ if !arguments.iter().all(|word| is_known(word)) => UNKNOWN.to_owned(),
        ("pwd", [] | ["-L"], []) => text_of(&context.folder),
        ("pwd", ["-P"], []) => real_path(""),
        ("realpath", [], [path]) | ("readlink", ["-f" | "-e"], [path]) => real_path(path),
        ("dirname", [], [path]) => match path.trim_end_matches('/').rsplit_once('/') {
            Some((folder, _)) => if folder.is_empty() { "/" } else { folder }.to_owned(),
            None => if path.starts_with('/') { "/" } else { "." }.to_owned(),
        },
        ("basename", [], [path]) => path.trim_end_matches('/').rsplit('/').next().unwrap_or(path).to_owned(),
        ("uname", [] | ["-s"], []) if context.system.os() == "linux" => "Linux".to_owned(),
        ("uname", ["-m"], []) => context.system.processor().architecture.to_owned(),
        ("id", ["-u"], []) => context.system.user().map_or(UNKNOWN.to_owned(), |user| user.id.to_string()),
        ("printf", [], ["%s" | "%s\\n", text]) => (*text).to_owned(),
        ("cat", [], [file]) => kernel_file(context, file),
        ("grep", _, [pattern]) => return grep(&options, pattern, input.unwrap_or(UNKNOWN)),
        ("grep", _, [pattern, file]) => return grep(&options, pattern, &kernel_file(context, file)),
        ("which", [], [program]) => return look_up(context, program),
        _ => UNKNOWN.to_owned(),
    };
    (if is_among(name, QUESTIONS) { Status::Unknown } else { Status::Presumed }, output)
}

/// Reads `/proc/cpuinfo`, by which wrappers choose among builds. Any other file may have changed by the time that the
/// script reads it.
fn kernel_file(context: &Context, file: &str) -> String {
    (file == "/proc/cpuinfo").then(|| context.read(file.as_ref())).flatten().unwrap_or(UNKNOWN.to_owned())
}

/// Works out a `grep` for plain text, which may be tied to the start of a line.
fn grep(options: &[&str], pattern: &str, text: &str) -> (Status, String) {
    let is_plain = pattern.trim_start_matches('^').chars().all(|c| c.is_alphanumeric() || " _-".contains(c));
    if !is_plain || !is_known(text) || !matches!(options, [] | ["-q" | "-m1"]) {
        return (Status::Unknown, UNKNOWN.to_owned());
    }
    let has_it = |line: &&str| {
        pattern.strip_prefix('^').map_or(line.contains(pattern), |start| line.starts_with(start))
    };
    let lines: Vec<&str> =
        text.lines().filter(has_it).take(if options.is_empty() { usize::MAX } else { 1 }).collect();
    (Some(!lines.is_empty()).into(), if options == ["-q"] { String::new() } else { lines.join("\n") })
}

/// Answers `which` and `command -v`.
pub(super) fn look_up(context: &Context, program: &str) -> (Status, String) {
    if !is_known(program) || context.get("PATH").is_some_and(|path| !is_known(&path)) {
        return (Status::Unknown, UNKNOWN.to_owned());
    }
    let found = context.locate(program).map(|path| path.to_string_lossy().into_owned());
    (Some(found.is_some()).into(), found.unwrap_or_default())
}
