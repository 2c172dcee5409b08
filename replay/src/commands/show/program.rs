//! How a dispatch's program was made, and from which sources.

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::Serialize;
use trace_format::Trace;
use trace_format::model::{Compilation, Id, Recipe};

use super::Options;
use crate::analysis::recipe;
use crate::input::Input;

#[derive(Default, Serialize)]
pub struct Program {
    pub build: Vec<Step>,
    /// With `--source`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
}

#[derive(Serialize)]
pub struct Step {
    pub step: &'static str,
    pub detail: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
}

/// The sources of the chosen dispatches' programs, each once.
pub fn sources(input: &Input, options: &Options) -> Result<Vec<String>> {
    let trace = &input.trace;
    let (mut recipes, mut sources) = (FxHashSet::default(), Vec::new());
    for selected in input.select(options.kernel.as_ref())?.dispatches {
        let Some(target) = selected?.1.target else { continue };
        let recipe = trace.get(target.function)?.recipe;
        if recipes.insert(recipe) {
            sources.extend(recipe::sources(&recipe::steps(trace, recipe)?).map(|(_, text)| text));
        }
    }
    ensure!(
        !sources.is_empty(),
        "the trace has no source for this: the program is IL, built in, or a binary \
         (for a cached binary, clear the program's kernel cache and record again)"
    );
    sources.iter().unique_by(|text| text.hash).map(|text| Ok(lossy(&trace.read(text)?))).collect()
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn describe(trace: &Trace, id: Id<Recipe>, with_sources: bool) -> Result<Program> {
    let steps = recipe::steps(trace, id)?;
    let plain = |step, detail| Step { step, detail, headers: Vec::new() };
    let compiled = |step, compilation @ Compilation { options, constants, .. }: &Compilation| {
        let constants = constants.iter().map(|(id, value)| format!(" (constant {id} = bytes {})", hex::encode(value)));
        let headers = compilation.headers().map(|header| lossy(&header.path)).collect();
        Step { step, detail: lossy(options) + &constants.collect::<String>(), headers }
    };
    let step = |(_, recipe): &recipe::Step| match &**recipe {
        Recipe::Source(text) => plain("source", ByteSize(text.len).to_string()),
        Recipe::Il(il) => plain("il", ByteSize(il.len).to_string()),
        Recipe::Binaries(binaries) => {
            plain("binary", binaries.iter().map(|binary| ByteSize(binary.bytes.len)).join(", "))
        }
        Recipe::BuiltIn(names) => plain("built-in", names.clone()),
        Recipe::Build(compilation) => compiled("build", compilation),
        Recipe::Compile(compilation) => compiled("compile", compilation),
        Recipe::Link { options, .. } => plain("link", lossy(options)),
    };
    let sources =
        recipe::sources(&steps).filter(|_| with_sources).map(|(_, text)| trace.read(&text).map(|bytes| lossy(&bytes)));
    Ok(Program { build: steps.iter().map(step).collect(), sources: sources.try_collect()? })
}
