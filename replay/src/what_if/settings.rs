//! `--set ARG=VALUE`, checked against what the kernel declares.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use rustc_hash::FxHashMap;
use trace_format::model::Arg;

use super::array;
use super::options::Setting;
use crate::analysis::argument::{Argument, declaration};
use crate::analysis::compare::Cast;
use crate::analysis::element::Scalar;
use crate::analysis::launch::Launch;
use crate::analysis::literal;
use crate::analysis::variation::Value;
use crate::input::Input;
use crate::types::Types;

/// Such a file may have the right size by chance, and its letters would be taken for the values.
const NOT_RAW: [&str; 5] = ["csv", "tsv", "txt", "json", "png"];
const ADVICE: &str = "give raw bytes or a .npy file, as `clreplay dump -o` writes them";

pub struct Settings<'a> {
    settings: &'a [Setting],
    types: Types<'a>,
    scratch: &'a Path,
    /// The private copy of each file, and its size. A file may be a pipe, or change during the replay.
    /// An array is read once for each type that it is given to.
    files: FxHashMap<(String, Option<String>), (PathBuf, u64)>,
}

/// What an argument can be given.
enum Slot {
    /// By value, with the size that was recorded.
    Value(Option<usize>),
    Local,
    Pointer,
    Image,
    Fixed,
}

impl Slot {
    fn of(argument: &Argument) -> Self {
        match &argument.arg {
            Arg::Value(bytes) => Self::Value(Some(bytes.len())),
            Arg::Local(_) => Self::Local,
            Arg::Null | Arg::Buffer(_) | Arg::Svm(_) | Arg::Usm(_) | Arg::SystemSvm { .. } | Arg::Dangling => {
                Self::Pointer
            }
            Arg::Image(_) => Self::Image,
            Arg::Unset if argument.parameter().is_some_and(|parameter| !parameter.type_name.contains('*')) => {
                Self::Value(None)
            }
            Arg::Unset | Arg::Pipe(_) | Arg::Sampler(_) | Arg::DeviceQueue(_) => Self::Fixed,
        }
    }
}

impl<'a> Settings<'a> {
    pub fn new(input: &'a Input, settings: &'a [Setting], casts: &'a [Cast], scratch: &'a Path) -> Self {
        Self { settings, types: Types::new(input, casts), scratch, files: FxHashMap::default() }
    }

    /// The new values for this launch's kernel, by argument index.
    pub fn values(&mut self, launch: &Launch) -> Result<Vec<(usize, Value)>> {
        let mut values = Vec::new();
        for Setting { argument, value } in self.settings {
            let argument = Argument::find(&launch.arguments, argument)
                .map_err(|problem| anyhow!("{problem}; --set applies to every dispatch that --kernel chooses"))?;
            ensure!(values.iter().all(|(index, _)| *index != argument.index), "{argument} is set twice");
            values.push((argument.index, self.value(launch, argument, value)?));
        }
        Ok(values)
    }

    /// Memory differs in size from one dispatch to the next.
    pub fn check(&self, launch: &Launch, values: &[(usize, Value)]) -> Result<()> {
        for (index, value) in values {
            let Value::Contents(copy) = value else { continue };
            let ((name, _), (_, size)) =
                self.files.iter().find(|(_, (path, _))| path == copy).expect("it was copied here");
            let argument = launch.arguments.get(*index).context("it has fewer arguments than its kernel")?;
            check_size(argument, contents_size(argument)?, name, *size)?;
        }
        Ok(())
    }

    fn value(&mut self, launch: &Launch, argument: &Argument, text: &str) -> Result<Value> {
        let declared = argument.parameter().map_or_else(|| argument.kind().to_owned(), declaration);
        let misfit = |given: String, advice: &str| anyhow!("{argument} is declared `{declared}`, and {given}{advice}");
        let is_null = ["null", "nullptr"].contains(&&*text.to_ascii_lowercase());
        Ok(Value::Arg(match (Slot::of(argument), text.strip_prefix('@').map(str::trim)) {
            (Slot::Fixed, _) => bail!("{argument} is declared `{declared}`, which cannot be set"),
            (Slot::Pointer | Slot::Image, Some(name)) => {
                return self.copy(launch, argument, name, contents_size(argument)?).map(Value::Contents);
            }
            (Slot::Pointer, None) if is_null => Arg::Null,
            (Slot::Pointer, None) => return Err(misfit(literal::describe(text), "; give @FILE or null")),
            (Slot::Image, None) => return Err(misfit(literal::describe(text), "; give @FILE")),
            (Slot::Local, _) => {
                let size = local_size(text);
                let advice = || misfit(format!("`{text}` is no size"), "; give its bytes, such as 1024 or 4KiB");
                Arg::Local(size.ok_or_else(advice)?)
            }
            (Slot::Value(size), Some(name)) => {
                let size = size.unwrap_or_else(|| self.types.of_argument(launch, argument.index).size());
                Arg::Value(fs::read(self.copy(launch, argument, name, size as u64)?)?.into())
            }
            (Slot::Value(size), None) => {
                let element = self.types.of_argument(launch, argument.index);
                if element.scalar == Scalar::Byte {
                    let advice =
                        format!("; give its bytes as @FILE, or name its type with --as {}=TYPE", argument.index);
                    return Err(misfit("that is no scalar or vector type that is known".into(), &advice));
                }
                if let Some(size) = size.filter(|&size| size != element.size()) {
                    return Err(misfit(format!("it has {size} bytes, which is not one {element}"), "; give @FILE"));
                }
                let resolved =
                    if declared.ends_with(&element.to_string()) { String::new() } else { format!(" ({element})") };
                let misfit = |given| anyhow!("{argument} is declared `{declared}`{resolved}, and {given}");
                Arg::Value(literal::parse(text, element).map_err(misfit)?.into())
            }
        }))
    }

    /// The private copy of a file that must have `size` bytes.
    fn copy(&mut self, launch: &Launch, argument: &Argument, name: &str, size: u64) -> Result<PathBuf> {
        let is_named = |ending: &str| Path::new(name).extension().is_some_and(|end| end.eq_ignore_ascii_case(ending));
        ensure!(!NOT_RAW.into_iter().any(is_named), "{name} is named as text or a picture; {ADVICE}");
        let is_array = is_named("npy");
        let element = is_array.then(|| self.types.of_argument(launch, argument.index));
        let key = (name.to_owned(), element.map(|element| element.to_string()));
        if !self.files.contains_key(&key) {
            let path = self.scratch.join(format!("contents{}", self.files.len()));
            // A shell leaves a tilde alone after `=@`.
            let at_home = name.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            let file = File::open(at_home.unwrap_or(name.into())).with_context(|| format!("cannot read {name}"))?;
            let copied = if let Some(element) = element {
                let bytes = array::read(BufReader::new(file), element, size);
                fs::write(&path, bytes.with_context(|| format!("{name} does not fit {argument}"))?).map(|()| size)
            } else {
                if let Some(metadata) = file.metadata().ok().filter(fs::Metadata::is_file) {
                    check_size(argument, size, name, metadata.len())?;
                }
                io::copy(&mut file.take(size + 1), &mut File::create(&path)?)
            };
            let copied = copied.with_context(|| format!("cannot read {name}"))?;
            ensure!(copied <= size, "{argument} has {size} bytes, and {name} has more");
            self.files.insert(key.clone(), (path, copied));
        }
        let (path, copied) = &self.files[&key];
        check_size(argument, size, name, *copied).map(|()| path.clone())
    }
}

/// Nobody means 4000 bytes of local memory by `4K`, and a kernel would overrun them.
fn local_size(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let bare = text.strip_suffix('b').unwrap_or(&text);
    let binary = if bare.ends_with(['k', 'm']) { format!("{bare}ib") } else { text };
    binary.parse::<ByteSize>().ok().map(|size| size.as_u64()).filter(|&size| size > 0 && !binary.contains('.'))
}

fn contents_size(argument: &Argument) -> Result<u64> {
    argument.window.map(|window| window.size()).with_context(|| format!("{argument} has no recorded memory to fill"))
}

fn check_size(argument: &Argument, size: u64, name: &str, given: u64) -> Result<()> {
    ensure!(size == given, "{argument} has {size} bytes, and {name} has {given}; {ADVICE}");
    Ok(())
}
