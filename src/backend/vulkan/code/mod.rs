//! Vulkan's kind of GPU code: SPIR-V shaders, each in a separate file.
//!
//! This file finds shaders, and reads the targets with which a profile describes them. `module.rs` parses a shader
//! with the help of `uses.rs` and `types.rs`. `needs.rs` and `sizes.rs` compare it with a device, and `shaders.rs`
//! gives the verdict on all of a program's shaders.

mod module;
mod needs;
mod shaders;
mod sizes;
mod types;
mod uses;

use std::sync::Arc;

use anyhow::{Result, anyhow};

use self::module::{Module, Stage, Workgroup, word_reader};
use self::shaders::{Shader, Shaders};
use super::facts::DEVICE;
use super::libraries::LIBRARIES;
use super::registry::REGISTRY;
use crate::backend::gpu_code::{Build, CodeMistake, GpuCode, Layout, Optional, Scanner};
use crate::binary::{ObjectFile, Place, Unread, Visitor, extension};
use crate::model::FactRef;
use crate::text::closest;

/// The [`GpuCode`] of the Vulkan backend.
pub(super) struct SpirV;

impl GpuCode for SpirV {
    fn scanner(&self, _: &Optional) -> Box<dyn Scanner> {
        Box::<ShaderScanner>::default()
    }

    fn facts(&self) -> Vec<FactRef> {
        // Naming `features` makes the probe read every limit too.
        ["version", "features"].map(|key| FactRef::new(&DEVICE, key)).into()
    }

    fn check_target(&self, word: &str) -> Result<(), CodeMistake> {
        add_target(&mut Module::default(), word).ok_or_else(|| CodeMistake {
            message: match closest(word, REGISTRY.spirv.iter().map(|item| item.name)) {
                Some(meant) => format!("`{word}` is not a SPIR-V target: did you mean `{meant}`?"),
                None => format!("`{word}` is not a SPIR-V target"),
            },
            help: "write a version (`spirv1.3`), a capability (`Float64`), an `SPV_` extension \
                   or a workgroup size (`64x1x1`)",
        })
    }

    fn check_toolkit(&self, _: &str) -> Result<(), CodeMistake> {
        Err(CodeMistake { message: "SPIR-V needs no toolkit".to_owned(), help: "leave it out" })
    }

    fn described(&self, targets: &[&str], _: Option<&str>) -> Arc<dyn Build> {
        let mut module = Module { version: (1, 0), is_described: true, ..Module::default() };
        for word in targets {
            add_target(&mut module, word);
        }
        Arc::new(Shaders(vec![Shader { name: String::new(), module: Ok(module), is_optional: false }]))
    }

    fn example_targets(&self) -> &'static [&'static str] {
        &["spirv1.3", "Float64", "SPV_KHR_16bit_storage", "64x1x1"]
    }
}

/// Adds a version, capability, extension or workgroup size to a module, or gives `None` if the word is none of these.
/// A device has to support every such target, whereas one target of machine code is enough.
fn add_target(module: &mut Module, word: &str) -> Option<()> {
    if let Some((major, minor)) = word.strip_prefix("spirv").and_then(|version| version.split_once('.')) {
        module.version = module.version.max((major.parse().ok()?, minor.parse().ok()?));
    } else if let Some(item) = REGISTRY.spirv.iter().find(|item| item.name == word) {
        match item.number {
            Some(number) => module.capabilities.insert(number),
            None => module.extensions.insert(word.to_owned()),
        };
    } else {
        let size: Vec<u32> = word.split('x').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        module.workgroups.insert(Workgroup {
            stage: Stage::Compute,
            size: size.try_into().ok()?,
            is_default: false,
        });
    }
    Some(())
}

/// The scanner that gathers the shaders under a path.
#[derive(Default)]
struct ShaderScanner {
    shaders: Vec<Shader>,
    /// What to tell the user if no shader turns up, in words that follow "PATH holds no Vulkan code".
    found_instead: Option<&'static str>,
}

impl Visitor for ShaderScanner {
    fn object(&mut self, object: &ObjectFile<'_>, _: &mut Unread) -> Result<()> {
        let is_named_by_user = object.place == Place::Named;
        let module = if word_reader(&object.start).is_some() {
            object.bytes.all("a SPIR-V module").and_then(|bytes| Module::parse(&bytes))
        } else if extension(object.name) == "spv" && !is_named_by_user {
            // A failed build may have left an empty file.
            Err(anyhow!("it does not start as SPIR-V does"))
        } else {
            if is_named_by_user && links_vulkan(object) {
                self.found_instead =
                    Some("though it links Vulkan: shaders inside a program are not read, so use --program");
            }
            return Ok(());
        };
        match module {
            Ok(module) if module.is_for_opencl() => self.found_instead = Some("only SPIR-V for OpenCL"),
            Err(error) if is_named_by_user => return Err(error),
            // A damaged shader among other files is only recorded. An error would stop the scan for every backend.
            module => self.shaders.push(Shader {
                name: if is_named_by_user { String::new() } else { object.name.to_owned() },
                module: module.map_err(|error| format!("{error:#}")),
                is_optional: false,
            }),
        }
        Ok(())
    }

    fn end_file(&mut self, _: &str, _: Place) -> Result<()> {
        Ok(())
    }
}

fn links_vulkan(object: &ObjectFile<'_>) -> bool {
    object.libraries().is_ok_and(|names| names.iter().any(|name| LIBRARIES.is_api(name)))
}

impl Scanner for ShaderScanner {
    fn finish(mut self: Box<Self>, layout: Arc<Layout>) -> Result<Arc<dyn Build>, Option<&'static str>> {
        if self.shaders.iter().all(|shader| shader.module.is_err()) {
            let only_damaged = (!self.shaders.is_empty()).then_some("only damaged SPIR-V");
            return Err(self.found_instead.or(only_damaged));
        }
        for shader in &mut self.shaders {
            shader.is_optional = layout.optional.names_file(&shader.name);
        }
        Ok(Arc::new(Shaders(self.shaders)))
    }
}
