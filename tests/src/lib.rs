//! The harness of the end-to-end tests and the benchmark: it builds the product, compiles small C programs,
//! and records and replays them on real drivers. Whatever goes wrong is a panic that says what was run.

mod batch;
mod compile;
mod driver;
mod process;
mod product;
mod recording;
mod sandbox;

pub use batch::Allowance;
pub use compile::{compile, program, source};
pub use driver::Driver;
pub use process::{Ran, Run, Running};
pub use product::{Product, product, repository};
pub use recording::Recording;
pub use sandbox::Sandbox;
