//! The arguments of a call. They are packed as they are taken, since a program may make millions of calls a second,
//! and unpacked only where they are needed.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A lower first byte is that of a number, and counts its other bytes.
const WORDS: u8 = 9;
const BYTES: u8 = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// As it was passed. A pointer stays one if it is null, or if the call failed and it is no text.
    Word(u64),
    /// The first [`Values::MOST_ITEMS`] of what a pointer led to.
    Words(SmallVec<[u64; 3]>),
    Bytes(&'a [u8]),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Values(#[serde(with = "serde_bytes")] Vec<u8>);

impl Values {
    pub const MOST_ITEMS: usize = 1024;

    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn push_word(&mut self, word: u64) {
        let spare = word.leading_zeros() as usize / 8;
        self.0.push(8 - spare as u8);
        // A copy of a fixed size is one instruction.
        self.0.extend_from_slice(&word.to_le_bytes());
        self.0.truncate(self.0.len() - spare);
    }

    #[inline]
    pub fn push_words(&mut self, words: &[u64]) {
        self.start_list(WORDS, words).iter().for_each(|&word| self.push_word(word));
    }

    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        let kept = self.start_list(BYTES, bytes);
        self.0.extend_from_slice(kept);
    }

    #[inline]
    fn start_list<'a, T>(&mut self, kind: u8, items: &'a [T]) -> &'a [T] {
        let kept = &items[..items.len().min(Self::MOST_ITEMS)];
        self.0.push(kind);
        self.push_word(kept.len() as u64);
        kept
    }

    /// As far as they are well formed.
    pub fn iter(&self) -> impl Iterator<Item = Value<'_>> {
        let mut rest = &self.0[..];
        let next = move || match *rest.first()? {
            kind @ (WORDS | BYTES) => {
                rest = &rest[1..];
                let count = take_word(&mut rest)? as usize;
                match kind {
                    WORDS => (0..count).map(|_| take_word(&mut rest)).collect::<Option<_>>().map(Value::Words),
                    _ => rest.split_off(..count).map(Value::Bytes),
                }
            }
            _ => take_word(&mut rest).map(Value::Word),
        };
        std::iter::from_fn(next).fuse()
    }
}

fn take_word(rest: &mut &[u8]) -> Option<u64> {
    let len = *rest.split_off_first().filter(|&&len| len < WORDS)?;
    Some(rest.split_off(..len.into())?.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
}

impl Value<'_> {
    /// Those that it is, or leads to.
    pub fn words(&self) -> &[u64] {
        match self {
            Self::Word(word) => std::slice::from_ref(word),
            Self::Words(words) => words,
            Self::Bytes(_) => &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_as_pushed_and_a_cut_loses_only_the_last() {
        let (words, long) = ([0, 1, 255, 256, 1 << 56, u64::MAX], [7; 2000]);
        let mut values = Values::new();
        words.iter().for_each(|&word| values.push_word(word));
        values.push_words(&words);
        values.push_bytes(&[]);
        values.push_bytes(&long);
        let lists = [Value::Words(words[..].into()), Value::Bytes(&[]), Value::Bytes(&long[..Values::MOST_ITEMS])];
        let expected = [&words.map(Value::Word)[..], &lists].concat();
        assert_eq!(values.iter().collect::<Vec<_>>(), expected);
        while values.0.pop().is_some() {
            assert!(expected[..expected.len() - 1].starts_with(&values.iter().collect::<Vec<_>>()));
        }
    }
}
