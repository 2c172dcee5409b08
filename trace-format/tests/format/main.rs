//! Seeded property tests of the trace format, through its public interface.

mod contents;
mod damage;
mod index;
mod recording;
mod records;
mod selection;
mod settings;
mod staging;
mod states;

use proptest::test_runner::{Config, RngSeed};

/// The same cases in every run, so that a failure can be repeated.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() }
}
