//! The two layouts of `hipDeviceProp_t`. `ci/rocm` checks them against AMD's headers.

use std::ffi::CStr;

use crate::model::identity;

/// Byte offsets, on a 64-bit system. The name is at 0.
pub(super) struct Layout {
    pub function: &'static str,
    total_memory: usize,
    warp_size: usize,
    multiprocessors: usize,
    integrated: usize,
    target: usize,
    /// Domain, bus and device.
    pci: [usize; 3],
}

/// From HIP 6 on the plain name still fills the old layout, so the other has to be tried first.
pub(super) static LAYOUTS: [Layout; 2] = [
    Layout {
        function: "hipGetDevicePropertiesR0600",
        total_memory: 288,
        warp_size: 308,
        multiprocessors: 388,
        integrated: 396,
        target: 1160,
        pci: [592, 584, 588],
    },
    Layout {
        function: "hipGetDeviceProperties",
        total_memory: 256,
        warp_size: 276,
        multiprocessors: 336,
        integrated: 652,
        target: 396,
        pci: [364, 368, 372],
    },
];

const TEXT_LENGTH: usize = 256;

/// The larger struct has 1,472 bytes. The rest is for a runtime that writes more.
const BUFFER_LENGTH: usize = 8192;

#[repr(align(16))]
struct Buffer([u8; BUFFER_LENGTH]);

pub(super) struct Properties {
    layout: &'static Layout,
    buffer: Box<Buffer>,
}

impl Properties {
    pub fn empty(layout: &'static Layout) -> Self {
        Self { layout, buffer: Box::new(Buffer([0; BUFFER_LENGTH])) }
    }

    pub fn buffer(&mut self) -> *mut u8 {
        self.buffer.0.as_mut_ptr()
    }

    pub fn name(&self) -> Option<&str> {
        self.text(0)
    }

    pub fn target_id(&self) -> Option<&str> {
        self.text(self.layout.target)
    }

    pub fn total_memory(&self) -> Option<u64> {
        Some(u64::from_ne_bytes(self.bytes(self.layout.total_memory))).filter(|bytes| *bytes > 0)
    }

    pub fn warp_size(&self) -> Option<u64> {
        self.count(self.layout.warp_size)
    }

    pub fn multiprocessors(&self) -> Option<u64> {
        self.count(self.layout.multiprocessors)
    }

    pub fn claims_integrated(&self) -> bool {
        self.count(self.layout.integrated).is_some()
    }

    /// All zeros is the host bridge's, and so no answer.
    pub fn pci_address(&self) -> Option<String> {
        let parts = self.layout.pci.map(|offset| u32::from_ne_bytes(self.bytes(offset)));
        (parts != [0; 3]).then(|| identity::pci_address(parts[0], parts[1], parts[2], 0))
    }

    fn bytes<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.buffer.0[offset + index])
    }

    fn count(&self, offset: usize) -> Option<u64> {
        u64::try_from(i32::from_ne_bytes(self.bytes(offset))).ok().filter(|count| *count > 0)
    }

    fn text(&self, offset: usize) -> Option<&str> {
        let text = CStr::from_bytes_until_nul(&self.buffer.0[offset..offset + TEXT_LENGTH]).ok()?;
        Some(text.to_str().ok()?.trim()).filter(|text| !text.is_empty())
    }
}
