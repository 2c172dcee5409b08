//! Finds a record without reading those before it: sorted tables from key to offset, one set for each
//! checkpoint. They are optional; a scan of the journal gives the same entries.

use std::io;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::block::{self, CHECKPOINT_POINTER, FILE_HEADER, Kind, NoBlock, block_at, bytes_at, word_at};
use crate::codec::decode;
use crate::error::{Result, damaged};
use crate::limits::decode_record;
use crate::model::{DispatchId, Phase, Record};
use crate::reader::Ending;
use crate::space::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Class {
    Dispatch,
    /// A dispatch's snapshots and outcome.
    Result,
    Object,
    Unordered,
    Fact,
}

const CLASSES: [Class; 5] = [Class::Dispatch, Class::Result, Class::Object, Class::Unordered, Class::Fact];

#[derive(Clone, Copy)]
pub(crate) struct Key(pub Class, pub u64);

impl Key {
    /// `None` for the records that matter only in sequence.
    pub fn of(record: &Record) -> Option<Self> {
        let result = |dispatch: DispatchId, part: u64| Key(Class::Result, dispatch.0 << 2 | part);
        Some(match record {
            Record::Dispatch(dispatch) => Key(Class::Dispatch, dispatch.id.0),
            Record::Snapshot(snapshot) => result(snapshot.dispatch, u64::from(snapshot.phase == Phase::Post)),
            Record::Outcome(dispatch, _) => result(*dispatch, 2),
            Record::Created(id, _) => Key(Class::Object, id.0),
            Record::Unordered(object) => Key(Class::Unordered, object.0),
            Record::Fact(_) => Key(Class::Fact, 0),
            Record::Retained(_)
            | Record::Released(_)
            | Record::Write(_)
            | Record::Read(_)
            | Record::Handle(..)
            | Record::Signature(_)
            | Record::Call(_)
            | Record::UsedAfterRelease(..)
            | Record::Timing(_)
            | Record::BuildLog(_)
            | Record::DriverMessage(_) => return None,
        })
    }

    pub fn results(dispatch: DispatchId) -> RangeInclusive<u64> {
        dispatch.0 << 2..=dispatch.0 << 2 | 2
    }
}

/// A key and an offset, little-endian.
type Entry = [[u8; 8]; 2];

fn key_of(entry: &Entry) -> u64 {
    u64::from_le_bytes(entry[0])
}

/// The position of the first entry with at least this key. Keys mostly rise evenly, so a guess comes close.
fn first_from(entries: &[Entry], key: u64) -> usize {
    let [Some(first), Some(last)] = [entries.first(), entries.last()].map(|entry| entry.map(key_of)) else { return 0 };
    let guess = (key.saturating_sub(first) as f64 / last.abs_diff(first) as f64 * entries.len() as f64) as usize;
    let near = guess.saturating_sub(4).min(entries.len() - 1)..guess.saturating_add(4).min(entries.len());
    let is_below = |entry: &Entry| key_of(entry) < key;
    match is_below(&entries[near.start]) && !is_below(&entries[near.end - 1]) {
        true => near.start + entries[near].partition_point(is_below),
        false => entries.partition_point(is_below),
    }
}

/// Entries that are in no table of the file.
#[derive(Default)]
pub(crate) struct Entries([Vec<Entry>; CLASSES.len()]);

impl Entries {
    pub fn push(&mut self, Key(class, key): Key, offset: u64) {
        self.0[class as usize].push([key.to_le_bytes(), offset.to_le_bytes()]);
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    /// Those of the blocks from `offset` to `end`, with where and why the walk stopped.
    fn scan(file: &[u8], mut offset: u64, end: u64) -> (Self, u64, NoBlock) {
        let mut entries = Self::default();
        let stop = loop {
            let block = match block_at(file, offset) {
                Ok(_) if offset >= end => break NoBlock::End,
                Ok(block) => block,
                Err(stop) => break stop,
            };
            if block.kind == Kind::Record {
                let Ok(record) = decode_record(block.payload) else { break NoBlock::Damaged };
                if let Some(key) = Key::of(&record) {
                    entries.push(key, offset);
                }
            }
            offset = block.next;
        };
        entries.sort();
        (entries, offset, stop)
    }

    fn sort(&mut self) {
        self.0.iter_mut().for_each(|entries| entries.sort_by_key(key_of));
    }

    pub fn write(&mut self, space: &Space) -> io::Result<Vec<Table>> {
        self.sort();
        let mut tables = Vec::new();
        for (class, entries) in CLASSES.into_iter().zip(&self.0) {
            if let (Some(first), Some(last)) = (entries.first(), entries.last()) {
                let bytes: &[u8] = bytemuck::cast_slice(entries);
                let (offset, len, checksum) = (space.write(bytes)?, bytes.len() as u64, block::checksum(bytes));
                tables.push(Table { class, first: key_of(first), last: key_of(last), offset, len, checksum });
            }
        }
        Ok(tables)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub previous: Option<u64>,
    pub tables: Vec<Table>,
}

impl Checkpoint {
    fn at(file: &[u8], offset: u64) -> Option<Self> {
        decode(block_at(file, offset).ok().filter(|block| block.kind == Kind::Checkpoint)?.payload).ok()
    }

    fn lies_within(&self, file: &[u8]) -> bool {
        self.tables.iter().all(|table| bytes_at(file, table.offset, table.len).is_some())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Table {
    class: Class,
    first: u64,
    last: u64,
    offset: u64,
    len: u64,
    checksum: u64,
}

impl Table {
    fn entries<'a>(&self, file: &'a [u8], sound: &OnceLock<bool>) -> Result<&'a [Entry]> {
        let bytes = bytes_at(file, self.offset, self.len).unwrap_or_default();
        if !sound.get_or_init(|| block::checksum(bytes) == self.checksum) {
            return Err(damaged(format!("the index at byte {} fails its checksum", self.offset)));
        }
        bytemuck::try_cast_slice(bytes).map_err(damaged)
    }
}

pub(crate) struct Index {
    /// By class, oldest first, each with whether its checksum holds: that is left until a lookup needs it.
    tables: [Vec<(Table, OnceLock<bool>)>; CLASSES.len()],
    /// For each table, the highest key up to it and the lowest from it on. Unlike the tables' own, these never fall.
    bounds: [Vec<[u64; 2]>; CLASSES.len()],
    scanned: Entries,
    /// What takes the tables' place once one has failed its checksum.
    rebuilt: OnceLock<Option<Entries>>,
    /// Where the journal ends: a walk from its start that stops sooner has met damage.
    pub end: u64,
    /// What the header points to, if the checkpoints could not be read from there.
    pub unreadable: Option<u64>,
}

impl Index {
    /// Reads the checkpoints, and scans what follows them; all of the journal if they cannot be used.
    pub fn load(file: &[u8]) -> (Self, Ending) {
        let latest = word_at(file, CHECKPOINT_POINTER).unwrap_or_default();
        let (found, start) = checkpoints(file, latest).map_or((Vec::new(), FILE_HEADER), |found| (found, latest));
        let (scanned, end, stop) = Entries::scan(file, start, u64::MAX);
        let ending = match stop {
            // The last tables are written after the size at exit is, so only they show a cut through them.
            NoBlock::End
                if end > latest && Checkpoint::at(file, latest).is_some_and(|last| !last.lies_within(file)) =>
            {
                Ending::CutOff
            }
            NoBlock::End if end > latest => Ending::Whole,
            NoBlock::CutOff => Ending::CutOff,
            NoBlock::End | NoBlock::Damaged => Ending::Damaged { offset: end },
        };
        let unreadable = (latest != 0 && latest != start).then_some(latest);
        let mut tables: [Vec<_>; CLASSES.len()] = Default::default();
        for table in found.into_iter().rev() {
            tables[table.class as usize].push((table, OnceLock::new()));
        }
        let bounds = tables.each_ref().map(|tables| bounds(tables));
        (Self { tables, bounds, scanned, rebuilt: OnceLock::new(), end, unreadable }, ending)
    }

    /// The entries of the whole journal, unless that is damaged too.
    fn rebuilt(&self, file: &[u8]) -> Option<&Entries> {
        let scan = || {
            let (entries, end, _) = Entries::scan(file, FILE_HEADER, self.end);
            (end == self.end).then_some(entries)
        };
        self.rebuilt.get_or_init(scan).as_ref()
    }

    /// The keys in `range` with their records' offsets, in order of key.
    pub fn find(&self, file: &[u8], class: Class, range: RangeInclusive<u64>) -> Result<Vec<(u64, u64)>> {
        let mut found = Vec::new();
        let search = |entries: &[Entry], found: &mut Vec<(u64, u64)>| {
            let from = &entries[first_from(entries, *range.start())..];
            let within = from.iter().take_while(|entry| key_of(entry) <= *range.end());
            found.extend(within.map(|entry| (key_of(entry), u64::from_le_bytes(entry[1]))));
        };
        let mut rest = &self.scanned;
        let bounds = &self.bounds[class as usize];
        let near = bounds.partition_point(|&[highest, _]| highest < *range.start())
            ..bounds.partition_point(|&[_, lowest]| lowest <= *range.end());
        for (table, sound) in self.tables[class as usize].get(near).unwrap_or_default() {
            if table.first <= *range.end() && *range.start() <= table.last {
                match table.entries(file, sound) {
                    Ok(entries) => search(entries, &mut found),
                    Err(error) => {
                        rest = self.rebuilt(file).ok_or(error)?;
                        found.clear();
                        break;
                    }
                }
            }
        }
        search(&rest.0[class as usize], &mut found);
        found.sort_by_key(|&(key, _)| key);
        Ok(found)
    }

    /// Visits every key with its record's offset, in no order.
    pub fn for_each(&self, file: &[u8], mut visit: impl FnMut(Key, u64)) -> Result<()> {
        for class in CLASSES {
            let tables = self.tables[class as usize].iter().map(|(table, sound)| table.entries(file, sound));
            for entries in tables.chain([Ok(&self.scanned.0[class as usize][..])]) {
                entries?.iter().for_each(|entry| visit(Key(class, key_of(entry)), u64::from_le_bytes(entry[1])));
            }
        }
        Ok(())
    }

    pub fn count(&self, class: Class) -> u64 {
        let indexed: u64 =
            self.tables[class as usize].iter().map(|(table, _)| table.len / size_of::<Entry>() as u64).sum();
        indexed + self.scanned.0[class as usize].len() as u64
    }

    pub fn span(&self, class: Class) -> Option<RangeInclusive<u64>> {
        let scanned = &self.scanned.0[class as usize];
        let indexed = self.tables[class as usize].iter().flat_map(|(table, _)| [table.first, table.last]);
        let keys = indexed.chain(scanned.first().into_iter().chain(scanned.last()).map(key_of));
        Some(keys.clone().min()?..=keys.max()?)
    }
}

fn bounds(tables: &[(Table, OnceLock<bool>)]) -> Vec<[u64; 2]> {
    let mut bounds: Vec<_> = tables.iter().map(|(table, _)| [table.last, table.first]).collect();
    for (up, down) in (1..bounds.len()).zip((1..bounds.len()).rev()) {
        bounds[up][0] = bounds[up][0].max(bounds[up - 1][0]);
        bounds[down - 1][1] = bounds[down - 1][1].min(bounds[down][1]);
    }
    bounds
}

/// Every checkpoint's tables, newest first. `latest` is 0, where no block lies, if there is none.
fn checkpoints(file: &[u8], latest: u64) -> Option<Vec<Table>> {
    let mut tables = Vec::new();
    let mut next = Some(latest);
    while let Some(offset) = next {
        let checkpoint = Checkpoint::at(file, offset)?;
        if !checkpoint.lies_within(file) || checkpoint.previous.is_some_and(|previous| previous >= offset) {
            return None;
        }
        tables.extend(checkpoint.tables);
        next = checkpoint.previous;
    }
    Some(tables)
}
