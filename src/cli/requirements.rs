//! Turns the profiles and flags of a command line into the questions that it asks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::args::{FROM_VARIABLES, RequirementArgs};
use super::targets::{TargetReader, targets_of_flags};
use crate::backend::{cuda, vulkan};
use crate::eval::group_of;
use crate::model::Version;
use crate::profile::{Disk, PYPROJECT, Profile, ProfileError, Rule, pyproject_has_profile};
use crate::question::{Options, Purpose, Question};
use crate::text::closest;

/// The profile that is used if none is named.
const DEFAULT_FILE: &str = "gpugate.toml";
/// The name of the profile that is made of flags alone.
const FLAGS_ONLY: &str = "command-line";

/// Opens the profiles, adds what the flags require, and has `reader` read the targets.
pub(super) fn load(
    args: &RequirementArgs,
    purpose: Purpose,
    reader: TargetReader<'_>,
) -> Result<Vec<Question>> {
    ensure!(
        args.lock_choices.python_version.is_none() || !args.lock.is_empty(),
        "--python-version is for --lock; in a profile, write it as `python_version` in [lock]"
    );
    let paths = profile_paths(args, reader.is_auto)?;
    let mut errors = Vec::new();
    let mut profiles = gather(paths.iter().map(|path| Profile::load(path, &Disk)), &mut errors);
    let mut rules = gather(args.require.iter().map(|rule| Rule::from_argument(rule)), &mut errors);
    let expressions = nvidia_expressions(&args.nvidia_require)?;
    let image_rules =
        gather(expressions.iter().map(|(id, text)| Rule::from_nvidia_require(id, text)), &mut errors);
    ProfileError::join(errors)?;
    for path in &args.vulkan_profile {
        rules.push((Some(&vulkan::BACKEND), Rule::on_file(&vulkan::BACKEND, path, &Disk)?));
    }

    name_apart(&mut profiles, &paths);
    if profiles.is_empty() {
        profiles.push(Profile::empty(FLAGS_ONLY));
    }
    for profile in &mut profiles {
        for (backend, rule) in &rules {
            profile.add_rule(*backend, rule.clone());
        }
        for rule in &image_rules {
            profile.checklist.require(&cuda::BACKEND).rules.extend(rule.clone());
        }
    }
    let options = Options { purpose, strict: args.strict, waived: waivers(&args.waive) };
    let questions = reader.ask(profiles, args, &options)?;
    check_waivers(&args.waive, &questions)?;
    Ok(questions)
}

/// The paths of the profiles that are named. If none is, and no flag requires anything, it gives this folder's default.
fn profile_paths(args: &RequirementArgs, is_auto: bool) -> Result<Vec<PathBuf>> {
    let has_flags = !args.require.is_empty()
        || !args.nvidia_require.is_empty()
        || !args.vulkan_profile.is_empty()
        || !args.package.is_empty()
        || !targets_of_flags(args).is_empty();
    Ok(match &args.profiles[..] {
        [] if has_flags => Vec::new(),
        [] if Path::new(DEFAULT_FILE).symlink_metadata().is_ok() => vec![DEFAULT_FILE.into()],
        [] if pyproject_has_profile(&Disk) => vec![PYPROJECT.into()],
        [] if is_auto => Vec::new(),
        [] => bail!(
            "there is no ./{DEFAULT_FILE}, and no [tool.gpugate] in ./{PYPROJECT}: name a profile \
             (`gpugate profiles list` shows the built-in ones) or give --require, --binary, --program, --python, --lock or a command after --. \
             To see what is wrong with this machine, run `gpugate doctor`"
        ),
        named => named.to_vec(),
    })
}

/// The expressions of `--nvidia-require`, each with its rule's id. The flag without a value stands for the
/// `NVIDIA_REQUIRE_*` variables. As for NVIDIA's container toolkit, an empty one counts as unset.
fn nvidia_expressions(given: &[String]) -> Result<Vec<(String, String)>> {
    let typed = given.iter().filter(|text| *text != FROM_VARIABLES);
    let mut expressions: Vec<_> = typed.map(|text| ("nvidia-require".to_owned(), text.clone())).collect();
    if !given.iter().any(|text| text == FROM_VARIABLES) {
        return Ok(expressions);
    }
    let all = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
    let mut variables: BTreeMap<String, String> = all
        .filter(|(name, value)| {
            !value.is_empty()
                && name.starts_with("NVIDIA_REQUIRE_")
                && !name.starts_with("NVIDIA_REQUIRE_JETPACK")
        })
        .collect();
    // Old images state only their CUDA version.
    let legacy = std::env::var("CUDA_VERSION").ok().and_then(|version| Version::find_in(&version));
    if let Some(version) = legacy
        && !variables.contains_key("NVIDIA_REQUIRE_CUDA")
    {
        let (major, minor) = version.major_minor();
        variables.insert("CUDA_VERSION".to_owned(), format!("cuda>={major}.{minor}"));
    }
    ensure!(!variables.is_empty(), "--nvidia-require has no value, and no NVIDIA_REQUIRE_* variable is set");
    expressions.extend(variables);
    Ok(expressions)
}

/// Returns the successes among `results`, and adds the failures to `errors`, so that one run reports every mistake.
pub(super) fn gather<T>(
    results: impl Iterator<Item = Result<T, ProfileError>>,
    errors: &mut Vec<ProfileError>,
) -> Vec<T> {
    let mut successes = Vec::new();
    for result in results {
        match result {
            Ok(success) => successes.push(success),
            Err(error) => errors.push(error),
        }
    }
    successes
}

/// Renames the profiles that have the same name, so that each goes by its path.
fn name_apart(profiles: &mut [Profile], paths: &[PathBuf]) {
    let names: Vec<String> = profiles.iter().map(|profile| profile.name.clone()).collect();
    for (profile, path) in profiles.iter_mut().zip(paths) {
        if names.iter().filter(|name| **name == profile.name).count() > 1 {
            profile.name = path.display().to_string();
        }
    }
}

/// Refuses an id of `--waive` that no rule has. Those in `GPUGATE_WAIVE` need not exist, since that is set
/// once for many programs' profiles.
fn check_waivers(flags: &[String], questions: &[Question]) -> Result<()> {
    let ids: BTreeSet<String> = questions.iter().flat_map(Question::rule_ids).collect();
    if let Some(unknown) = flags.iter().find(|id| !ids.contains(id.trim())) {
        let known: Vec<&str> = ids.iter().map(String::as_str).collect();
        let advice = match &near_rules(unknown.trim(), &known)[..] {
            [] => format!("the rules are: {}", known.join(", ")),
            [meant] => format!("did you mean `{meant}`?"),
            [meant, others @ ..] => format!("did you mean `{meant}`? Near it are: {}", others.join(", ")),
        };
        bail!("--waive: there is no rule `{unknown}`; {advice}");
    }
    Ok(())
}

/// Lists the `known` ids that someone who typed an unknown one may have meant, the likeliest first.
///
/// After the one that is spelt most like it come those that contain it, as `python.torch.build` contains `torch`, and
/// those that differ from it only in the last part.
fn near_rules<'a>(typed: &str, known: &[&'a str]) -> Vec<&'a str> {
    let spelt_alike = closest(typed, known.iter().copied());
    let is_related =
        |id: &&str| id.contains(typed) || group_of(typed).is_some_and(|group| Some(group) == group_of(id));
    let related = known.iter().copied().filter(is_related).filter(|id| Some(*id) != spelt_alike);
    spelt_alike.into_iter().chain(related).collect()
}

/// The ids that `--waive` and `GPUGATE_WAIVE` name.
fn waivers(flags: &[String]) -> BTreeSet<String> {
    let variable = std::env::var("GPUGATE_WAIVE").unwrap_or_default();
    flags.iter().map(String::as_str).chain(variable.split(',')).map(|id| id.trim().to_owned()).collect()
}
