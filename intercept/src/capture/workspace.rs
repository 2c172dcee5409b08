//! What a waiting launch borrows to look at memory: room on the host, and a kernel that hashes on the device.

use parking_lot::Mutex;

use crate::abi::types::ClDevice;
use crate::driver::{Hasher, Pinned};
use crate::objects::queue::Queue;

/// Reading this much from a GPU costs about as much as building the kernel that would have spared it.
const WORTH_A_HASHER: u64 = 128 << 20;
const SMALLEST_ROOM: usize = 256 << 10;

/// A context's idle workspaces. There are as many as it has had threads launching at once.
#[derive(Default)]
pub struct Workspaces(Mutex<Vec<Workspace>>);

impl Workspaces {
    pub fn borrow(&self, device: ClDevice) -> Workspace {
        let mut idle = self.0.lock();
        match idle.iter().rposition(|workspace| workspace.device == device) {
            Some(position) => idle.remove(position),
            None => Workspace { device, room: Room::Plain(Vec::new()), hashing: Hashing::NotYet { read: 0 } },
        }
    }

    pub fn give_back(&self, workspace: Workspace) {
        self.0.lock().push(workspace);
    }
}

pub struct Workspace {
    device: ClDevice,
    pub room: Room,
    pub hashing: Hashing,
}

pub enum Room {
    Plain(Vec<u8>),
    Pinned(Pinned),
}

impl Room {
    /// The first `len` bytes. What it held is gone if it has to grow.
    pub fn take(&mut self, queue: &Queue, len: usize) -> &mut [u8] {
        if self.bytes().len() < len {
            let (context, size) = (&queue.context, len.next_power_of_two().max(SMALLEST_ROOM));
            let pin = || Pinned::new(context.driver, context.handle, queue.device.handle, size).ok();
            *self = (!queue.device.is_cpu).then(pin).flatten().map_or_else(|| Self::Plain(vec![0; size]), Self::Pinned);
        }
        &mut self.bytes()[..len]
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::Plain(bytes) => bytes,
            Self::Pinned(pinned) => pinned.bytes(),
        }
    }

    /// NVIDIA makes a read into any other memory block, with no deadline.
    pub fn is_pinned(&self) -> bool {
        matches!(self, Self::Pinned(_))
    }
}

pub enum Hashing {
    NotYet {
        read: u64,
    },
    Ready(Hasher),
    /// It did not build, or gave a wrong answer.
    Never,
}

impl Hashing {
    /// The hasher, if it pays now that `len` more bytes have to be looked at.
    pub fn for_another(&mut self, queue: &Queue, len: u64) -> Option<&mut Hasher> {
        if let Self::NotYet { read } = self {
            *read += len;
            if *read >= WORTH_A_HASHER {
                let tested = Hasher::tested(queue.context.driver, queue.context.handle, queue.device.handle);
                *self = tested.map_or(Self::Never, Self::Ready);
            }
        }
        match self {
            Self::Ready(hasher) if len > 0 => Some(hasher),
            _ => None,
        }
    }
}
