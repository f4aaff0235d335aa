//! Tests that start the real binary, against fixtures, mock drivers and, where they are installed, real ones.
//! Tests of pure logic are in `tests/library/`.
//!
//! Tests that need something installed are ignored by default; `ci/test` runs them too.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
mod support;

mod advice;
mod anonymous;
mod binaries;
mod builds;
mod causes;
mod command_imports;
mod commands;
mod compilers;
mod contract;
mod covers;
mod cuda;
mod diff;
mod doctor;
mod examples;
mod fleet_ci;
mod fleet_collect;
mod fleet_formats;
mod fleet_judge;
mod fleet_reasons;
mod formats;
mod gpugate_reports;
mod hardship;
mod health;
mod hip;
mod hip_binaries;
mod hip_builds;
mod hip_causes;
mod hip_launch;
mod hip_reported_errors;
mod hip_starts;
mod import;
mod init;
mod installers;
mod jit;
mod language;
mod launchers;
mod limits;
mod links;
mod locks;
mod loose_profiles;
mod lost_gpus;
mod mig;
mod missing_gpus;
mod mistakes;
mod nvidia_require;
mod opencl;
mod package_fixes;
mod partial_builds;
mod pasted_commands;
mod plug_ins;
mod ptx_targets;
mod pyproject;
mod python;
mod python_damage;
mod python_hints;
mod python_imports;
mod python_optional;
mod python_recipes;
mod python_scripts;
mod recommend;
mod reported_errors;
mod run;
mod rust_api;
mod starting;
mod unexplained_errors;
mod verify;
mod vulkan;
mod vulkan_causes;
mod vulkan_profiles;
mod vulkan_shaders;
mod wording;
mod wrong_checks;
