//! What the app last set an argument to. Setting one is the commonest call of all, so it takes no lock and
//! only keeps the bytes; what they mean is worked out at the launch.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use smallvec::SmallVec;

pub enum Setting {
    Unset,
    /// A handle among them can only be that of an object with an id below `before`.
    Bytes {
        bytes: SmallVec<[u8; 16]>,
        before: u64,
    },
    /// A null value: local memory, or a null buffer.
    Size(usize),
    Pointer(usize),
}

/// The forms of an argument, beside the numbers of bytes that a word holds.
const UNSET: usize = 0;
const WORD: usize = size_of::<u64>();
const LONG: usize = WORD + 1;
const SIZE: usize = WORD + 2;
const POINTER: usize = WORD + 3;

/// OpenCL has the app order the calls on one kernel, so the fields need no order of their own.
#[derive(Default)]
pub struct Argument {
    form: AtomicUsize,
    word: AtomicU64,
    before: AtomicU64,
    long: Mutex<Vec<u8>>,
}

impl Argument {
    #[inline]
    fn set(&self, form: usize, word: u64) {
        self.form.store(form, Relaxed);
        self.word.store(word, Relaxed);
    }

    /// `value` is empty for a null one, and `now` is the id that the next object will get.
    #[inline]
    pub fn set_bytes(&self, size: usize, value: &[u8], now: u64) {
        self.before.store(now, Relaxed);
        match *value {
            [] => self.set(SIZE, size as u64),
            [a, b, c, d] => self.set(4, u32::from_le_bytes([a, b, c, d]).into()),
            [a, b, c, d, e, f, g, h] => self.set(WORD, u64::from_le_bytes([a, b, c, d, e, f, g, h])),
            _ => {
                value.clone_into(&mut self.long.lock());
                self.set(LONG, 0);
            }
        }
    }

    pub fn set_pointer(&self, pointer: usize) {
        self.set(POINTER, pointer as u64);
    }

    pub fn get(&self) -> Setting {
        let (word, before) = (self.word.load(Relaxed), self.before.load(Relaxed));
        match self.form.load(Relaxed) {
            UNSET => Setting::Unset,
            SIZE => Setting::Size(word as usize),
            POINTER => Setting::Pointer(word as usize),
            LONG => Setting::Bytes { bytes: SmallVec::from_slice(&self.long.lock()), before },
            len => Setting::Bytes { bytes: SmallVec::from_slice(&word.to_le_bytes()[..len]), before },
        }
    }
}

impl Clone for Argument {
    fn clone(&self) -> Self {
        Self {
            form: self.form.load(Relaxed).into(),
            word: self.word.load(Relaxed).into(),
            before: self.before.load(Relaxed).into(),
            long: self.long.lock().clone().into(),
        }
    }
}
