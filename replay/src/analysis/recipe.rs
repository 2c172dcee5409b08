//! Reading a program's recipe: its steps, its sources, and which source holds a kernel.

use std::sync::Arc;

use regex::bytes::Regex;
use rustc_hash::FxHashSet;
use trace_format::model::{Binary, Compilation, Id, Recipe};
use trace_format::{Contents, Error, Result, Trace};

use super::damaged;

pub type Step = (Id<Recipe>, Arc<Recipe>);

/// Every step that leads to `last`, each once, and after those that it is made from. A binary leads back
/// to its origin.
pub fn steps(trace: &Trace, last: Id<Recipe>) -> Result<Vec<Step>> {
    let (mut steps, mut seen, mut open) = (Vec::new(), FxHashSet::default(), vec![last]);
    while let Some(id) = open.pop() {
        let recipe = trace.get(id)?;
        let inputs = match &*recipe {
            Recipe::Source(_) | Recipe::Il(_) | Recipe::BuiltIn(_) => Vec::new(),
            Recipe::Binaries(binaries) => binaries.iter().filter_map(|binary| binary.origin).collect(),
            Recipe::Build(compilation) | Recipe::Compile(compilation) => vec![compilation.input],
            Recipe::Link { inputs, .. } => inputs.clone(),
        };
        if inputs.iter().any(|&input| input >= id) {
            return Err(made_from_later(id));
        }
        open.extend(inputs.into_iter().filter(|&input| seen.insert(input)));
        steps.push((id, recipe));
    }
    steps.sort_by_key(|(id, _)| *id);
    Ok(steps)
}

fn made_from_later(id: Id<Recipe>) -> Error {
    damaged(format!("recipe {id} is made from a later one"))
}

/// The earliest step that gave one of these binaries.
pub fn origin(binaries: &[Binary]) -> Option<Id<Recipe>> {
    binaries.iter().filter_map(|binary| binary.origin).min()
}

/// The step to take for `id`, where the binaries that `origin_of` gives an origin are made anew from that. The
/// origin then stands for building them too.
pub fn past_binaries<E: From<Error>>(
    trace: &Trace,
    mut id: Id<Recipe>,
    mut origin_of: impl FnMut(&[Binary]) -> std::result::Result<Option<Id<Recipe>>, E>,
) -> std::result::Result<Step, E> {
    loop {
        let step = trace.get(id)?;
        let loaded = match &*step {
            Recipe::Build(compilation) | Recipe::Compile(compilation) => trace.get(compilation.input)?,
            _ => step.clone(),
        };
        let Recipe::Binaries(binaries) = &*loaded else { return Ok((id, step)) };
        let Some(origin) = origin_of(binaries)? else { return Ok((id, step)) };
        if origin >= id {
            return Err(made_from_later(id).into());
        }
        // The binary was an object, which building it turned into an executable.
        if let (Recipe::Build(_), Recipe::Compile(_)) = (&*step, &*trace.get(origin)?) {
            return Ok((id, Recipe::Link { inputs: vec![origin], options: Vec::new() }.into()));
        }
        id = origin;
    }
}

pub fn sources(steps: &[Step]) -> impl Iterator<Item = (Id<Recipe>, Contents)> {
    steps.iter().filter_map(|(id, recipe)| if let Recipe::Source(text) = **recipe { Some((*id, text)) } else { None })
}

/// The options of every step that leads to `last`.
pub fn options(trace: &Trace, last: Id<Recipe>) -> Result<Vec<Vec<u8>>> {
    let options = |(_, step): Step| match &*step {
        Recipe::Build(Compilation { options, .. })
        | Recipe::Compile(Compilation { options, .. })
        | Recipe::Link { options, .. } => Some(options.clone()),
        Recipe::Source(_) | Recipe::Il(_) | Recipe::Binaries(_) | Recipe::BuiltIn(_) => None,
    };
    Ok(steps(trace, last)?.into_iter().filter_map(options).collect())
}

/// The compilation of an edit that replaces a step which needed none, such as a linked binary.
pub fn bare(input: Id<Recipe>) -> Compilation {
    Compilation {
        input,
        options: Vec::new(),
        constants: Vec::new(),
        embedded: Vec::new(),
        includes: Default::default(),
    }
}

/// The step that an edit of `kernel` replaces: the source that defines it or, in a program with no
/// source, its only IL or binary. `None` if that cannot be told.
pub fn unit_of(trace: &Trace, steps: &[Step], kernel: &str) -> Result<Option<Id<Recipe>>> {
    let is_unit = |(_, recipe): &&Step| match &**recipe {
        Recipe::Source(_) | Recipe::Il(_) | Recipe::BuiltIn(_) => true,
        Recipe::Binaries(binaries) => origin(binaries).is_none(),
        Recipe::Build(_) | Recipe::Compile(_) | Recipe::Link { .. } => false,
    };
    if let [(only, _)] = steps.iter().filter(is_unit).collect::<Vec<_>>()[..] {
        return Ok(Some(*only));
    }
    let mut best = (Mention::None, None);
    for (id, text) in sources(steps) {
        let mention = mention(&trace.read(&text)?, kernel);
        if mention > best.0 {
            best = (mention, Some(id));
        }
    }
    Ok(best.1)
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mention {
    None,
    /// As where a macro makes the definition.
    Name,
    Definition,
}

fn mention(source: &[u8], kernel: &str) -> Mention {
    let found = |tail| {
        Regex::new(&format!(r"(?-u)\b{}\b{tail}", regex::escape(kernel))).is_ok_and(|regex| regex.is_match(source))
    };
    if found(r"\s*\([^;{]*\)[^;{()]*\{") {
        Mention::Definition
    } else if found("") {
        Mention::Name
    } else {
        Mention::None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_outranks_a_declaration_or_a_call() {
        assert_eq!(mention(b"/* \xe9 */ kernel void blur(global int *a)\r\n{ }", "blur"), Mention::Definition);
        assert_eq!(mention(b"kernel void blur(int); void f() { blur(1); }", "blur"), Mention::Name);
        assert_eq!(mention(b"kernel void blur2(int a) {}", "blur"), Mention::None);
    }
}
