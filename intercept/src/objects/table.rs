//! Objects by handle, with the app's reference count.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use opencl_sys::CL_SUCCESS;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use trace_format::model::{ObjectId, Record};

use crate::abi::Call;
use crate::abi::types::{Handle, Status};
use crate::driver::unbacked;
use crate::recorder::Recorder;

const SHARDS: usize = 16;

pub trait Tracked {
    /// Whether an object that was made from it keeps it alive, and can be asked for its handle.
    const LIVES_ON_IN_OTHERS: bool = true;

    /// The references to it that the layer may have for ends of its own.
    const HELD_BY_LAYER: usize = 0;

    /// `None` for objects that the trace does not hold.
    fn id(&self) -> Option<ObjectId>;

    /// The app is giving up its last reference.
    fn last_release(&self, _recorder: &'static Recorder) {}
}

/// An object stays findable while others that were made from it live: the app can get its handle back
/// from them, and use it.
struct Entry<T> {
    object: Weak<T>,
    held_by_app: Option<Arc<T>>,
    references: u32,
    id: Option<ObjectId>,
}

pub struct Table<H, T> {
    shards: [Mutex<FxHashMap<usize, Entry<T>>>; SHARDS],
    generation: AtomicU64,
    handle: PhantomData<H>,
}

impl<H, T> Default for Table<H, T> {
    fn default() -> Self {
        Self { shards: Default::default(), generation: AtomicU64::new(0), handle: PhantomData }
    }
}

impl<H: Handle, T: Tracked> Table<H, T> {
    fn shard(&self, handle: H) -> &Mutex<FxHashMap<usize, Entry<T>>> {
        &self.shards[(handle.address().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) % SHARDS]
    }

    pub fn insert(&self, recorder: &Recorder, handle: H, object: T) -> Arc<T> {
        let (id, object) = (object.id(), Arc::new(object));
        id.inspect(|&id| recorder.sink.name(id, handle.address()));
        let entry = Entry { object: Arc::downgrade(&object), held_by_app: Some(object.clone()), references: 1, id };
        let mut shard = self.shard(handle).lock();
        if shard.len() == shard.capacity() {
            shard.retain(|_, entry| entry.object.strong_count() > 0);
        }
        let replaced = shard.insert(handle.address(), entry);
        drop(shard);
        drop(replaced);
        self.generation.fetch_add(1, Ordering::Release);
        object
    }

    pub fn get(&self, handle: H) -> Option<Arc<T>> {
        self.shard(handle).lock().get(&handle.address())?.object.upgrade()
    }

    /// How many references the app holds.
    pub fn references(&self, handle: H) -> Option<u32> {
        Some(self.shard(handle).lock().get(&handle.address())?.references)
    }

    /// The object that the handle stood for, if the app has released it and has no way to get it back.
    pub fn released(&self, handle: H) -> Option<ObjectId> {
        let shard = self.shard(handle).lock();
        let entry = shard.get(&handle.address()).filter(|entry| entry.references == 0)?;
        entry.id.filter(|_| !T::LIVES_ON_IN_OTHERS || entry.object.strong_count() <= T::HELD_BY_LAYER)
    }

    /// Changes whenever a handle may have come to mean another object.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub fn retain(&self, recorder: &Recorder, call: &Call<Status>, handle: H) -> Status {
        call.then(|| self.add_reference(recorder, handle))
    }

    pub fn add_reference(&self, recorder: &Recorder, handle: H) -> Option<()> {
        let mut shard = self.shard(handle).lock();
        let entry = shard.get_mut(&handle.address())?;
        let id = entry.held_by_app.insert(entry.object.upgrade()?).id();
        entry.references += 1;
        drop(shard);
        id.map(|id| recorder.sink.append(&Record::Retained(id)))
    }

    pub fn release(&self, recorder: &'static Recorder, call: &Call<Status>, handle: H) -> Status {
        // Before the driver, which may hand the handle to another thread the moment that it is free.
        if let Some((object, last)) = self.drop_reference(handle) {
            if let Some(id) = object.id() {
                recorder.sink.append(&Record::Released(id));
            }
            if last {
                object.last_release(recorder);
            }
        }
        if unbacked::settle(handle) { call.forwarded(CL_SUCCESS) } else { call.forward() }
    }

    fn drop_reference(&self, handle: H) -> Option<(Arc<T>, bool)> {
        let mut shard = self.shard(handle).lock();
        let entry = shard.get_mut(&handle.address())?;
        let object = entry.held_by_app.clone()?;
        entry.references -= 1;
        if entry.references == 0 {
            entry.held_by_app = None;
        }
        Some((object, entry.references == 0))
    }
}
