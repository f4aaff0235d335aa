//! Reads a profile from a Khronos file, and the profiles that it requires from the files beside that one.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value as Json};

use super::block::{Need, read_needs};
use super::judge::{Block, KhronosProfile};
use crate::backend::interface::FileAccess;
use crate::backend::libraries::Demand;
use crate::model::Version;
use crate::model::bytes::{self, MIB};
use crate::text::{closest, read_text, thousands};

/// The largest file that is read. LunarG's desktop baseline, the largest known, has 0.5 MiB.
const MAX_BYTES: u64 = 16 * MIB;
/// The most files that are searched for a required profile.
const MAX_FILES: usize = 256;
/// The most needs in a profile and all that it requires. The description of a whole device has about 1,500.
const MAX_NEEDS: usize = 100_000;

/// The keys that a profile may have in Khronos's schema.
const PROFILE_KEYS: [&str; 11] = [
    "version",
    "label",
    "description",
    "status",
    "api-version",
    "contributors",
    "history",
    "profiles",
    "capabilities",
    "optionals",
    "fallback",
];

/// Reads the profile that `typed` names, as `PATH#NAME`, or as `PATH` alone if the file has only one profile.
pub(super) fn read_profile(typed: &Path, access: &FileAccess<'_>) -> Result<Arc<dyn Demand>> {
    let (path, name) = split_off_name(typed, access).unwrap_or((typed, ""));
    let mut files = vec![ProfilesFile::parse(path, read_file(path, access)?)?];
    let name = files[0].choose_profile(name)?;

    let mut requirements = Requirements { version: Version::new(&[1, 0]), groups: Vec::new(), need_count: 0 };
    let mut seen = BTreeSet::from([name.clone()]);
    // Each profile that is still to be read, with the position of its file.
    let mut pending = vec![(name.clone(), 0)];
    while let Some((name, position)) = pending.pop() {
        let place = format!("{}: in {name}", files[position].path.display());
        for required in requirements.add_profile(&files[position], &name).with_context(|| place.clone())? {
            if seen.insert(required.clone()) {
                let position =
                    find_file_with(&required, &mut files, access).with_context(|| place.clone())?;
                pending.push((required, position));
            }
        }
    }
    let Requirements { version, groups, .. } = requirements;
    Ok(Arc::new(KhronosProfile { path: path.to_owned(), name, version, groups }))
}

/// Splits `PATH#NAME`, unless the `#` is part of the path.
fn split_off_name<'a>(typed: &'a Path, access: &FileAccess<'_>) -> Option<(&'a Path, &'a str)> {
    let (path, name) = typed.to_str()?.rsplit_once('#')?;
    let is_all_path = (access.open)(typed).is_ok() || name.contains(std::path::is_separator);
    (!is_all_path).then_some((Path::new(path), name))
}

fn read_file(path: &Path, access: &FileAccess<'_>) -> Result<String> {
    let unreadable = || format!("cannot read {}", path.display());
    let mut file = (access.open)(path).with_context(unreadable)?.take(MAX_BYTES + 1);
    let text = read_text(&mut file).with_context(unreadable)?;
    // The reader allows one byte more than the limit, so it is used up only by a file that is too large.
    ensure!(
        file.limit() > 0,
        "{} is larger than the limit of {} for a Khronos profile",
        path.display(),
        bytes::show(MAX_BYTES)
    );
    Ok(text)
}

/// Returns the position in `files` of the file that defines a profile. If none of them does, it searches the first
/// one's folder, and adds the file that it finds.
fn find_file_with(profile: &str, files: &mut Vec<ProfilesFile>, access: &FileAccess<'_>) -> Result<usize> {
    if let Some(position) = files.iter().position(|file| file.profiles.contains_key(profile)) {
        return Ok(position);
    }
    let mut paths = (access.beside)(&files[0].path);
    paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")));
    // The file is usually named for the profile, so a file of that name is tried first.
    paths.sort_by_cached_key(|path| (path.file_stem() != Some(profile.as_ref()), path.clone()));
    let mut last_error = String::new();
    for path in paths.iter().take(MAX_FILES) {
        let Some(text) = read_file(path, access).ok().filter(|text| text.contains(profile)) else { continue };
        match ProfilesFile::parse(path, text) {
            Ok(file) if file.profiles.contains_key(profile) => {
                files.push(file);
                return Ok(files.len() - 1);
            }
            Ok(_) => {}
            Err(error) => last_error = format!("; {error:#}"),
        }
    }
    let limit =
        if paths.len() > MAX_FILES { format!(" (the limit is {MAX_FILES} files)") } else { String::new() };
    bail!(
        "it requires the profile {profile}, which is in no .json file of its folder{limit}: \
         put its file there{last_error}"
    )
}

/// Replaces each comma before a closing bracket with a space, so that the positions in errors stay right. JSON
/// forbids such commas, but the file that DXVK 2.7 ships has them.
fn blank_trailing_commas(text: String) -> Vec<u8> {
    let mut bytes = text.into_bytes();
    let mut in_string = false;
    let mut is_escaped = false;
    // The position of a comma that only white space has followed.
    let mut last_comma = None;
    for position in 0..bytes.len() {
        match bytes[position] {
            _ if is_escaped => is_escaped = false,
            b'\\' if in_string => is_escaped = true,
            b'"' => {
                in_string = !in_string;
                last_comma = None;
            }
            byte if in_string || byte.is_ascii_whitespace() => {}
            b',' => last_comma = Some(position),
            b'}' | b']' => {
                if let Some(comma) = last_comma.take() {
                    bytes[comma] = b' ';
                }
            }
            _ => last_comma = None,
        }
    }
    bytes
}

/// Reads a JSON list of strings.
fn read_names(list: &Json) -> Option<Vec<&str>> {
    list.as_array()?.iter().map(Json::as_str).collect()
}

/// A Khronos file, whose profiles and blocks are still JSON.
struct ProfilesFile {
    path: PathBuf,
    /// The profiles by name. There is at least one.
    profiles: Map<String, Json>,
    /// The blocks by name.
    capabilities: Json,
}

impl ProfilesFile {
    fn parse(path: &Path, text: String) -> Result<Self> {
        let parsed = serde_json::from_slice(&blank_trailing_commas(text));
        let mut document: Map<String, Json> =
            parsed.with_context(|| format!("{} is not a JSON object", path.display()))?;
        match document.remove("profiles") {
            Some(Json::Object(profiles)) if !profiles.is_empty() => {
                let capabilities = document.remove("capabilities").unwrap_or_default();
                Ok(Self { path: path.to_owned(), profiles, capabilities })
            }
            _ => bail!("{} is not a Khronos profiles file: it has no `profiles`", path.display()),
        }
    }

    /// Checks that the file has the profile of this name. An empty name stands for the file's only profile.
    fn choose_profile(&self, name: &str) -> Result<String> {
        if self.profiles.contains_key(name) {
            return Ok(name.to_owned());
        }
        let names: Vec<&str> = self.profiles.keys().map(String::as_str).collect();
        let (path, list) = (self.path.display(), names.join(", "));
        if name.is_empty() {
            ensure!(names.len() == 1, "{path} has {} profiles: add `#` and one of {list}", names.len());
            return Ok(names[0].to_owned());
        }
        match closest(name, names) {
            Some(meant) => bail!("{path} has no profile {name}; did you mean {meant}? It has {list}"),
            None => bail!("{path} has no profile {name}; it has {list}"),
        }
    }
}

/// What the profiles that have been read so far ask for together.
struct Requirements {
    /// The highest version of Vulkan that any of them needs.
    version: Version,
    /// Groups of blocks, in each of which one block is enough.
    groups: Vec<Vec<Block>>,
    /// The number of needs and blocks, which [`MAX_NEEDS`] limits.
    need_count: usize,
}

impl Requirements {
    /// Adds what one profile asks for, and returns the names of the profiles that it requires.
    fn add_profile(&mut self, file: &ProfilesFile, name: &str) -> Result<Vec<String>> {
        const WRONG_SHAPE: &str = "`capabilities` must be a list of names, and of lists of alternatives";
        let profile = &file.profiles[name];
        let version = profile["api-version"].as_str().and_then(Version::parse);
        let (major, minor) =
            version.context("`api-version` must be a version, such as \"1.3.204\"")?.major_minor();
        self.version = Version::new(&[major, minor]).max(self.version.clone());

        for entry in profile["capabilities"].as_array().context(WRONG_SHAPE)? {
            let alternatives = entry.as_str().map(|only| vec![only]).or_else(|| read_names(entry));
            let mut group = Vec::new();
            for block_name in alternatives.filter(|names| !names.is_empty()).context(WRONG_SHAPE)? {
                group.push(self.read_block(file, block_name)?);
            }
            self.groups.push(group);
        }
        // An unknown key may be a requirement that is misspelt, or of a newer schema.
        let keys = profile.as_object().into_iter().flat_map(Map::keys);
        for key in keys.filter(|key| !PROFILE_KEYS.contains(&key.as_str())) {
            let needs = vec![Need::unrecognised(key, PROFILE_KEYS)];
            self.groups.push(vec![Block { name: name.to_owned(), needs }]);
            self.count_needs(1)?;
        }
        let Some(required) = profile.get("profiles") else { return Ok(Vec::new()) };
        let required = read_names(required).context("`profiles` must be a list of names")?;
        Ok(required.into_iter().map(str::to_owned).collect())
    }

    fn read_block(&mut self, file: &ProfilesFile, name: &str) -> Result<Block> {
        let stated = file
            .capabilities
            .get(name)
            .with_context(|| format!("the file has no capabilities named {name}"))?;
        let needs = read_needs(stated).with_context(|| format!("in the capabilities {name}"))?;
        self.count_needs(needs.len() + 1)?;
        Ok(Block { name: name.to_owned(), needs })
    }

    /// Counts more needs, and fails once there are too many.
    fn count_needs(&mut self, count: usize) -> Result<()> {
        self.need_count += count;
        ensure!(
            self.need_count <= MAX_NEEDS,
            "it has more than the limit of {} requirements",
            thousands(MAX_NEEDS)
        );
        Ok(())
    }
}
