//! Reads fields of `hipDeviceProp_t`, in either of its two layouts. `ci/checks/rocm` checks them against AMD's headers.

use std::ffi::CStr;

use crate::model::identity;

/// The offset in bytes of each field that gpugate reads, on a 64-bit system. The name is at 0.
pub(super) struct Layout {
    /// The name of the function that fills a struct of this layout.
    pub function: &'static str,
    total_memory: usize,
    warp_size: usize,
    multiprocessors: usize,
    integrated: usize,
    target: usize,
    /// The offsets of the PCI domain, bus and device.
    pci: [usize; 3],
}

/// The layouts of HIP 6 and of HIP 5, in the order in which they are tried. HIP 6's comes first, because later
/// runtimes still have the function with the plain name, and it fills the old layout.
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

/// The size of the arrays that hold the name and the target.
const TEXT_LENGTH: usize = 256;

/// The size of the buffer for the struct. The larger layout has 1,472 bytes; the rest is for a runtime that writes more.
const BUFFER_LENGTH: usize = 8192;

#[repr(align(16))]
struct Buffer([u8; BUFFER_LENGTH]);

/// One device's `hipDeviceProp_t`. A field that the runtime left at zero is read as `None`.
pub(super) struct Properties {
    layout: &'static Layout,
    buffer: Box<Buffer>,
}

impl Properties {
    pub fn empty(layout: &'static Layout) -> Self {
        Self { layout, buffer: Box::new(Buffer([0; BUFFER_LENGTH])) }
    }

    /// Returns the address for the runtime to write the struct to.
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

    /// Tells whether the runtime calls the GPU integrated, which it does not for every one that is.
    pub fn claims_integrated(&self) -> bool {
        self.count(self.layout.integrated).is_some()
    }

    /// Reads the PCI address. An address of all zeros is the host bridge's, so it means that the runtime gave none.
    pub fn pci_address(&self) -> Option<String> {
        let [domain, bus, device] = self.layout.pci.map(|offset| u32::from_ne_bytes(self.bytes(offset)));
        ([domain, bus, device] != [0; 3]).then(|| identity::pci_address(domain, bus, device, 0))
    }

    fn bytes<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.buffer.0[offset + index])
    }

    /// Reads an `int` field, if it is positive.
    fn count(&self, offset: usize) -> Option<u64> {
        u64::try_from(i32::from_ne_bytes(self.bytes(offset))).ok().filter(|count| *count > 0)
    }

    fn text(&self, offset: usize) -> Option<&str> {
        let text = CStr::from_bytes_until_nul(&self.buffer.0[offset..offset + TEXT_LENGTH]).ok()?;
        Some(text.to_str().ok()?.trim()).filter(|text| !text.is_empty())
    }
}
