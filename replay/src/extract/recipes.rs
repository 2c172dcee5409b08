//! Copies a program's recipe, so that building the copy gives what a replay with the same changes built.

use anyhow::{Context, Result};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use trace_format::model::{Binary, Compilation, Device, Function, Id, Recipe};

use super::objects::Form;
use super::{Extract, headers};
use crate::analysis::build_options::{OptionEdit, StepKind};
use crate::analysis::damaged;
use crate::analysis::device::{DeviceInfo, Likeness};
use crate::analysis::recipe;

/// What differs in one build.
#[derive(Default)]
struct Rebuild {
    /// The step that the edited source replaces.
    unit: Option<Id<Recipe>>,
    options: OptionEdit,
    elsewhere: Option<DeviceInfo>,
    /// The copies of its steps so far.
    copies: FxHashMap<Id<Recipe>, Id<Recipe>>,
}

impl Extract<'_> {
    fn elsewhere(&self, device: Id<Device>) -> Option<&DeviceInfo> {
        let recorded = DeviceInfo::recorded(self.trace, device).ok()?;
        self.changes.devices.get(&device).filter(|info| info.likeness(&recorded) != Likeness::Same)
    }

    pub(super) fn is_changed(&self, build: Id<Recipe>, device: Id<Device>) -> bool {
        self.changes.variation.edits(build) || self.elsewhere(device).is_some()
    }

    /// The copy of a build that [`Extract::build`] has made.
    pub(super) fn copied_build(&mut self, build: Id<Recipe>) -> Result<Id<Recipe>> {
        self.once(build, Form::In(build.erased()), |_| Err(damaged("a dispatch has another's variables").into()))
    }

    pub(super) fn build(&mut self, function: &Function, device: Id<Device>) -> Result<Id<Recipe>> {
        let last = function.recipe;
        self.once(last, Form::In(last.erased()), |this| {
            let (steps, variation) = (recipe::steps(this.trace, last)?, &this.changes.variation);
            let mut rebuild = Rebuild { elsewhere: this.elsewhere(device).cloned(), ..Rebuild::default() };
            if variation.edits(last) {
                rebuild.options = variation.options.clone();
                if variation.source.is_some() {
                    rebuild.unit = recipe::unit_of(this.trace, &steps, &function.name)?;
                }
            }
            // An edit makes binaries stale.
            let is_edited = rebuild.unit.is_some() || !rebuild.options.is_empty();
            let origin_of = |binaries: &[Binary]| anyhow::Ok(recipe::origin(binaries).filter(|_| is_edited));
            for &(id, _) in &steps {
                let (taken, step) = recipe::past_binaries(this.trace, id, origin_of)?;
                let copy = if taken == id { this.step(id, &step, &rebuild)? } else { rebuild.copies[&taken] };
                rebuild.copies.insert(id, copy);
            }
            this.compiled(last, Recipe::Build, &rebuild)
        })
    }

    /// The copy of a step that needed no compiling, unless the edited source has taken its place.
    fn compiled(&mut self, id: Id<Recipe>, kind: fn(Compilation) -> Recipe, rebuild: &Rebuild) -> Result<Id<Recipe>> {
        if rebuild.unit != Some(id) {
            return Ok(rebuild.copies[&id]);
        }
        let compilation = self.compilation(&recipe::bare(id), rebuild)?;
        self.create(kind(compilation))
    }

    fn step(&mut self, id: Id<Recipe>, step: &Recipe, rebuild: &Rebuild) -> Result<Id<Recipe>> {
        let copy = match step {
            _ if rebuild.unit == Some(id) => {
                let edit = self.changes.variation.source.as_ref().context("a unit is found only for an edit")?;
                Recipe::Source(self.store(&edit.text)?)
            }
            Recipe::Source(text) => Recipe::Source(self.copy(text)?),
            Recipe::Il(il) => Recipe::Il(self.copy(il)?),
            Recipe::BuiltIn(names) => Recipe::BuiltIn(names.clone()),
            Recipe::Binaries(binaries) => {
                let copy = |binary: &Binary| -> Result<Binary> {
                    let origin = binary.origin.map(|origin| rebuild.copies[&origin]);
                    Ok(Binary {
                        device: self.recorded_device(binary.device)?,
                        bytes: self.copy(&binary.bytes)?,
                        origin,
                    })
                };
                Recipe::Binaries(binaries.iter().map(copy).try_collect()?)
            }
            Recipe::Build(compilation) => Recipe::Build(self.compilation(compilation, rebuild)?),
            Recipe::Compile(compilation) => Recipe::Compile(self.compilation(compilation, rebuild)?),
            Recipe::Link { inputs, options } => Recipe::Link {
                inputs: inputs.iter().map(|&input| self.compiled(input, Recipe::Compile, rebuild)).try_collect()?,
                options: rebuild.options.apply(options, StepKind::Link, rebuild.elsewhere.as_ref()),
            },
        };
        self.create(copy)
    }

    fn compilation(&mut self, recorded: &Compilation, rebuild: &Rebuild) -> Result<Compilation> {
        let mut copy = recorded.clone();
        copy.input = rebuild.copies[&recorded.input];
        copy.options = rebuild.options.apply(&recorded.options, StepKind::Compile, rebuild.elsewhere.as_ref());
        for header in copy.embedded.iter_mut().chain(&mut copy.includes.files) {
            header.text = self.copy(&header.text)?;
        }
        if let Some(edit) = self.changes.variation.source.as_ref().filter(|_| rebuild.unit == Some(recorded.input)) {
            copy.constants.clear();
            headers::take_in(self, edit, recorded, &mut copy)?;
        }
        Ok(copy)
    }
}
