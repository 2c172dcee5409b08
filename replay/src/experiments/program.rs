//! The text of a kernel's program. It says which experiments can apply, and is never evidence itself.

use std::collections::BTreeSet;

use itertools::Itertools;
use trace_format::model::{Function, Recipe};
use trace_format::{Result, Trace};

use crate::analysis::trial::Rewrite;
use crate::analysis::{build_options, recipe};

#[derive(Default)]
pub struct Program {
    /// By the name that a compiler gives them.
    files: Vec<(String, String)>,
    /// Of sources, headers and options.
    words: BTreeSet<String>,
    pub options: Vec<String>,
    /// Whether all of it is built from source, so that a rewrite reaches the kernel.
    pub is_source: bool,
}

impl Program {
    pub fn of(trace: &Trace, function: &Function) -> Result<Self> {
        let mut program = Self { is_source: true, ..Self::default() };
        let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        for (id, step) in recipe::steps(trace, function.recipe)? {
            match &*step {
                Recipe::Source(text) => program.files.push((Rewrite::name(id), lossy(&trace.read(text)?))),
                Recipe::Build(step) | Recipe::Compile(step) => {
                    for header in step.headers() {
                        program.files.push((lossy(&header.path), lossy(&trace.read(&header.text)?)));
                    }
                }
                Recipe::Binaries(binaries) => program.is_source &= recipe::origin(binaries).is_some(),
                Recipe::Il(_) | Recipe::BuiltIn(_) => program.is_source = false,
                Recipe::Link { .. } => {}
            }
        }
        let options = recipe::options(trace, function.recipe)?;
        program.options = options.iter().flat_map(|text| build_options::split(text)).map(|one| one.text()).collect();
        let texts = program.files.iter().map(|(_, text)| text).chain(&program.options);
        let words = texts.flat_map(|text| text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_'));
        program.words = words.unique().map(str::to_owned).collect();
        Ok(program)
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    pub fn has_option(&self, option: &str) -> bool {
        self.options.iter().any(|recorded| recorded == option)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(String::as_str)
    }

    pub fn may_use_atomics(&self) -> bool {
        !self.is_source || self.words().any(|word| word.starts_with("atomic_") || word.starts_with("atom_"))
    }

    /// A place in a compiler's message, with the text that stands there.
    pub fn quote(&self, file: &str, line: usize) -> String {
        let base = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let namesakes = self.files.iter().filter(|(name, _)| base(name) == base(file)).map(|(_, text)| text);
        // With directives of its own, a file's numbers are not those of its lines.
        let text = namesakes.dedup().exactly_one().ok().filter(|text| !text.contains("#line"));
        let text = text.and_then(|text| text.lines().nth(line.checked_sub(1)?));
        let text = text.map(|text| format!(": {:.120}", text.trim())).unwrap_or_default();
        let is_header = !base(file).starts_with("source-");
        format!("line {line}{}{text}", if is_header { format!(" of {}", base(file)) } else { String::new() })
    }
}
