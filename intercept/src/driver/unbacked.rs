//! References that the layer counts on, though the driver refused to retain the object. The next release of such an
//! object, be it the layer's or the app's, does not reach the driver, so the object lives as long as it should.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

use crate::abi::types::Handle;

/// Spares every release the lock.
static EVER: AtomicBool = AtomicBool::new(false);
static HANDLES: Mutex<Vec<usize>> = Mutex::new(Vec::new());

pub(super) fn note(handle: impl Handle) {
    HANDLES.lock().push(handle.address());
    EVER.store(true, SeqCst);
}

/// Whether this release is to be kept from the driver.
#[inline]
pub fn settle(handle: impl Handle) -> bool {
    EVER.load(SeqCst) && HANDLES.lock().extract_if(.., |other| *other == handle.address()).next().is_some()
}
