//! Calls that only order commands, or tell the host that they are complete.

use super::timeline::{Kind, Uses};
use crate::abi::Call;
use crate::abi::types::{ClEvent, ClQueue, Enqueue, Status};
use crate::objects::event::Role;
use crate::recorder::Recorder;

fn order(recorder: &Recorder, call: &Call<Status>, enqueue: Enqueue, kind: Kind) -> Status {
    let Some(queue) = recorder.objects.queues.get(enqueue.queue) else { return call.forward() };
    let mut command = queue.context.timeline.enter(recorder, &queue, &enqueue, kind, Uses::new());
    call.then(|| command.accepted(&enqueue, Role::Command))
}

pub fn marker(recorder: &Recorder, call: &Call<Status>, enqueue: Enqueue) -> Status {
    order(recorder, call, enqueue, Kind::Marker)
}

pub fn barrier(recorder: &Recorder, call: &Call<Status>, enqueue: Enqueue) -> Status {
    order(recorder, call, enqueue, Kind::Barrier)
}

pub fn finish(recorder: &'static Recorder, call: &Call<Status>, queue: ClQueue) -> Status {
    let Some(queue) = recorder.objects.queues.get(queue) else { return call.forward() };
    let context = &queue.context;
    let enqueued = context.timeline.everything_in(&queue);
    call.then(|| {
        context.timeline.finished(&enqueued);
        context.flights.land_oldest(recorder, context);
        queue.stopwatch.collect(recorder);
    })
}

pub fn waited(recorder: &'static Recorder, events: &[ClEvent]) {
    for event in events.iter().filter_map(|&event| recorder.objects.events.get(event)) {
        event.context.timeline.finished(&event.clock);
        event.context.flights.land_oldest(recorder, &event.context);
        event.queue.iter().for_each(|queue| queue.stopwatch.collect(recorder));
    }
}
