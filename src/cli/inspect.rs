//! `gpugate inspect`: shows what binaries, programs and Python environments need, with no machine to judge.

use anyhow::{Error, Result, ensure};
use serde::Serialize;

use super::args::{Global, InspectArgs, TextOrJson};
use super::exit::Exit;
use super::output;
use crate::backend::{BACKENDS, Inspection, NamedBuild, read_builds, read_loaded_together};
use crate::eval::{Coverage, Outcome, TargetGpu};
use crate::needs::command::CommandStarts;
use crate::needs::python::EnvironmentNeeds;
use crate::needs::{CommandTarget, ProgramNeeds, Setting};
use crate::render::verdict_word;
use crate::text::printable;

/// The output as JSON.
#[derive(Serialize)]
struct Document {
    schema: u32,
    binaries: Vec<Box<dyn Inspection>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    programs: Vec<ProgramNeeds>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    environments: Vec<EnvironmentNeeds>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    covers: Vec<Coverage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<CommandStarts>,
}

pub(super) fn run(args: &InspectArgs, global: &Global) -> Result<Exit> {
    let targets =
        args.covers.iter().flat_map(|list| list.split([',', ';', ' '])).filter(|word| !word.is_empty());
    let gpus = targets.map(TargetGpu::of).collect::<Result<Vec<_>, _>>().map_err(Error::msg)?;
    ensure!(gpus.is_empty() == args.covers.is_empty(), "--covers names no target");
    let system = Setting::on_this_machine().system;
    let mut builds = Vec::new();
    let (mut binaries, mut programs, mut environments) = (Vec::new(), Vec::new(), Vec::new());
    let target = CommandTarget::new(&args.command);
    let command = (!target.words.is_empty()).then(|| CommandStarts::of(&target, &Setting::on(system)));
    for path in &args.paths {
        let inspect =
            |named: &NamedBuild| named.build.inspect(path.display().to_string(), named.unread.clone());
        if let Some(environment) = EnvironmentNeeds::of(system, path)? {
            environments.push(environment);
            // The text shows only an environment's packages. The code of its whole folder is read for `--covers`, and
            // for the JSON, where scripts may want it.
            let is_json = args.format == TextOrJson::Json;
            let of_folder = if !gpus.is_empty() {
                read_builds(&**system, path, BACKENDS)?
            } else if is_json {
                read_builds(&**system, path, BACKENDS).unwrap_or_default()
            } else {
                Vec::new()
            };
            if is_json {
                binaries.extend(of_folder.iter().map(inspect));
            }
            builds.extend(of_folder);
            continue;
        }
        let needs = ProgramNeeds::of(system, path)?;
        // `read_builds` refuses a file without GPU code. That is no error in a program that has other needs to show.
        let has_no_code = || {
            read_loaded_together(&**system, "", std::slice::from_ref(path), &[], BACKENDS)
                .is_ok_and(|builds| builds.is_empty())
        };
        let shows_only_needs = needs.as_ref().is_some_and(|needs| !needs.is_plain() && has_no_code());
        if !shows_only_needs {
            let of_path = read_builds(&**system, path, BACKENDS)?;
            binaries.extend(of_path.iter().map(inspect));
            builds.extend(of_path);
        }
        programs.extend(needs);
    }
    let covers: Vec<Coverage> = gpus.iter().map(|gpu| gpu.coverage(&builds)).collect();
    let is_covered = covers.iter().all(|coverage| coverage.outcome == Outcome::Pass);
    output::print(&match args.format {
        _ if global.quiet => String::new(),
        TextOrJson::Text => {
            let needs =
                programs.iter().map(ToString::to_string).chain(environments.iter().map(ToString::to_string));
            binaries
                .iter()
                .map(ToString::to_string)
                .chain(needs)
                .chain(command.iter().map(ToString::to_string))
                .chain(covers.iter().map(in_words))
                .collect()
        }
        TextOrJson::Json => {
            serde_json::to_string_pretty(&Document {
                schema: 1,
                binaries,
                programs,
                environments,
                covers,
                command,
            })? + "\n"
        }
    })?;
    Ok(if is_covered { Exit::Success } else { Exit::Failure })
}

fn in_words(Coverage { target, outcome, findings }: &Coverage) -> String {
    let mut text = format!("{}: {}\n", verdict_word(*outcome), printable(target));
    for finding in findings {
        text += &format!("  {}\n", printable(&finding.message));
        text.extend(finding.hint.iter().map(|hint| format!("  hint: {}\n", printable(hint))));
    }
    text
}
