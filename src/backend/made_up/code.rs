//! Compiled code for an abacus: a file that starts with `ABACUS`, and then a byte with the number of rods it needs.

use std::fmt;
use std::sync::Arc;

use super::facts::{DEVICE, TOO_FEW_RODS};
use crate::backend::gpu_code::{
    Build, CodeMistake, GpuCode, Inspection, Judgement, Layout, Optional, Scanner,
};
use crate::binary::{ObjectFile, Place, Unread, Visitor};
use crate::model::{FactRef, Problem, Subject};

/// The number of rods that code needs, if there is any code. To keep the example short, this one type is the
/// backend's [`GpuCode`], its [`Scanner`], its [`Build`] and its [`Inspection`].
#[derive(Debug, serde::Serialize)]
pub(super) struct Rods(pub Option<u64>);

/// Reads a target such as `rods13`.
fn parse_target(word: &str) -> Option<u64> {
    word.strip_prefix("rods")?.parse().ok()
}

impl GpuCode for Rods {
    fn scanner(&self, _: &Optional) -> Box<dyn Scanner> {
        Box::new(Self(None))
    }

    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&DEVICE, "rods")]
    }

    fn check_target(&self, word: &str) -> Result<(), CodeMistake> {
        parse_target(word).map(drop).ok_or(CodeMistake { message: "not rods".into(), help: "write `rods13`" })
    }

    fn described(&self, targets: &[&str], _: Option<&str>) -> Arc<dyn Build> {
        Arc::new(Self(targets.iter().copied().filter_map(parse_target).min()))
    }

    fn example_targets(&self) -> &'static [&'static str] {
        &["rods13"]
    }
}

impl Visitor for Rods {
    fn object(&mut self, object: &ObjectFile<'_>, _: &mut Unread) -> anyhow::Result<()> {
        if let Some([rods, ..]) = object.start.strip_prefix(b"ABACUS") {
            self.0 = self.0.max(Some((*rods).into()));
        }
        Ok(())
    }

    fn end_file(&mut self, _: &str, _: Place) -> anyhow::Result<()> {
        Ok(())
    }
}

impl Scanner for Rods {
    fn finish(self: Box<Self>, _: Arc<Layout>) -> Result<Arc<dyn Build>, Option<&'static str>> {
        if self.0.is_some() { Ok(Arc::new(*self)) } else { Err(None) }
    }
}

impl Build for Rods {
    fn judge(&self, name: &str, subject: &Subject<'_>) -> Judgement {
        let rods = subject.device.and_then(|device| device.number("rods"));
        let mut problems = Vec::new();
        if rods < self.0 {
            problems.push(Problem::failure(TOO_FEW_RODS, format!("{name} needs {self}")));
        }
        Judgement { wanted: self.to_string(), found: Self(rods).to_string(), problems }
    }

    fn targets(&self) -> Vec<String> {
        vec![self.to_string()]
    }

    fn as_described(&self) -> Option<Arc<dyn Build>> {
        Some(Arc::new(Self(self.0)))
    }

    fn inspect(&self, _: String, _: Option<Problem>) -> Box<dyn Inspection> {
        Box::new(Self(self.0))
    }
}

impl Inspection for Rods {}

impl fmt::Display for Rods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rods{}", self.0.unwrap_or(0))
    }
}
