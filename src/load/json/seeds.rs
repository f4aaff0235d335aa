//! Reads objects and lists whose meaning depends on where they stand.
//!
//! A key of `facts` is looked up in the tables of the backend that it stands under, and `#[derive(Deserialize)]`
//! cannot hand that backend down. serde's [`DeserializeSeed`] can: it is a deserializer that holds state.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A key of an object. It is borrowed from the input unless it has an escape.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Gathers the values of one kind of JSON object. [`Object`] drives it.
pub(super) trait ObjectReader<'de> {
    type Output;
    /// What an error calls the object, as in "expected a device".
    const EXPECTED: &'static str;

    /// Reads the value of `key` from `map`, and returns whether the key was recognised. If not, `map` is untouched.
    fn read_value<A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error>;

    /// Makes the result, once the object has ended.
    fn finish(self) -> Self::Output;
}

/// Reads an object with an [`ObjectReader`]. As in derived code, an unknown key is skipped and a repeated one refused.
pub(super) struct Object<R>(pub R);

impl<'de, R: ObjectReader<'de>> DeserializeSeed<'de> for Object<R> {
    type Value = R::Output;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de, R: ObjectReader<'de>> Visitor<'de> for Object<R> {
    type Value = R::Output;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(R::EXPECTED)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut keys_read = Vec::new();
        while let Some(Key(key)) = map.next_key()? {
            if keys_read.contains(&key) {
                return Err(de::Error::custom(format_args!("duplicate field `{key}`")));
            }
            if self.0.read_value(&key, &mut map)? {
                keys_read.push(key);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self.0.finish())
    }
}

/// Reads `null` as `None`, and any other value with the seed that it holds.
pub(super) struct Nullable<S>(pub S);

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Nullable<S> {
    type Value = Option<S::Value>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for Nullable<S> {
    type Value = Option<S::Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value or null")
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        self.0.deserialize(deserializer).map(Some)
    }
}

/// Reads a list of objects in bounded memory: 16 MiB of `{},` would otherwise take most of a gigabyte.
///
/// The item that passes the limit is the last to be kept, so the caller can tell that the list was too long.
pub(super) struct BoundedList<F, T> {
    /// Makes the [`ObjectReader`] for each item.
    pub new_reader: F,
    /// How much an item counts towards the limit.
    pub weight: fn(&T) -> usize,
    pub limit: usize,
}

impl<'de, F: Fn() -> R, R: ObjectReader<'de, Output = T>, T> DeserializeSeed<'de> for BoundedList<F, T> {
    type Value = Vec<T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Vec<T>, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, F: Fn() -> R, R: ObjectReader<'de, Output = T>, T> Visitor<'de> for BoundedList<F, T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
        let (mut items, mut total_weight) = (Vec::new(), 0);
        while let Some(item) = list.next_element_seed(Object((self.new_reader)()))? {
            total_weight += (self.weight)(&item);
            items.push(item);
            if total_weight > self.limit {
                IgnoredAny.visit_seq(list)?;
                break;
            }
        }
        Ok(items)
    }
}
