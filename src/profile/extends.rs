//! Follows `extends` and merges the files into one [`Profile`].

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builtin;
use super::condition::Condition;
use super::diagnostic::{Mistake, ProfileError, Source};
use super::loader::{Disk, FileLoader};
use super::merged::Profile;
use super::parse::{Backends, Layer, parse};
use super::requirement::Requirement;
use crate::backend::{BACKENDS, Backend};
use crate::text::{closest, read_text};

/// The largest profile that is read.
const MAX_BYTES: usize = 1 << 20;
const MAX_EXTENDS_DEPTH: usize = 16;

/// Where the text of a profile is.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Location {
    Builtin(String),
    File(PathBuf),
}

impl Location {
    /// Takes `name` for a path relative to `directory` if it ends in `.toml` or holds a separator.
    /// Any other name is that of a built-in profile.
    pub fn of(name: &Path, directory: &Path) -> Self {
        let text = name.to_string_lossy();
        if text.to_lowercase().ends_with(".toml") || text.contains(std::path::is_separator) {
            Self::File(directory.join(name))
        } else {
            Self::Builtin(text.into_owned())
        }
    }

    /// A location that is equal for every route to one file.
    fn identity(&self, loader: &dyn FileLoader) -> Self {
        match self {
            Self::File(path) => Self::File(loader.identity(path)),
            Self::Builtin(_) => self.clone(),
        }
    }

    fn path(&self) -> Option<PathBuf> {
        if let Self::File(path) = self { Some(path.clone()) } else { None }
    }

    fn directory(&self) -> &Path {
        match self {
            Self::File(path) => path.parent().unwrap_or(Path::new("")),
            Self::Builtin(_) => Path::new(""),
        }
    }

    fn read(&self, loader: &dyn FileLoader) -> Result<Arc<Source>, Mistake> {
        match self {
            Self::Builtin(name) => {
                let text = builtin::text(name).ok_or_else(|| unknown_builtin(name))?;
                Ok(Source::builtin(name, text))
            }
            Self::File(path) => {
                let name = path.display().to_string();
                let unreadable = |error| Mistake::new(format!("cannot read the profile {name}: {error}"));
                // One byte more than the limit is read, to tell a file at the limit from a larger one.
                let mut file = loader.open(path).map_err(unreadable)?.take(MAX_BYTES as u64 + 1);
                let text = read_text(&mut file).map_err(unreadable)?;
                let bytes_read = MAX_BYTES + 1 - file.limit() as usize;
                check_size(&name, bytes_read)?;
                Ok(Source::new(&name, text, true))
            }
        }
    }
}

fn check_size(name: &str, size: usize) -> Result<(), Mistake> {
    if size > MAX_BYTES {
        return Err(Mistake::new(format!("{name} is larger than the limit of 1 MiB for a profile")));
    }
    Ok(())
}

fn unknown_builtin(name: &str) -> Mistake {
    let mistake = Mistake::new(format!("there is no built-in profile `{name}`"));
    let longer: Vec<&str> =
        builtin::names().filter(|known| !name.is_empty() && known.starts_with(name)).collect();
    match closest(name, builtin::names()) {
        Some(meant) => mistake.help(format!("did you mean `{meant}`?")),
        None if !longer.is_empty() => mistake.help(format!("did you mean `{}`?", longer.join("` or `"))),
        None => {
            mistake.help("`gpugate profiles list` shows them; a file's name ends in `.toml` or holds a `/`")
        }
    }
}

impl Profile {
    /// Opens one of the profiles that `gpugate profiles list` shows.
    pub fn builtin(name: &str) -> Result<Self, ProfileError> {
        load(Location::Builtin(name.to_owned()), &Disk)
    }

    /// Opens a profile's file, whatever its name looks like.
    pub fn from_file(path: &Path) -> Result<Self, ProfileError> {
        load(Location::File(path.to_owned()), &Disk)
    }

    /// Opens a built-in profile by its name, or a file if the name ends in `.toml` or holds a separator.
    pub fn load(name_or_path: &Path, loader: &dyn FileLoader) -> Result<Self, ProfileError> {
        load(Location::of(name_or_path, Path::new("")), loader)
    }

    /// Reads a profile from its text. Paths in it are relative to the current folder.
    pub(crate) fn parse(name: &str, text: &str, loader: &dyn FileLoader) -> Result<Self, ProfileError> {
        check_size(name, text.len())?;
        let mut resolver = Resolver::new(loader);
        resolver.add(Source::new(name, text.trim_start_matches('\u{feff}').to_owned(), false), None);
        resolver.merge(name)
    }
}

fn load(location: Location, loader: &dyn FileLoader) -> Result<Profile, ProfileError> {
    let name = match &location {
        Location::Builtin(name) => name.clone(),
        Location::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    };
    let mut resolver = Resolver::new(loader);
    resolver.add(location.read(loader)?, Some(&location));
    resolver.merge(&name)
}

/// A profile and all that it extends. Each file is read once, however often it is named.
struct Resolver<'l> {
    loader: &'l dyn FileLoader,
    /// The files that have been read. Parents come before their children, so the profile itself is last.
    members: Vec<Member>,
    /// How far each file has been read.
    seen: HashMap<Location, Progress>,
    /// The files being read, outermost first.
    chain: Vec<Arc<str>>,
    mistakes: Vec<Mistake>,
}

/// How far a file has been read.
#[derive(Clone, Copy)]
enum Progress {
    /// The files that it extends are still being read.
    ReadingParents,
    /// It has been read, and has this position in [`Resolver::members`].
    Done(usize),
}

/// One file of a profile.
struct Member {
    source: Arc<Source>,
    layer: Layer,
    /// The positions of the files that it extends.
    parents: BTreeSet<usize>,
    /// The length of the longest chain of `extends` that starts here.
    depth: usize,
}

impl<'l> Resolver<'l> {
    fn new(loader: &'l dyn FileLoader) -> Self {
        Self { loader, members: Vec::new(), seen: HashMap::new(), chain: Vec::new(), mistakes: Vec::new() }
    }

    /// Reads a file and all that it extends, and returns its position.
    fn add(&mut self, source: Arc<Source>, location: Option<&Location>) -> usize {
        let identity = location.map(|location| location.identity(self.loader));
        if let Some(identity) = &identity {
            self.seen.insert(identity.clone(), Progress::ReadingParents);
        }
        self.chain.push(Arc::clone(&source.name));
        let directory = location.map_or(Path::new(""), Location::directory);
        let mut layer = parse(&source, self.loader, &mut self.mistakes);
        let mut parents = BTreeSet::new();
        for (name, span) in &layer.extends {
            match self.parent(&Location::of(Path::new(name), directory)) {
                Ok(parent) => {
                    parents.insert(parent);
                }
                Err(mistake) => {
                    self.mistakes.push(mistake.at(&source, span.clone()));
                    layer.partial = true;
                }
            }
        }
        self.chain.pop();
        let depth = parents.iter().map(|parent| self.members[*parent].depth + 1).max().unwrap_or(0);
        let position = self.members.len();
        self.members.push(Member { source, layer, parents, depth });
        if let Some(identity) = identity {
            self.seen.insert(identity, Progress::Done(position));
        }
        position
    }

    /// Returns the position of a file that `extends` names, and reads it if it is new.
    fn parent(&mut self, location: &Location) -> Result<usize, Mistake> {
        let known = match self.seen.get(&location.identity(self.loader)) {
            Some(Progress::ReadingParents) => {
                let mistake = Mistake::new("`extends` goes round in a cycle");
                return Err(mistake.help(format!("this is reached through {}", self.chain.join(" -> "))));
            }
            Some(Progress::Done(position)) => Some(*position),
            None => None,
        };
        if self.chain.len() + known.map_or(0, |index| self.members[index].depth) > MAX_EXTENDS_DEPTH {
            return Err(Mistake::new(format!(
                "`extends` goes deeper than the limit of {MAX_EXTENDS_DEPTH} levels"
            )));
        }
        match known {
            Some(position) => Ok(position),
            None => Ok(self.add(location.read(self.loader)?, Some(location))),
        }
    }

    /// The positions of `member` and of all that it extends.
    fn lineage(&self, member: usize) -> BTreeSet<usize> {
        let (mut lineage, mut pending) = (BTreeSet::new(), vec![member]);
        while let Some(next) = pending.pop() {
            if lineage.insert(next) {
                pending.extend(&self.members[next].parents);
            }
        }
        lineage
    }

    /// What one file by itself asks of `backend`.
    fn section(&self, member: usize, backend: &Backend) -> Option<&Requirement> {
        let sections = &self.members[member].layer.requirements;
        sections.iter().map(|(section, _)| section).find(|section| section.backend == backend)
    }

    /// Combines the files. Every rule of each is kept, so `extends` can only tighten.
    fn merge(mut self, name: &str) -> Result<Profile, ProfileError> {
        let mut profile = Profile::empty(name);
        profile.description = self.members.last().and_then(|member| member.layer.description.clone());
        for member in &self.members {
            profile.checklist.host_rules.extend_from_slice(&member.layer.host_rules);
            profile.targets.extend_from_slice(&member.layer.targets);
            for (section, _) in &member.layer.requirements {
                let merged = profile.checklist.requirement_mut(section.backend);
                merged.select.extend_from_slice(&section.select);
                merged.rules.extend_from_slice(&section.rules);
                merged.min_count = merged.min_count.max(section.min_count);
                merged.every |= section.every;
                merged.bundled_runtime |= section.bundled_runtime;
                merged.verify_also.extend_from_slice(&section.verify_also);
                merged.interconnect = merged.interconnect.max(section.interconnect);
                merged.origin = section.origin.clone().or(merged.origin.take());
            }
        }
        for requirement in &mut profile.checklist.requirements {
            self.keep_wider_every(requirement);
        }
        self.group_backends(&mut profile);
        profile.misspellings =
            self.members.iter().flat_map(|member| member.layer.misspellings.clone()).collect();
        profile.files = self.seen.keys().filter_map(Location::path).collect();
        self.check_whole(&profile);
        if self.mistakes.is_empty() { Ok(profile) } else { Err(ProfileError::new(self.mistakes)) }
    }

    /// Keeps a child's `select` from excusing a device from a parent's `every`, since `extends` may only tighten.
    /// Such a parent's rules, and `--verify`, still apply to all the devices that the parent selects.
    fn keep_wider_every(&self, merged: &mut Requirement) {
        if !merged.every || merged.select.is_empty() {
            return;
        }
        let backend = merged.backend;
        // For each file: the wider choices of devices that its rules still apply to.
        let mut wider_choices: Vec<Vec<Condition>> = vec![Vec::new(); self.members.len()];
        for member in 0..self.members.len() {
            let lineage = self.lineage(member);
            let sections = || lineage.iter().filter_map(|index| self.section(*index, backend));
            let select: Vec<Condition> = sections().flat_map(|section| section.select.clone()).collect();
            let is_narrowed_later = select.len() < merged.select.len();
            if is_narrowed_later && sections().any(|section| section.every) {
                let choice = Condition::all(select);
                lineage.iter().for_each(|index| wider_choices[*index].push(choice.clone()));
                merged.verify_also.push(choice);
            }
        }
        // The merged rules are those of each file in turn.
        let mut rules = merged.rules.iter_mut();
        for (member, wider) in wider_choices.iter().enumerate() {
            let rule_count = self.section(member, backend).map_or(0, |section| section.rules.len());
            for rule in rules.by_ref().take(rule_count).filter(|_| !wider.is_empty()) {
                let choices: Vec<Condition> = rule.every.take().into_iter().chain(wider.clone()).collect();
                let is_every_device = choices.iter().any(Condition::is_always);
                rule.every =
                    Some(if is_every_device { Condition::All(Vec::new()) } else { Condition::any(choices) });
            }
        }
    }

    /// Decides which backends are required, and which are alternatives.
    ///
    /// Each file has groups of backends, and one backend of each group has to pass. A file keeps its
    /// parents' groups, and gives a backend that is in none a group of its own. Only its own
    /// `backends = "any"` makes one group of them all.
    fn group_backends(&self, profile: &mut Profile) {
        let mut groups_of_members: Vec<BTreeSet<BTreeSet<&'static str>>> = Vec::new();
        for member in &self.members {
            let mut groups: BTreeSet<_> =
                member.parents.iter().flat_map(|parent| groups_of_members[*parent].clone()).collect();
            for (section, _) in &member.layer.requirements {
                if !groups.iter().any(|group| group.contains(section.backend.key)) {
                    groups.insert([section.backend.key].into());
                }
            }
            if member.layer.backends == Some(Backends::Any) && !groups.is_empty() {
                groups = [groups.into_iter().flatten().collect()].into();
            }
            groups_of_members.push(groups);
        }
        // The last member is the profile itself.
        let groups = groups_of_members.pop().unwrap_or_default();
        let says_all = self.members.iter().any(|member| member.layer.backends == Some(Backends::All));
        for requirement in &mut profile.checklist.requirements {
            requirement.required = says_all || groups.contains(&BTreeSet::from([requirement.backend.key]));
        }
        profile.checklist.alternatives = groups.into_iter().filter(|group| group.len() > 1).collect();
    }

    /// Finds the mistakes that show only once the files are merged.
    fn check_whole(&mut self, profile: &Profile) {
        let Some(outermost) = self.members.last() else { return };
        let read_whole = !self.members.iter().any(|member| member.layer.partial);
        if read_whole
            && profile.checklist.host_rules.is_empty()
            && profile.checklist.requirements.is_empty()
            && profile.targets.is_empty()
        {
            let mistake = Mistake::new("this profile requires nothing, so it would pass every machine");
            let sections: Vec<String> =
                BACKENDS.iter().map(|backend| format!("`[{}]`", backend.device.scope)).collect();
            let help = format!("add a section such as {} or `[host]`", sections.join(", "));
            self.mistakes.push(mistake.help(help).at(&outermost.source, 0..outermost.source.text.len()));
        }
        let says_how = |member: &Member| member.layer.backends.is_some();
        if profile.checklist.requirements.len() > 1 && !self.members.iter().any(says_how) {
            let mut places = outermost.layer.requirements.iter().map(|(_, span)| span);
            let place = places.next_back().or(outermost.layer.extends.last().map(|(_, span)| span));
            let mistake = Mistake::new("this profile names two backends, but not whether both must pass");
            let help = "add `backends = \"any\"` or `backends = \"all\"` at the top";
            self.mistakes.push(mistake.help(help).at(&outermost.source, place.cloned().unwrap_or_default()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct InMemory;

    impl FileLoader for InMemory {
        fn open(&self, path: &Path) -> std::io::Result<Box<dyn Read>> {
            Ok(Box::new(std::io::Cursor::new(format!("host.os_name = '{}'", path.display()))))
        }

        fn identity(&self, path: &Path) -> PathBuf {
            path.to_owned()
        }
    }

    #[test]
    fn every_file_comes_from_the_loader() {
        let profile = Profile::parse("child", "extends = ['nowhere.toml']", &InMemory).unwrap();
        assert_eq!(profile.to_toml(), "[host]\nos_name = \"nowhere.toml\"\n");
    }

    #[test]
    fn a_file_of_code_becomes_a_target_and_is_not_opened() {
        let profile = Profile::parse("app", "cuda.build.files = ['absent.so']", &Disk).unwrap();
        let files: Vec<_> = profile.targets.iter().map(|named| named.target.file()).collect();
        assert_eq!(files, [Some(Path::new("absent.so"))]);
    }
}
