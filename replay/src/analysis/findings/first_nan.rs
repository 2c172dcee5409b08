//! The first dispatch that makes a NaN or an infinity, as opposed to passing one on.

use std::ops::Range;

use rustc_hash::FxHashSet;
use trace_format::model::{Arg, Span};
use trace_format::{Result, State, Trace};

use super::bytes::{self, View};
use super::floats::{self, Class};
use super::{Finding, Findings, Kind};
use crate::analysis::argument::{Argument, Window};
use crate::analysis::element::{ElementType, Scalar};
use crate::analysis::image;
use crate::analysis::launch::Launch;
use crate::analysis::provenance::{History, Written};
use crate::analysis::ranges::overlap;

/// Gives the type of a dispatch's argument, by index. It may have to ask a compiler.
pub type TypeOf<'a> = dyn FnMut(&Launch, usize) -> ElementType + 'a;

pub struct FirstNan {
    /// Those that no dispatch has been found to make.
    wanted: Vec<Class>,
    has_inherited: bool,
}

/// A value that a dispatch wrote.
struct Output<'a> {
    argument: &'a Argument,
    region: usize,
    element: ElementType,
    /// In the argument's contents, and in its allocation.
    packed: u64,
    offset: u64,
    bytes: Vec<u8>,
}

/// Lanes of a float argument that a dispatch may have changed.
struct Stretch<'a> {
    argument: &'a Argument,
    region: usize,
    element: ElementType,
    /// How many of the argument's bytes come before it.
    packed: u64,
    range: Range<u64>,
    pre: View,
    post: Vec<u8>,
}

/// What a dispatch's inputs have of a class.
enum Inputs<'a> {
    /// One that was put there, with where it lies in the allocation.
    Have(&'a Argument, Option<Range<u64>>),
    /// The marks of those in memory that nothing wrote.
    Unwritten(FxHashSet<u16>),
}

/// One dispatch under examination.
struct Search<'a, 'b, 'p, 't> {
    trace: &'a Trace,
    launch: &'a Launch,
    type_of: &'b mut TypeOf<'b>,
    history: &'b mut History<'p, 't>,
}

impl Default for FirstNan {
    fn default() -> Self {
        Self { wanted: vec![Class::Nan, Class::Infinity], has_inherited: false }
    }
}

impl FirstNan {
    pub fn launch(
        &mut self,
        trace: &Trace,
        launch: &Launch,
        type_of: &mut TypeOf,
        history: &mut History,
        findings: &mut Findings,
    ) -> Result<()> {
        if self.wanted.is_empty() || launch.recorded.state != State::Complete {
            return Ok(());
        }
        let mut search = Search { trace, launch, type_of, history };
        for class in search.classes_written(&self.wanted, findings)? {
            let inputs = search.inputs(class)?;
            let made = match &inputs {
                Inputs::Have(..) => None,
                Inputs::Unwritten(marks) => search.output(class, |mark| !marks.contains(&mark))?,
            };
            let carrier = made.as_ref().map(|made| search.carrier(&made.bytes)).transpose()?.flatten();
            if let Some(made) = made.filter(|_| carrier.is_none()) {
                let doubt = bytes::doubt(trace, launch, made.region)?.map(|doubt| doubt.to_string());
                let doubt = doubt.or_else(|| {
                    launch
                        .dispatch()
                        .has_hidden_inputs()
                        .then(|| "it may have come through a pipe or a program-scope variable".into())
                });
                let finding = match class {
                    Class::Nan => made.finding(Finding::error, Kind::FirstNan, "made the first NaN"),
                    Class::Infinity => made.finding(Finding::warning, Kind::FirstInfinity, "made the first infinity"),
                };
                findings.add("", finding.by(launch).doubted(doubt));
                self.wanted.retain(|&other| other != class);
            } else if class == Class::Nan
                && !self.has_inherited
                && let Some(output) = search.output(class, |_| true)?
            {
                self.has_inherited = true;
                let finding =
                    output.finding(Finding::warning, Kind::InheritedNan, "wrote a NaN that it may have been given");
                findings.add("", finding.by(launch).with([search.source(&inputs, carrier)?]));
            }
        }
        Ok(())
    }
}

impl<'a> Stretch<'a> {
    /// The first value of a class, with a wanted mark, that was not there before.
    fn first_new(&self, trace: &Trace, class: Class, is_wanted: impl Fn(u16) -> bool) -> Result<Option<Output<'a>>> {
        let Self { argument, region, element, packed, ref range, pre, ref post } = *self;
        let mut found = floats::find(post, packed, element, class).filter(|special| is_wanted(special.mark)).peekable();
        let pre = if found.peek().is_some() { pre.read(trace, range)? } else { return Ok(None) };
        let mut lanes = found.map(|special| special.at..special.at + element.scalar.size());
        Ok(lanes.find(|lane| pre[lane.clone()] != post[lane.clone()]).map(|lane| {
            let (packed, offset) = (packed + lane.start as u64, range.start + lane.start as u64);
            Output { argument, region, element, packed, offset, bytes: post[lane].to_vec() }
        }))
    }
}

impl Output<'_> {
    fn finding(&self, new: fn(Kind, String) -> Finding, kind: Kind, what: &str) -> Finding {
        let Self { argument, element, packed, .. } = self;
        let (index, within) = (packed / element.size() as u64, packed % element.size() as u64);
        let lane = (element.lanes > 1).then(|| within / element.scalar.size() as u64);
        let place = match argument.image() {
            Some(picture) => format!("pixel {:?}", image::coordinates(picture, index)),
            None => format!("element {index}"),
        };
        let in_lane = lane.map(|lane| format!(", lane {lane}")).unwrap_or_default();
        let finding = new(kind, format!("{what}: {argument}, {element} {place}{in_lane}")).of(argument);
        Finding { index: Some(index), lane, offset: Some(self.offset), ..finding }
    }
}

/// An argument's rows in its allocation, each with how many of its bytes come before.
fn rows(launch: &Launch, argument: &Argument) -> impl Iterator<Item = (u64, Range<u64>)> + use<> {
    let own = bytes::own_bytes(launch, argument);
    let spans = argument.window.map(|window| Span { offset: own.start, ..window.span });
    spans.into_iter().flat_map(move |span| {
        let own = own.clone();
        span.rows().zip(0..).map(move |(row, number)| (number * span.extent[0], overlap(&row, &own)))
    })
}

impl<'a> Search<'a, '_, '_, '_> {
    /// Visits stretches until one gives an answer. Bytes that it can write as another type too are left out.
    fn changes<T>(
        &mut self,
        mut untyped: impl FnMut(&Argument),
        mut visit: impl FnMut(Stretch<'a>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let launch = self.launch;
        let is_writable = |argument: &&Argument| argument.read_only_by().is_none();
        for argument in launch.arguments.iter().filter(is_writable) {
            let Some(Window { region, .. }) = argument.window else { continue };
            let Some([pre, post]) =
                View::around(launch, region).filter(|[pre, post]| pre.contents.hash != post.contents.hash)
            else {
                continue;
            };
            let element = (self.type_of)(launch, argument.index);
            if element.scalar == Scalar::Byte {
                untyped(argument);
            }
            if !floats::is_float(element) {
                continue;
            }
            let others = bytes::neighbours(launch, argument).filter(is_writable);
            let others = others.filter(|other| (self.type_of)(launch, other.index).scalar != element.scalar);
            let others: Vec<_> = others.map(|other| bytes::own_bytes(launch, other)).collect();
            let size = element.scalar.size() as u64;
            for (before, row) in rows(launch, argument) {
                for own in bytes::without(&row, others.iter().cloned()) {
                    for (part, _) in post.suspects(self.trace, &pre, &own)? {
                        let start = (part.start - row.start) / size * size;
                        let range =
                            row.start + start..row.end.min(row.start + (part.end - row.start).next_multiple_of(size));
                        let (packed, post) = (before + start, post.read(self.trace, &range)?);
                        if let Some(found) = visit(Stretch { argument, region, element, packed, range, pre, post })? {
                            return Ok(Some(found));
                        }
                    }
                }
            }
        }
        Ok(None)
    }

    /// The one pass over its results that most dispatches need.
    fn classes_written(&mut self, wanted: &[Class], findings: &mut Findings) -> Result<Vec<Class>> {
        let (trace, launch, mut written) = (self.trace, self.launch, Vec::new());
        let untyped = |argument: &Argument| super::unchecked::untyped(launch, argument, findings);
        self.changes(untyped, |stretch| {
            for &class in wanted {
                if !written.contains(&class) && stretch.first_new(trace, class, |_| true)?.is_some() {
                    written.push(class);
                }
            }
            Ok((written.len() == wanted.len()).then_some(()))
        })?;
        Ok(written)
    }

    /// The first value of a class that it wrote, among those whose marks are wanted.
    fn output(&mut self, class: Class, is_wanted: impl Fn(u16) -> bool) -> Result<Option<Output<'a>>> {
        let trace = self.trace;
        self.changes(|_| (), |stretch| stretch.first_new(trace, class, &is_wanted))
    }

    /// The memory that it can read, with the pre of each.
    fn readable(&self) -> impl Iterator<Item = (&'a Argument, View)> + use<'a> {
        let launch = self.launch;
        let readable = launch.arguments.iter().filter(|argument| !argument.is_write_only());
        readable.filter_map(|argument| Some((argument, View::around(launch, argument.window?.region)?[0])))
    }

    fn inputs(&mut self, class: Class) -> Result<Inputs<'a>> {
        let (launch, mut marks) = (self.launch, FxHashSet::default());
        for argument in &launch.arguments {
            if let Arg::Value(value) = &argument.arg
                && floats::find(value, 0, (self.type_of)(launch, argument.index), class).next().is_some()
            {
                return Ok(Inputs::Have(argument, None));
            }
        }
        for (argument, pre) in self.readable() {
            let (element, Some(at)) = ((self.type_of)(launch, argument.index), argument.location) else { continue };
            for (before, row) in rows(launch, argument).filter(|_| floats::is_float(element)) {
                for piece in bytes::pieces(row.clone()) {
                    let values = pre.read(self.trace, &piece)?;
                    let mut found = floats::find(&values, before + piece.start - row.start, element, class).peekable();
                    if found.peek().is_none() {
                        continue;
                    }
                    let states = self.history.written(at.allocation, piece.clone(), launch.dispatch().id)?;
                    for special in found {
                        let lane = special.at..special.at + element.scalar.size();
                        if states
                            .as_ref()
                            .is_none_or(|states| states[lane.clone()].iter().any(|&state| state != Written::No))
                        {
                            return Ok(Inputs::Have(
                                argument,
                                Some(piece.start + lane.start as u64..piece.start + lane.end as u64),
                            ));
                        }
                        marks.insert(special.mark);
                    }
                }
            }
        }
        Ok(Inputs::Unwritten(marks))
    }

    /// An input of another type, or of none, that has these very bytes: kernels move floats as bytes, and integers as floats.
    fn carrier(&mut self, value: &[u8]) -> Result<Option<String>> {
        let launch = self.launch;
        let has = |bytes: &[u8]| bytes.chunks_exact(value.len()).any(|lane| lane == value);
        let by_value = |argument: &&Argument| matches!(&argument.arg, Arg::Value(bytes) if has(bytes));
        if let Some(argument) = launch
            .arguments
            .iter()
            .filter(by_value)
            .find(|argument| !floats::is_float((self.type_of)(launch, argument.index)))
        {
            return Ok(Some(argument.to_string()));
        }
        for (argument, pre) in self.readable() {
            let element = (self.type_of)(launch, argument.index);
            // Two bytes occur by chance in any integers.
            let may_carry = !floats::is_float(element)
                && (value.len() > 2 || element.scalar.size() == 2 || element.scalar == Scalar::Byte);
            for piece in rows(launch, argument).filter(|_| may_carry).flat_map(|(_, row)| bytes::pieces(row)) {
                if has(&pre.read(self.trace, &piece)?) {
                    return Ok(Some(argument.to_string()));
                }
            }
        }
        let dispatch = launch.dispatch();
        for (position, region) in dispatch.arena.iter().enumerate() {
            let views =
                View::around(launch, position).filter(|_| dispatch.exec_info.indirect.contains(&region.allocation));
            let Some([pre, _]) = views else { continue };
            for piece in bytes::pieces(region.range()) {
                if has(&pre.read(self.trace, &piece)?) {
                    return Ok(Some(format!("memory {}", region.allocation)));
                }
            }
        }
        Ok(None)
    }

    /// Where an inherited NaN may have come from.
    fn source(&mut self, inputs: &Inputs, carrier: Option<String>) -> Result<String> {
        Ok(match (inputs, carrier) {
            (Inputs::Have(argument, lane), _) => match lane.clone().zip(argument.location) {
                Some((lane, at)) => {
                    let origin = self.history.origin(at.allocation, lane.clone(), self.launch.dispatch().id)?;
                    let origin = origin.describe(origin.writer.kernel(self.trace)?.as_deref());
                    format!("{argument} already had a NaN at byte {}, from {origin}", lane.start - at.offset)
                }
                None => format!("{argument} is a NaN"),
            },
            (Inputs::Unwritten(_), Some(carrier)) => {
                format!("{carrier}, which is not declared as floats, has the same bits")
            }
            (Inputs::Unwritten(_), None) => {
                "its inputs have such NaNs only where nothing wrote, so it may read uninitialised memory".into()
            }
        })
    }
}
