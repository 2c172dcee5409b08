//! What `replay`, `bench` and `explain` share: which dispatches run, where, and whether their verdicts stand.

pub mod chosen;
pub mod options;
pub mod referee;
pub mod vendor;
