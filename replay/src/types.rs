//! The element types of arguments, for commands that read a trace. A typedef takes a compiler to resolve,
//! so a worker is started when the first one is met.

use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::model::{Function, Id, Recipe};
use trace_format::selection::Selection;

use crate::analysis::compare::Cast;
use crate::analysis::device::DeviceInfo;
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;
use crate::analysis::typedefs::{self, Typedef};
use crate::input::Input;
use crate::pool::{Device, Pool};
use crate::views::terminal;

/// A probe runs no kernel, so this limit is never reached.
const KERNEL_LIMIT: Duration = Duration::from_secs(60);
/// After this many programs have killed a compiler, none is asked again.
const MOST_FATAL: usize = 3;
const NAMES_OFFERED: usize = 16;

pub struct Types<'a> {
    input: &'a Input,
    casts: &'a [Cast],
    /// Inside, `None` where no driver is installed.
    compilers: Option<Option<(Pool, Vec<Device>)>>,
    resolved: FxHashMap<(Id<Function>, Typedef), Option<ElementType>>,
    fatal: FxHashSet<Id<Recipe>>,
}

impl<'a> Types<'a> {
    pub fn new(input: &'a Input, casts: &'a [Cast]) -> Self {
        Self { input, casts, compilers: None, resolved: FxHashMap::default(), fatal: FxHashSet::default() }
    }

    /// Bytes where the type is not made of one scalar, or no driver can say.
    pub fn of_argument(&mut self, launch: &Launch, index: usize) -> ElementType {
        typedefs::element_type(&launch.arguments[index], self.casts, |typedef| {
            let key = (launch.dispatch().target?.function, typedef.clone());
            if !self.resolved.contains_key(&key) {
                let element = self.probe(launch, index);
                self.resolved.insert(key.clone(), element);
            }
            self.resolved[&key]
        })
    }

    /// Asks each device in turn until one can say, starting with the likest to the recorded one.
    fn probe(&mut self, launch: &Launch, index: usize) -> Option<ElementType> {
        let program = launch.function.as_ref()?.recipe;
        if self.fatal.contains(&program) || self.fatal.len() >= MOST_FATAL {
            return None;
        }
        let recorded = DeviceInfo::recorded(&self.input.trace, launch.device?).ok()?;
        let start = || {
            let mut pool = Pool::new(Some(&self.input.path), KERNEL_LIMIT).ok()?;
            let devices = pool.installed().ok()?;
            Some((pool, devices))
        };
        let (pool, devices) = self.compilers.get_or_insert_with(start).as_mut()?;
        let mut devices = devices.iter().sorted_by_key(|device| std::cmp::Reverse(device.info.likeness(&recorded)));
        let answer = devices.find_map(|device| pool.probe(device, launch.dispatch().id, index).transpose())?;
        answer.unwrap_or_else(|cause| {
            self.fatal.insert(program);
            let whose = if self.fatal.len() < MOST_FATAL { "its program's" } else { "all further" };
            let title = launch.title();
            terminal::notice(format_args!(
                "the compiler gave no types for {title}: {cause}; {whose} typedefs read as bytes"
            ));
            None
        })
    }
}

/// An `--as` that names no argument of any chosen dispatch is a mistake, and would silently do nothing.
pub fn check_casts(input: &Input, selection: Option<&Selection>, casts: &[Cast]) -> Result<()> {
    let mut unused = casts.iter().collect_vec();
    let (mut seen, mut names) = (FxHashSet::default(), Vec::new());
    let mut dispatches = if casts.is_empty() { return Ok(()) } else { input.select(selection)?.dispatches };
    while let Some(cast) = unused.first() {
        let Some((_, dispatch)) = dispatches.next().transpose()? else {
            let known = names.iter().unique().take(NAMES_OFFERED + 1).collect_vec();
            let more = if known.len() > NAMES_OFFERED { " and others (see `clreplay show`)" } else { "" };
            let known = if known.is_empty() { "none".into() } else { known.iter().take(NAMES_OFFERED).join(", ") };
            bail!(
                "--as {cast}: no chosen dispatch has an argument `{}` that holds values; they have {known}{more}",
                cast.argument
            );
        };
        let kinds = dispatch.args.iter().map(std::mem::discriminant).collect_vec();
        if seen.insert((dispatch.target.map(|target| target.function), kinds)) {
            let launch = Launch::new(&input.trace, dispatch)?;
            for argument in
                launch.arguments.iter().filter(|argument| argument.location.is_some() || argument.kind() == "value")
            {
                unused.retain(|cast| !argument.is_called(&cast.argument));
                names.push(argument.label());
            }
        }
    }
    Ok(())
}
