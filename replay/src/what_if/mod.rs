//! Turns the what-if options into a variation, and checks them against every chosen dispatch before any runs.

mod array;
pub mod options;
mod settings;

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use trace_format::Trace;
use trace_format::model::{Id, Recipe};
use trace_format::selection::Selection;

use self::options::WhatIf;
use self::settings::Settings;
use crate::analysis::build_options::{self, OptionEdit};
use crate::analysis::compare::Criteria;
use crate::analysis::launch::Launch;
use crate::analysis::recipe;
use crate::analysis::variation::{Edit, RangeEdit, Variation};
use crate::input::Input;
use crate::replaying::chosen;
use crate::text::without_byte_order_mark;
use crate::views::terminal;

const LARGEST_SOURCE: u64 = 32 << 20;

/// Files for the workers go into `scratch`.
pub fn variation(
    input: &Input,
    selection: Option<&Selection>,
    wanted: &WhatIf,
    criteria: &Criteria,
    scratch: &Path,
) -> Result<Variation> {
    let (trace, adjusted) = (&input.trace, &wanted.adjustments);
    ensure!(
        wanted.options.iter().all(|text| !text.trim().is_empty()),
        "--options adds to the recorded options, and is empty; to build with none, give --drop-option '*'"
    );
    let mut variation = Variation {
        source: wanted.source.as_deref().map(read_edit).transpose()?,
        options: OptionEdit { added: wanted.options.join(" "), removed: adjusted.drop_option.clone() },
        range: RangeEdit {
            global: adjusted.global.clone(),
            local: wanted.local.clone(),
            offset: adjusted.offset.clone(),
        },
        criteria: criteria.clone(),
        ..Variation::default()
    };
    if variation.is_none() && adjusted.set.is_empty() {
        return Ok(variation);
    }
    let mut settings = Settings::new(input, &adjusted.set, &criteria.casts, scratch);
    let mut programs = BTreeSet::new();
    // Every shard has the same variation, so that it gives the same results as one whole replay.
    for found in chosen::all(input, selection)?.dispatches {
        let (_, dispatch) = found?;
        let Some(target) = dispatch.target else { continue };
        let (id, function) = (dispatch.id, trace.get(target.function)?);
        let place = || format!("dispatch {id} ({})", function.name);
        programs.insert(function.recipe);
        if !variation.range.is_empty() {
            variation.range.check(&dispatch.range).map_err(|problem| anyhow!("{}: {problem}", place()))?;
        }
        if !adjusted.set.is_empty() {
            let launch = Launch::new(trace, dispatch)?;
            let values = match variation.arguments.entry(target.function) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(settings.values(&launch).with_context(place)?),
            };
            settings.check(&launch, values).with_context(place)?;
        }
        if variation.changes_launches() {
            variation.dispatches.push(id);
        }
    }
    variation.programs = programs.into_iter().collect();
    check_dropped(trace, &variation.programs, &adjusted.drop_option)?;
    Ok(variation)
}

/// A glob that drops nothing would pass for an experiment that changed nothing.
fn check_dropped(trace: &Trace, programs: &[Id<Recipe>], patterns: &[String]) -> Result<()> {
    for pattern in patterns {
        let texts: Vec<_> = programs.iter().map(|&build| recipe::options(trace, build)).flatten_ok().try_collect()?;
        let recorded = texts.iter().flat_map(|text| build_options::split(text)).collect_vec();
        ensure!(
            pattern.trim() == "*" || recorded.iter().any(|option| option.matches(pattern)),
            "--drop-option `{pattern}` matches none of the recorded options: `{}`",
            recorded.iter().map(|option| option.text()).unique().join(" ")
        );
    }
    Ok(())
}

fn read_edit(path: &Path) -> Result<Edit> {
    let mut text = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_SOURCE + 1).read_to_end(&mut text));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(text.len() as u64 <= LARGEST_SOURCE, "{} is larger than the 32 MiB that a source may be", path.display());
    let text = without_byte_order_mark(text);
    ensure!(!text.contains(&0), "{} is not OpenCL C source: it holds NUL bytes", path.display());
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned).filter(|folder| folder.to_str().is_some());
    Ok(Edit { name: terminal::safe(&path.to_string_lossy()).into(), text, folder })
}
