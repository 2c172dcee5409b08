//! Slots in a shared mapping of the trace, which a driver fills in its own time. A slot's commit mark is
//! set after its regions, so a reader can recover a snapshot that the recorder did not live to store.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapRaw;
use parking_lot::Mutex;

use crate::block::{bytes_at, word_at};
use crate::contents::Contents;
use crate::model::{DispatchId, Phase};
use crate::space::Space;

/// A slot starts with its mark and its owner. Regions start at multiples of this.
const ALIGN: u64 = 128;
const SMALLEST_AREA: usize = 32 << 10;
const LARGEST_SHARED_AREA: usize = 1 << 20;

fn owner(dispatch: DispatchId, phase: Phase) -> u64 {
    !(dispatch.0 << 1 | u64::from(phase == Phase::Post))
}

/// Where each region lies in a slot.
fn layout(lens: impl Iterator<Item = u64>) -> impl Iterator<Item = Range<u64>> {
    lens.scan(ALIGN, |next, len| {
        let region = *next..next.saturating_add(len);
        *next = region.end.checked_next_multiple_of(ALIGN).unwrap_or(u64::MAX);
        Some(region)
    })
}

/// The regions of a slot that is committed and still belongs to this snapshot.
pub(crate) fn recover(
    file: &[u8],
    offset: u64,
    dispatch: DispatchId,
    phase: Phase,
    lens: impl Iterator<Item = u64>,
) -> Option<Vec<Contents>> {
    if bytes_at(file, offset, 8)? != Slot::MARK || word_at(file, offset + 8)? != owner(dispatch, phase) {
        return None;
    }
    let region = |range: Range<u64>| {
        let start = offset.checked_add(range.start)?;
        Some(Contents::plain(bytes_at(file, start, range.end - range.start)?, start))
    };
    layout(lens).map(region).collect()
}

/// A mapped range of the file. Slots are cut from it in turn, and it is used again once all are dropped.
struct Area {
    offset: u64,
    map: MmapRaw,
}

#[derive(Default)]
pub(crate) struct Staging(Mutex<Areas>);

#[derive(Default)]
struct Areas {
    all: Vec<Arc<Area>>,
    /// The position of the area being cut, and how much of it is gone.
    current: Option<(usize, usize)>,
}

impl Staging {
    /// `None` if the file would grow past `budget`.
    pub fn slot(
        &self,
        space: &Space,
        dispatch: DispatchId,
        phase: Phase,
        lens: impl Iterator<Item = u64>,
        budget: u64,
    ) -> io::Result<Option<Slot>> {
        let regions: Vec<_> = layout(lens).collect();
        let len = regions.last().map_or(ALIGN, |last| last.end.next_multiple_of(ALIGN)) as usize;
        let mut areas = self.0.lock();
        let (position, start) = match areas.current {
            Some((position, used)) if used + len <= areas.all[position].map.len() => (position, used),
            _ => match areas.idle(len) {
                Some(position) => (position, 0),
                None => {
                    let size = len.max((SMALLEST_AREA << areas.all.len().min(8)).min(LARGEST_SHARED_AREA));
                    // Small slots are needed for hashes too, which go on past the budget.
                    if size > LARGEST_SHARED_AREA && space.len() + size as u64 > budget
                        || areas.len() > budget.max(64 << 20)
                    {
                        return Ok(None);
                    }
                    let (offset, map) = space.map(&[], size)?;
                    areas.all.push(Arc::new(Area { offset, map }));
                    (areas.all.len() - 1, 0)
                }
            },
        };
        areas.current = Some((position, start + len));
        let slot = Slot { area: areas.all[position].clone(), start, regions };
        slot.word(0).store(0, Ordering::Release);
        slot.word(1).store(owner(dispatch, phase).to_le(), Ordering::Release);
        Ok(Some(slot))
    }

    /// Clears what idle areas still hold of the app's memory.
    pub fn wipe(&self) {
        for area in self.0.lock().all.iter().filter(|area| Arc::strong_count(area) == 1) {
            // SAFETY: no slot lies in this area, and none is cut while the lock is held.
            unsafe { area.map.as_mut_ptr().write_bytes(0, area.map.len()) };
        }
    }
}

impl Areas {
    fn len(&self) -> u64 {
        self.all.iter().map(|area| area.map.len() as u64).sum()
    }

    /// The smallest area without slots that has room for `len`.
    fn idle(&mut self, len: usize) -> Option<usize> {
        let idle = self
            .all
            .iter_mut()
            .enumerate()
            .filter_map(|(position, area)| Some((Arc::get_mut(area)?.map.len(), position)));
        idle.filter(|&(size, _)| size >= len).min().map(|(_, position)| position)
    }
}

/// Room for one snapshot. Keep it for as long as a driver may write to it.
pub struct Slot {
    area: Arc<Area>,
    start: usize,
    regions: Vec<Range<u64>>,
}

impl Slot {
    /// What to write at [`Slot::mark`] once every region is filled.
    pub const MARK: [u8; 8] = *b"STAGED\xff\xfe";

    /// Where the slot lies in the file.
    pub fn offset(&self) -> u64 {
        self.area.offset + self.start as u64
    }

    /// The bytes of staging that it takes.
    pub fn size(&self) -> u64 {
        self.regions.last().map_or(ALIGN, |last| last.end)
    }

    pub fn mark(&self) -> *mut u8 {
        self.area.map.as_mut_ptr().wrapping_add(self.start)
    }

    /// Where to write the region at `position`.
    pub fn region(&self, position: usize) -> *mut u8 {
        self.mark().wrapping_add(self.regions[position].start as usize)
    }

    pub fn is_committed(&self) -> bool {
        self.word(0).load(Ordering::Acquire).to_ne_bytes() == Self::MARK
    }

    /// The regions' bytes, once the mark is set.
    pub fn committed(&self) -> Option<impl Iterator<Item = &[u8]>> {
        let bytes = |(position, range): (usize, &Range<u64>)| {
            // SAFETY: the region lies within the area, and the mark says that the driver has done writing it.
            unsafe { std::slice::from_raw_parts(self.region(position), (range.end - range.start) as usize) }
        };
        self.is_committed().then(|| self.regions.iter().enumerate().map(bytes))
    }

    fn word(&self, position: usize) -> &AtomicU64 {
        // SAFETY: the slot's first `ALIGN` bytes are aligned, within the area, and its own.
        unsafe { AtomicU64::from_ptr(self.mark().cast::<u64>().add(position)) }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Later slots overwrite the regions, and may leave this header as it is.
        self.word(0).store(0, Ordering::Release);
    }
}
