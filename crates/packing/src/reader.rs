//! Reads MessagePack as the type in hand expects it. `rmp_serde` checks each field's name for UTF-8 and compiles every
//! kind of value for every type, which made loading a large job's digests slower than searching its logs.

use std::fmt;

use rmp::Marker;
use serde::de::{
    self, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor,
    value::{BorrowedStrDeserializer, MapAccessDeserializer},
};

/// One word wide, as every value is returned beside it.
#[derive(Debug)]
pub struct Error(Box<Box<str>>);

type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Box::new(message.to_string().into()))
    }
}

#[cold]
fn unexpected(expected: &dyn de::Expected) -> Error {
    Error::custom(format_args!("expected {expected}"))
}

enum Token<'de> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Text(&'de [u8]),
    Bytes(&'de [u8]),
    List(usize),
    Map(usize),
}

/// No type in a digest holds itself, and unknown values are skipped in a loop, so no input nests its calls deeply.
pub struct Reader<'de>(&'de [u8]);

impl<'de> Reader<'de> {
    pub fn new(bytes: &'de [u8]) -> Self {
        Self(bytes)
    }

    #[inline(always)]
    fn take(&mut self, count: usize) -> Result<&'de [u8]> {
        self.0.split_off(..count).ok_or_else(|| unexpected(&"more bytes"))
    }

    #[inline(always)]
    fn number<const BYTES: usize>(&mut self) -> Result<u64> {
        let mut word = [0; 8];
        word[8 - BYTES..].copy_from_slice(self.take(BYTES)?);
        Ok(u64::from_be_bytes(word))
    }

    #[inline(always)]
    fn counted<const BYTES: usize>(&mut self) -> Result<&'de [u8]> {
        let count = self.number::<BYTES>()?;
        self.take(count as usize)
    }

    fn token(&mut self) -> Result<Token<'de>> {
        Ok(match Marker::from_u8(self.number::<1>()? as u8) {
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(number) => Token::Unsigned(number.into()),
            Marker::U8 => Token::Unsigned(self.number::<1>()?),
            Marker::U16 => Token::Unsigned(self.number::<2>()?),
            Marker::U32 => Token::Unsigned(self.number::<4>()?),
            Marker::U64 => Token::Unsigned(self.number::<8>()?),
            Marker::FixNeg(number) => Token::Signed(number.into()),
            Marker::I8 => Token::Signed((self.number::<1>()? as i8).into()),
            Marker::I16 => Token::Signed((self.number::<2>()? as i16).into()),
            Marker::I32 => Token::Signed((self.number::<4>()? as i32).into()),
            Marker::I64 => Token::Signed(self.number::<8>()? as i64),
            Marker::F32 => Token::Float(f32::from_bits(self.number::<4>()? as u32).into()),
            Marker::F64 => Token::Float(f64::from_bits(self.number::<8>()?)),
            Marker::FixStr(count) => Token::Text(self.take(count.into())?),
            Marker::Str8 => Token::Text(self.counted::<1>()?),
            Marker::Str16 => Token::Text(self.counted::<2>()?),
            Marker::Str32 => Token::Text(self.counted::<4>()?),
            Marker::Bin8 => Token::Bytes(self.counted::<1>()?),
            Marker::Bin16 => Token::Bytes(self.counted::<2>()?),
            Marker::Bin32 => Token::Bytes(self.counted::<4>()?),
            Marker::FixArray(count) => Token::List(count.into()),
            Marker::Array16 => Token::List(self.number::<2>()? as usize),
            Marker::Array32 => Token::List(self.number::<4>()? as usize),
            Marker::FixMap(count) => Token::Map(count.into()),
            Marker::Map16 => Token::Map(self.number::<2>()? as usize),
            Marker::Map32 => Token::Map(self.number::<4>()? as usize),
            _ => return Err(unexpected(&"a value that is no extension")),
        })
    }

    /// Half of all tokens are the short names of fields.
    #[inline(always)]
    fn text(&mut self) -> Result<&'de [u8]> {
        if let [marker @ 0xa0..=0xbf, rest @ ..] = self.0 {
            self.0 = rest;
            return self.take(usize::from(marker & 31));
        }
        if let Token::Text(text) = self.token()? { Ok(text) } else { Err(unexpected(&"text")) }
    }

    fn skip(&mut self, mut values: usize) -> Result<()> {
        while values > 0 {
            values = match self.token()? {
                Token::List(count) => values.saturating_add(count),
                Token::Map(count) => values.saturating_add(count).saturating_add(count),
                _ => values,
            } - 1;
        }
        Ok(())
    }
}

fn utf8(text: &[u8]) -> Result<&str> {
    str::from_utf8(text).map_err(|_| unexpected(&"UTF-8"))
}

/// The rest of a list or a map.
struct Items<'r, 'de> {
    reader: &'r mut Reader<'de>,
    left: usize,
}

impl<'r, 'de> Items<'r, 'de> {
    #[inline(always)]
    fn read<T>(
        reader: &'r mut Reader<'de>,
        left: usize,
        visit: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut items = Self { reader, left };
        let value = visit(&mut items)?;
        if items.left == 0 { Ok(value) } else { Err(unexpected(&"fewer items")) }
    }

    #[inline(always)]
    fn next<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.reader).map(Some)
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(seed)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left.min(self.reader.0.len()))
    }
}

impl<'de> MapAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.reader)
    }
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.token()? {
            Token::Nil => visitor.visit_unit(),
            Token::Bool(value) => visitor.visit_bool(value),
            Token::Unsigned(number) => visitor.visit_u64(number),
            Token::Signed(number) => visitor.visit_i64(number),
            Token::Float(number) => visitor.visit_f64(number),
            Token::Text(text) => visitor.visit_borrowed_str(utf8(text)?),
            Token::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Token::List(count) => Items::read(self, count, |items| visitor.visit_seq(items)),
            Token::Map(count) => Items::read(self, count, |items| visitor.visit_map(items)),
        }
    }

    #[inline]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_bytes(self.text()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(utf8(self.text()?)?)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Some(rest) = self.0.strip_prefix(&[Marker::Null.to_u8()]) else {
            return visitor.visit_some(self);
        };
        self.0 = rest;
        visitor.visit_none()
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Token::List(count) = self.token()? else { return Err(unexpected(&visitor)) };
        Items::read(self, count, |items| visitor.visit_seq(items))
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        let Token::Map(count) = self.token()? else { return Err(unexpected(&visitor)) };
        Items::read(self, count, |items| visitor.visit_map(items))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match self.token()? {
            Token::Text(name) => visitor.visit_enum(BorrowedStrDeserializer::new(utf8(name)?)),
            Token::Map(1) => {
                Items::read(self, 1, |items| visitor.visit_enum(MapAccessDeserializer::new(items)))
            }
            _ => Err(unexpected(&visitor)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.skip(1)?;
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct map
    }
}

#[cfg(test)]
mod tests {
    use rootrank_facts::{Digest, Line};
    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;

    fn sample() -> Value {
        let sizes = [0, 15, 16, 31, 32, 255, 256, 65_535, 65_536];
        let powers = (0..63).flat_map(|power| [1_i64 << power, -(1 << power), -(1 << power) - 1]);
        json!({
            "numbers": powers.map(Value::from).chain([u64::MAX.into(), 0.1.into()]).collect::<Vec<_>>(),
            "texts": sizes.map(|size| "x".repeat(size)),
            "lists": sizes.map(|size| vec![true; size]),
            "maps": sizes.map(|size| (0..size).map(|key| (key.to_string(), Value::Null)).collect::<Value>()),
        })
    }

    #[test]
    fn it_reads_what_the_library_writes() {
        let bytes = rmp_serde::to_vec(&sample()).unwrap();
        assert_eq!(Value::deserialize(&mut Reader::new(&bytes)).unwrap(), sample());
        assert_eq!(f32::deserialize(&mut Reader::new(&rmp_serde::to_vec(&0.1_f32).unwrap())).unwrap(), 0.1);
    }

    #[test]
    fn an_unknown_field_is_skipped_however_deep() {
        let known = rmp_serde::to_vec(&json!({ "later": sample(), "number": 7 })).unwrap();
        let deep = [&b"\x82\xa1x"[..], &[0x91; 1 << 20], b"\xc0\xa6number\x07"].concat();
        for bytes in [known, deep] {
            assert_eq!(Line::deserialize(&mut Reader::new(&bytes)).unwrap().number, 7);
        }
    }

    #[test]
    fn a_cut_digest_is_an_error() {
        let digest = json!({ "rules": ["a", "b"], "later": [1.5, { "x": 70_000 }], "site_rules": ["text"] });
        let bytes = rmp_serde::to_vec(&digest).unwrap();
        let is_read = |length| Digest::deserialize(&mut Reader::new(&bytes[..length])).is_ok();
        assert_eq!((0..=bytes.len()).find(|&length| is_read(length)), Some(bytes.len()));
    }
}
