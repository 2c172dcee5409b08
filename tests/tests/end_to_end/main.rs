//! Records the programs of `tests/programs` on real drivers, and replays them. One binary keeps linking short.

mod across;
mod arguments;
mod bad_input;
mod benchmarking;
mod buffers;
mod checking;
mod comparing;
mod damaged;
mod devices;
mod diffing;
mod discrete;
mod dying;
mod examples;
mod explaining;
mod exporting;
mod forgery;
mod golden;
mod hidden_state;
mod images;
mod inspecting;
mod launches;
mod libraries;
mod loading;
mod long_run;
mod manual;
mod objects;
mod ordering;
mod ordinary_input;
mod packages;
mod pointers;
mod processes;
mod profiling;
mod recipes;
mod recording;
mod recording_faults;
mod replaying;
mod reports;
mod saving;
mod strangers;
mod timeline;
mod transparency;
mod truncated;
mod unruly;
mod verdicts;
mod what_if;

/// A buffer size at which a CPU device's snapshots are staged in stream order.
const STAGED: usize = 16 << 10;
/// A buffer size at which they are measured inside the enqueue, wherever waiting there is safe.
const WAITED: usize = 2 << 20;
