//! A dispatch's arena on the device: laying it out, filling it with the pre, and measuring it afterwards.

use std::borrow::Cow;
use std::rc::Rc;

use itertools::Itertools;
use rayon::prelude::*;
use trace_format::model::{Location, MemoryKind, Region};
use trace_format::{Contents, Hash, Trace};

use super::cl::{Batch, Context, Queue, Shared, Storage};
use super::failure::{Attempt, unsupported};
use super::memory::{self, Block, Blocks, Known};
use super::protocol::Outputs;
use super::station::Station;
use crate::analysis::compare::{Comparison, Difference, Side};
use crate::analysis::launch::Launch;
use crate::analysis::layout::{self, Extent, Limits};
use crate::analysis::pointers::{self, Holder, Offsets, Relocation, Translation};
use crate::analysis::trial::GUARD;

/// Up to this size, a region is read in the kernel's own batch, which saves a wait.
const SMALL_REGION: u64 = 256 << 10;
const LARGEST_BACKLOG: usize = 32 << 20;

pub struct Arena<'a> {
    trace: &'a Trace,
    pub launch: &'a Launch,
    /// The block that holds each region.
    blocks: Vec<Rc<Block>>,
    /// From recorded addresses to this process's, and back.
    pub to_live: Translation,
    to_recorded: Translation,
    in_place: bool,
}

#[derive(Default)]
pub struct Upload {
    pub relocations: Vec<Relocation>,
    /// Some memory was left as it was, though other kernels have run since it was measured.
    pub trusted: bool,
}

/// The arena after the kernel, with pointers as they were recorded.
#[derive(Default)]
pub struct Measurement {
    pub outputs: Outputs,
    pub differences: Vec<Difference>,
    /// The regions that the user gave other contents, and that the kernel changed neither now nor when recorded.
    pub as_given: Vec<usize>,
}

impl Measurement {
    /// Whether it differs, and only within the tolerance.
    pub fn is_tolerated(&self) -> bool {
        !self.differences.is_empty() && self.differences.iter().all(Difference::is_tolerated)
    }
}

impl<'a> Arena<'a> {
    pub fn lay_out(
        station: &Station<'a>,
        context: &Rc<Context>,
        kept: &mut Blocks,
        launch: &'a Launch,
    ) -> Attempt<Self> {
        let (regions, features) = (&launch.dispatch().arena, &station.features);
        let mut blocks = Vec::with_capacity(regions.len());
        for (region, memory) in regions.iter().zip(&launch.allocations) {
            let extent = if memory::gets_address(memory, features) || matches!(memory.kind, MemoryKind::Image(_)) {
                if memory.size > features.largest_allocation {
                    return Err(unsupported(layout::too_large(memory.size, features.largest_allocation)));
                }
                Extent::whole(memory.size)
            } else {
                let siblings = regions
                    .iter()
                    .filter(|other| other.allocation == region.allocation)
                    .map(Region::range)
                    .collect_vec();
                let locations = launch.arguments.iter().filter_map(|argument| argument.location);
                let inside =
                    |location: &Location| location.allocation == region.allocation && location.offset < memory.size;
                let origins = locations.filter(inside).map(|location| location.offset).collect_vec();
                let limits = Limits { alignment: features.sub_buffer_alignment, largest: features.largest_allocation };
                let extents = match &station.variation.trial {
                    Some(trial) if trial.checks_bounds() => layout::part(&siblings, &origins, limits),
                    _ => layout::plan(memory.size, &siblings, &origins, limits),
                };
                let extents = extents.map_err(unsupported)?;
                extents.into_iter().find(|extent| extent.holds(&region.range())).expect("the plan covers each region")
            };
            let is_guarded = station.variation.guards().is_some() && !matches!(memory.kind, MemoryKind::Image(_));
            let extent = if is_guarded { extent.widened(GUARD) } else { extent };
            blocks.push(kept.get(context, features, region.allocation, memory, extent)?);
        }
        blocks.iter().for_each(|block| block.anchor(&launch.dispatch().hidden));
        let moved = launch.allocations.iter().zip(&blocks).filter_map(|(memory, block)| match &block.storage {
            Storage::Shared(shared) => Some((pointers::addresses(memory)?, shared.address() + block.extent.padding)),
            Storage::Buffer(_) | Storage::Image(..) => None,
        });
        let to_live = moved.clone().collect();
        let to_recorded =
            moved.map(|(recorded, live)| (live..live + (recorded.end - recorded.start), recorded.start)).collect();
        let arena = Self { trace: station.trace, launch, blocks, to_live, to_recorded, in_place: features.is_cpu };
        arena.check_stand_ins()?;
        Ok(arena)
    }

    /// A buffer can stand in for SVM or USM only if no pointer to it is stored, before or after.
    fn check_stand_ins(&self) -> Attempt<()> {
        let launch = self.launch;
        let lacks_address = |(memory, block): (&std::sync::Arc<_>, &Rc<Block>)| {
            pointers::addresses(memory).is_some() && !matches!(block.storage, Storage::Shared(_))
        };
        if !launch.allocations.iter().zip(&self.blocks).any(lacks_address) {
            return Ok(());
        }
        let recorded = pointers::in_arena(launch);
        let is_lost = |word| recorded.find(word).is_some() && self.to_live.find(word).is_none();
        for snapshot in [launch.inputs(), launch.reference()].into_iter().flatten() {
            if let Some(holder) = pointers::search(self.trace, launch, snapshot, Offsets::Aligned, is_lost)? {
                return Err(unsupported(format!("{holder} holds pointers, and the device has no SVM")));
            }
        }
        Ok(())
    }

    pub fn block(&self, region: usize) -> &Block {
        &self.blocks[region]
    }

    /// The SVM and USM that the kernel may reach through stored pointers.
    pub fn indirect(&self) -> Vec<&Shared> {
        let declared =
            self.blocks.iter().filter(|block| self.launch.dispatch().exec_info.indirect.contains(&block.allocation));
        declared
            .filter_map(|block| if let Storage::Shared(shared) = &block.storage { Some(shared) } else { None })
            .collect()
    }

    fn regions(&self) -> impl Iterator<Item = (usize, &Region, &Block)> {
        self.launch
            .dispatch()
            .arena
            .iter()
            .zip(&self.blocks)
            .enumerate()
            .map(|(position, (region, block))| (position, region, &**block))
    }

    /// Writes the chunks of `pre` that the device does not hold already. `kernels_run` counts the context's.
    pub fn upload(
        &self,
        station: &Station,
        batch: &mut Batch<'a>,
        pre: &[Contents],
        kernels_run: u64,
    ) -> Attempt<Upload> {
        let mut upload = Upload::default();
        for ((position, region, block), contents) in self.regions().zip(pre) {
            let known = block.take_known(&region.range());
            if let Some(given) = station.variation.contents(self.trace, self.launch, position, contents)? {
                let mut bytes = Cow::from(given);
                if !matches!(block.storage, Storage::Image(..)) {
                    let holder = Holder::of_region(self.launch, position);
                    upload.relocations.extend(Relocation::of(holder, &self.to_live.apply(&mut bytes)));
                }
                batch.write(&block.storage, block.extent.place(region.offset), bytes)?;
                continue;
            }
            upload.trusted |= known.is_some_and(|known| known.after != kernels_run);
            let held = known.map(|known| known.contents);
            if let Storage::Image(..) = block.storage {
                if held.is_none_or(|held| held.hash != contents.hash) {
                    batch.write(&block.storage, 0, self.trace.read(contents)?.into())?;
                }
                continue;
            }
            let changed = self.trace.chunks(contents, held.as_ref())?;
            // A chunk that has not changed may still hold pointers, which the device has as recorded.
            let all = if self.to_live.is_empty() { None } else { Some(self.trace.chunks(contents, None)?) };
            let mut pointers = Vec::new();
            for (start, chunk) in all.as_ref().unwrap_or(&changed) {
                let mut bytes = self.trace.chunk_bytes(chunk)?;
                let found = self.to_live.apply(&mut bytes);
                if !found.is_empty() || changed.binary_search_by_key(start, |(start, _)| *start).is_ok() {
                    batch.write(&block.storage, block.extent.place(region.offset + start), bytes)?;
                }
                pointers.extend(found.into_iter().map(|offset| start + offset));
                if batch.backlog() > LARGEST_BACKLOG {
                    batch.finish()?;
                }
            }
            if !pointers.is_empty() {
                upload.relocations.extend(Relocation::of(Holder::of_region(self.launch, position), &pointers));
            }
        }
        if batch.backlog() as u64 > SMALL_REGION {
            batch.finish()?;
        }
        Ok(upload)
    }

    /// Writes each buffer again in one piece. Oclgrind 21.10 takes all but the last write for uninitialised.
    pub fn write_whole(&self, batch: &mut Batch) -> super::cl::Result<()> {
        for block in self.blocks.iter().unique_by(|block| Rc::as_ptr(block)) {
            if let Storage::Buffer(_) = block.storage {
                batch.read(&block.storage, 0, block.extent.size())?;
                let bytes = batch.finish()?.swap_remove(0);
                batch.write(&block.storage, 0, bytes.into())?;
            }
        }
        Ok(())
    }

    /// Adds the reads of the small regions to the kernel's batch.
    pub fn read_small(&self, batch: &mut Batch) -> super::cl::Result<()> {
        let mut small = self.regions().filter(|(_, region, _)| region.len <= SMALL_REGION);
        small.try_for_each(|(_, region, block)| {
            batch.read(&block.storage, block.extent.place(region.offset), region.len)
        })
    }

    /// Compares the arena with the recorded post or, without one, hashes it. `small` is what [`Arena::read_small`] gave.
    pub fn measure(
        &self,
        station: &Station,
        queue: &Queue,
        small: Vec<Vec<u8>>,
        pre: &[Contents],
        kernels_run: u64,
        describe: bool,
    ) -> Attempt<Measurement> {
        let mut measurement = Measurement::default();
        let (mut small, post) = (small.into_iter(), self.launch.reference().ok());
        for ((position, region, block), expected) in self.regions().zip(post.unwrap_or(pre)) {
            let mut look = |mut bytes: Cow<[u8]>| -> Attempt<()> {
                let is_image = matches!(block.storage, Storage::Image(..));
                let has_pointers = !is_image && !self.to_recorded.apply(&mut bytes).is_empty();
                let mut hash = self.hash(&bytes, expected)?;
                if hash == expected.hash && !has_pointers {
                    block.learn(Known { offset: region.offset, contents: *expected, after: kernels_run });
                } else if hash != expected.hash
                    && expected.hash == pre[position].hash
                    && self.is_as_given(station, position, expected, &bytes)?
                {
                    measurement.as_given.push(position);
                } else if hash != expected.hash {
                    let (types, tolerance) =
                        (&station.types(self.launch, position), station.variation.criteria.tolerance);
                    let comparison = Comparison { launch: self.launch, types, tolerance };
                    let expected = Side::Stored(self.trace, expected);
                    if comparison.settle_padding(position, expected, &mut bytes)? {
                        hash = Hash::of(&bytes);
                    }
                    if post.is_some() && (describe || !tolerance.is_exact()) {
                        measurement.differences.extend(comparison.region(
                            position,
                            expected,
                            Side::Bytes(&bytes),
                            &[],
                        )?);
                    }
                }
                if station.wanted.bytes && hash != expected.hash {
                    measurement.outputs.bytes.insert(position, bytes.into_owned());
                }
                measurement.outputs.hashes.push(hash);
                Ok(())
            };
            let offset = block.extent.place(region.offset);
            if region.len <= SMALL_REGION {
                look(small.next().expect("each small region was read").into())?;
            } else if self.in_place {
                queue.with_mapped(&block.storage, offset, region.len, |bytes| look(bytes.into()))??;
            } else {
                look(queue.read(&block.storage, offset, region.len)?.into())?;
            }
        }
        Ok(measurement)
    }

    fn is_as_given(&self, station: &Station, region: usize, pre: &Contents, bytes: &[u8]) -> Attempt<bool> {
        let variation = &station.variation;
        let is_given = !variation.writes(self.launch).is_empty();
        Ok(is_given && variation.contents(self.trace, self.launch, region, pre)?.is_some_and(|given| given == bytes))
    }

    /// The hash of `bytes`, found on all cores in the usual case that they are large and as expected.
    fn hash(&self, bytes: &[u8], expected: &Contents) -> Attempt<Hash> {
        let agrees =
            |(start, chunk): &(u64, Contents)| Hash::of(&bytes[*start as usize..][..chunk.len as usize]) == chunk.hash;
        let as_expected = expected.len > 4 * SMALL_REGION && self.trace.chunks(expected, None)?.par_iter().all(agrees);
        Ok(if as_expected { expected.hash } else { Hash::of(bytes) })
    }
}
