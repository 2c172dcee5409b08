//! Holds the comparison against a naive one, which looks at one value at a time.

mod arena;
mod naive;
mod values;

use proptest::test_runner::{Config, RngSeed};

/// A fixed seed lets a failure be repeated.
fn cases(cases: u32) -> Config {
    Config {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::with_cases(cases)
    }
}
