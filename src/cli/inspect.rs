//! `gpugate inspect`.

use anyhow::Result;
use serde::Serialize;

use super::args::{Global, InspectArgs, InspectFormat};
use crate::backend::{BACKENDS, Inspection, NamedBuild, read_builds};

#[derive(Serialize)]
struct Document {
    schema: u32,
    binaries: Vec<Box<dyn Inspection>>,
}

pub(super) fn run(args: &InspectArgs, global: &Global) -> Result<String> {
    let mut binaries = Vec::new();
    for path in &args.paths {
        let inspect = |named: NamedBuild| named.build.inspect(path.display().to_string(), named.unread);
        binaries.extend(read_builds(path, BACKENDS)?.into_iter().map(inspect));
    }
    Ok(match args.format {
        _ if global.quiet => String::new(),
        InspectFormat::Text => binaries.iter().map(ToString::to_string).collect(),
        InspectFormat::Json => serde_json::to_string_pretty(&Document { schema: 1, binaries })? + "\n",
    })
}
