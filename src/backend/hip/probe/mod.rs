//! HIP, through the runtime that a program would load.

use std::path::Path;

use super::facts::KEY;
use crate::backend::probe::{Gathered, Probe, Probed, Request, SoFar, Traces};
use crate::backend::test_kernel::TestKernel;
use crate::model::{Inventory, Status};

pub(super) struct HipProbe;

impl Probe for HipProbe {
    fn inventory(&self, _: &Request, _: SoFar<'_, Inventory>) -> Inventory {
        Inventory::new(KEY, Status::Absent)
    }

    fn evidence(&self, _: &Probed, _: &Path, _: SoFar<'_, Gathered>) -> Gathered {
        Gathered::default()
    }

    fn traces(&self) -> &'static Traces {
        &Traces { variables: &[], kernel_modules: &[], device_nodes: &[], misleading_variables: &[] }
    }

    fn kernels(&self) -> &'static [TestKernel] {
        &[]
    }
}
