//! A program's shaders: their verdict on a device, and what `inspect` says of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::module::{Module, Stage};
use super::needs::{
    self, LEAST_PUSH_CONSTANTS, LEAST_SHARED_MEMORY, Standing, capability_name, workgroup_standings,
};
use crate::backend::gpu_code::{Build, Inspection, Judgement};
use crate::backend::vulkan::causes::UNSUPPORTED;
use crate::backend::vulkan::facts::{DEVICE, KEY};
use crate::model::{Facts, Impact, Problem, Subject};
use crate::text::{counted, printable};

#[derive(Clone, Debug)]
pub(super) struct Shader {
    /// Within the build; empty if it is the build.
    pub name: String,
    /// Or why it cannot be read.
    pub module: Result<Module, String>,
    pub is_optional: bool,
}

/// Each has to load, unless it is optional.
#[derive(Clone, Debug)]
pub(super) struct Shaders(pub Vec<Shader>);

impl Shader {
    fn standings(&self, device: &Facts) -> Vec<(Standing, String)> {
        let module = match &self.module {
            Ok(module) => module,
            Err(reason) => return vec![(Standing::Unknown, format!("cannot be read: {reason}"))],
        };
        let of_workgroups =
            module.workgroups.iter().flat_map(|own| workgroup_standings(own, module.shared_memory, device));
        let all_needs = needs::of(module);
        let mut standings: Vec<_> = all_needs.iter().filter_map(|need| need.standing(device)).collect();
        if module.is_described {
            standings.extend(all_needs.iter().filter_map(|need| need.partial_standing(device)));
        }
        standings.extend(of_workgroups);
        standings.extend(needs::push_constants_standing(module.push_constants, device));
        standings.extend(needs::matrix_standings(module, device));
        standings
    }
}

impl Shaders {
    fn modules(&self) -> impl Iterator<Item = &Module> {
        self.0.iter().flat_map(|shader| &shader.module)
    }
}

impl Build for Shaders {
    fn judge(&self, name: &str, subject: &Subject<'_>) -> Judgement {
        let unknown = Facts::new(&DEVICE);
        let device = subject.device.unwrap_or(&unknown);
        // If every shader is optional, one of them still has to load.
        let loads =
            |shader: &Shader| shader.standings(device).iter().all(|(own, _)| *own == Standing::InPart);
        let can_spare = self.0.iter().any(|shader| !shader.is_optional || loads(shader));
        let mut by_reason: BTreeMap<(bool, Standing, String), Vec<&str>> = BTreeMap::new();
        for shader in &self.0 {
            for (standing, clause) in shader.standings(device) {
                let own = if shader.name.is_empty() { name } else { &shader.name };
                by_reason.entry((shader.is_optional && can_spare, standing, clause)).or_default().push(own);
            }
        }
        let remark = |((is_optional, standing, clause), names): ((bool, Standing, String), Vec<&str>)| {
            let others =
                (names.len() > 1).then(|| format!(" (with {})", counted(names.len() - 1, "more shader")));
            let message = format!("{}{} {clause}", names[0], others.unwrap_or_default());
            let make_optional = "If the program can do without it, name it in the `optional` of a build.";
            match standing {
                Standing::Unmet if !is_optional => Problem::failure(UNSUPPORTED, message)
                    .with_optional_fix((self.0.len() > 1).then_some(make_optional)),
                Standing::Unknown if !is_optional => Problem::new(Impact::Unknown, message),
                _ => Problem::new(Impact::Note, message),
            }
        };
        let found =
            device.version("version").map_or("unknown".to_owned(), |version| format!("Vulkan {version}"));
        Judgement {
            wanted: self.targets().join(" "),
            found,
            problems: by_reason.into_iter().map(remark).collect(),
        }
    }

    fn targets(&self) -> Vec<String> {
        let (major, minor) = self.modules().map(|module| module.version).max().unwrap_or((1, 0));
        let capabilities: BTreeSet<u32> =
            self.modules().flat_map(|module| module.capabilities.clone()).collect();
        let extensions: BTreeSet<String> =
            self.modules().flat_map(|module| module.extensions.clone()).collect();
        let sizes: BTreeSet<String> =
            self.modules().flat_map(|own| &own.workgroups).map(ToString::to_string).collect();
        let version = [format!("spirv{major}.{minor}")].into_iter();
        version.chain(capabilities.into_iter().map(capability_name)).chain(extensions).chain(sizes).collect()
    }

    fn toolkit(&self) -> Option<String> {
        None
    }

    fn only_draws(&self) -> bool {
        !self
            .modules()
            .flat_map(|module| &module.workgroups)
            .any(|workgroup| workgroup.stage == Stage::Compute)
    }

    fn as_described(&self) -> Option<Arc<dyn Build>> {
        let is_plain = |module: &Module| {
            needs::in_code(module).is_empty()
                && module.matrices.is_empty()
                && module.push_constants.bytes <= LEAST_PUSH_CONSTANTS
                && module.workgroups.iter().all(|own| !own.is_default && own.stage == Stage::Compute)
                && module.shared_memory.padded_bytes <= LEAST_SHARED_MEMORY
                && needs::of(module).iter().all(|need| need.enables.is_some())
        };
        let all_are =
            self.0.iter().all(|shader| !shader.is_optional && shader.module.as_ref().is_ok_and(is_plain));
        all_are.then(|| Arc::new(self.clone()) as _)
    }

    fn inspect(&self, path: String, unread: Option<Problem>) -> Box<dyn Inspection> {
        let (mut shaders, mut warnings) = (Vec::new(), Vec::from_iter(unread.map(|own| own.message)));
        for Shader { name, module, .. } in &self.0 {
            let name = if name.is_empty() { &path } else { name };
            match module {
                Ok(module) => {
                    let unknown = needs::of(module).into_iter().filter(|need| need.enables.is_none());
                    warnings
                        .extend(unknown.map(|need| {
                            format!("{name} uses {}, which gpugate does not know", need.subject)
                        }));
                    shaders.push(ShaderInspection::new(name, module));
                }
                Err(reason) => warnings.push(format!("{name} cannot be read: {reason}")),
            }
        }
        Box::new(ShadersInspection { path, backend: KEY, modules: shaders.len(), shaders, warnings })
    }
}

#[derive(Serialize)]
struct ShadersInspection {
    path: String,
    backend: &'static str,
    modules: usize,
    shaders: Vec<ShaderInspection>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct ShaderInspection {
    name: String,
    spirv_version: String,
    capabilities: Vec<String>,
    extensions: Vec<String>,
    workgroup_sizes: Vec<String>,
    needs: Vec<String>,
}

impl ShaderInspection {
    fn new(name: &str, module: &Module) -> Self {
        Self {
            name: name.to_owned(),
            spirv_version: format!("{}.{}", module.version.0, module.version.1),
            capabilities: module.capabilities.iter().copied().map(capability_name).collect(),
            extensions: module.extensions.iter().cloned().collect(),
            workgroup_sizes: module.workgroups.iter().map(ToString::to_string).collect(),
            needs: needs::of(module).iter().filter_map(needs::Need::in_words).collect(),
        }
    }
}

impl Inspection for ShadersInspection {}

impl fmt::Display for ShadersInspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {} for Vulkan", printable(&self.path), counted(self.modules, "shader"))?;
        for shader in &self.shaders {
            writeln!(f, "  {}: SPIR-V {}", printable(&shader.name), shader.spirv_version)?;
            let lists = [
                ("capabilities", &shader.capabilities),
                ("extensions", &shader.extensions),
                ("workgroup size", &shader.workgroup_sizes),
            ];
            for (label, words) in lists.into_iter().filter(|(_, words)| !words.is_empty()) {
                writeln!(f, "    {label}: {}", printable(&words.join(" ")))?;
            }
            shader.needs.iter().try_for_each(|need| writeln!(f, "    needs: {}", printable(need)))?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "  warning: {}", printable(warning)))
    }
}
