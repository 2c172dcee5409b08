//! The memory around an arena's regions, filled before a kernel and looked at afterwards.

use std::ops::Range;

use itertools::Itertools;

use super::arena::Arena;
use super::cl::{Batch, Queue, Result, Storage};
use crate::analysis::trial::{GUARD, Stray};

pub struct Guards {
    fill: u8,
    /// Each with the region that it lies beside, as a range of that one's block.
    zones: Vec<(usize, Range<u64>)>,
}

impl Guards {
    /// Beside a sub-buffer lies the rest of its parent, which is a guard too, up to the next region.
    pub fn raise(arena: &Arena, batch: &mut Batch, fill: u8) -> Result<Self> {
        let regions = &arena.launch.dispatch().arena;
        let mut zones = Vec::new();
        for (position, region) in regions.iter().enumerate() {
            let block = arena.block(position);
            if let Storage::Image(..) = block.storage {
                continue;
            }
            let placed = |other: usize| {
                let start = block.extent.place(regions[other].offset);
                start..start + regions[other].len
            };
            let start = block.extent.place(region.offset);
            let end = start + region.len;
            let (mut before, mut after) = (start - GUARD..start, end..end + GUARD);
            for other in (0..regions.len()).filter(|&other| std::ptr::eq(arena.block(other), block)).map(placed) {
                if other.start < start {
                    before.start = before.start.max(other.end);
                }
                if other.end > end {
                    after.end = after.end.min(other.start);
                }
            }
            for zone in [before, after].into_iter().filter(|zone| !zone.is_empty()) {
                batch.write(&block.storage, zone.start, vec![fill; (zone.end - zone.start) as usize].into())?;
                zones.push((position, zone));
            }
        }
        batch.finish()?;
        Ok(Self { fill, zones })
    }

    pub fn strays(&self, arena: &Arena, queue: &Queue) -> Result<Vec<Stray>> {
        let mut batch = queue.batch();
        for (region, zone) in &self.zones {
            batch.read(&arena.block(*region).storage, zone.start, zone.end - zone.start)?;
        }
        let stray = |((region, zone), bytes): (&(usize, Range<u64>), Vec<u8>)| {
            let (first, last) = bytes.iter().positions(|&byte| byte != self.fill).minmax().into_option()?;
            let origin = arena.block(*region).extent.place(arena.launch.dispatch().arena[*region].offset);
            let start = zone.start as i64 - origin as i64;
            Some(Stray { region: *region, span: start + first as i64..start + last as i64 + 1 })
        };
        Ok(self.zones.iter().zip(batch.finish()?).filter_map(stray).collect())
    }
}
