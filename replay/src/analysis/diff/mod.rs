//! Judges a pair of dispatches from two runs: do their results agree, and if not, did their inputs?

mod addresses;
mod areas;
mod host;
mod leftovers;
mod scan;

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::model::{Function, HiddenState, Id, Phase};
use trace_format::opencl::ErrorCode;
use trace_format::{Contents, Result, State, Trace};

use self::addresses::Addresses;
use self::areas::{Area, Areas, is_declared_input};
pub use self::host::HostChanges;
use self::scan::{Pair, Reach, Scan, Scanner};
use super::align::{Mark, Marker};
use super::argument::Argument;
use super::code::Code;
use super::compare::{self, Comparison, Difference, Side, Tolerance};
use super::element::ElementType;
use super::launch::Launch;
use super::pointers::AddressMap;
use super::provenance::{Moment, Origin, Origins, Provenance, may_have_changed};
use super::verdict::Verdict;

pub const RUN_NAMES: [&str; 2] = ["A", "B"];

/// What one pass over a trace learns.
pub struct Run<'t> {
    trace: &'t Trace,
    pub marks: Vec<Mark>,
    provenance: Provenance<'t>,
    addresses: AddressMap<usize>,
}

impl<'t> Run<'t> {
    /// Calls `advance` for each step.
    pub fn read(trace: &'t Trace, advance: impl Fn(&trace_format::Step)) -> Result<Self> {
        let mut marker = Marker::new(trace);
        let provenance = Provenance::read(trace, |step| marker.add(step).map(|()| advance(step)))?;
        Ok(Self { trace, marks: marker.finish(), provenance, addresses: addresses::of_run(trace)? })
    }
}

/// How much evidence to gather. The verdict is the same at each depth.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Verdict,
    Values,
    Origins,
}

/// Memory that already differed when the dispatch started.
#[derive(Clone, Debug, Serialize)]
pub struct DifferingInput {
    /// `None` for memory that is no argument's contents.
    pub arg: Option<usize>,
    pub name: Option<String>,
    /// The first byte that differs, or the start of its chunk where there are only hashes.
    pub byte: u64,
    /// Nothing wrote the bytes that differ, in either run.
    pub unwritten: bool,
    /// What last wrote that byte, in each run.
    pub from: Origin,
    pub other_from: Origin,
    /// The kernels of those two, where they are dispatches.
    #[serde(skip)]
    pub kernels: [Option<String>; 2],
}

#[derive(Clone, Debug)]
pub struct Ruling {
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub differences: Vec<Difference>,
    pub inputs: Vec<DifferingInput>,
    pub host: HostChanges,
}

impl Ruling {
    pub fn new(verdict: Verdict, reason: Option<String>) -> Self {
        Self { verdict, reason, differences: Vec::new(), inputs: Vec::new(), host: HostChanges::default() }
    }

    fn because(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self::new(verdict, Some(reason.into()))
    }
}

pub struct Judge<'a> {
    runs: [&'a Run<'a>; 2],
    tolerance: Tolerance,
    same_devices: bool,
    scanner: Scanner<'a>,
    origins: [Origins<'a>; 2],
    code_changes: FxHashMap<[Id<Function>; 2], Vec<String>>,
}

impl<'a> Judge<'a> {
    pub fn new(runs: [&'a Run<'a>; 2], tolerance: Tolerance, same_devices: bool) -> Self {
        let scanner = Scanner::new(runs);
        let origins = runs.map(|run| Origins::new(&run.provenance));
        Self { runs, tolerance, same_devices, scanner, origins, code_changes: FxHashMap::default() }
    }

    /// `type_of` gives the type of an argument in the first run, and is called only if something differs.
    pub fn judge(
        &mut self,
        launches: [&Launch; 2],
        marks: [&Mark; 2],
        depth: Depth,
        mut type_of: impl FnMut(usize) -> ElementType,
    ) -> Result<Ruling> {
        let areas = Areas::of(launches);
        let addresses = Addresses::new(self.runs.map(|run| &run.addresses), launches, &areas);
        let mut host =
            HostChanges::of(self.runs.map(|run| run.trace), launches, &areas, addresses.as_ref(), &mut type_of)?;
        host.setup.splice(0..0, self.code_changes(launches)?);
        let [pre, post] = match snapshots(launches) {
            Ok(snapshots) => snapshots,
            Err(ruling) => return Ok(Ruling { host, ..*ruling }),
        };
        let mut pair = Pair { launches, pre, post, addresses: addresses.as_ref(), types: Vec::new() };
        // `const` alone is a claim, and memory left as it was may have been written with the same values.
        let is_result = |area: &&Area| {
            (0..2).any(|run| {
                let (launch, region) = (launches[run], area.regions[run]);
                may_have_changed(&launch.recorded, region) || !is_declared_input(launch, region)
            })
        };
        let unequal: Vec<_> =
            areas.shared.iter().filter(|area| !pair.agrees(area, Phase::Post)).filter(is_result).collect();
        if !unequal.is_empty() || !areas.lone.is_empty() {
            let of_memory =
                |argument: &Argument| argument.window.map_or(ElementType::BYTE, |_| type_of(argument.index));
            pair.types = launches[0].arguments.iter().map(of_memory).collect();
        }
        let mut ruling = self.results(&pair, &unequal, &areas, depth)?;
        if ruling.verdict == Verdict::Differs {
            for (run, launch) in self.runs.iter().zip(launches).filter(|_| depth == Depth::Origins) {
                run.provenance.keep_at_hand(launch.recorded.clone());
            }
            self.attribute(&pair, &areas, marks, &host, depth, &mut ruling)?;
        } else if ruling.verdict != Verdict::NoReference {
            self.qualify_agreement(launches, &host, &mut ruling);
        }
        Ok(Ruling { host, ..ruling })
    }

    fn code_changes(&mut self, launches: [&Launch; 2]) -> Result<Vec<String>> {
        let [Some(a), Some(b)] = launches.map(|launch| launch.dispatch().target) else { return Ok(Vec::new()) };
        let functions = [a.function, b.function];
        if !self.code_changes.contains_key(&functions) {
            let code = |run: usize| Code::of(self.runs[run].trace, &*self.runs[run].trace.get(functions[run])?);
            self.code_changes.insert(functions, code(0)?.differences(&code(1)?));
        }
        Ok(self.code_changes[&functions].clone())
    }

    /// Compares the posts. `Differs` says nothing yet of the cause.
    fn results(&mut self, pair: &Pair, unequal: &[&Area], areas: &Areas, depth: Depth) -> Result<Ruling> {
        let needs_values = depth >= Depth::Values || !self.tolerance.is_exact();
        let reach = if needs_values { Reach::Whole } else { Reach::FirstRealDifference };
        let (mut differences, mut real, mut hashed, mut unsure) = (Vec::new(), false, false, false);
        let mut stale = None;
        for area in unequal {
            let scan = self.scanner.scan(pair, area, Phase::Post, reach)?;
            stale = stale.or(scan.stale);
            (real, hashed, unsure) =
                (real || scan.real.is_some(), hashed || scan.hashed, unsure || scan.unsure.is_some());
            if needs_values && scan.real.is_some() {
                differences.extend(self.values(pair, area, &scan)?);
            }
        }
        let mut lone_results = false;
        for (run, window) in &areas.lone {
            lone_results |= window.changed(self.runs[*run].trace, pair.pre[*run], pair.post[*run])? != Some(false);
        }
        let by_values = if needs_values || !real { compare::verdict(&differences) } else { Verdict::Differs };
        let in_full = || {
            let [a, b] = pair.launches.map(|launch| launch.dispatch().id);
            let other = if a == b { String::new() } else { format!(" (`--kernel {b}` for B)") };
            format!("record both again with `--contents full --kernel {a}`{other}")
        };
        let ruling = if hashed && (by_values == Verdict::Differs || self.tolerance.is_exact()) {
            Ruling::because(Verdict::Differs, format!("only hashes were kept; to see values, {}", in_full()))
        } else if by_values == Verdict::Differs {
            Ruling::new(Verdict::Differs, None)
        } else if lone_results {
            Ruling::because(
                Verdict::Differs,
                "the memory that both runs have agrees, but it changed memory that only one has",
            )
        } else if hashed {
            Ruling::because(Verdict::NoReference, format!("hashes differ, and a tolerance needs values; {}", in_full()))
        } else if unsure {
            let reason = format!(
                "memory differs, perhaps only in unwritten bytes, stored pointers or padding; {}, and with `--fill zero`",
                in_full()
            );
            Ruling::because(Verdict::NoReference, reason)
        } else if let Some(stale) = stale {
            Ruling::because(Verdict::NoReference, stale.to_string())
        } else {
            Ruling::new(by_values, None)
        };
        Ok(Ruling { differences, ..ruling })
    }

    fn values(&self, pair: &Pair, area: &Area, scan: &Scan) -> Result<Vec<Difference>> {
        let comparison = Comparison { launch: pair.launches[0], types: &pair.types, tolerance: self.tolerance };
        let contents = pair.contents(area, Phase::Post);
        let [a, b] = [0, 1].map(|run| Side::Stored(self.runs[run].trace, contents[run]));
        match area.argument.and_then(|index| Some((index, pair.launches[1].arguments[index].window?))) {
            Some((index, window)) => Ok(Vec::from_iter(comparison.argument(index, a, b, window, &scan.ignored)?)),
            None => comparison.region(area.regions[0], a, b, &scan.ignored),
        }
    }

    /// The results differ. That stays the kernel's doing only if nothing else can account for it.
    fn attribute(
        &mut self,
        pair: &Pair,
        areas: &Areas,
        marks: [&Mark; 2],
        host: &HostChanges,
        depth: Depth,
        ruling: &mut Ruling,
    ) -> Result<()> {
        let (mut written, mut unwritten) = (Vec::new(), Vec::new());
        for area in &areas.shared {
            let scan = self.scanner.scan(pair, area, Phase::Pre, Reach::FirstRealDifference)?;
            match scan.real.or(scan.unsure) {
                Some(part) => written.push((area, part)),
                None if is_unreadable(pair.launches, area) => {}
                None => unwritten.extend(scan.unwritten.map(|part| (area, part))),
            }
        }
        let only_unwritten = written.is_empty() && host.inputs.is_empty();
        if only_unwritten && let Some(doubt) = doubt(pair.launches, marks) {
            (ruling.verdict, ruling.reason) = (Verdict::NoReference, Some(format!("the results differ, but {doubt}")));
        } else if !only_unwritten || !unwritten.is_empty() {
            ruling.verdict = Verdict::InputsDiffer;
            let causes = if only_unwritten { unwritten } else { written };
            for (area, part) in causes.iter().filter(|_| depth == Depth::Origins) {
                ruling.inputs.push(self.follow(pair, area, part, only_unwritten)?);
            }
            if only_unwritten {
                let reason = "its inputs differ only in memory that nothing wrote; record both again with `--fill zero` \
                              to learn whether it reads that";
                ruling.reason = Some(reason.into());
            }
        }
        Ok(())
    }

    fn follow(&mut self, pair: &Pair, area: &Area, part: &Range<u64>, unwritten: bool) -> Result<DifferingInput> {
        let mut origin = |run: usize| {
            let (allocation, range) = pair.locate(area, run, part);
            self.origins[run].of(allocation, range, Moment::before(pair.launches[run].dispatch().id))
        };
        let origins = [origin(0)?, origin(1)?];
        let kernel = |run: usize| {
            let Run { trace, provenance, .. } = self.runs[run];
            let name = |id| Launch::kernel_name(trace, &provenance.recorded(id)?.dispatch);
            origins[run].writer.dispatch().map(name).transpose()
        };
        let at = area.starts[0] + part.start;
        let holder = pair.launches[0].arguments_in(area.regions[0]).find(|(argument, window)| {
            area.argument.is_none_or(|index| index == argument.index)
                && (window.span.offset..window.span.end()).contains(&at)
        });
        Ok(DifferingInput {
            arg: holder.map(|(argument, _)| argument.index),
            name: holder.and_then(|(argument, _)| argument.name()).map(str::to_owned),
            byte: at - holder.map_or(0, |(_, window)| window.span.offset),
            unwritten,
            from: origins[0],
            other_from: origins[1],
            kernels: [kernel(0)?, kernel(1)?],
        })
    }

    /// The verdict covers memory, so it names whatever else the kernel may have done.
    fn qualify_agreement(&self, launches: [&Launch; 2], host: &HostChanges, ruling: &mut Ruling) {
        let dispatch = launches[0].dispatch();
        if let Some(pipe) = launches[0].arguments.iter().find(|argument| argument.may_write_pipe()) {
            ruling.verdict = Verdict::NoReference;
            ruling.reason =
                Some(format!("its memory agrees, but the packets that it writes to {pipe} cannot be recorded"));
        } else if dispatch.arena.is_empty() {
            if !self.same_devices || host.all().next().is_some() {
                ruling.verdict = Verdict::NoReference;
            }
            ruling.reason = Some("it reaches no memory, so nothing was compared".into());
        } else if launches.iter().any(|launch| launch.dispatch().has_variables()) {
            ruling.reason = Some("its memory agrees; its program-scope variables were not compared".into());
        }
    }
}

/// Only a `write_only` image is: the flags of a buffer do not keep a kernel from reading it.
fn is_unreadable(launches: [&Launch; 2], area: &Area) -> bool {
    (0..2).all(|run| {
        let holders = launches[run].arguments_in(area.regions[run]);
        holders.map(|(argument, _)| argument.is_write_only_image()).reduce(|a, b| a && b).unwrap_or(false)
    })
}

/// The two pres and the two posts, which may be hashes, or the verdict for lacking some.
fn snapshots(launches: [&Launch; 2]) -> std::result::Result<[[&[Contents]; 2]; 2], Box<Ruling>> {
    if let [State::Rejected(a), State::Rejected(b)] = launches.map(|launch| &launch.recorded.state)
        && a == b
    {
        return Err(
            Ruling::because(Verdict::Identical, format!("both drivers rejected it with {}", ErrorCode(*a))).into()
        );
    }
    let snapshot = |run: usize, phase| {
        let recorded = &launches[run].recorded;
        let is_sound = matches!(recorded.state, State::Complete | State::HashesOnly | State::Unfinished);
        let is_input = phase == Phase::Pre && !matches!(recorded.state, State::Rejected(_));
        let snapshot = if is_input { &recorded.pre } else { &recorded.post };
        snapshot.as_deref().filter(|_| is_sound && (is_input || recorded.failure.is_none())).ok_or_else(|| {
            let (verdict, lacking) = match is_input {
                true => (Verdict::NoInputs, launches[run].inputs()),
                false => (Verdict::NoReference, launches[run].reference()),
            };
            let reason = lacking.err().unwrap_or_default();
            Box::new(Ruling::because(verdict, format!("in {}, {reason}", RUN_NAMES[run])))
        })
    };
    Ok([[snapshot(0, Phase::Pre)?, snapshot(1, Phase::Pre)?], [snapshot(0, Phase::Post)?, snapshot(1, Phase::Post)?]])
}

/// Why equal pres do not prove that the two started alike and ran undisturbed.
fn doubt(launches: [&Launch; 2], marks: [&Mark; 2]) -> Option<String> {
    if let Some(doubt) = launches.iter().find_map(|launch| launch.recorded.doubt) {
        return Some(doubt.to_string());
    }
    let mut links = launches.iter().flat_map(|launch| &launch.dispatch().hidden);
    let reason = links.find_map(|link| match link.state {
        HiddenState::Pipe(_) => Some("it uses a pipe, whose packets cannot be recorded"),
        HiddenState::Variables { .. } if link.previous.is_none() => None,
        HiddenState::Variables { reported: true, .. } => {
            Some("earlier dispatches set its program-scope variables, which cannot be recorded")
        }
        HiddenState::Variables { reported: false, .. } => (marks[0].hidden != marks[1].hidden)
            .then_some("its program may have program-scope variables, and did other work before it in each run"),
    });
    reason.map(str::to_owned)
}
