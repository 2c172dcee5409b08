//! The only module that knows `bincode`, which is unmaintained.

use bincode::config;
use serde::{Serialize, de::DeserializeOwned};

use crate::error::{Result, damaged};

/// No record comes near this: whatever can be large is stored as [`crate::Contents`].
pub(crate) const LARGEST_RECORD: usize = 64 << 20;

/// Appends the encoding of `value` to `out`.
pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    bincode::serde::encode_into_writer(value, Appender(out), config::standard()).expect("a Vec takes any write");
}

/// Through `io::Write`, each byte of a record would cost a call to `memcpy`.
struct Appender<'a>(&'a mut Vec<u8>);

impl bincode::enc::write::Writer for Appender<'_> {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> std::result::Result<(), bincode::error::EncodeError> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let limited = config::standard().with_limit::<LARGEST_RECORD>();
    let (value, _) = bincode::serde::decode_from_slice(bytes, limited)
        .map_err(|error| damaged(format!("a record cannot be decoded ({error})")))?;
    Ok(value)
}
