//! Sets of commands, as vector clocks. A clock may forget commands, which only makes them look unordered.

use smallvec::SmallVec;

const MOST_ENTRIES: usize = 64;

/// One command. Serials rise within a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub queue: u64,
    pub serial: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// Every command of the queue up to the stamp.
    prefixes: SmallVec<[Stamp; 2]>,
    /// Single commands of out-of-order queues, in order.
    singles: SmallVec<[u64; 2]>,
}

impl Clock {
    pub fn has(&self, stamp: Stamp) -> bool {
        self.has_prefix(stamp) || self.singles.binary_search(&stamp.serial).is_ok()
    }

    pub fn has_prefix(&self, stamp: Stamp) -> bool {
        self.prefixes.iter().any(|prefix| prefix.queue == stamp.queue && prefix.serial >= stamp.serial)
    }

    pub fn add_prefix(&mut self, stamp: Stamp) {
        match self.prefixes.iter_mut().find(|prefix| prefix.queue == stamp.queue) {
            Some(prefix) => prefix.serial = prefix.serial.max(stamp.serial),
            None => self.prefixes.push(stamp),
        }
        if self.prefixes.len() > MOST_ENTRIES {
            self.prefixes.sort_by_key(|prefix| prefix.serial);
            self.prefixes.remove(0);
        }
    }

    pub fn add_single(&mut self, serial: u64) {
        if let Err(position) = self.singles.binary_search(&serial) {
            self.singles.insert(position, serial);
        }
        if self.singles.len() > MOST_ENTRIES {
            self.singles.remove(0);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.prefixes.iter().for_each(|&prefix| self.add_prefix(prefix));
        other.singles.iter().for_each(|&serial| self.add_single(serial));
    }
}
