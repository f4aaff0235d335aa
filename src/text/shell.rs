//! Commands for the user to paste. Each is built from a list of words, and this is the only place that quotes them.

use std::fmt;

use super::printable;

/// The language of the shell that a command will be pasted into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shell {
    Posix,
    /// What cmd.exe and PowerShell read alike.
    Windows,
}

impl Shell {
    /// The shell of the machine that gpugate runs on.
    pub const LOCAL: Self = if cfg!(windows) { Self::Windows } else { Self::Posix };

    pub fn command(self, words: impl IntoIterator<Item = impl AsRef<str>>) -> ShellCommand {
        let quoted: Option<Vec<String>> = words.into_iter().map(|word| self.quote(word.as_ref())).collect();
        ShellCommand { line: quoted.map(|words| words.join(" ")) }
    }

    /// Quotes a word, or gives `None` if it would not reach the shell as it is. A report escapes control
    /// characters, and a backtick would end the command early for whoever reads or copies it.
    fn quote(self, word: &str) -> Option<String> {
        if word.contains('`') || printable(word) != word {
            return None;
        }
        match self {
            Self::Posix => shlex::try_quote(word).ok().map(String::from),
            Self::Windows => quote_for_windows(word),
        }
    }
}

/// Quotes a word for both of Windows' shells, where libraries serve only one. Double quotes work in both, but each
/// still expands some characters inside them, and a final backslash escapes the quote. Such a word gives `None`.
fn quote_for_windows(word: &str) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"-_./\=+:".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return Some(word.to_owned());
    }
    let breaks_out = word.contains(['"', '“', '”', '„', '$', '%', '!']) || word.ends_with('\\');
    (!breaks_out).then(|| format!("\"{word}\""))
}

/// One line for a shell. It is displayed between backticks, as in "Run {command} as root."
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ShellCommand {
    /// `None` if a word cannot be pasted safely. No part of the command is shown then.
    line: Option<String>,
}

impl ShellCommand {
    /// A command for a POSIX shell.
    pub fn new(words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Shell::Posix.command(words)
    }

    /// `export NAME=value`. The variable's name is gpugate's own, and only the value comes from outside.
    pub fn export(variable: &'static str, value: &str) -> Self {
        Self { line: Shell::Posix.quote(value).map(|value| format!("export {variable}={value}")) }
    }

    /// `NAME=value`, for a variable whose name comes from outside too. Gives `None` unless both are safe to paste.
    pub fn assignment(variable: &str, value: &str) -> Option<Self> {
        let is_name = variable.starts_with(|first: char| first.is_ascii_alphabetic())
            && variable.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let value = Shell::Posix.quote(value).filter(|_| is_name)?;
        Some(Self { line: Some(format!("{variable}={value}")) })
    }

    /// Puts `folder` at the start of a search path such as `LD_LIBRARY_PATH`, which may be unset.
    pub fn prepend_to(variable: &'static str, folder: &str) -> Self {
        let line = Self::export(variable, folder).line;
        // This appends `"${NAME:+:$NAME}"`: a colon and the old value, or nothing if that is empty.
        Self { line: line.map(|line| format!("{line}\"${{{variable}:+:${variable}}}\"")) }
    }

    /// Adds the value of one of the shell's variables, such as `USER`, as the last word.
    pub fn with_variable(self, variable: &'static str) -> Self {
        Self { line: self.line.map(|line| format!("{line} \"${variable}\"")) }
    }

    /// Sets a variable for this command alone, as in `NAME=value command`.
    pub fn with_setting(self, variable: &'static str, value: &str) -> Self {
        let parts = Shell::Posix.quote(value).zip(self.line);
        Self { line: parts.map(|(value, line)| format!("{variable}={value} {line}")) }
    }

    /// Runs `next` if this command succeeds.
    pub fn and_then(self, next: Self) -> Self {
        self.join("&&", next)
    }

    /// Sends the command's output to a file.
    pub fn writing_to(self, path: &str) -> Self {
        self.join(">", Self::new([path]))
    }

    /// Returns the line, unless it cannot be pasted safely.
    pub fn into_line(self) -> Option<String> {
        self.line
    }

    fn join(self, operator: &str, next: Self) -> Self {
        Self { line: self.line.zip(next.line).map(|(first, second)| format!("{first} {operator} {second}")) }
    }
}

impl fmt::Display for ShellCommand {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.line {
            Some(line) => write!(formatter, "`{line}`"),
            None => formatter.write_str(
                "a command that is left out here, because a name in it has characters that are not safe to paste",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_one_word() {
        let words = |command: ShellCommand| shlex::split(&command.line.unwrap()).unwrap();
        let value = "-DA=on; $(b) 'c'";
        assert_eq!(
            words(ShellCommand::new(["pip"]).with_setting("ARGS", value)),
            [&format!("ARGS={value}"), "pip"]
        );
        assert_eq!(words(ShellCommand::export("ARGS", value)), ["export", &format!("ARGS={value}")]);
        assert_eq!(words(ShellCommand::assignment("ARGS", value).unwrap()), [format!("ARGS={value}")]);
        assert_eq!(ShellCommand::assignment("a; b", "1"), None);
    }

    #[test]
    fn windows_gets_double_quotes_or_no_command() {
        let command = |word: &str| Shell::Windows.command([r"C:\env\python.exe", word]).line;
        assert_eq!(command("torch==2.10.0").unwrap(), r"C:\env\python.exe torch==2.10.0");
        assert_eq!(command("numpy<2 & calc").unwrap(), r#"C:\env\python.exe "numpy<2 & calc""#);
        for word in ["%PATH%", "$(calc)", "a\" & calc", "a” ; calc", r"a folder\"] {
            assert_eq!(command(word), None, "{word}");
        }
    }
}
