//! What Python programs and Ollama print about their host.

use crate::model::{Value, Version};
use crate::paste::Statement;

pub(super) fn statements(text: &str) -> Vec<(usize, Statement)> {
    let mut found = Vec::new();
    let mut state = |at: usize, key, value: Option<Value>| {
        found.extend(value.map(|value| (at, Statement::Host(key, value))));
    };
    let version = |text: &str| Version::parse(text).map(Value::Version);

    // `platform.platform()`, or `platform.uname()`. The glibc in the first may be only that which
    // Python was built against.
    let systems = regex!(concat!(
        r"(?:Python platform|OS|Platform Name) ?: (Linux|Windows|macOS|Darwin)-([^ \n]{1,200})[ \n]",
        r"|uname_result\(system='(Linux|Windows|Darwin)',([^\n]{1,300}?machine='[A-Za-z0-9_]{1,20}')",
    ));
    for line in systems.captures_iter(text) {
        let (at, (_, [system, rest])) = (line.get_match().start(), line.extract());
        let os = if system == "Darwin" { "macos".to_owned() } else { system.to_ascii_lowercase() };
        let arch = regex!(r"[-'](?:(x86_64|AMD64)|aarch64|arm64|ARM64)(?:[-']|$)").captures(rest);
        state(
            at,
            "arch",
            arch.map(|arch| Value::text(if arch.get(1).is_some() { "x86_64" } else { "aarch64" })),
        );
        let kernel = match &*os {
            "linux" => regex!(r"(?:^|release=')([0-9]+\.[0-9]+\.[0-9]+)[-.+']").captures(rest),
            "windows" => regex!(r"[-'](10\.0\.[0-9]+)[-']").captures(rest),
            _ => None,
        };
        state(at, "kernel", kernel.and_then(|kernel| version(&kernel[1])));
        state(at, "wsl", rest.contains("icrosoft").then_some(Value::Bool(true)));
        state(at, "os", Some(Value::verbatim(os)));
    }
    // Before Python 3.8 this too is the executable's. Python's version follows it.
    let mut libc = None;
    let lines = regex!(r"Libc [Vv]ersion ?: glibc[- ](2\.[0-9]+)[ \n]|Python [Vv]ersion ?: 3\.([0-9]+)[. ]");
    for line in lines.captures_iter(text) {
        let is_systems = line.get(2).is_some_and(|minor| minor.len() > 1 || minor.as_str() >= "8");
        if let Some(known) = std::mem::replace(&mut libc, line.get(1)).filter(|_| is_systems) {
            state(known.start(), "glibc", version(known.as_str()));
        }
    }
    for line in
        regex!(r"OS ?: Microsoft Windows |source=[a-z]+_windows\.go:|OLLAMA_MODELS:[A-Z]:\\").find_iter(text)
    {
        state(line.start(), "os", Some(Value::text("windows")));
    }
    let names = regex!(r"(?:^|[ \n])OS ?: ([A-Za-z][A-Za-z0-9 ./()]{1,70}?) \((?:x86_64|aarch64|arm64)\)");
    for line in names.captures_iter(text) {
        state(line.get_match().start(), "os_name", Some(Value::text(&line[1])));
    }
    found
}
