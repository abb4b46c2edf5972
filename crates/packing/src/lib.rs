//! A digest as MessagePack with named fields. The code that serde makes for a digest is large, so it is made only here,
//! for one format, and JSON goes through that.

mod reader;

use std::io::{self, Write};

use reader::Reader;
use rootrank_facts::Digest;
use serde::Deserialize;
use serde_json::Value;

pub fn write(digest: &Digest, out: &mut dyn Write) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    rmp_serde::encode::write_named(&mut out, digest).map_err(io::Error::other)?;
    out.into_inner().map(drop).map_err(io::IntoInnerError::into_error)
}

pub fn read(bytes: &[u8]) -> Result<Digest, String> {
    Digest::deserialize(&mut Reader::new(bytes)).map_err(|error| error.to_string())
}

/// Reads a JSON object that holds it under the key `digest`.
pub fn read_json(text: &[u8]) -> Result<Digest, String> {
    #[derive(Deserialize)]
    struct Wrapped {
        digest: Digest,
    }
    let (mut json, mut bytes) = (serde_json::Deserializer::from_slice(text), Vec::new());
    serde_transcode::transcode(&mut json, &mut rmp_serde::Serializer::new(&mut bytes))
        .map_err(|error| error.to_string())?;
    json.end().map_err(|error| error.to_string())?;
    Wrapped::deserialize(&mut Reader::new(&bytes)).map(|it| it.digest).map_err(|error| error.to_string())
}

/// The digest after a change to its stored form, in which no field can be forgotten.
pub fn edited(digest: &Digest, edit: &dyn Fn(&mut Value)) -> Result<Digest, String> {
    let mut bytes = Vec::new();
    write(digest, &mut bytes).map_err(|error| error.to_string())?;
    let mut value = Value::deserialize(&mut Reader::new(&bytes)).map_err(|error| error.to_string())?;
    edit(&mut value);
    read(&rmp_serde::to_vec(&value).map_err(|error| error.to_string())?)
}
