//! `--to c` and `--to python`: a folder with a host program, the kernel and the data.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use trace_format::Trace;

use super::{Exported, Options};
use crate::input::Input;
use crate::output;
use crate::reproducer::{Entry, Reproducer};
use crate::types::{self, Types};
use crate::views::export::Language;
use crate::views::terminal;

pub fn write(input: &Input, options: &Options, language: &Language) -> Result<Exported> {
    output::check_folder(&options.output)?;
    types::check_casts(input, options.kernel.as_ref(), &options.casts)?;
    let (chosen, types) = (super::chosen(input, options)?, Types::new(input, &options.casts));
    let reproducer = Reproducer::plan(&input.trace, types, &chosen, options.effort())?;
    let written = language.files(&reproducer)?;
    let Reproducer { mut files, notes, chosen, makers, .. } = reproducer;
    files.extend(written.into_iter().map(|(name, text)| (name.into(), Entry::Text(text.into()))));
    let progress = terminal::progress(files.len() as u64, "exporting", false);
    let size = output::write_folder(&options.output, |folder| {
        progress.wrap_iter(files.iter()).map(|(name, entry)| put(&input.trace, &folder.join(name), entry)).sum()
    })?;
    Ok(Exported { path: options.output.clone(), chosen, makers, size, notes, next_step: Some(language.command) })
}

/// Gives the bytes that it wrote.
fn put(trace: &Trace, path: &Path, entry: &Entry) -> Result<u64> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match entry {
        Entry::Folder => Ok(fs::create_dir_all(path).map(|()| 0)?),
        Entry::Text(text) => Ok(File::create_new(path)?.write_all(text).map(|()| text.len() as u64)?),
        Entry::Recorded(contents) => {
            let mut file = File::create_new(path)?;
            for (_, chunk) in trace.chunks(contents, None)? {
                file.write_all(&trace.chunk_bytes(&chunk)?)?;
            }
            Ok(contents.len)
        }
    }
}
