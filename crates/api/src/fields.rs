//! Field types that decode as Go's do: `null` is the zero value, and a list is not accepted for a struct.
//! They borrow from the input wherever it has no escapes.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use derive_more::{Deref, Display, From};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer, StrDeserializer};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// The limit on one map or list, since a decoded entry can take far more memory than its JSON.
pub const MAX_ENTRIES: usize = 20_000;

/// A string that is empty if it was absent or `null`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deref, Display, From)]
#[deref(forward)]
#[from(&'a str, String)]
pub struct Text<'a>(Cow<'a, str>);

/// A JSON object, as entries sorted by key. Keys are unique.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Map<'a, V>(Vec<(Text<'a>, V)>);

/// A list that is empty if it was absent or `null`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deref)]
#[deref(forward)]
pub struct List<T>(Vec<T>);

/// A nested object that may be absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deref)]
pub struct Section<T>(Option<T>);

impl<'a, V> Map<'a, V> {
    /// The index of a key in [`Map::entries`].
    pub fn position(&self, key: &str) -> Option<usize> {
        self.0.binary_search_by(|(candidate, _)| (**candidate).cmp(key)).ok()
    }

    /// Looks a key up by binary search.
    pub fn get(&self, key: &str) -> Option<&V> {
        self.position(key).map(|position| &self.0[position].1)
    }

    /// All entries, sorted by key.
    pub fn entries(&self) -> &[(Text<'a>, V)] {
        &self.0
    }

    /// Keys and values, sorted by key.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &V)> + Clone {
        self.0.iter().map(|(key, value)| (&**key, value))
    }

    /// The keys, sorted.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.iter().map(|(key, _)| key)
    }

    /// At most [`MAX_ENTRIES`].
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Also true if the map was absent or `null`.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> Section<T> {
    /// `None` if the object was absent or `null`.
    pub fn into_option(self) -> Option<T> {
        self.0
    }
}

impl AsRef<str> for Text<'_> {
    fn as_ref(&self) -> &str {
        self
    }
}

impl PartialEq<&str> for Text<'_> {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

/// Implements `Deserialize` through a visitor that takes `null` as the default, and `JsonSchema` as
/// that of a standard type.
macro_rules! field_type {
    ([$($lifetime:lifetime)?] [$($item:ident)?] $type:ty, $like:ty, $expected:literal, $($visit:item)*) => {
        impl<'de $(: $lifetime, $lifetime)? $(, $item: Deserialize<'de> + Default)?> Visitor<'de> for Decode<$type> {
            type Value = $type;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str($expected)
            }

            fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
                Ok(<$type>::default())
            }

            $($visit)*
        }

        impl<'de $(: $lifetime, $lifetime)? $(, $item: Deserialize<'de> + Default)?> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Decode::<$type>(PhantomData))
            }
        }

        impl<$($lifetime,)? $($item: JsonSchema)?> JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                <$like>::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                <$like>::json_schema(generator)
            }
        }
    };
}

struct Decode<T>(PhantomData<T>);

fn check_length<T, E: Error>(entries: &[T]) -> Result<(), E> {
    if entries.len() < MAX_ENTRIES {
        return Ok(());
    }
    Err(E::custom(format_args!("too long, expected at most {MAX_ENTRIES} entries")))
}

field_type! { ['a] [] Text<'a>, String, "a string",
    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(text.into())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(text.to_owned().into())
    }
}

field_type! { ['a] [V] Map<'a, V>, std::collections::BTreeMap<String, V>, "an object",
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries: Vec<(Text<'a>, V)> = Vec::new();
        while let Some((key, Entry(value))) = map.next_entry()? {
            check_length(&entries)?;
            entries.push((key, value));
        }
        if !entries.is_sorted_by(|(left, _), (right, _)| left < right) {
            // Of two entries with one key the later wins, as in Go.
            entries.reverse();
            entries.sort_by_cached_key(|(key, _)| key.clone());
            entries.dedup_by(|(left, _), (right, _)| left == right);
        }
        Ok(Map(entries))
    }
}

field_type! { [] [T] List<T>, Vec<T>, "a list",
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Entry(item)) = list.next_element()? {
            check_length(&items)?;
            items.push(item);
        }
        Ok(List(items))
    }
}

field_type! { [] [T] Section<T>, T, "an object",
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(|section| Section(Some(section)))
    }
}

/// A map's value or a list's item: a string, an object or `null`. Serde's derived structs would
/// otherwise take a list as their fields in order.
struct Entry<T>(T);

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Entry<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Decode::<Self>(PhantomData)).map(Self)
    }
}

impl<'de, T: Deserialize<'de> + Default> Visitor<'de> for Decode<Entry<T>> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_text = T::deserialize(StrDeserializer::<serde::de::value::Error>::new("")).is_ok();
        f.write_str(if is_text { "a string" } else { "an object" })
    }

    fn visit_unit<E: Error>(self) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<T, E> {
        T::deserialize(BorrowedStrDeserializer::new(text))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        T::deserialize(StrDeserializer::new(text))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map))
    }
}
