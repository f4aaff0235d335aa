//! What is known of the small programs that scripts use around the one that matters.

use std::path::Path;

use super::state::{MAX_VALUE_BYTES, State, Status};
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

/// Tells whether a command is `xargs` with no program, which prints the words that it reads on one line.
pub(super) fn is_echoing_xargs(words: &[String]) -> bool {
    words == ["xargs"]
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
    state: &State,
    name: &str,
    arguments: &[String],
    input: Option<&str>,
) -> (Status, String) {
    let context = &state.context;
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
        ("cat", [], [file]) => text_of_file(state, file),
        ("grep", _, [pattern]) => return grep(&options, pattern, input.unwrap_or(UNKNOWN)),
        ("grep", _, [pattern, file]) => return grep(&options, pattern, &text_of_file(state, file)),
        ("xargs", [], []) => input.and_then(join_as_xargs).unwrap_or(UNKNOWN.to_owned()),
        ("which", [], [program]) => return look_up(context, program),
        _ => UNKNOWN.to_owned(),
    };
    (if is_among(name, QUESTIONS) { Status::Unknown } else { Status::Presumed }, output)
}

/// Reads a file of settings, unless the script may have changed it by now. Of the files that the kernel makes up, only
/// `/proc/cpuinfo` stays the same, and wrappers choose among builds by it.
fn text_of_file(state: &State, file: &str) -> String {
    let Context { system, folder, .. } = &state.context;
    let path = folder.join(file);
    let is_made_up = ["/proc", "/sys", "/dev"].iter().any(|root| path.starts_with(root));
    let text = match file {
        "/proc/cpuinfo" => state.context.read(&path),
        _ if is_made_up || state.may_have_changed_files() => None,
        _ => system.read_text(&path, MAX_VALUE_BYTES as u64).ok(),
    };
    text.unwrap_or(UNKNOWN.to_owned())
}

/// Joins the words of a text as `xargs` does, which takes quotes off as a shell does, and knows no comments.
fn join_as_xargs(text: &str) -> Option<String> {
    Some(shlex::split(text).filter(|_| !text.contains('#'))?.join(" "))
}

/// Works out a `grep` for plain text, which may be tied to the start of a line.
fn grep(options: &[&str], pattern: &str, text: &str) -> (Status, String) {
    let is_plain =
        pattern.trim_start_matches('^').chars().all(|c| c.is_alphanumeric() || " _-#=".contains(c));
    if !is_plain || !is_known(text) || !matches!(options, [] | ["-q" | "-m1" | "-v"]) {
        return (Status::Unknown, UNKNOWN.to_owned());
    }
    let has_it = |line: &&str| {
        pattern.strip_prefix('^').map_or(line.contains(pattern), |start| line.starts_with(start))
            != (options == ["-v"])
    };
    let lines: Vec<&str> =
        text.lines().filter(has_it).take(if options == ["-m1"] { 1 } else { usize::MAX }).collect();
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
