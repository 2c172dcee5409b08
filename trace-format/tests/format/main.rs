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

/// The same cases in every run, so that a failure can be repeated. `CLINTERCEPT_FUZZ=N` tries N times as many.
fn seeded(cases: u32) -> Config {
    let times =
        std::env::var("CLINTERCEPT_FUZZ").map_or(1, |times| times.parse().expect("CLINTERCEPT_FUZZ is a number"));
    let cases = cases * times;
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() }
}
