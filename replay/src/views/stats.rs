use std::io::{self, Stdout};

use bytesize::ByteSize;
use serde_json::{Value, json};

use super::terminal::{self, Output, counted, duration};
use crate::analysis::log::Coverage;
use crate::analysis::stats::{Direction, Movement, Part, Stats, Sum};
use crate::commands::stats::Options;

const ROWS: usize = 20;
const ABSENT: &str =
    "This trace was exported or saved from another, so it has no times, calls, transfers or lifetimes.";
const NEEDS_CALLS: &str = "Host time for each API function needs a recording made with --calls.";

pub fn print(stats: &Stats, options: &Options) -> io::Result<()> {
    let mut output = Output::stdout();
    if options.json {
        rows(stats).iter().try_for_each(|row| output.json(row))?;
        lacks(stats).iter().for_each(terminal::notice);
    } else {
        Text { stats, output: &mut output, most_rows: if options.all { usize::MAX } else { ROWS } }.print()?;
    }
    output.flush()
}

/// What the figures leave out.
fn lacks(stats: &Stats) -> Vec<String> {
    let untimed: u64 = stats.kernels.iter().map(|it| it.dispatches.saturating_sub(it.rejected + it.device.count)).sum();
    let untimed = (untimed > 0).then(|| {
        let dispatches = counted(untimed, "dispatch", "dispatches");
        format!("No device time for {dispatches}: the driver gave none, or the kernel was not seen to end.")
    });
    match stats.coverage {
        Coverage::Absent => vec![ABSENT.into()],
        Coverage::Lifetimes => untimed.into_iter().chain([NEEDS_CALLS.into()]).collect(),
        Coverage::Everything => untimed.into_iter().collect(),
    }
}

fn rows(stats: &Stats) -> Vec<Value> {
    let timed = |mut row: Value, sum: &Sum| {
        for (position, name) in ["total_ns", "mean_ns", "largest_ns"].into_iter().enumerate() {
            row[name] = json!(sum.figures().map(|figures| figures[position]));
        }
        row
    };
    let mut rows = Vec::new();
    rows.extend(stats.kernels.iter().map(|it| {
        let row = json!({
            "stat": "kernel", "kernel": it.name, "count": it.dispatches, "rejected": it.rejected,
            "timed": it.device.count, "slowest": it.slowest, "stored_bytes": it.stored,
        });
        timed(row, &it.device)
    }));
    rows.extend(stats.functions.iter().map(|it| {
        timed(json!({"stat": "function", "function": it.name, "count": it.host.count, "failed": it.failed}), &it.host)
    }));
    if stats.coverage != Coverage::Absent {
        let parts = ["driver", "layer"].into_iter().zip(&stats.launching);
        rows.extend(
            parts.map(|(part, sum)| timed(json!({"stat": "launching", "part": part, "count": sum.count}), sum)),
        );
        rows.extend(stats.moved.iter().map(|(by, sum)| {
            json!({"stat": "transfer", "direction": by.direction(), "by": by, "count": sum.count, "bytes": sum.total})
        }));
        let tagged = |stat: &str, mut row: Value| {
            row["stat"] = stat.into();
            row
        };
        rows.push(tagged("peak-memory", json!(stats.peak)));
        rows.extend(stats.builds.iter().map(|build| tagged("build", json!(build))));
    }
    rows.extend(stats.space.iter().map(|(part, bytes)| json!({"stat": "space", "part": part, "bytes": bytes})));
    rows
}

struct Text<'a> {
    stats: &'a Stats,
    output: &'a mut Output<Stdout>,
    most_rows: usize,
}

fn times(sum: &Sum) -> [String; 3] {
    sum.figures().map_or_else(|| ["-"; 3].map(String::from), |figures| figures.map(duration))
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

impl Text<'_> {
    fn print(&mut self) -> io::Result<()> {
        self.headline()?;
        self.kernels()?;
        if self.stats.coverage != Coverage::Absent {
            self.host()?;
            self.transfers()?;
        }
        let space = self.stats.space.iter().filter(|(_, bytes)| *bytes > 0);
        self.table(["In the trace", "size"], space.map(|&(part, bytes)| [part_name(part).into(), size(bytes)]))
    }

    fn headline(&mut self) -> io::Result<()> {
        let Stats { kernels, peak, coverage, .. } = self.stats;
        let count = kernels.iter().map(|kernel| kernel.dispatches).sum();
        let total = kernels.iter().filter_map(|it| Some(it.device.figures()?[0])).reduce(u64::saturating_add);
        self.output.line(format_args!(
            "{} of {}{}",
            counted(count, "dispatch", "dispatches"),
            counted(kernels.len() as u64, "kernel", "kernels"),
            total.map(|total| format!(", {} on the device", duration(total))).unwrap_or_default()
        ))?;
        if *coverage != Coverage::Absent {
            let when = match peak.before_dispatch {
                next if next < count => format!(", before dispatch {next}"),
                _ => String::new(),
            };
            let allocations = counted(peak.allocations, "allocation", "allocations");
            self.output.line(format_args!("Peak device memory: {} in {allocations}{when}", size(peak.bytes)))?;
        }
        lacks(self.stats).iter().try_for_each(|lack| self.output.line(lack))
    }

    fn kernels(&mut self) -> io::Result<()> {
        let rows = self.stats.kernels.iter().map(|it| {
            let [total, mean, largest] = times(&it.device);
            let count = match it.device.count {
                timed if timed == 0 || timed == it.dispatches => it.dispatches.to_string(),
                timed => format!("{} ({timed} timed)", it.dispatches),
            };
            let slowest = it.slowest.map_or("-".into(), |dispatch| dispatch.to_string());
            [it.name.clone(), count, total, mean, largest, slowest, size(it.stored)]
        });
        self.table(["Kernel", "count", "device time", "mean", "largest", "at dispatch", "in the trace"], rows)
    }

    fn host(&mut self) -> io::Result<()> {
        let Stats { functions, launching, builds, .. } = self.stats;
        let rows = functions.iter().map(|it| {
            let [total, mean, largest] = times(&it.host);
            [it.name.clone(), it.host.count.to_string(), total, mean, largest, it.failed.to_string()]
        });
        self.table(["Function", "count", "host time", "mean", "largest", "failed"], rows)?;
        let parts = ["the driver's enqueue", "the layer, with its waits"].into_iter().zip(launching);
        let rows = parts.filter(|(_, sum)| sum.count > 0).map(|(part, sum)| {
            let [total, mean, largest] = times(sum);
            [part.into(), total, mean, largest]
        });
        self.table(["Within launches", "host time", "mean", "largest"], rows)?;
        let rows = builds.iter().map(|it| {
            let outcome = if it.failed { " (failed)" } else { "" };
            [it.program.to_string(), duration(it.duration_ns), format!("{}{outcome}", it.function), it.options.clone()]
        });
        self.table(["Build", "time", "by", "options"], rows)
    }

    fn transfers(&mut self) -> io::Result<()> {
        let rows = self.stats.moved.iter().map(|(by, sum)| {
            let direction = match by.direction() {
                Direction::ToDevice => "host to device",
                Direction::ToHost => "device to host",
                Direction::OnDevice => "on the device",
            };
            [direction.into(), movement_name(*by).into(), sum.count.to_string(), size(sum.total)]
        });
        self.table(["Moved", "by", "count", "size"], rows)
    }

    fn table<const N: usize>(
        &mut self,
        head: [&str; N],
        mut rows: impl Iterator<Item = [String; N]>,
    ) -> io::Result<()> {
        let shown = rows.by_ref().take(self.most_rows);
        let lines: Vec<_> = std::iter::once(head.map(String::from)).chain(shown).map(Vec::from).collect();
        if lines.len() > 1 {
            self.output.line("")?;
            self.output.table(&lines)?;
        }
        match rows.count() {
            0 => Ok(()),
            more => self.output.line(format_args!("and {more} more, which --all shows")),
        }
    }
}

fn movement_name(movement: Movement) -> &'static str {
    match movement {
        Movement::Initial => "initial contents",
        Movement::Write => "writes",
        Movement::MapForWriting => "maps for writing",
        Movement::Read => "reads",
        Movement::MapForReading => "maps",
        Movement::Copy => "copies",
        Movement::Fill => "fills",
    }
}

fn part_name(part: Part) -> &'static str {
    match part {
        Part::Contents => "contents of memory",
        Part::Dispatches => "dispatches",
        Part::Calls => "calls and logs",
        Part::Times => "times",
        Part::Objects => "objects and transfers",
        Part::Other => "programs, index, staging and unused space",
    }
}
