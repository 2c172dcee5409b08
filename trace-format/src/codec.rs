//! The only module that knows `bincode`, which is unmaintained.

use bincode::config;
use serde::{Serialize, de::DeserializeOwned};

use crate::error::{Result, damaged};

/// No record comes near this: whatever can be large is stored as [`crate::Contents`].
pub(crate) const LARGEST_RECORD: usize = 64 << 20;

/// Appends the encoding of `value` to `out`.
pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(value, out, config::standard()).expect("a Vec takes any write");
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let limited = config::standard().with_limit::<LARGEST_RECORD>();
    let (value, _) = bincode::serde::decode_from_slice(bytes, limited)
        .map_err(|error| damaged(format!("a record cannot be decoded ({error})")))?;
    Ok(value)
}
