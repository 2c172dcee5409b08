use clintercept_tests::Driver::{Pocl, Rusticl};
use clintercept_tests::{Sandbox, product};

/// The steps of `scripts/demo`.
#[test]
fn the_demo_replays_dispatch_42() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.clreplay("record -o trace.bin").args([product().example("heat")]).run().exits(0).says("100 dispatches");
    sandbox.clreplay("list trace.bin --kernel 40-44 --json").run().has("kernel", &["diffuse"; 5]).exits(0);
    sandbox.clreplay("trace.bin --kernel 42").run().exits(0).prints("identical");
    sandbox.clreplay("trace.bin --json").run().has("verdict", &["identical"; 100]).exits(0);
    let elsewhere = sandbox.clreplay("trace.bin --device pocl --device").args([Rusticl.icd()]).run();
    elsewhere.exits(1).prints("100 identical").prints("recorded = A | B").prints("rounding-sized");
}
