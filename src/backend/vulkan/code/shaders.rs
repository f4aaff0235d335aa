//! A program's shaders as a [`Build`]: their verdict on a device, and what the `inspect` command says of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::module::{Module, Stage};
use super::needs::{
    Need, Objection, ObjectionKind, all_needs, capability_name, check_matrices, needs_of_instructions,
};
use super::sizes::{LEAST_PUSH_CONSTANTS, LEAST_SHARED_MEMORY, check_sizes};
use crate::backend::gpu_code::{Build, Inspection, Judgement};
use crate::backend::vulkan::causes::FEATURE_MISSING;
use crate::backend::vulkan::facts::{DEVICE, KEY};
use crate::model::{Facts, Impact, Problem, Subject};
use crate::text::{counted, printable};

/// One file of SPIR-V.
#[derive(Clone, Debug)]
pub(super) struct Shader {
    /// The file's path within the build. It is empty if the file is the whole build.
    pub name: String,
    /// The parsed module, or the reason why it cannot be read.
    pub module: Result<Module, String>,
    /// Whether the profile's `optional` names the file.
    pub is_optional: bool,
}

/// All the shaders of a program. Each has to load, unless it is optional.
#[derive(Clone, Debug)]
pub(super) struct Shaders(pub Vec<Shader>);

impl Shader {
    /// Lists every reason why the shader does not, or may not, run on a device.
    fn objections(&self, device: &Facts) -> Vec<Objection> {
        let module = match &self.module {
            Ok(module) => module,
            Err(reason) => {
                return vec![Objection::new(ObjectionKind::Unknown, format!("cannot be read: {reason}"))];
            }
        };
        let needs = all_needs(module);
        let mut objections: Vec<Objection> = needs.iter().filter_map(|need| need.check(device)).collect();
        if module.is_described {
            objections.extend(needs.iter().filter_map(|need| need.check_every_use(device)));
        }
        objections.extend(check_sizes(module, device));
        objections.extend(check_matrices(module, device));
        objections
    }

    fn loads_on(&self, device: &Facts) -> bool {
        self.objections(device).iter().all(|objection| objection.kind == ObjectionKind::UpToProgram)
    }
}

impl Shaders {
    /// Lists the modules that could be read.
    fn modules(&self) -> impl Iterator<Item = &Module> {
        self.0.iter().flat_map(|shader| &shader.module)
    }

    /// Makes a problem of one objection to the shaders of these names. If they are optional, it is only a note.
    fn describe_objection(&self, objection: Objection, names: &[&str], are_optional: bool) -> Problem {
        let others = match names.len() - 1 {
            0 => String::new(),
            count => format!(" (with {})", counted(count, "more shader")),
        };
        let message = format!("{}{others} {}", names[0], objection.clause);
        let make_optional = "If the program can do without it, name it in the `optional` of a build.";
        match objection.kind {
            ObjectionKind::Unmet if !are_optional => Problem::failure(FEATURE_MISSING, message)
                .with_optional_fix((self.0.len() > 1).then_some(make_optional)),
            ObjectionKind::Unknown if !are_optional => Problem::new(Impact::Unknown, message),
            _ => Problem::new(Impact::Note, message),
        }
    }
}

/// Tells whether a module's targets say all that it needs, so that a profile could list them in place of its file.
fn is_covered_by_targets(module: &Module) -> bool {
    needs_of_instructions(module).is_empty()
        && module.matrices.is_empty()
        && module.push_constants.bytes <= LEAST_PUSH_CONSTANTS
        && module
            .workgroups
            .iter()
            .all(|workgroup| !workgroup.is_default && workgroup.stage == Stage::Compute)
        && module.shared_memory.padded_bytes <= LEAST_SHARED_MEMORY
        && all_needs(module).iter().all(|need| need.conditions.is_some())
}

impl Build for Shaders {
    fn judge(&self, name: &str, subject: &Subject<'_>) -> Judgement {
        let unknown_device = Facts::new(&DEVICE);
        let device = subject.device.unwrap_or(&unknown_device);
        // If every shader is optional, one of them still has to load.
        let can_spare_optional = self.0.iter().any(|shader| !shader.is_optional || shader.loads_on(device));
        // The shaders that share an objection are reported together, and the optional ones last.
        let mut names_by_objection: BTreeMap<(bool, Objection), Vec<&str>> = BTreeMap::new();
        for shader in &self.0 {
            let shader_name = if shader.name.is_empty() { name } else { &shader.name };
            let is_optional = shader.is_optional && can_spare_optional;
            for objection in shader.objections(device) {
                names_by_objection.entry((is_optional, objection)).or_default().push(shader_name);
            }
        }
        let problems = names_by_objection.into_iter().map(|((are_optional, objection), names)| {
            self.describe_objection(objection, &names, are_optional)
        });
        Judgement {
            wanted: self.targets().join(" "),
            found: device
                .version("version")
                .map_or("unknown".to_owned(), |version| format!("Vulkan {version}")),
            problems: problems.collect(),
        }
    }

    fn targets(&self) -> Vec<String> {
        let (major, minor) = self.modules().map(|module| module.version).max().unwrap_or((1, 0));
        let capabilities: BTreeSet<u32> =
            self.modules().flat_map(|module| module.capabilities.clone()).collect();
        let extensions: BTreeSet<String> =
            self.modules().flat_map(|module| module.extensions.clone()).collect();
        let sizes: BTreeSet<String> =
            self.modules().flat_map(|module| &module.workgroups).map(ToString::to_string).collect();
        let version = [format!("spirv{major}.{minor}")].into_iter();
        version.chain(capabilities.into_iter().map(capability_name)).chain(extensions).chain(sizes).collect()
    }

    fn only_draws(&self) -> bool {
        let mut workgroups = self.modules().flat_map(|module| &module.workgroups);
        workgroups.all(|workgroup| workgroup.stage != Stage::Compute)
    }

    fn as_described(&self) -> Option<Arc<dyn Build>> {
        let can_describe =
            |shader: &Shader| !shader.is_optional && shader.module.as_ref().is_ok_and(is_covered_by_targets);
        if self.0.iter().all(can_describe) { Some(Arc::new(self.clone())) } else { None }
    }

    fn inspect(&self, path: String, unread: Option<Problem>) -> Box<dyn Inspection> {
        let mut shaders = Vec::new();
        let mut warnings: Vec<String> = unread.map(|problem| problem.message).into_iter().collect();
        for Shader { name, module, .. } in &self.0 {
            let name = if name.is_empty() { &path } else { name };
            match module {
                Ok(module) => {
                    for need in all_needs(module).iter().filter(|need| need.conditions.is_none()) {
                        warnings.push(format!("{name} uses {}, which gpugate does not know", need.subject));
                    }
                    shaders.push(ShaderInspection::new(name, module));
                }
                Err(reason) => warnings.push(format!("{name} cannot be read: {reason}")),
            }
        }
        Box::new(ShadersInspection { path, backend: KEY, modules: shaders.len(), shaders, warnings })
    }
}

/// What `inspect` prints of a build. The names of the fields are the keys of its JSON.
#[derive(Serialize)]
struct ShadersInspection {
    path: String,
    backend: &'static str,
    /// The number of shaders that could be read.
    modules: usize,
    shaders: Vec<ShaderInspection>,
    warnings: Vec<String>,
}

/// What `inspect` prints of one shader.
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
            needs: all_needs(module).iter().filter_map(Need::describe).collect(),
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
            for need in &shader.needs {
                writeln!(f, "    needs: {}", printable(need))?;
            }
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "  warning: {}", printable(warning)))
    }
}
