//! Replaces the private parts of names, paths, UUIDs and messages.

use std::collections::HashMap;

/// What may stay of a path, because systems and drivers choose it, and users do not.
pub(crate) struct PathWords {
    /// Separated by spaces. A part of a path is kept only if it has no others.
    pub public: &'static str,
    /// What a diagnosis looks for at the start of a part of a path.
    pub starts: &'static [&'static str],
    pub extensions: &'static [&'static str],
}

/// Those of Python's environments and packages.
const PYTHON_WORDS: PathWords = PathWords {
    public: "abi anaconda conda cpu cpython cupy dist env envs jax jaxlib libs miniconda numba onnxruntime packages \
             python site stdc tensorflow torch torchaudio torchvision venv",
    starts: &[],
    extensions: &[],
};

const SYSTEM_WORDS: PathWords = PathWords {
    public: "aarch all amd amdgpu and arm bin current dev dll dri driver drivers driverstore dxg dylib etc \
             filerepository files framework frameworks gnu home input intel kfd lib library linux local nix \
             nodevfiles none opt or output proc program render renderd rocm root run share so store sys system \
             tmp usr var versions video void windows wsl",
    starts: &["lib"],
    extensions: &[".so", ".dll"],
};
/// A diagnosis looks for these anywhere in a path.
const VENDORS: [&str; 3] = ["nvidia", "amd", "intel"];

const SEPARATORS: [char; 2] = ['/', '\\'];
/// A path in a message does not reach past one of these.
const DELIMITERS: [char; 11] = [':', ';', ',', '=', '"', '\'', '`', '(', ')', '\n', '\t'];
const UUID_SHAPE: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

/// Numbers what it hides, so that equal things stay equal and different ones different, across machines too.
pub(crate) struct Anonymizer {
    kept: Vec<&'static PathWords>,
    uuids: HashMap<String, usize>,
    words: HashMap<String, usize>,
    /// Those of the machine at hand, in lower case, the longest first.
    names: Vec<String>,
}

impl Anonymizer {
    pub fn new(of_backends: impl IntoIterator<Item = &'static PathWords>) -> Self {
        let kept = [&SYSTEM_WORDS, &PYTHON_WORDS].into_iter().chain(of_backends).collect();
        Self { kept, uuids: HashMap::new(), words: HashMap::new(), names: Vec::new() }
    }

    /// From now on these two names are hidden wherever they stand.
    pub fn start_machine(&mut self, name: &str, alias: &str) {
        let short = |name: &str| name.split('.').next().unwrap_or(name).to_ascii_lowercase();
        self.names = vec![short(name), short(alias), name.to_ascii_lowercase(), alias.to_ascii_lowercase()];
        self.names.retain(|name| !name.is_empty());
        self.names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    }

    /// The value of an environment variable: a list of devices or paths.
    pub fn variable(&mut self, value: &str) -> String {
        map_pieces(value, &[',', ':', ';'], |entry| match entry {
            index if is_figure(index) => index.to_owned(),
            uuid if uuid.starts_with("GPU-") || uuid.starts_with("MIG-") => self.uuid(uuid),
            path => self.path(path),
        })
    }

    /// Text that is expected to be a version, and is hidden if it is not.
    pub fn version(&mut self, text: &str) -> String {
        if is_figure(text) { text.to_owned() } else { self.part(text) }
    }

    fn extensions(&self) -> impl Iterator<Item = &'static str> {
        self.kept.iter().flat_map(|words| words.extensions).copied()
    }

    pub fn messages<'t>(&mut self, texts: impl IntoIterator<Item = &'t mut String>) {
        texts.into_iter().for_each(|text| *text = self.message(text));
    }

    pub fn paths<'t>(&mut self, paths: impl IntoIterator<Item = &'t mut String>) {
        paths.into_iter().for_each(|path| *path = self.path(path));
    }

    pub fn uuid(&mut self, text: &str) -> String {
        let is_kind =
            |(kind, _): &(&str, &str)| ["GPU-", "MIG-"].iter().any(|own| own.eq_ignore_ascii_case(kind));
        let (kind, digits) = text.split_at_checked(4).filter(is_kind).unwrap_or(("", text));
        format!("{kind}{:08x}-0000-4000-8000-000000000000", number(&mut self.uuids, digits.to_lowercase()))
    }

    fn path(&mut self, path: &str) -> String {
        map_pieces(path, &SEPARATORS, |part| self.part(part))
    }

    fn part(&mut self, part: &str) -> String {
        let lower = part.to_ascii_lowercase();
        let is_public = |word: &str| {
            let mut public = self.kept.iter().flat_map(|words| words.public.split(' '));
            public.any(|own| own == word || Some(own) == word.strip_prefix("lib"))
        };
        // The `x` of `x86_64-linux-gnu` is no word, but `u1234` or `1234` may be a user or a job.
        let words = || lower.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 1);
        let is_plain = words().all(is_public) && (words().next().is_some() || part.len() < 2 || part == "..");
        let names_machine =
            self.names.iter().any(|name| !is_public(name) && find_word(&lower, name).is_some());
        if is_plain && !names_machine {
            return part.to_owned();
        }
        let start = self.kept.iter().flat_map(|words| words.starts).filter(|start| part.starts_with(**start));
        let kept = start.chain(VENDORS.iter().filter(|word| part.contains(**word)));
        let extension = self.extensions().find(|extension| part.ends_with(extension)).unwrap_or("");
        let lead: String = kept.flat_map(|word| [word, "-"]).collect();
        format!("{lead}hidden{}{extension}", number(&mut self.words, part.to_owned()))
    }

    pub fn message(&mut self, text: &str) -> String {
        let text = map_pieces(text, &DELIMITERS, |clause| self.clause(clause));
        let text = self.names.iter().fold(text, |text, name| without_word(&text, name));
        self.without_uuids(&text)
    }

    /// A path may have spaces in it, so all from the first word with a separator to the last is one.
    fn clause(&mut self, clause: &str) -> String {
        let (start, end) = match clause.find(SEPARATORS).zip(clause.rfind(SEPARATORS)) {
            Some((first, last)) => (
                clause[..first].rfind(' ').map_or(0, |space| space + 1),
                clause[last..].find(' ').map_or(clause.len(), |space| last + space),
            ),
            None => (clause.len(), clause.len()),
        };
        let mut prose = |text: &str| {
            map_pieces(text, &[' '], |word| {
                let is_private = word.contains('@') || self.extensions().any(|ending| word.contains(ending));
                if is_private { self.part(word) } else { word.to_owned() }
            })
        };
        let (before, after) = (prose(&clause[..start]), prose(&clause[end..]));
        before + &self.path(&clause[start..end]) + &after
    }

    fn without_uuids(&mut self, mut text: &str) -> String {
        let fits =
            |(byte, shape): (&u8, &u8)| if *shape == b'-' { *byte == b'-' } else { byte.is_ascii_hexdigit() };
        let is_uuid = |window: &[u8]| window.iter().zip(UUID_SHAPE).all(fits);
        let mut hidden = String::new();
        while let Some(start) = text.as_bytes().windows(UUID_SHAPE.len()).position(is_uuid) {
            let end = start + UUID_SHAPE.len();
            hidden.extend([&text[..start], &self.uuid(&text[start..end])]);
            text = &text[end..];
        }
        hidden + text
    }
}

/// Counted from 1, in order of appearance.
fn number(known: &mut HashMap<String, usize>, secret: String) -> usize {
    let next = known.len() + 1;
    *known.entry(secret).or_insert(next)
}

/// An index or a version.
fn is_figure(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || "-. ".contains(c))
}

/// Changes what stands between the separators.
fn map_pieces(text: &str, separators: &[char], mut change: impl FnMut(&str) -> String) -> String {
    let changed = |piece: &str| {
        let (content, separator) = piece.split_at(piece.strip_suffix(separators).unwrap_or(piece).len());
        change(content) + separator
    };
    text.split_inclusive(separators).map(changed).collect()
}

/// Where `word` first stands in `text` with no letter or digit next to it.
fn find_word(text: &str, word: &str) -> Option<usize> {
    let stands_alone = |at: &usize| {
        !text[..*at].ends_with(char::is_alphanumeric)
            && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    };
    // Setting up a search takes time by the word's length, however short the text.
    (word.len() <= text.len()).then(|| text.match_indices(word).map(|(at, _)| at).find(stands_alone))?
}

/// `name` is in lower case, and is found in any.
fn without_word(text: &str, name: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let (mut hidden, mut done) = (String::new(), 0);
    while let Some(offset) = find_word(&lower[done..], name) {
        hidden.extend([&text[done..done + offset], "MACHINE"]);
        done += offset + name.len();
    }
    hidden + &text[done..]
}
