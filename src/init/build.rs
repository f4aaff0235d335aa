//! `--binary`: the part of a profile that comes from compiled programs.

use crate::backend::{Backend, NamedBuild};
use crate::profile::{Profile, Rule};
use crate::text::printable;

/// What compiled programs need, as sections of a profile.
pub(crate) struct BuildSections {
    pub text: String,
    pub(super) backends: Vec<&'static Backend>,
}

impl BuildSections {
    /// `None` if there is no build.
    pub fn new(builds: Vec<NamedBuild>) -> Option<Self> {
        let (mut comments, mut profile) = (String::new(), Profile::empty("init"));
        let is_portable = |named: &NamedBuild| named.backend.init.is_portable;
        let with_own: Vec<_> =
            builds.iter().filter(|named| !is_portable(named)).map(|named| named.path.clone()).collect();
        let mut firsts = std::collections::HashMap::new();
        // Portable code beside a vendor's own is an alternative to it.
        for named in builds.into_iter().filter(|named| !is_portable(named) || !with_own.contains(&named.path))
        {
            let (backend, path) =
                (named.backend, printable(&named.path.as_ref()?.to_string_lossy()).into_owned());
            // No machine is likely to have the GPUs of both vendors.
            if !is_portable(&named) && firsts.get(&path).is_some_and(|first| *first != backend) {
                let (title, key) = (backend.title, backend.key);
                comments += &format!(
                    "# {path} also has {title} code: for those GPUs, name it under [{key}.build] instead.\n"
                );
                continue;
            }
            firsts.insert(path.clone(), backend);
            let described = named.build.as_described().filter(|_| named.unread.is_none());
            comments += &match described {
                Some(_) => format!("# The {} code of {path} must load on the device.\n", backend.title),
                None => format!(
                    "# No list of targets says what {path} needs, so each check reads it.\n\
                     # Beside `files`, `optional = [\"*name*\"]` names files or kernels that it can do without.\n"
                ),
            };
            let build = described.map_or(named, |build| NamedBuild::described(backend, build));
            profile.add_rule(Some(backend), Rule::on_build(build));
        }
        let backends = profile.requirements.iter().map(|requirement| requirement.backend).collect();
        (!comments.is_empty()).then(|| Self { text: comments + &profile.to_toml(), backends })
    }
}
