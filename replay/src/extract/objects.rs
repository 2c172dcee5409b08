//! Copies an object when it is first needed, after those that it is made from.

use anyhow::Result;
use itertools::Itertools;
use trace_format::model::{
    Arg, Context, Device, Dispatch, Function, HiddenState, Id, Kernel, Location, Memory, ObjectId, ObjectKind,
    Platform, Program, Queue, Record, Sampler, Target, Write, WriteSource,
};
use trace_format::opencl::Properties;

use super::Extract;
use crate::analysis::damaged;

/// One recorded object can have several copies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    AsRecorded,
    /// The device that takes this one's place.
    StandIn,
    /// A step of this build, which is changed.
    In(ObjectId),
}

impl Extract<'_> {
    pub(super) fn create<T: ObjectKind>(&mut self, object: T) -> Result<Id<T>> {
        let id = Id::new(self.next_id);
        self.next_id += 1;
        self.writer.append(&Record::Created(id.erased(), object.into()))?;
        Ok(id)
    }

    /// The id of the copy, which `make` gives the first time.
    pub(super) fn once<T>(
        &mut self,
        id: Id<T>,
        form: Form,
        make: impl FnOnce(&mut Self) -> Result<Id<T>>,
    ) -> Result<Id<T>> {
        if let Some(copy) = self.copies.get(&(id.erased(), form)) {
            return Ok(Id::new(copy.0));
        }
        let copy = make(self)?;
        self.copies.insert((id.erased(), form), copy.erased());
        Ok(copy)
    }

    /// `relink` gives the object with new ids in it.
    fn object<T: ObjectKind + Clone>(
        &mut self,
        id: Id<T>,
        relink: impl FnOnce(&mut Self, T) -> Result<T>,
    ) -> Result<Id<T>> {
        self.once(id, Form::AsRecorded, |this| {
            let object = relink(this, T::clone(&*this.trace.get(id)?))?;
            this.create(object)
        })
    }

    pub(super) fn recorded_device(&mut self, id: Id<Device>) -> Result<Id<Device>> {
        self.object(id, |this, device| {
            let platform = this.object(device.platform, |_, platform| Ok(platform))?;
            let parent = device.parent.map(|parent| this.recorded_device(older(parent, id)?)).transpose()?;
            Ok(Device { platform, parent, ..device })
        })
    }

    fn device(&mut self, id: Id<Device>) -> Result<Id<Device>> {
        let Some(info) = self.changes.devices.get(&id).cloned() else { return self.recorded_device(id) };
        self.once(id, Form::StandIn, |this| {
            let platform = this.create(Platform { properties: info.platform })?;
            this.create(Device { platform, parent: None, properties: info.device })
        })
    }

    fn context(&mut self, id: Id<Context>) -> Result<Id<Context>> {
        self.object(id, |this, context| {
            Ok(Context { devices: context.devices.iter().map(|&device| this.device(device)).try_collect()?, ..context })
        })
    }

    fn queue(&mut self, id: Id<Queue>) -> Result<Id<Queue>> {
        self.object(id, |this, queue| {
            Ok(Queue { context: this.context(queue.context)?, device: this.device(queue.device)?, ..queue })
        })
    }

    fn memory(&mut self, id: Id<Memory>) -> Result<Id<Memory>> {
        self.object(id, |this, memory| {
            let within = memory.within.map(|within| older(within.allocation, id).and_then(|_| this.location(within)));
            Ok(Memory { within: within.transpose()?, context: this.context(memory.context)?, ..memory })
        })
    }

    fn location(&mut self, location: Location) -> Result<Location> {
        Ok(Location { allocation: self.memory(location.allocation)?, ..location })
    }

    fn target(&mut self, target: Target) -> Result<Target> {
        let device = self.trace.get(target.queue)?.device;
        let function = self.trace.get(target.function)?;
        let recipe = self.build(&function, device)?;
        let is_changed = self.is_changed(function.recipe, device);
        let function = self.object(target.function, |_, function| {
            // They were the answers of another build.
            let work_group = if is_changed { Properties::default() } else { function.work_group };
            Ok(Function { recipe, work_group, ..function })
        })?;
        let kernel = self.object(target.kernel, |this, kernel| {
            let relink = |this: &mut Self, old: Program| Ok(Program { context: this.context(old.context)?, recipe });
            Ok(Kernel { program: this.object(kernel.program, relink)?, cloned_from: None, ..kernel })
        })?;
        Ok(Target { kernel, function, queue: self.queue(target.queue)? })
    }

    pub(super) fn dispatch(&mut self, mut dispatch: Dispatch) -> Result<Dispatch> {
        dispatch.target = dispatch.target.map(|target| self.target(target)).transpose()?;
        for arg in &mut dispatch.args {
            match arg {
                Arg::Buffer(id) | Arg::Image(id) | Arg::Pipe(id) => *id = self.memory(*id)?,
                Arg::Svm(location) | Arg::Usm(location) => *location = self.location(*location)?,
                Arg::DeviceQueue(id) => *id = self.queue(*id)?,
                Arg::Sampler(id) => {
                    *id = self.object(*id, |this, old| Ok(Sampler { context: this.context(old.context)?, ..old }))?
                }
                Arg::Unset | Arg::Value(_) | Arg::Local(_) | Arg::Null | Arg::SystemSvm { .. } | Arg::Dangling => {}
            }
        }
        let allocations = dispatch.arena.iter_mut().map(|region| &mut region.allocation);
        for id in allocations.chain(&mut dispatch.exec_info.indirect) {
            *id = self.memory(*id)?;
        }
        if let Some(queue) = &mut dispatch.exec_info.default_device_queue {
            *queue = self.queue(*queue)?;
        }
        for link in &mut dispatch.hidden {
            match &mut link.state {
                HiddenState::Pipe(pipe) => *pipe = self.memory(*pipe)?,
                HiddenState::Variables { build, .. } => *build = self.copied_build(*build)?,
            }
        }
        Ok(dispatch)
    }

    pub(super) fn write(&mut self, mut write: Write) -> Result<Write> {
        write.allocation = self.memory(write.allocation)?;
        if let WriteSource::Copy { allocation, .. } = &mut write.source {
            *allocation = self.memory(*allocation)?;
        }
        Ok(write)
    }
}

/// Keeps a damaged trace from leading the copy in a circle.
fn older<T>(part: Id<T>, whole: Id<T>) -> Result<Id<T>> {
    if part < whole { Ok(part) } else { Err(damaged(format!("object {whole} is made from a later one")).into()) }
}
