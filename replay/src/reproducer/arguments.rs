//! What each argument is set to, and the objects that are made for it.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use opencl_sys::*;
use trace_format::model::{Arg, Id, MemoryKind, Queue};

use super::{Binding, Name, Planner, Statement};
use crate::analysis::argument::{self, Argument, kernel_access};
use crate::analysis::damaged;
use crate::analysis::element::{ElementType, Number, Scalar};
use crate::analysis::launch::Launch;

impl Planner<'_> {
    /// `memories` has the variable of each region's allocation.
    pub(super) fn bind(&mut self, launch: &Launch, argument: &Argument, memories: &[Name]) -> Result<Binding> {
        Ok(match &argument.arg {
            Arg::Unset => Binding::Unset,
            Arg::Value(bytes) if bytes.is_empty() => bail!("{argument} has no bytes"),
            Arg::Value(bytes) => value(bytes, self.types.of_argument(launch, argument.index)),
            Arg::Local(size) => Binding::Local(*size),
            Arg::Null => Binding::Null,
            Arg::Buffer(_) | Arg::Image(_) | Arg::Svm(_) | Arg::Usm(_) => {
                self.bind_memory(launch, argument, memories)?
            }
            Arg::Pipe(id) => Binding::Memory(self.once(id.erased(), |this| {
                let MemoryKind::Pipe { packet_size, max_packets } = this.trace.get(*id)?.kind else {
                    return Err(damaged(format!("memory {id} is used as a pipe, and is none")).into());
                };
                Ok(this.declare("pipe", |name| Statement::Pipe { name, packet_size, max_packets }))
            })?),
            Arg::Sampler(id) => Binding::Sampler(self.once(id.erased(), |this| {
                let sampler = (*this.trace.get(*id)?).clone();
                Ok(this.declare("sampler", |name| Statement::Sampler { name, sampler }))
            })?),
            Arg::DeviceQueue(id) => Binding::Queue(self.device_queue(*id, 0)?),
            Arg::SystemSvm { .. } | Arg::Dangling => bail!("{argument} was not recorded"),
        })
    }

    fn declare(&mut self, hint: &str, statement: impl FnOnce(Name) -> Statement) -> Name {
        let name = self.name(hint);
        self.say(statement(name.clone()));
        name
    }

    fn bind_memory(&mut self, launch: &Launch, argument: &Argument, memories: &[Name]) -> Result<Binding> {
        let ((memory, location), window) = (argument.memory.as_ref().zip(argument.location).zip(argument.window))
            .with_context(|| format!("{argument} was not recorded"))?;
        let (whole, allocation) = (memories[window.region].clone(), &launch.allocations[window.region]);
        if let Arg::Svm(_) | Arg::Usm(_) = argument.arg {
            return Ok(Binding::Pointer(whole, location.offset));
        }
        if memory.within.is_none() {
            return Ok(Binding::Memory(whole));
        }
        let (hint, flags, origin) = (argument.name().unwrap_or("view"), kernel_access(memory.flags), location.offset);
        let size = memory.size.min(allocation.size.saturating_sub(origin));
        let Some(&image) = argument.image() else {
            return Ok(Binding::Memory(self.declare(hint, |name| Statement::Part {
                name,
                whole,
                flags,
                origin,
                size,
            })));
        };
        let has_pitch =
            image.image_type != CL_MEM_OBJECT_IMAGE1D_BUFFER && !matches!(allocation.kind, MemoryKind::Image(_));
        let over = match allocation.kind {
            MemoryKind::Image(_) => whole,
            MemoryKind::Buffer if origin == 0 => whole,
            _ => self.declare("buffer", |name| Statement::Part { name, whole, flags: 0, origin, size }),
        };
        let (row_pitch, over) = (if has_pitch { image.row_pitch } else { 0 }, Some(over));
        Ok(Binding::Memory(self.declare(hint, |name| Statement::Image { name, flags, image, row_pitch, over })))
    }

    pub(super) fn device_queue(&mut self, id: Id<Queue>, role: u64) -> Result<Name> {
        self.once(id.erased(), |this| {
            let recorded = this.trace.get(id)?;
            let properties = recorded.properties | role | CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
            let size = recorded.size.unwrap_or(0);
            Ok(this.declare("device_queue", |name| Statement::DeviceQueue { name, properties, size }))
        })
    }
}

pub fn declaration(argument: &Argument) -> String {
    let declared =
        argument.parameter().map(|parameter| format!("{} {}", argument::declaration(parameter), parameter.name));
    declared.unwrap_or_else(|| argument.to_string())
}

/// Numbers where both languages read them back to the same bits, and otherwise bytes.
fn value(bytes: &[u8], element: ElementType) -> Binding {
    let literal = |lane: &[u8]| match element.scalar.read(lane) {
        Number::Signed(i64::MIN) | Number::Half(_) => None,
        // Python reads it as a double first.
        Number::Float(value) => Some(format!("{value:?}"))
            .filter(|text| value.is_finite() && text.parse::<f64>().is_ok_and(|double| double as f32 == value)),
        Number::Double(value) if !value.is_finite() => None,
        number => Some(number.to_string()),
    };
    let lanes = bytes.chunks_exact(element.scalar.size());
    match lanes.clone().map(literal).collect::<Option<Vec<_>>>().filter(|_| lanes.remainder().is_empty()) {
        Some(literals) => Binding::Value(element.scalar, literals),
        None => Binding::Value(Scalar::Byte, bytes.iter().map(|&byte| Number::Byte(byte).to_string()).collect_vec()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_no_literal_keeps_is_written_as_bytes() {
        let written = |bits: u32| match value(&bits.to_le_bytes(), ElementType::packed(Scalar::Float, 1)) {
            Binding::Value(_, literals) => literals.join(" "),
            _ => unreachable!(),
        };
        assert_eq!(written((-0.0f32).to_bits()), "-0.0");
        assert_eq!(written(0x7fc0_0001), "0x01 0x00 0xc0 0x7f");
        assert_eq!(written(0x15ae_43fd), "0xfd 0x43 0xae 0x15");
    }
}
