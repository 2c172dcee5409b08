//! What the app can do without the layer seeing it. From then on, nothing is concluded from a lack of calls.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static UNKNOWN_COMMANDS: AtomicBool = AtomicBool::new(false);
static UNKNOWN_OBJECTS: AtomicBool = AtomicBool::new(false);

/// Whether the app has a way to make objects that the layer does not see, perhaps with a released one's handle.
pub fn may_miss_objects() -> bool {
    UNKNOWN_OBJECTS.load(Relaxed)
}

/// Whether the app has a way to enqueue commands that the layer does not follow.
pub fn may_miss_commands() -> bool {
    UNKNOWN_COMMANDS.load(Relaxed)
}

pub(super) fn note_commands() {
    UNKNOWN_COMMANDS.store(true, Relaxed);
}

pub(super) fn note_objects() {
    UNKNOWN_OBJECTS.store(true, Relaxed);
}

/// The app has an object that the layer does not follow, and may write memory through it.
pub fn note_unknown_object() {
    note_commands();
    note_objects();
}
