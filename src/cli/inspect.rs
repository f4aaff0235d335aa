//! `gpugate inspect`.

use anyhow::Result;
use serde::Serialize;

use super::args::{Global, InspectArgs, TextOrJson};
use crate::backend::{BACKENDS, Inspection, NamedBuild, read_builds, read_loaded_together};
use crate::host::python::EnvironmentNeeds;
use crate::host::start::ProgramNeeds;

#[derive(Serialize)]
struct Document {
    schema: u32,
    binaries: Vec<Box<dyn Inspection>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    programs: Vec<ProgramNeeds>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    environments: Vec<EnvironmentNeeds>,
}

pub(super) fn run(args: &InspectArgs, global: &Global) -> Result<String> {
    let (mut binaries, mut programs, mut environments) = (Vec::new(), Vec::new(), Vec::new());
    for path in &args.paths {
        let inspect = |named: NamedBuild| named.build.inspect(path.display().to_string(), named.unread);
        if let Some(environment) = EnvironmentNeeds::of(path)? {
            environments.push(environment);
            // Its text is about the packages. Scripts may still read the code of the whole folder from the JSON.
            let builds = matches!(args.format, TextOrJson::Json).then(|| read_builds(path, BACKENDS));
            binaries.extend(builds.into_iter().flatten().flatten().map(inspect));
            continue;
        }
        let needs = ProgramNeeds::of(path)?;
        // Holding no code is no error in a program that has other needs to show.
        let has_no_code = || {
            read_loaded_together("", std::slice::from_ref(path), &[], BACKENDS)
                .is_ok_and(|own| own.is_empty())
        };
        if needs.as_ref().is_none_or(|needs| needs.is_plain() || !has_no_code()) {
            binaries.extend(read_builds(path, BACKENDS)?.into_iter().map(inspect));
        }
        programs.extend(needs);
    }
    Ok(match args.format {
        _ if global.quiet => String::new(),
        TextOrJson::Text => {
            let needs =
                programs.iter().map(ToString::to_string).chain(environments.iter().map(ToString::to_string));
            binaries.iter().map(ToString::to_string).chain(needs).collect()
        }
        TextOrJson::Json => {
            serde_json::to_string_pretty(&Document { schema: 1, binaries, programs, environments })? + "\n"
        }
    })
}
