//! How fast two results are compared where their values differ.

use std::fs;
use std::path::Path;
use std::time::Instant;

use clintercept_tests::program;
use trace_format::Trace;
use trace_format::model::DispatchId;

use crate::rig::{Cost, Rig, command, measure_exiting, scratch};
use crate::table::{Table, mebibytes, time};

const COLUMNS: &[&str] =
    &["Type", "Values that differ", "By steps", "Size", "`clreplay diff`", "Its rate", "Reading", "Rate without that"];
const BYTES: f64 = (512 << 20) as f64;

/// A type, the integer of its size, the bits of its least value, how many lie above that, the share that differ,
/// and by how many steps at most.
const CASES: [(&str, &str, &str, &str, u32, u32); 8] = [
    ("float", "uint", "0x30000000", "0x10000000", 1, 4),
    ("float", "uint", "0x30000000", "0x10000000", 1, 1 << 28),
    ("float", "uint", "0x30000000", "0x10000000", 3, 4),
    ("double", "ulong", "0x3f00000000000000", "0x100000000000000", 1, 4),
    ("half", "ushort", "0x1000", "0x4000", 1, 4),
    ("half", "ushort", "0x1000", "0x4000", 1, 1 << 13),
    ("int", "uint", "0", "0x10000000", 1, 1 << 28),
    ("uchar", "uchar", "0", "0x80", 1, 4),
];

pub fn table(rig: &Rig) -> Table {
    let mut table = Table::new("Comparison", COLUMNS);
    let bytes = ((BYTES * rig.scale) as u64).next_multiple_of(1 << 16);
    for (name, integer, least, spread, one_in, steps) in CASES {
        let folder = scratch();
        for (trace, nudge) in [("a.bin", 0), ("b.bin", 1)] {
            let kernel = format!(
                "kernel void k(global {integer} *out) {{
                    size_t share = {bytes} / sizeof *out / 256, start = share * (get_global_id(0) + 16 * get_global_id(1));
                    for (size_t i = start; i < start + share; i++) {{
                        ulong noise = (i + 1) * 0x9e3779b97f4a7c15;
                        noise = (noise ^ noise >> 32) * 0x9e3779b97f4a7c15;
                        noise ^= noise >> 32;
                        out[i] = {least} + noise % {spread} + {nudge} * ((noise >> 32) % {one_in} == 0) * (1 + (noise * 0x9e3779b97f4a7c15 >> 32) % {steps});
                    }}
                }}"
            );
            record(rig, folder.path(), &kernel, bytes, trace);
        }
        let options = format!("diff a.bin b.bin --as out={name}");
        let diff =
            |_: &Path| command(&rig.clreplay, folder.path()).args(options.split(' ')).env("RAYON_NUM_THREADS", "1");
        let costs = rig.medians(|| vec![measure_exiting(1, diff).0, read_both(folder.path())]);
        let (whole, reading) = (costs[0].seconds, costs[1].seconds);
        let share = if one_in == 1 { "all".into() } else { format!("1 in {one_in}") };
        let rate = |seconds: f64| format!("{:.1} GB/s", bytes as f64 / seconds / 1e9);
        let case = [name.into(), share, format!("1 to {steps}"), mebibytes(bytes as f64)];
        table.add([case, [time(whole), rate(whole), time(reading), rate(whole - reading)]].concat());
    }
    table
}

/// What comes before any comparison: mapping both results, and checking them against their hashes.
fn read_both(folder: &Path) -> Cost {
    let read = |name| -> trace_format::Result<()> {
        let trace = Trace::open(&folder.join(name))?;
        let dispatch = trace.dispatch(DispatchId(0))?.expect("the program makes a dispatch");
        let chunks = trace.chunks(&trace.recorded(dispatch)?.post.expect("it is complete")[0], None)?;
        chunks.iter().try_for_each(|(_, chunk)| trace.chunk_bytes(chunk).map(drop))
    };
    let start = Instant::now();
    ["a.bin", "b.bin"].into_iter().try_for_each(read).expect("the traces are sound");
    Cost { seconds: start.elapsed().as_secs_f64(), ..Cost::default() }
}

fn record(rig: &Rig, folder: &Path, kernel: &str, bytes: u64, trace: &str) {
    fs::write(folder.join("kernel.cl"), kernel).expect("the folder is writable");
    let app = command(program("elements"), folder).args(["buffers", &bytes.to_string()]);
    app.env("LD_PRELOAD", &rig.layer).env("CLINTERCEPT_OUTPUT", trace).run().exits(0);
}
