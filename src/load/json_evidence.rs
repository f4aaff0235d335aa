//! An `evidence` object, in which the common keys and each backend's own stand side by side.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::backend::{BACKENDS, Backend};
use crate::model::{BackendEvidence, SystemEvidence};

const LONGEST_KEPT: usize = 64 << 10;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum StoredEvidence<'a, T> {
    Written(&'a T),
    /// Kept as text, so that each owner can take its keys from it.
    Read(&'a str),
}

impl<'de: 'a, 'a, T> Deserialize<'de> for StoredEvidence<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(RawText::NAME, RawText).map(Self::Read)
    }
}

/// Asks serde_json for a value's text as `RawValue` does. That type then scans the text a second time,
/// which is a tenth of the work on a short snapshot.
struct RawText;

impl RawText {
    const NAME: &str = "$serde_json::private::RawValue";
}

impl<'de> Visitor<'de> for RawText {
    type Value = &'de str;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of evidence")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        Ok(map.next_entry::<IgnoredAny, _>()?.map_or("", |(_, text)| text))
    }

    /// For a release of serde_json that knows it by another name.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        <&RawValue>::deserialize(deserializer).map(RawValue::get)
    }
}

/// The last object that a thread read for each owner, with what came of it. Like nodes record the very same
/// evidence, and each owner's pass over it would otherwise be a third of the work on a short snapshot.
type Recent<T> = RefCell<Vec<(&'static str, String, Arc<T>)>>;

impl<T: Clone + DeserializeOwned> StoredEvidence<'_, T> {
    fn read(
        self,
        owner: &'static str,
        recent: &Recent<T>,
        add_own: impl FnOnce(&mut T, &str) -> serde_json::Result<()>,
    ) -> Result<Arc<T>, String> {
        let object = match self {
            Self::Written(evidence) => return Ok(Arc::new(evidence.clone())),
            Self::Read(object) => object,
        };
        let mut recent = recent.borrow_mut();
        if let Some((.., same)) = recent.iter().find(|(own, text, _)| *own == owner && text == object) {
            return Ok(same.clone());
        }
        let whole =
            serde_json::from_str(object).and_then(|mut common| add_own(&mut common, object).map(|()| common));
        let whole = Arc::new(whole.map_err(|error| format!("{error} of an `evidence`"))?);
        recent.retain(|(own, ..)| *own != owner);
        recent.extend((object.len() <= LONGEST_KEPT).then(|| (owner, object.to_owned(), whole.clone())));
        Ok(whole)
    }
}

impl StoredEvidence<'_, BackendEvidence> {
    pub fn load(self, backend: &Backend) -> Result<BackendEvidence, String> {
        thread_local!(static RECENT: Recent<BackendEvidence> = RefCell::default());
        RECENT
            .with(|recent| {
                self.read(backend.key, recent, |evidence, object| {
                    (backend.read_evidence)(&mut evidence.own, object)
                })
            })
            .map(Arc::unwrap_or_clone)
    }
}

impl StoredEvidence<'_, SystemEvidence> {
    pub fn load_system(self) -> Result<Arc<SystemEvidence>, String> {
        thread_local!(static RECENT: Recent<SystemEvidence> = RefCell::default());
        RECENT.with(|recent| {
            self.read("system", recent, |evidence, object| {
                BACKENDS
                    .iter()
                    .try_for_each(|backend| (backend.read_system_evidence)(&mut evidence.own, object))
            })
        })
    }
}
