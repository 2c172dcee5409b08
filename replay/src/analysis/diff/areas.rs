//! Which memory of one dispatch stands for which of its partner's.

use itertools::Itertools;
use opencl_sys::*;
use trace_format::model::{Image, Span};

use crate::analysis::argument::{Argument, Window};
use crate::analysis::launch::Launch;

/// Bytes that both arenas have. Arrays are by run.
#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub regions: [usize; 2],
    pub starts: [u64; 2],
    pub len: u64,
    /// The argument that it is, where the two regions are laid out differently; otherwise it is all of them.
    pub argument: Option<usize>,
}

#[derive(Default)]
pub struct Areas {
    pub shared: Vec<Area>,
    /// What has no counterpart, with its run.
    pub lone: Vec<(usize, Window)>,
}

impl Areas {
    pub fn of(launches: [&Launch; 2]) -> Self {
        let mut areas = Self::default();
        let [a, b] = launches;
        for index in 0..a.arguments.len().max(b.arguments.len()) {
            let windows = launches.map(|launch| launch.arguments.get(index).and_then(|argument| argument.window));
            match windows {
                [Some(x), Some(y)] if layout(&a.arguments[index]) == layout(&b.arguments[index]) => {
                    areas.add_argument(launches, index, [x, y]);
                }
                _ => areas.lone.extend((0..2).filter_map(|run| Some((run, windows[run]?)))),
            }
        }
        // Memory that is reached through stored pointers.
        let [x, y] = launches.map(|launch| {
            let regions = launch.dispatch().arena.iter().enumerate();
            regions.filter(move |&(position, _)| launch.arguments_in(position).next().is_none())
        });
        for pair in x.zip_longest(y) {
            match <[_; 2]>::from(pair.left_and_right()) {
                [Some((x, first)), Some((y, second))] if first.len == second.len => {
                    areas.shared.push(Area { regions: [x, y], starts: [0; 2], len: first.len, argument: None });
                }
                regions => areas.lone.extend((0..2).filter_map(|run| {
                    regions[run].map(|(region, whole)| (run, Window { region, span: Span::linear(0, whole.len) }))
                })),
            }
        }
        areas
    }

    fn add_argument(&mut self, launches: [&Launch; 2], index: usize, windows: [Window; 2]) {
        let regions = windows.map(|window| window.region);
        let lens = [0, 1].map(|run| launches[run].dispatch().arena[regions[run]].len);
        let [x, y] = [0, 1].map(|run| {
            launches[run]
                .arguments_in(regions[run])
                .map(|(argument, window)| (argument.index, window.span, layout(argument)))
        });
        if lens[0] == lens[1] && x.eq(y) {
            if self.shared.iter().all(|area| area.regions != regions) {
                self.shared.push(Area { regions, starts: [0; 2], len: lens[0], argument: None });
            }
            return;
        }
        let len = windows.iter().map(|window| window.span.end() - window.span.offset).min().unwrap_or(0);
        self.shared.push(Area {
            regions,
            starts: windows.map(|window| window.span.offset),
            len,
            argument: Some(index),
        });
        for (run, Window { region, span }) in windows.into_iter().enumerate() {
            if let rest @ 1.. = span.end() - span.offset - len {
                self.lone.push((run, Window { region, span: Span::linear(span.offset + len, rest) }));
            }
        }
    }
}

fn layout(argument: &Argument) -> Option<Image> {
    argument.image().copied()
}

/// Whether the kernel declares that it only reads a region. That is a claim, for the caller to check.
pub fn is_declared_input(launch: &Launch, region: usize) -> bool {
    let only_reads = |argument: &Argument| {
        argument.parameter().is_some_and(|parameter| {
            parameter.type_qualifiers & u64::from(CL_KERNEL_ARG_TYPE_CONST) != 0
                || parameter.address_qualifier == CL_KERNEL_ARG_ADDRESS_CONSTANT
                || parameter.access_qualifier == CL_KERNEL_ARG_ACCESS_READ_ONLY
        })
    };
    launch.arguments_in(region).map(|(argument, _)| only_reads(argument)).all_equal_value() == Ok(true)
}
