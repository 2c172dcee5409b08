//! A recorded dispatch with the objects that it refers to looked up.

use std::sync::Arc;

use opencl_sys::{CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM};
use trace_format::model::{Arg, Device, Dispatch, Function, Id, Memory, Phase};
use trace_format::opencl::ErrorCode;
use trace_format::{Contents, Error, Recorded, State, Trace};

use super::argument::{Argument, Window};
use super::{damaged, sizes};

const UNKNOWN_KERNEL: &str = "(unknown)";

pub struct Launch {
    pub recorded: Recorded,
    /// `None` where the kernel or the queue was no valid object.
    pub function: Option<Arc<Function>>,
    pub device: Option<Id<Device>>,
    pub arguments: Vec<Argument>,
    /// The allocation of each region of the arena.
    pub allocations: Vec<Arc<Memory>>,
}

impl Launch {
    pub fn new(trace: &Trace, dispatch: Dispatch) -> Result<Self, Error> {
        Self::of(trace, trace.recorded(dispatch)?)
    }

    pub fn of(trace: &Trace, recorded: Recorded) -> Result<Self, Error> {
        let dispatch = &recorded.dispatch;
        let function = dispatch.target.map(|target| trace.get(target.function)).transpose()?;
        let arguments = (0..dispatch.args.len()).map(|index| Argument::new(trace, dispatch, function.clone(), index));
        let allocations: Vec<_> =
            dispatch.arena.iter().map(|region| trace.get(region.allocation)).collect::<Result<_, _>>()?;
        for (region, memory) in dispatch.arena.iter().zip(&allocations) {
            if region.offset.checked_add(region.len).is_none_or(|end| end > memory.size) {
                return Err(damaged(format!("the arena of dispatch {} lies outside its memory", dispatch.id)));
            }
        }
        Ok(Self {
            device: Self::device_of(trace, dispatch)?,
            arguments: arguments.collect::<Result<_, _>>()?,
            allocations,
            function,
            recorded,
        })
    }

    pub fn kernel_name(trace: &Trace, dispatch: &Dispatch) -> Result<String, Error> {
        dispatch.target.map_or(Ok(UNKNOWN_KERNEL.into()), |target| Ok(trace.get(target.function)?.name.clone()))
    }

    pub fn device_of(trace: &Trace, dispatch: &Dispatch) -> Result<Option<Id<Device>>, Error> {
        dispatch.target.map(|target| Ok(trace.get(target.queue)?.device)).transpose()
    }

    pub fn dispatch(&self) -> &Dispatch {
        &self.recorded.dispatch
    }

    pub fn kernel(&self) -> &str {
        self.function.as_ref().map_or(UNKNOWN_KERNEL, |function| &function.name)
    }

    /// As messages name it.
    pub fn title(&self) -> String {
        format!("dispatch {} ({})", self.dispatch().id, self.kernel())
    }

    /// Whether the recorded driver refused it.
    pub fn is_rejected(&self) -> bool {
        matches!(self.recorded.state, State::Rejected(_))
    }

    /// Whether the recorded device let kernels follow any host pointer.
    pub fn had_system_svm(&self, trace: &Trace) -> Result<bool, Error> {
        let Some(device) = self.device else { return Ok(false) };
        let capabilities = trace.get(device)?.properties.number(CL_DEVICE_SVM_CAPABILITIES).unwrap_or(0);
        Ok(capabilities & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0)
    }

    /// The arguments whose contents lie in a region of the arena.
    pub fn arguments_in(&self, region: usize) -> impl Iterator<Item = (&Argument, Window)> {
        let windows = self.arguments.iter().filter_map(|argument| Some((argument, argument.window?)));
        windows.filter(move |(_, window)| window.region == region)
    }

    /// What a region is to the user.
    pub fn holder(&self, region: usize) -> String {
        match self.arguments_in(region).next() {
            Some((argument, _)) => argument.to_string(),
            None => format!("memory {}", self.dispatch().arena[region].allocation),
        }
    }

    pub fn work_items(&self) -> u64 {
        sizes::items(self.dispatch().range.global.as_deref().unwrap_or_default())
    }

    /// The bytes of each region, or why the trace lacks them and how to record them.
    pub fn snapshot(&self, phase: Phase) -> Result<&[Contents], String> {
        let Recorded { dispatch, state, pre, post, failure, .. } = &self.recorded;
        let id = dispatch.id;
        match (if phase == Phase::Pre { pre } else { post }, state) {
            (_, State::NotCaptured(reason)) => Err(format!("it was not captured: {reason}")),
            (_, State::NotSelected) => {
                Err(format!("it was not selected for recording; record again with `--kernel {id}`"))
            }
            (Some(regions), _) if regions.iter().all(Contents::is_stored) => Ok(regions),
            (Some(_), _) | (None, State::HashesOnly) => {
                Err(format!("only hashes of its memory were kept; record again with `--contents full --kernel {id}`"))
            }
            (None, State::Rejected(error)) => {
                Err(format!("the recorded driver rejected it with {}", ErrorCode(*error)))
            }
            (None, State::NotStarted) => Err("it had not started when the recording ended".into()),
            (None, State::Complete | State::Unfinished) => Err(match failure {
                Some(status) => format!("it failed with {} when it was recorded", ErrorCode(*status)),
                None => "it had not finished when the recording ended".into(),
            }),
        }
    }

    /// What a replay starts from, or why there can be none.
    pub fn inputs(&self) -> Result<&[Contents], String> {
        let pre = match self.recorded.state {
            State::Rejected(_) if self.dispatch().arena.is_empty() && self.function.is_some() => &[],
            _ => self.snapshot(Phase::Pre)?,
        };
        for argument in &self.arguments {
            let problem = match argument.arg {
                Arg::SystemSvm { .. } => "is a system SVM pointer of unknown extent",
                Arg::Dangling => "is a handle that was released, or never valid",
                _ if argument.memory.is_some()
                    && !matches!(argument.arg, Arg::Pipe(_))
                    && argument.window.is_none() =>
                {
                    "lies outside the recorded memory"
                }
                _ => continue,
            };
            return Err(format!("{argument} {problem}"));
        }
        Ok(pre)
    }

    /// What a replay is compared with, or why there is nothing.
    pub fn reference(&self) -> Result<&[Contents], String> {
        match (&self.recorded.state, self.recorded.failure) {
            (State::Rejected(error), _) => Err(format!("the recorded driver rejected it with {}", ErrorCode(*error))),
            (_, Some(status)) => Err(format!("it failed with {} when it was recorded", ErrorCode(status))),
            (_, None) => self.snapshot(Phase::Post),
        }
    }
}
