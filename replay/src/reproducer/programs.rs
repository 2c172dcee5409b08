//! A program's recipe as statements, with its sources and headers as files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use path_clean::PathClean;
use trace_format::Contents;
use trace_format::model::{Compilation, Device, Id, Recipe};

use super::{Code, Entry, Name, Planner, Statement};
use crate::analysis::includes::{self, Redirection};
use crate::analysis::{damaged, recipe};
use crate::os::path_from_bytes;

/// Far more than any real chain of compiles and links, and safe for the stack.
const MOST_STEPS: usize = 500;

/// Makes the program of one build.
struct Builder<'p, 'a> {
    planner: &'p mut Planner<'a>,
    device: Option<Id<Device>>,
    steps: usize,
}

impl Planner<'_> {
    pub(super) fn program(&mut self, build: Id<Recipe>, device: Option<Id<Device>>) -> Result<Name> {
        self.once(build.erased(), |planner| {
            planner.say(Statement::Heading("The program".into()));
            Builder { planner, device, steps: 0 }.make(build)
        })
    }
}

impl Builder<'_, '_> {
    fn make(&mut self, id: Id<Recipe>) -> Result<Name> {
        self.steps += 1;
        ensure!(self.steps <= MOST_STEPS, "its program takes more than {MOST_STEPS} steps to make");
        // Source can be read, and runs on any driver.
        let (id, step) = recipe::past_binaries(self.planner.trace, id, |binaries| {
            let note = "the recorded run loaded a binary; this program builds what that was made from";
            anyhow::Ok(recipe::origin(binaries).inspect(|_| self.planner.note(note)))
        })?;
        match &*step {
            Recipe::Source(text) => Ok(self.load(Code::Source, "cl", Entry::Recorded(*text))),
            Recipe::Il(il) => Ok(self.load(Code::Il, "spv", Entry::Recorded(*il))),
            Recipe::BuiltIn(names) => {
                let name = self.planner.name("program");
                self.planner.say(Statement::Program { name: name.clone(), from: Code::BuiltIn(names.clone()) });
                Ok(name)
            }
            Recipe::Binaries(binaries) => {
                let own = binaries.iter().find(|binary| Some(binary.device) == self.device).or(binaries.first());
                let bytes = own.ok_or_else(|| damaged(format!("recipe {id} has no binary")))?.bytes;
                self.planner
                    .note("the program is a binary whose source was never seen, so it needs the recorded driver");
                Ok(self.load(Code::Binary, "bin", Entry::Recorded(bytes)))
            }
            Recipe::Build(compilation) => self.compile(compilation, false),
            Recipe::Compile(compilation) => self.compile(compilation, true),
            Recipe::Link { inputs, options } => {
                let inputs = inputs.iter().map(|&input| self.make(input)).try_collect()?;
                let name = self.planner.name("program");
                self.planner.say(Statement::Link { name: name.clone(), inputs, options: options.clone() });
                Ok(name)
            }
        }
    }

    fn load(&mut self, code: fn(String) -> Code, extension: &str, entry: Entry) -> Name {
        let name = self.planner.name("program");
        let file = self.planner.file(format!("{name}.{extension}"), entry);
        self.planner.say(Statement::Program { name: name.clone(), from: code(file) });
        name
    }

    fn compile(&mut self, compilation: &Compilation, compile_only: bool) -> Result<Name> {
        let trace = self.planner.trace;
        let (files, root) = (&compilation.includes.files, PathBuf::from(self.planner.name("headers")));
        let folder = if files.is_empty() { ".".into() } else { self.header_folders(compilation, &root)? };
        // The export may be moved, so paths lead from where the build runs.
        let way_to_root: PathBuf = folder.iter().map(|_| Path::new("..")).chain([&*root]).collect();
        let redirection = Redirection::new(&way_to_root, files.iter().map(|file| &*file.path));
        let mut options =
            if files.is_empty() { compilation.options.clone() } else { redirection.options(&compilation.options) };
        let mut is_redirected = options != compilation.options;
        let mut text = |text: &Contents| -> Result<Entry> {
            let recorded = trace.read(text)?;
            let redirected = redirection.source(&recorded);
            is_redirected |= redirected != recorded;
            Ok(Entry::Text(redirected))
        };
        for file in files {
            self.planner.plan.files.insert(inside(&root, path_from_bytes(&file.path))?, text(&file.text)?);
        }
        let program = match &*trace.get(compilation.input)? {
            Recipe::Source(source) => self.load(Code::Source, "cl", text(source)?),
            _ => self.make(compilation.input)?,
        };
        let mut headers = Vec::new();
        for header in &compilation.embedded {
            let stem = path_from_bytes(&header.path).file_stem().unwrap_or_default().to_string_lossy();
            let file = format!("{program}_{}.clh", self.planner.name(&stem));
            headers.push((header.path.clone(), self.planner.file(file, text(&header.text)?)));
        }
        // Not every compiler looks in its working folder for what has become a relative name.
        if is_redirected {
            options.extend(b" -I .");
        }
        for (id, value) in compilation.constants.iter().filter(|(_, value)| !value.is_empty()).cloned() {
            self.planner.say(Statement::Specialize { program: program.clone(), id, value });
        }
        let (name, folder) = (program.clone(), folder.into_os_string().into_encoded_bytes());
        self.planner.say(match compile_only {
            true => Statement::Compile { program, folder, options, headers },
            false => Statement::Build { program, folder, options },
        });
        Ok(name)
    }

    /// Adds every folder that a search passes through, and gives the one that the build runs in.
    fn header_folders(&mut self, compilation: &Compilation, root: &Path) -> Result<PathBuf> {
        let searched = includes::searched(compilation);
        for passed in includes::passed(compilation, &searched) {
            self.planner.plan.files.insert(inside(root, &passed)?, Entry::Folder);
        }
        inside(root, searched.last().expect("the working directory is always searched"))
    }
}

fn inside(root: &Path, recorded: &Path) -> Result<PathBuf> {
    let mirrored = Redirection::new(root, std::iter::empty()).mirrored(&recorded.clean());
    Ok(mirrored.with_context(|| format!("the header path {recorded:?} is not absolute"))?.clean())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_header_lies_outside_the_root() {
        let placed = |path| inside(Path::new("h"), Path::new(path)).ok();
        assert_eq!(placed("/a/../../../etc/b.h"), Some("h/etc/b.h".into()));
        assert_eq!(placed("../b.h"), None);
    }
}
