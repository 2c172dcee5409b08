//! What the host program did differently for the two dispatches of a pair.

use trace_format::model::{Arg, NdRange, Sampler, Sizes};
use trace_format::{Result, Trace};

use super::addresses::Addresses;
use super::areas::Areas;
use crate::analysis::argument::Argument;
use crate::analysis::element::{ElementType, Scalar};
use crate::analysis::image;
use crate::analysis::launch::Launch;
use crate::analysis::sizes::Crossed;

#[derive(Clone, Debug, Default)]
pub struct HostChanges {
    /// What gives a kernel other work: its range, its by-value arguments and the sizes of its memory.
    pub inputs: Vec<String>,
    /// How the same work was set up: code, options and local sizes.
    pub setup: Vec<String>,
}

impl HostChanges {
    /// All but the code, which is the same for every pair of two functions.
    pub fn of(
        traces: [&Trace; 2],
        launches: [&Launch; 2],
        areas: &Areas,
        addresses: Option<&Addresses>,
        type_of: &mut impl FnMut(usize) -> ElementType,
    ) -> Result<Self> {
        let mut changes = Self::default();
        let ranges = launches.map(|launch| &launch.dispatch().range);
        let offsets = ranges.map(NdRange::nonzero_offset);
        changes.inputs.extend(sizes("global size", ranges.map(|range| range.global.as_ref())));
        changes.inputs.extend(sizes("global offset", offsets));
        changes.setup.extend(sizes("local size", ranges.map(|range| range.local.as_ref())));
        let [a, b] = launches;
        if a.arguments.len() != b.arguments.len() {
            changes.inputs.push(contrast("the number of arguments", launches.map(|launch| launch.arguments.len())));
        }
        for (x, y) in a.arguments.iter().zip(&b.arguments) {
            if let (Arg::Local(first), Arg::Local(second)) = (&x.arg, &y.arg) {
                changes.setup.extend((first != second).then(|| contrast(x, [first, second].map(bytes))));
            } else if let Some(texts) = unlike(traces, [x, y], addresses, type_of)? {
                changes.inputs.push(contrast(x, texts));
            } else if let (Some(first), Some(second)) = (x.window, y.window) {
                let [first, second] = [(a, first), (b, second)]
                    .map(|(launch, window)| launch.arguments_in(window.region).map(|(argument, _)| argument.index));
                if !first.eq(second) {
                    changes.inputs.push(format!("{x} shares its memory with other arguments in A than in B"));
                }
            }
        }
        if changes.inputs.is_empty() && !areas.lone.is_empty() {
            changes.inputs.push("it can reach other memory in A than in B".into());
        }
        Ok(changes)
    }

    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain(&self.setup)
    }
}

/// How to describe two arguments, if they differ in more than their memory's contents.
fn unlike(
    traces: [&Trace; 2],
    arguments: [&Argument; 2],
    addresses: Option<&Addresses>,
    type_of: &mut impl FnMut(usize) -> ElementType,
) -> Result<Option<[String; 2]>> {
    let [x, y] = arguments;
    let texts = match (&x.arg, &y.arg) {
        (Arg::Value(a), Arg::Value(b)) => {
            let addresses = addresses.filter(|_| a != b);
            let pointers = addresses.map(|known| known.pointers(known.candidates(a), [a, b])).unwrap_or_default();
            let agrees = |at: usize| a[at] == b[at] || pointers.cover(at);
            let is_padding = |at: usize| type_of(x.index).is_padding(at as u64);
            if a.len() == b.len() && (0..a.len()).filter(|&at| !agrees(at)).all(is_padding) {
                return Ok(None);
            }
            let of_b = Some(y.element_type()).filter(|element| element.scalar != Scalar::Byte);
            let of_a = type_of(x.index);
            [(of_a, a), (of_b.unwrap_or(of_a), b)].map(|(element, bytes)| {
                let is_typed = element.scalar != Scalar::Byte && element.size() == bytes.len();
                if is_typed { element.format(bytes) } else { format!("bytes {}", hex::encode(bytes)) }
            })
        }
        (&Arg::Sampler(a), &Arg::Sampler(b)) => {
            [traces[0].get::<Sampler>(a)?, traces[1].get(b)?].map(|sampler| image::describe_sampler(&sampler))
        }
        _ if x.image() != y.image() => {
            arguments.map(|argument| argument.image().map_or(argument.kind().into(), image::describe))
        }
        _ if x.size() != y.size() || x.size().is_none() && x.kind() != y.kind() => {
            arguments.map(|argument| argument.size().as_ref().map_or(argument.kind().into(), bytes))
        }
        _ => return Ok(None),
    };
    // Such as two vectors of three that differ in their fourth lanes.
    Ok((texts[0] != texts[1]).then_some(texts))
}

fn bytes(count: &u64) -> String {
    format!("{count} bytes")
}

fn sizes(what: &str, sizes: [Option<&Sizes>; 2]) -> Option<String> {
    let text = |sizes: Option<&Sizes>| sizes.map_or("not given".into(), |sizes| Crossed(sizes).to_string());
    (sizes[0] != sizes[1]).then(|| contrast(what, sizes.map(text)))
}

fn contrast(what: impl std::fmt::Display, [a, b]: [impl std::fmt::Display; 2]) -> String {
    format!("{what} is {a} in A, {b} in B")
}
