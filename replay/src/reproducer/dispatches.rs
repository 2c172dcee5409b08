//! One dispatch as statements: its memory, its launch and the check of its results.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use opencl_sys::*;
use trace_format::model::{MemoryKind, NdRange, Sizes};

use super::order::Turn;
use super::{Name, Planner, Statement, Values};
use crate::analysis::argument::{Argument, Window, stated_access};
use crate::analysis::compare::Reading;
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;
use crate::analysis::padding::Padding;
use crate::analysis::verdict::Verdict;
use crate::analysis::{damaged, pointers};

impl Planner<'_> {
    pub(super) fn dispatch(&mut self, turn: &Turn) -> Result<()> {
        let (launch, dispatch) = (&turn.launch, turn.launch.dispatch());
        let pre = launch.inputs().map_err(anyhow::Error::msg)?;
        let function = launch.function.as_ref().context("its kernel or queue was not valid")?;
        let program = self.program(function.recipe, launch.device)?;

        let purpose = if turn.is_chosen { "" } else { ", which runs only for the state that it leaves" };
        self.say(Statement::Heading(format!("The inputs of {}{purpose}", launch.title())));
        let memories: Vec<_> = (0..dispatch.arena.len()).map(|region| self.allocation(launch, region)).try_collect()?;
        let shared = (dispatch.arena.iter().zip(&launch.allocations).zip(&memories))
            .filter(|((_, memory), _)| pointers::addresses(memory).is_some())
            .map(|((region, _), name)| (region.allocation, name.clone()))
            .collect_vec();
        if std::mem::replace(&mut self.is_relocating, !shared.is_empty()) || self.is_relocating {
            self.say(Statement::Relocate(shared.iter().map(|(_, name)| name.clone()).collect()));
        }
        for (position, (region, contents)) in dispatch.arena.iter().zip(pre).enumerate() {
            let file = self.data(file_name(launch, &memories, position, "pre"), contents);
            self.say(Statement::Upload { memory: memories[position].clone(), offset: region.offset, file });
        }
        if let Some(queue) = dispatch.exec_info.default_device_queue {
            self.device_queue(queue, CL_QUEUE_ON_DEVICE_DEFAULT)?;
        }
        let bindings: Vec<_> =
            launch.arguments.iter().map(|argument| self.bind(launch, argument, &memories)).try_collect()?;

        self.say(Statement::Heading("The launch".into()));
        let kernel = self.name("kernel");
        self.say(Statement::Kernel { name: kernel.clone(), program, function: function.name.clone() });
        for (argument, binding) in launch.arguments.iter().zip(bindings) {
            let declaration = super::arguments::declaration(argument);
            self.say(Statement::Argument { kernel: kernel.clone(), index: argument.index, binding, declaration });
        }
        let declared = shared.into_iter().filter(|(id, _)| dispatch.exec_info.indirect.contains(id));
        let allocations = declared.map(|(_, name)| name).collect_vec();
        if !allocations.is_empty() {
            self.say(Statement::Indirect { kernel: kernel.clone(), allocations });
        }
        let caveat = self.caveats.find(launch, &Verdict::Differs.into())?;
        let unrecorded = caveat.filter(|caveat| caveat.verdict == Verdict::NoInputs).map(|caveat| caveat.reason);
        let mut title = launch.title();
        // Said before the launch, or a crash would pass for the driver's.
        if let Some(reason) = &unrecorded {
            self.note(&format!("{title} may fail for lack of inputs: {reason}"));
            title += &format!(", which may fail for lack of inputs: {reason}");
        }
        self.say(Statement::Launch { kernel, title, range: range(&dispatch.range)? });
        if turn.is_chosen { self.check(turn, &memories, unrecorded) } else { Ok(()) }
    }

    /// The variable of a region's allocation, named after an argument that reaches it.
    fn allocation(&mut self, launch: &Launch, region: usize) -> Result<Name> {
        let (id, memory) = (launch.dispatch().arena[region].allocation, &launch.allocations[region]);
        self.once(id.erased(), |this| {
            let own = launch.arguments_in(region).filter(|(argument, _)| argument.memory.as_ref() == Some(memory));
            let name = this.name(own.filter_map(|(argument, _)| argument.name()).next().unwrap_or("memory"));
            let flags = stated_access(memory.flags);
            let (size, variable) = (memory.size, name.clone());
            this.say(match memory.kind {
                MemoryKind::Buffer => {
                    let first_origin = this.first_origins.get(&id).copied().unwrap_or(0);
                    Statement::Buffer { name, flags, size, first_origin }
                }
                MemoryKind::Image(image) => Statement::Image { name, flags, image, row_pitch: 0, over: None },
                MemoryKind::Svm { address } => {
                    let grain = memory.flags & (CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS);
                    Statement::Svm { name, flags: flags | grain, size, address }
                }
                MemoryKind::Usm { address, kind } => Statement::Usm { name, kind, size, address },
                MemoryKind::Pipe { .. } => return Err(damaged("an arena holds a pipe").into()),
            });
            Ok(variable)
        })
    }

    /// `unrecorded` says what it reaches that the trace lacks.
    fn check(&mut self, turn: &Turn, memories: &[Name], unrecorded: Option<String>) -> Result<()> {
        let (launch, dispatch) = (&turn.launch, turn.launch.dispatch());
        self.say(Statement::Heading("The results".into()));
        let post = match launch.reference() {
            Ok([]) => {
                self.say(Statement::NoVerdict("it reaches no memory".into()));
                return Ok(());
            }
            Ok(post) => post,
            Err(reason) => {
                self.note(&format!("{} has no results to compare with: {reason}", launch.title()));
                self.say(Statement::NoVerdict(reason));
                return Ok(());
            }
        };
        for (position, (region, contents)) in dispatch.arena.iter().zip(post).enumerate() {
            let file = self.data(file_name(launch, memories, position, "post"), contents);
            let arguments = launch
                .arguments_in(position)
                .map(|(argument, window)| values(argument, window, self.types.of_argument(launch, argument.index)));
            let (memory, arguments) = (memories[position].clone(), arguments.collect());
            self.say(Statement::Compare { memory, offset: region.offset, file, arguments });
        }
        let pipe = launch.arguments.iter().find(|argument| argument.may_write_pipe());
        let unseen = (pipe.map(|pipe| format!("the packets that it writes to {pipe} were not compared")))
            .or(dispatch.has_variables().then(|| "its program-scope variables were not compared".into()));
        let doubt = unrecorded.or(turn.doubt.map(Into::into)).or(launch.recorded.doubt.map(|doubt| doubt.to_string()));
        self.say(Statement::Verdict { unseen, doubt });
        Ok(())
    }
}

fn file_name(launch: &Launch, memories: &[Name], region: usize, phase: &str) -> String {
    let (id, memory) = (launch.dispatch().id, &memories[region]);
    match launch.dispatch().arena[region].offset {
        _ if memories.iter().filter(|other| *other == memory).count() == 1 => format!("data/{id}-{memory}.{phase}.bin"),
        offset => format!("data/{id}-{memory}-{offset}.{phase}.bin"),
    }
}

/// A rejected launch may have any number of dimensions.
fn range(recorded: &NdRange) -> Result<NdRange> {
    let NdRange { dimensions, offset, global, local } = recorded;
    let fits = |sizes: &Sizes| sizes.len() == *dimensions as usize;
    if !(1..=3).contains(dimensions) || ![offset, global, local].into_iter().flatten().all(fits) {
        bail!("its range has {dimensions} dimensions");
    }
    Ok(recorded.clone())
}

fn values(argument: &Argument, window: Window, element: ElementType) -> Values {
    let ([size, height, depth], pitches) = (window.span.extent, window.span.pitches);
    let mask = Reading::of(argument, ElementType { padding: None, ..element }).mask().unwrap_or_default();
    let unused_bits = mask.iter().take(element.scalar.size()).rfold(0, |bits, byte| bits << 8 | u64::from(!byte));
    let rows = height.saturating_mul(depth);
    let fields = [
        ("offset", window.span.offset, 0),
        ("lanes", element.lanes.into(), 1),
        ("padding", (element.stored_lanes - element.lanes).into(), 0),
        ("rows", rows, 1),
        ("row_pitch", if rows > 1 { pitches[0] } else { 0 }, 0),
        ("unused_bits", unused_bits, 0),
        ("struct_size", element.padding.map_or(0, Padding::period), 0),
        ("structs_end", element.padding.map_or(0, Padding::reach), 0),
    ];
    let given = fields.into_iter().filter(|(_, value, default)| value != default).map(|(name, value, _)| (name, value));
    Values {
        label: argument.name().map_or_else(|| argument.to_string(), Into::into),
        scalar: element.scalar,
        layout: [("size", size)].into_iter().chain(given).collect(),
        gaps: element.padding.map_or(&[], Padding::gaps),
    }
}
