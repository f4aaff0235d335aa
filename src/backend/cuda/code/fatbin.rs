//! Reads fat binaries. One is a row of modules, and a module is a row of entries, each with its code for one target.
//!
//! NVIDIA does not document the format. The offsets here were confirmed on files from CUDA 11.8 to
//! 13.5 against `cuobjdump`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::entry::{Entry, read_entries, u64_at};
use super::module::{Module, Selection};
use super::object_modules::{ObjectModules, Section, Source};
use super::target::{Form, Target};
use crate::backend::cuda::capability::{CAPABILITIES, Capability, Pair};
use crate::binary::{Region, visit_padded_records, visit_signed_records};
use crate::model::bytes::KIB;

/// The bytes with which every module starts.
pub(super) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
/// The start of a module that gpugate can read: the magic, version 1 and the size of the module's header.
const SIGNATURE: [u8; 8] = [MAGIC[0], MAGIC[1], MAGIC[2], MAGIC[3], 1, 0, MODULE_HEADER as u8, 0];
/// The size of a module's header, which is the signature and then the length of the entries, in 64 bits.
const MODULE_HEADER: u64 = 16;
/// The offset of that length in a module's header.
const ENTRIES_LENGTH_AT: usize = 8;
/// The version of an entry, which follows the two bytes of its kind.
const ENTRY_VERSION: [u8; 2] = [1, 1];

/// A larger cubin is taken to hold code. Those without kernels or variables measure 0.7 to 2 KiB.
const LARGEST_EMPTY_CUBIN: u64 = 4 * KIB;

/// Reads a region that holds nothing but modules and the zeros that align them.
pub(super) fn read_modules<'a>(
    region: Region<'a>,
    section: Section,
    found: &mut ObjectModules<'a>,
) -> Result<()> {
    visit_padded_records(region, |offset| read_module_at(region, offset, Some(section), found))
}

/// Finds the modules among other bytes. Without a `section`, a module's own code decides which section it counts as.
pub(super) fn search_for_modules<'a>(
    region: Region<'a>,
    section: Option<Section>,
    found: &mut ObjectModules<'a>,
) -> Result<()> {
    visit_signed_records(region, &[&SIGNATURE], |offset| {
        // A program that reads or writes the format has the signature among its data, with no module after it. A
        // length of zero says that there is no module at this offset.
        if section.is_none() || has_entry(region, offset)? {
            read_module_at(region, offset, section, found)
        } else {
            Ok(0)
        }
    })
}

/// Tells whether the module's header at `offset` is followed by what looks like an entry.
fn has_entry(region: Region, offset: u64) -> Result<bool> {
    let start = region.up_to(offset, MODULE_HEADER + 4)?;
    let entry_version = start.get(MODULE_HEADER as usize + 2..);
    Ok(entry_version == Some(&ENTRY_VERSION) && u64_at(&start, ENTRIES_LENGTH_AT) > 0)
}

/// Adds the module at `offset` to `found` and returns its length.
fn read_module_at<'a>(
    region: Region<'a>,
    offset: u64,
    section: Option<Section>,
    found: &mut ObjectModules<'a>,
) -> Result<u64> {
    let mut read = || -> Result<u64> {
        let body = module_body(region, offset)?;
        add_module(body, section, found)?;
        Ok(MODULE_HEADER + body.len)
    };
    read().with_context(|| format!("the CUDA module at offset {offset}"))
}

/// Checks the header of the module at `offset`, and returns the part that holds its entries.
fn module_body(region: Region<'_>, offset: u64) -> Result<Region<'_>> {
    let header: [u8; MODULE_HEADER as usize] = region.record(offset, "its header")?;
    ensure!(header.starts_with(&MAGIC), "damaged: it does not start as a module does");
    ensure!(
        header.starts_with(&SIGNATURE),
        "damaged, or in a version of the format that gpugate does not know"
    );
    region.part(offset + MODULE_HEADER, u64_at(&header, ENTRIES_LENGTH_AT), "the module")
}

/// Reads the entries in the `body` of one module, and records the module in `found`.
fn add_module<'a>(body: Region<'a>, section: Option<Section>, found: &mut ObjectModules<'a>) -> Result<()> {
    let mut entries = read_entries(body)?;
    // Warp and MathDx carry LTO-IR as data, to link into the kernels that they compile at run time.
    if section == Some(Section::Data) && entries.iter().all(|entry| entry.code.target.form == Form::Lto) {
        return Ok(());
    }
    for entry in &mut entries {
        found.defer_error(entry.check_start());
        if entry.code.target.form == Form::Ptx && entry.is_cheap_to_open() {
            entry.read_ptx_target();
        }
    }
    read_costly_ptx_targets(&mut entries);
    let mut is_relocatable = entries.iter().any(|entry| entry.code.target.form == Form::Lto);
    // Only a cubin tells which toolkit built the module, and whether it is still to be linked.
    let cubins = entries.iter().filter(|entry| entry.code.target.form == Form::Machine);
    if (section.is_none() || found.wants_cubin())
        && let Some(smallest) = cubins.min_by_key(|entry| entry.unpacked_size)
        && let Some(cubin) = found.defer_error(smallest.read_cubin()).flatten()
    {
        found.record_cubin(&cubin);
        is_relocatable |= cubin.is_relocatable;
    }
    let section = section.unwrap_or(if is_relocatable { Section::Relocatable } else { Section::Loaded });
    let is_empty = found.defer_error(is_empty_module(&entries)).unwrap_or(false);
    found.add(section, entries.iter().map(|entry| entry.code).collect(), is_empty, Source::Fatbin(body))
}

/// Reads the target inside those PTX entries that are costly to open, where it can matter.
///
/// Decoding a block of each would double the time for PyTorch's libraries. So an entry is opened only if its target
/// is new enough to have `a` and `f` variants, and the driver would choose it for some GPU that has no machine code.
fn read_costly_ptx_targets(entries: &mut [Entry]) {
    const FIRST_WITH_VARIANTS: Pair = (9, 0);
    let is_costly = |entry: &Entry| {
        let target = entry.code.target;
        target.form == Form::Ptx && target.number >= FIRST_WITH_VARIANTS && !entry.is_cheap_to_open()
    };
    if !entries.iter().any(is_costly) {
        return;
    }
    let module = Module { code: entries.iter().map(|entry| entry.code).collect(), ..Module::default() };
    let compiled_on = |gpu: &Capability| match module.select_code(gpu.number) {
        Selection::Loads { ptx, .. } => ptx,
        Selection::NoCode | Selection::Undecided(_) => None,
    };
    let mut relied_on: BTreeSet<Target> = CAPABILITIES.iter().filter_map(compiled_on).collect();
    for entry in entries {
        if is_costly(entry) && relied_on.remove(&entry.code.target) {
            entry.read_ptx_target();
        }
    }
}

/// Tells whether a module has neither kernels nor variables, which only its cubins show.
///
/// nvcc adds such a module to each program that it links, and never with PTX. Counting it would make every program
/// that runs through PTX look half covered.
fn is_empty_module(entries: &[Entry]) -> Result<bool> {
    let (cubins, others): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().partition(|entry| entry.code.target.form == Form::Machine);
    let has_cubin =
        |other: &&Entry| cubins.iter().any(|cubin| cubin.code.target.number == other.code.target.number);
    if cubins.iter().any(|cubin| cubin.unpacked_size > LARGEST_EMPTY_CUBIN) || !others.iter().all(has_cubin) {
        return Ok(false);
    }
    match cubins.iter().max_by_key(|cubin| cubin.unpacked_size) {
        Some(largest) => Ok(largest.read_cubin()?.is_some_and(|cubin| cubin.is_empty)),
        None => Ok(true),
    }
}

/// Lists the symbols of a module's kernels, from its smallest entry. The list is empty if more than `largest` bytes
/// would have to be unpacked. Cubins are preferred, since PTX is longer to search.
pub(super) fn kernel_symbols(body: Region, largest: u64) -> Result<Vec<String>> {
    let entries = read_entries(body)?;
    // `Form::Machine` is the least of the forms, so a cubin wins over any other entry.
    match entries.iter().min_by_key(|entry| (entry.code.target.form, entry.unpacked_size)) {
        Some(smallest) => Ok(smallest.kernel_symbols(largest)?.unwrap_or_default()),
        None => Ok(Vec::new()),
    }
}
