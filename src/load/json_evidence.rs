//! An `evidence` object, in which the common keys and each backend's own stand side by side.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::backend::{BACKENDS, Backend};
use crate::model::{BackendEvidence, SystemEvidence};

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum StoredEvidence<'a, T> {
    Written(&'a T),
    /// Kept as text, so that each owner can take its keys from it.
    Read(&'a RawValue),
}

impl<'de: 'a, 'a, T> Deserialize<'de> for StoredEvidence<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(Self::Read)
    }
}

impl<T: Clone + DeserializeOwned> StoredEvidence<'_, T> {
    fn read(self, add_own: impl FnOnce(&mut T, &str) -> serde_json::Result<()>) -> Result<T, String> {
        let object = match self {
            Self::Written(evidence) => return Ok(evidence.clone()),
            Self::Read(object) => object.get(),
        };
        let whole =
            serde_json::from_str(object).and_then(|mut common| add_own(&mut common, object).map(|()| common));
        whole.map_err(|error| format!("{error} of an `evidence`"))
    }
}

impl StoredEvidence<'_, BackendEvidence> {
    pub fn load(self, backend: &Backend) -> Result<BackendEvidence, String> {
        self.read(|evidence, object| (backend.read_evidence)(&mut evidence.own, object))
    }
}

impl StoredEvidence<'_, SystemEvidence> {
    pub fn load_system(self) -> Result<SystemEvidence, String> {
        self.read(|evidence, object| {
            BACKENDS.iter().try_for_each(|backend| (backend.read_system_evidence)(&mut evidence.own, object))
        })
    }
}
