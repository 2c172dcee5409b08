use std::sync::Arc;

use opencl_sys::*;
use trace_format::model::{self, Id, ObjectId};

use super::Context;
use super::table::Tracked;
use crate::abi::types::{ClContext, ClSampler};
use crate::recorder::Recorder;

pub struct Sampler {
    pub id: Id<model::Sampler>,
    _context: Arc<Context>,
}

impl Tracked for Sampler {
    fn id(&self) -> Option<ObjectId> {
        Some(self.id.erased())
    }
}

pub fn created(recorder: &Recorder, handle: ClSampler, context: ClContext) -> Option<()> {
    let context = recorder.objects.contexts.get(context)?;
    let info = |name| context.driver.sampler_info(handle, name).value::<u32>().ok();
    let id = recorder.sink.create(model::Sampler {
        context: context.id,
        normalized_coordinates: info(CL_SAMPLER_NORMALIZED_COORDS)? != 0,
        addressing_mode: info(CL_SAMPLER_ADDRESSING_MODE)?,
        filter_mode: info(CL_SAMPLER_FILTER_MODE)?,
    });
    recorder.objects.samplers.insert(recorder, handle, Sampler { id, _context: context });
    Some(())
}
