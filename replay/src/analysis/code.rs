//! What a kernel was built from, in a form that compares between traces.

use itertools::Itertools;
use trace_format::model::{Function, Recipe};
use trace_format::opencl::options;
use trace_format::{Hash, Result, Trace};

use super::recipe;

#[derive(Default)]
pub struct Code {
    /// Of source text and IL.
    pub sources: Vec<Hash>,
    headers: Vec<Hash>,
    /// Of those whose source was never seen.
    binaries: Vec<Hash>,
    constants: Vec<(u32, Vec<u8>)>,
    options: Vec<String>,
}

impl Code {
    pub fn of(trace: &Trace, function: &Function) -> Result<Self> {
        let mut code = Self::default();
        for (_, step) in recipe::steps(trace, function.recipe)? {
            match &*step {
                Recipe::Source(text) | Recipe::Il(text) => code.sources.push(text.hash),
                Recipe::Binaries(binaries) => {
                    let foreign = binaries.iter().filter(|binary| binary.origin.is_none());
                    code.binaries.extend(foreign.map(|binary| binary.bytes.hash));
                }
                Recipe::BuiltIn(_) => {}
                Recipe::Build(step) | Recipe::Compile(step) => {
                    code.headers.extend(step.headers().map(|file| file.text.hash));
                    code.constants.extend_from_slice(&step.constants);
                    code.add_options(&step.options);
                }
                Recipe::Link { options, .. } => code.add_options(options),
            }
        }
        code.headers.sort();
        code.headers.dedup();
        Ok(code)
    }

    /// Folders are left out: they differ between machines, and the headers in them are compared.
    fn add_options(&mut self, text: &[u8]) {
        let mut words = options::words(text).map(String::from_utf8_lossy);
        while let Some(word) = words.next() {
            let value = if ["-D", "-I"].contains(&&*word) { words.next() } else { None };
            if !word.starts_with("-I") {
                self.options.push(format!("{word}{}", value.unwrap_or_default()));
            }
        }
    }

    /// How run B's differs from this one of run A.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let parts = [
            (self.sources != other.sources, "the source differs"),
            (self.headers != other.headers, "the headers differ"),
            (self.binaries != other.binaries, "the program's binary differs"),
            (self.constants != other.constants, "the specialisation constants differ"),
        ];
        let mut found = parts.iter().filter(|(differs, _)| *differs).map(|(_, text)| (*text).to_owned()).collect_vec();
        let only = |this: &Self, that: &Self, run| {
            let words = this.options.iter().filter(|word| !that.options.contains(word)).join(" ");
            (!words.is_empty()).then(|| format!("`{words}` only in {run}"))
        };
        let options = only(self, other, "A").into_iter().chain(only(other, self, "B")).join(", ");
        if !options.is_empty() {
            found.push(format!("build options: {options}"));
        }
        found
    }
}
