//! Tells the user which build options the workers drop, since they are another vendor's.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use trace_format::Trace;
use trace_format::model::{Dispatch, Function, Id};

use crate::analysis::device::{DeviceInfo, Likeness};
use crate::analysis::{build_options, recipe};
use crate::pool::Device;
use crate::views::terminal;

#[derive(Default)]
pub struct DroppedOptions {
    seen: FxHashSet<(Id<Function>, Rc<str>)>,
    options: BTreeSet<String>,
    devices: BTreeSet<Rc<str>>,
}

impl DroppedOptions {
    pub fn note(&mut self, trace: &Trace, dispatch: &Dispatch, device: &Device) -> Result<()> {
        let Some(target) = dispatch.target.filter(|target| self.seen.insert((target.function, device.label.clone())))
        else {
            return Ok(());
        };
        if DeviceInfo::recorded(trace, trace.get(target.queue)?.device)?.likeness(&device.info) == Likeness::Same {
            return Ok(());
        }
        for text in recipe::options(trace, trace.get(target.function)?.recipe)? {
            for option in build_options::split(&text).iter().filter(|option| option.is_foreign_to(&device.info)) {
                self.options.insert(option.text());
                self.devices.insert(device.label.clone());
            }
        }
        Ok(())
    }

    pub fn announce(&self) {
        if !self.options.is_empty() {
            let (options, devices) = (self.options.iter().format(" "), self.devices.iter().format(" and "));
            terminal::notice(format_args!(
                "dropped build options that are for another driver ({options}) on {devices}"
            ));
        }
    }
}
