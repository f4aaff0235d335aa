//! Writes the part of a profile that `--binary` adds: what the GPU code in compiled programs needs of a device.

use std::collections::HashMap;

use crate::backend::{Backend, NamedBuild};
use crate::needs::BuildFile;
use crate::profile::{Profile, Rule};
use crate::text::printable;

/// What compiled programs need, as sections of a profile.
pub(crate) struct BuildSections {
    /// The TOML of the sections, after comments that explain them.
    pub text: String,
    /// The backends that the sections are about.
    pub(super) backends: Vec<&'static Backend>,
}

impl BuildSections {
    /// Returns `None` if there is no build, or one of them has no path.
    pub fn new(mut builds: Vec<NamedBuild>) -> Option<Self> {
        if builds.is_empty() {
            return None;
        }
        drop_portable_alternatives(&mut builds);
        let (mut comments, mut profile) = (String::new(), Profile::empty("init"));
        let mut backends_by_path = HashMap::new();
        for named in builds {
            let backend = named.backend;
            let file = BuildFile { backend, path: named.path?, optional: Vec::new() };
            let path = printable(&file.path.to_string_lossy()).into_owned();
            // No machine is likely to have the GPUs of two vendors, so only a file's first backend is required.
            if !backend.init.is_portable && backends_by_path.get(&path).is_some_and(|first| *first != backend)
            {
                let (title, key) = (backend.title, backend.key);
                comments += &format!(
                    "# {path} also has {title} code: for those GPUs, name it under [{key}.build] instead.\n"
                );
                continue;
            }
            backends_by_path.insert(path.clone(), backend);
            // If all of the file was read, and a list of targets says all that it needs, the profile can do without it.
            let described_by_targets = named.build.as_described().filter(|_| named.unread.is_none());
            comments += &match described_by_targets {
                Some(_) => format!("# The {} code of {path} must load on the device.\n", backend.title),
                None => format!(
                    "# No list of targets says what {path} needs, so each check reads it.\n\
                     # Beside `files`, `optional = [\"*name*\"]` names files or kernels that it can do without.\n"
                ),
            };
            let rule = match described_by_targets {
                Some(build) => Rule::on_build(NamedBuild::described(backend, build)),
                None => Rule::on_build_file(file),
            };
            profile.add_rule(Some(backend), rule);
        }
        let backends = profile.checklist.requirements.iter().map(|requirement| requirement.backend).collect();
        Some(Self { text: comments + &profile.to_toml(), backends })
    }
}

/// Drops the code for a portable API from each file that also has code for a vendor's, to which it is an alternative.
fn drop_portable_alternatives(builds: &mut Vec<NamedBuild>) {
    let vendor_builds = builds.iter().filter(|named| !named.backend.init.is_portable);
    let paths_with_vendor_code: Vec<_> = vendor_builds.map(|named| named.path.clone()).collect();
    builds.retain(|named| !named.backend.init.is_portable || !paths_with_vendor_code.contains(&named.path));
}
