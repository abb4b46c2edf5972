//! Reads an enum that a later release may have extended, since clusters run mixed versions.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, IntoDeserializer, MapAccess,
    VariantAccess, Visitor,
};

/// The unit variant that stands for all those that this release lacks.
const UNKNOWN: &str = "unknown";

/// For `deserialize_with`. Unlike `serde(untagged)` it buffers nothing, and a digest has millions of facts.
pub fn or_unknown<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    T::deserialize(Lenient(from))
}

struct Lenient<D>(D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Lenient<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(Tagged { names: Names(variants), visitor })
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

/// Reads a tag as one of these, or as `None`.
#[derive(Clone, Copy)]
struct Names(&'static [&'static str]);

impl Names {
    fn find(self, tag: &[u8]) -> Option<&'static str> {
        let is_it = |name: &[u8]| name.len() == tag.len() && name.first() == tag.first() && name == tag;
        self.0.iter().copied().find(|name| is_it(name.as_bytes()))
    }
}

impl Visitor<'_> for Names {
    type Value = Option<&'static str>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the name of a kind")
    }

    fn visit_str<E>(self, tag: &str) -> Result<Self::Value, E> {
        Ok(self.find(tag.as_bytes()))
    }

    fn visit_bytes<E>(self, tag: &[u8]) -> Result<Self::Value, E> {
        Ok(self.find(tag))
    }
}

impl<'de> DeserializeSeed<'de> for Names {
    type Value = Option<&'static str>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_identifier(self)
    }
}

/// A tag alone, or a map from one tag to its content.
struct Tagged<V> {
    names: Names,
    visitor: V,
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Tagged<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.visitor.expecting(f)
    }

    fn visit_str<E: Error>(self, tag: &str) -> Result<V::Value, E> {
        self.visitor.visit_enum(self.names.find(tag.as_bytes()).unwrap_or(UNKNOWN).into_deserializer())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<V::Value, A::Error> {
        match map.next_key_seed(self.names)?.ok_or_else(|| Error::custom("a kind has no name"))? {
            Some(tag) => self.visitor.visit_enum(Content { tag, map }),
            None => {
                map.next_value::<IgnoredAny>()?;
                self.visitor.visit_enum(UNKNOWN.into_deserializer())
            }
        }
    }
}

/// A known tag, and the map that is about to give its content.
struct Content<A> {
    tag: &'static str,
    map: A,
}

impl<'de, A: MapAccess<'de>> EnumAccess<'de> for Content<A> {
    type Error = A::Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), A::Error> {
        Ok((seed.deserialize(self.tag.into_deserializer())?, self))
    }
}

impl<'de, A: MapAccess<'de>> VariantAccess<'de> for Content<A> {
    type Error = A::Error;

    fn unit_variant(mut self) -> Result<(), A::Error> {
        self.map.next_value::<IgnoredAny>().map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<S::Value, A::Error> {
        self.map.next_value_seed(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, A::Error> {
        self.newtype_variant_seed(Fields(visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        _: &'static [&'static str],
        fields: V,
    ) -> Result<V::Value, A::Error> {
        self.newtype_variant_seed(Fields(fields))
    }
}

struct Fields<V>(V);

impl<'de, V: Visitor<'de>> DeserializeSeed<'de> for Fields<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<V::Value, D::Error> {
        from.deserialize_any(self.0)
    }
}
