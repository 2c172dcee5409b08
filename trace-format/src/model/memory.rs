//! Memory is an allocation and an offset. That one model gives aliased arguments, overlapping
//! sub-buffers, images made from buffers and pointers into SVM.

use serde::{Deserialize, Serialize};

use super::{Context, Id};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub context: Id<Context>,
    pub kind: MemoryKind,
    /// `cl_mem_flags`, or `cl_svm_mem_flags`.
    pub flags: u64,
    /// The bytes that it spans in its allocation. An image of its own is tightly packed; a pipe has none.
    pub size: u64,
    /// Where it lies if it has no storage of its own: a sub-buffer, an image made from a buffer or from
    /// another image, or a buffer that uses SVM as its host pointer. Otherwise it is an allocation.
    pub within: Option<Location>,
}

impl Memory {
    pub fn location(&self, own_id: Id<Memory>) -> Location {
        self.within.unwrap_or(Location { allocation: own_id, offset: 0 })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// Memory that lies within no other.
    pub allocation: Id<Memory>,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MemoryKind {
    Buffer,
    Image(Image),
    Pipe {
        packet_size: u32,
        max_packets: u32,
    },
    /// `address` is where it lay in the recorded process, which stored pointers refer to.
    Svm {
        address: u64,
    },
    Usm {
        address: u64,
        kind: UsmKind,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UsmKind {
    Host,
    Device,
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// `cl_mem_object_type`.
    pub image_type: u32,
    pub channel_order: u32,
    pub channel_type: u32,
    pub pixel_size: u64,
    /// The whole image as a region for `clEnqueueReadImage`: an array's layers follow its last dimension,
    /// and the unused dimensions are 1.
    pub extent: [u64; 3],
    /// The bytes from row to row in its allocation: more than a row's only in an image made from a buffer.
    pub row_pitch: u64,
}

impl Image {
    pub fn row_size(&self) -> u64 {
        self.extent[0].saturating_mul(self.pixel_size)
    }

    /// The rows of all slices or layers.
    pub fn rows(&self) -> u64 {
        self.extent[1].saturating_mul(self.extent[2])
    }

    /// The bytes of a box of pixels, from the start of the image.
    pub fn span(&self, origin: [u64; 3], extent: [u64; 3]) -> Span {
        let pitches = [self.row_pitch, self.row_pitch.saturating_mul(self.extent[1])];
        let bytes = |[x, y, z]: [u64; 3]| [x.saturating_mul(self.pixel_size), y, z];
        Span::rectangle(bytes(origin), bytes(extent), pitches)
    }
}

/// Evenly spaced rows of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub offset: u64,
    /// The bytes in a row, the rows in a slice, and the slices.
    pub extent: [u64; 3],
    /// From row to row, and from slice to slice.
    pub pitches: [u64; 2],
}

impl Span {
    pub fn linear(offset: u64, len: u64) -> Self {
        Self { offset, extent: [len, 1, 1], pitches: [0, 0] }
    }

    /// As `clEnqueueWriteBufferRect` takes it: a pitch of 0 means tightly packed.
    pub fn rectangle(origin: [u64; 3], extent: [u64; 3], [row, slice]: [u64; 2]) -> Self {
        let row = if row == 0 { extent[0] } else { row };
        let pitches = [row, if slice == 0 { row.saturating_mul(extent[1]) } else { slice }];
        Self { offset: Self::position(origin, pitches), extent, pitches }
    }

    /// The bytes in its rows, without what lies between them.
    pub fn size(&self) -> u64 {
        self.extent.into_iter().fold(1, u64::saturating_mul)
    }

    fn position([x, y, z]: [u64; 3], [row, slice]: [u64; 2]) -> u64 {
        x.saturating_add(y.saturating_mul(row)).saturating_add(z.saturating_mul(slice))
    }

    /// Just past its last byte.
    pub fn end(&self) -> u64 {
        let [len, rows, slices] = self.extent;
        self.offset
            .saturating_add(Self::position([len, rows.saturating_sub(1), slices.saturating_sub(1)], self.pitches))
    }

    pub fn rows(self) -> impl Iterator<Item = std::ops::Range<u64>> {
        let [len, rows, slices] = self.extent;
        let start = move |y, z| self.offset.saturating_add(Self::position([0, y, z], self.pitches));
        (0..slices).flat_map(move |z| (0..rows).map(move |y| start(y, z)..start(y, z).saturating_add(len)))
    }
}

/// The host read memory, or mapped it with its contents.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Read {
    pub allocation: Id<Memory>,
    pub len: u64,
    pub mapped: bool,
}

/// Something other than a kernel wrote memory. The record is written when the command is enqueued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Write {
    pub allocation: Id<Memory>,
    pub span: Span,
    pub source: WriteSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum WriteSource {
    /// The host pointer that the memory was made with.
    Initial,
    Host,
    Fill,
    /// The host had it mapped for writing, and may have written any of it.
    Map,
    Copy {
        allocation: Id<Memory>,
        span: Span,
    },
    /// The host or another API can write it at any time, with no call to show for it.
    Shared,
    /// In a trace made from another: a dispatch, or a copy from memory, that was left out.
    Omitted,
}
