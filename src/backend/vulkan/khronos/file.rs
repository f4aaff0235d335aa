//! Reads a profiles file, and the files beside it that hold the profiles which it requires.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value as Json};

use super::block;
use super::judge::{Block, KhronosProfile};
use crate::backend::interface::FileAccess;
use crate::backend::libraries::Demand;
use crate::model::Version;
use crate::model::bytes::{self, MIB};
use crate::text::{closest, read_text, thousands};

/// LunarG's desktop baseline, the largest known, has 0.5 MiB.
const MAX_BYTES: u64 = 16 * MIB;
/// Of those that are searched for a required profile.
const MAX_FILES: usize = 256;
/// In a profile and all that it requires. A whole device has about 1,500.
const MAX_NEEDS: usize = 100_000;

/// Of a profile, in Khronos's schema.
const KEYS: [&str; 11] = [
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

struct File {
    path: PathBuf,
    profiles: Map<String, Json>,
    capabilities: Json,
}

pub(super) fn read(typed: &Path, access: &FileAccess<'_>) -> Result<Arc<dyn Demand>> {
    // A path may have a `#` of its own.
    let split =
        typed.to_str().and_then(|text| text.rsplit_once('#')).filter(|_| (access.open)(typed).is_err());
    let split = split.filter(|(_, name)| !name.contains(std::path::is_separator));
    let (path, name) = split.map_or((typed, ""), |(path, name)| (Path::new(path), name));
    let file = Rc::new(File::parse(path, text_of(path, access)?)?);
    let name = file.choose(name)?;

    let mut profile = KhronosProfile {
        path: path.to_owned(),
        name: name.clone(),
        version: Version::new(&[1, 0]),
        groups: Vec::new(),
    };
    let (mut seen, mut pending, mut files) =
        (BTreeSet::from([name.clone()]), vec![(name, file.clone())], vec![file]);
    let mut count = 0;
    while let Some((name, file)) = pending.pop() {
        let place = || format!("{}: in {name}", file.path.display());
        for required in file.add(&name, &mut profile, &mut count).with_context(place)? {
            if seen.insert(required.clone()) {
                let holder = holder_of(&required, &mut files, access).with_context(place)?;
                pending.push((required, holder));
            }
        }
    }
    Ok(Arc::new(profile))
}

fn text_of(path: &Path, access: &FileAccess<'_>) -> Result<String> {
    let unreadable = || format!("cannot read {}", path.display());
    let mut file = (access.open)(path).with_context(unreadable)?.take(MAX_BYTES + 1);
    let text = read_text(&mut file).with_context(unreadable)?;
    ensure!(
        file.limit() > 0,
        "{} is larger than the limit of {} for a Khronos profile",
        path.display(),
        bytes::show(MAX_BYTES)
    );
    Ok(text)
}

/// Looks in the files that have been read, and then in the first one's folder.
fn holder_of(name: &str, files: &mut Vec<Rc<File>>, access: &FileAccess<'_>) -> Result<Rc<File>> {
    if let Some(file) = files.iter().find(|file| file.profiles.contains_key(name)) {
        return Ok(file.clone());
    }
    let mut paths = (access.beside)(&files[0].path);
    paths.retain(|path| path.extension().is_some_and(|own| own.eq_ignore_ascii_case("json")));
    // The file is usually named for the profile.
    paths.sort_by_cached_key(|path| (path.file_stem() != Some(name.as_ref()), path.clone()));
    let mut damage = String::new();
    for path in paths.iter().take(MAX_FILES) {
        let Some(text) = text_of(path, access).ok().filter(|text| text.contains(name)) else { continue };
        match File::parse(path, text) {
            Ok(file) if file.profiles.contains_key(name) => {
                files.push(Rc::new(file));
                return Ok(files[files.len() - 1].clone());
            }
            Ok(_) => {}
            Err(error) => damage = format!("; {error:#}"),
        }
    }
    let searched =
        if paths.len() > MAX_FILES { format!(" (the limit is {MAX_FILES} files)") } else { String::new() };
    bail!(
        "it requires the profile {name}, which is in no .json file of its folder{searched}: put its file there{damage}"
    )
}

/// With a space for each comma before a closing bracket, which DXVK 2.7 ships. Positions stay as they are.
fn without_trailing_commas(text: String) -> Vec<u8> {
    let (mut bytes, mut in_string, mut is_escaped, mut comma) = (text.into_bytes(), false, false, None);
    for at in 0..bytes.len() {
        match bytes[at] {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' if in_string => is_escaped = true,
            b'"' => (in_string, comma) = (!in_string, None),
            byte if in_string || byte.is_ascii_whitespace() => {}
            b',' => comma = Some(at),
            b'}' | b']' => comma.take().into_iter().for_each(|comma| bytes[comma] = b' '),
            _ => comma = None,
        }
    }
    bytes
}

fn names(list: &Json) -> Option<Vec<&str>> {
    list.as_array()?.iter().map(Json::as_str).collect()
}

impl File {
    fn parse(path: &Path, text: String) -> Result<Self> {
        let parsed = serde_json::from_slice(&without_trailing_commas(text));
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

    fn choose(&self, name: &str) -> Result<String> {
        let (path, all) = (self.path.display(), Vec::from_iter(self.profiles.keys().map(String::as_str)));
        match (name, &all[..], closest(name, all.iter().copied())) {
            _ if self.profiles.contains_key(name) => Ok(name.to_owned()),
            ("", [only], _) => Ok((*only).to_owned()),
            ("", ..) => bail!("{path} has {} profiles: add `#` and one of {}", all.len(), all.join(", ")),
            (_, _, Some(meant)) => {
                bail!("{path} has no profile {name}; did you mean {meant}? It has {}", all.join(", "))
            }
            _ => bail!("{path} has no profile {name}; it has {}", all.join(", ")),
        }
    }

    /// Adds one profile's needs, and gives the names of those that it requires.
    fn add(&self, name: &str, into: &mut KhronosProfile, count: &mut usize) -> Result<Vec<String>> {
        let stated = &self.profiles[name];
        let version = stated["api-version"].as_str().and_then(Version::parse);
        let (major, minor) =
            version.context("`api-version` must be a version, such as \"1.3.204\"")?.major_minor();
        into.version = Version::new(&[major, minor]).max(into.version.clone());

        let too_many = || format!("it has more than the limit of {} requirements", thousands(MAX_NEEDS));
        let shape = "`capabilities` must be a list of names, and of lists of alternatives";
        for entry in stated["capabilities"].as_array().context(shape)? {
            let alternatives = entry.as_str().map(|only| vec![only]).or_else(|| names(entry));
            let block = |name: &str| {
                let stated = self
                    .capabilities
                    .get(name)
                    .with_context(|| format!("the file has no capabilities named {name}"))?;
                let needs = block::read(stated).with_context(|| format!("in the capabilities {name}"))?;
                *count += needs.len() + 1;
                ensure!(*count <= MAX_NEEDS, too_many());
                Ok(Block { name: name.to_owned(), needs })
            };
            let alternatives = alternatives.filter(|own| !own.is_empty()).context(shape)?;
            into.groups.push(alternatives.into_iter().map(block).collect::<Result<_>>()?);
        }
        // It may be a requirement that is misspelt, or of a newer schema.
        for key in
            stated.as_object().into_iter().flat_map(Map::keys).filter(|key| !KEYS.contains(&key.as_str()))
        {
            into.groups.push(vec![Block { name: name.to_owned(), needs: vec![block::not_known(key, KEYS)] }]);
            *count += 1;
            ensure!(*count <= MAX_NEEDS, too_many());
        }
        let required = stated
            .get("profiles")
            .map_or(Some(Vec::new()), names)
            .context("`profiles` must be a list of names")?;
        Ok(required.into_iter().map(str::to_owned).collect())
    }
}
