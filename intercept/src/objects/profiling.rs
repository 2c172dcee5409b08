//! Switches profiling on in the app's queues, and answers its queries as if that had not happened.

use std::time::Duration;

use opencl_sys::*;

use super::device::Device;
use super::{Context, queue};
use crate::abi::Call;
use crate::abi::types::{ClContext, ClDevice, ClQueue, Properties, Reply, Status};
use crate::driver::{Commands, Idle, Owned};
use crate::recorder::Recorder;

const PROBE_PATIENCE: Duration = Duration::from_secs(1);

/// What the app asked for, of a queue that has profiling only for the layer's sake.
pub struct Concealed {
    /// As `CL_QUEUE_PROPERTIES_ARRAY` gives it, if the queue was made from a list.
    list: Option<Vec<u64>>,
}

fn needs_switch(flags: u64) -> bool {
    flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) == 0
}

/// `profiled` is the queue that the driver made with profiling added, if it was asked and would.
fn track(
    recorder: &Recorder,
    call: &Call<ClQueue>,
    (context, device): (ClContext, ClDevice),
    profiled: Option<ClQueue>,
    concealed: Concealed,
) -> ClQueue {
    if let Some(made) = profiled.filter(|made| made.0 != 0) {
        if queue::created(recorder, call.forwarded(made), context, device, Some(concealed)).is_some() {
            return made;
        }
        // Nothing would hide its profiling.
        drop(Owned::adopt(call.next, made));
    }
    call.create(|made| queue::created(recorder, made, context, device, None))
}

pub fn create_with_flags(
    recorder: &Recorder,
    call: &Call<ClQueue>,
    (context, device): (ClContext, ClDevice),
    flags: u64,
    create: impl FnOnce(u64) -> ClQueue,
) -> ClQueue {
    let is_known = recorder.objects.contexts.get(context).is_some();
    let profiled = (is_known && needs_switch(flags)).then(|| create(flags | CL_QUEUE_PROFILING_ENABLE));
    track(recorder, call, (context, device), profiled, Concealed { list: None })
}

/// `list` lacks its final zero, and is `None` for a null pointer.
pub fn create_with_list(
    recorder: &Recorder,
    call: &Call<ClQueue>,
    (context, device): (ClContext, ClDevice),
    list: Option<&[u64]>,
    create: impl FnOnce(Properties) -> ClQueue,
) -> ClQueue {
    let mut pairs = list.unwrap_or_default().as_chunks::<2>().0.to_vec();
    let position = pairs.iter().position(|[name, _]| *name == u64::from(CL_QUEUE_PROPERTIES)).unwrap_or_else(|| {
        pairs.push([CL_QUEUE_PROPERTIES.into(), 0]);
        pairs.len() - 1
    });
    let is_known = recorder.objects.contexts.get(context).is_some();
    let profiled = (is_known && needs_switch(pairs[position][1])).then(|| {
        pairs[position][1] |= CL_QUEUE_PROFILING_ENABLE;
        create([pairs.as_flattened(), &[0]].concat().as_ptr())
    });
    let list = Some(list.map(|list| [list, &[0]].concat()).unwrap_or_default());
    track(recorder, call, (context, device), profiled, Concealed { list })
}

/// # Safety
/// `reply` is the app's.
pub unsafe fn queue_info(recorder: &Recorder, call: &Call<Status>, handle: ClQueue, name: u32, reply: Reply) -> Status {
    let shows = matches!(name, CL_QUEUE_PROPERTIES | CL_QUEUE_PROPERTIES_ARRAY);
    let answer = shows.then(|| recorder.objects.queues.get(handle)).flatten().and_then(|queue| {
        let concealed = queue.concealed.as_ref()?;
        let real = call.next.queue_info(handle, name).list::<u64>().ok()?;
        match (name, &real[..]) {
            (CL_QUEUE_PROPERTIES, [flags]) => Some(vec![flags & !CL_QUEUE_PROFILING_ENABLE]),
            (_, []) => None,
            // Some drivers give the zero of an empty list back, and NVIDIA's does not.
            _ if concealed.list.as_deref() == Some(&[0]) => {
                let twin = call.next.new_queue_from_empty_list(queue.context.handle, queue.device.handle);
                let answer = twin.and_then(|twin| call.next.queue_info(twin.handle, name).list());
                Some(answer.unwrap_or(vec![0]))
            }
            _ => concealed.list.clone().or_else(|| Some(without_profiling(real))),
        }
    });
    // SAFETY: by the contract above.
    answer.map_or_else(|| call.forward(), |answer| unsafe { reply.give(bytemuck::cast_slice(&answer)) })
}

/// Some drivers make up a list for a queue that was made from flags.
fn without_profiling(mut list: Vec<u64>) -> Vec<u64> {
    for [name, value] in list.as_chunks_mut().0 {
        if *name == u64::from(CL_QUEUE_PROPERTIES) {
            *value &= !CL_QUEUE_PROFILING_ENABLE;
        }
    }
    list
}

/// What the driver would have said to a profiling query, if that is an error. Not every driver refuses one.
pub fn refusal(context: &Context, device: &Device) -> Option<Status> {
    let probe = || {
        let driver = context.driver;
        let queue = driver.new_queue(context.handle, device.handle).ok()?;
        let commands = || Commands::new(driver, context.handle, queue.handle, true, &[]);
        let marker = commands().end_with_marker().ok()?;
        commands().flush().and_then(|()| driver.outcome(marker.handle, Idle::Polling, PROBE_PATIENCE)).ok()?;
        let answer = driver.profiling_info(marker.handle, CL_PROFILING_COMMAND_END).value::<u64>();
        Some(answer.err().map(|refused| refused.status))
    };
    device.profiling_refusal.get().copied().unwrap_or_else(|| {
        let refusal = probe().unwrap_or(Some(CL_PROFILING_INFO_NOT_AVAILABLE));
        *device.profiling_refusal.get_or_init(|| refusal)
    })
}
