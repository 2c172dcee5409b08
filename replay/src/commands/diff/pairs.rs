//! Reads the dispatches of each row of an alignment, while those of the rows before are being judged.

use anyhow::{Context, Result};
use trace_format::Sequence;
use trace_format::model::{Dispatch, DispatchId};
use trace_format::selection::{Selection, Term};

use super::unreadable;
use crate::analysis::align::Mark;
use crate::analysis::launch::Launch;
use crate::input::Input;

const READ_AHEAD: usize = 512;

/// By run. One of the two may be absent.
pub type Marks<'a> = [Option<&'a Mark>; 2];

/// Visits the chosen rows in order.
pub fn for_each<'a>(
    inputs: [&Input; 2],
    selection: Option<&Selection>,
    rows: impl Iterator<Item = Marks<'a>> + Send,
    mut visit: impl FnMut(Marks, [Option<&Launch>; 2]) -> Result<()>,
) -> Result<()> {
    let mut readers = inputs.map(Reader::new);
    let mut pairs = rows.filter_map(|marks| Some((marks, read(&mut readers, marks, selection).transpose()?))).fuse();
    let (mut ready, mut next) = (Vec::new(), Vec::new());
    loop {
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                next.clear();
                next.extend(pairs.by_ref().take(READ_AHEAD));
            });
            ready.iter().try_for_each(|(marks, launches): &(Marks, Result<[Option<Launch>; 2]>)| match launches {
                Ok(launches) => visit(*marks, launches.each_ref().map(Option::as_ref)),
                Err(error) => Err(anyhow::anyhow!("{error}")),
            })
        })?;
        if next.is_empty() {
            return Ok(());
        }
        std::mem::swap(&mut ready, &mut next);
    }
}

/// `None` if the row is not chosen.
fn read(readers: &mut [Reader; 2], marks: Marks, selection: Option<&Selection>) -> Result<Option<[Option<Launch>; 2]>> {
    let run = usize::from(marks[0].is_none());
    let dispatch = readers[run].dispatch(marks[run].context("a row has a dispatch")?)?;
    if !selection.map_or(Ok(true), |selection| readers[run].is_chosen(&dispatch, selection, run == 0))? {
        return Ok(None);
    }
    let mut launches = [None, None];
    launches[run] = Some(readers[run].launch(dispatch)?);
    if let [Some(_), Some(partner)] = marks {
        let dispatch = readers[1].dispatch(partner)?;
        launches[1] = Some(readers[1].launch(dispatch)?);
    }
    Ok(Some(launches))
}

/// Reads the dispatches of one run, mostly in order.
struct Reader<'a> {
    input: &'a Input,
    sequence: Sequence<'a>,
    last: Option<DispatchId>,
}

impl<'a> Reader<'a> {
    fn new(input: &'a Input) -> Self {
        Self { input, sequence: Sequence::new(&input.trace), last: input.trace.dispatch_span().map(|span| *span.end()) }
    }

    fn dispatch(&self, mark: &Mark) -> Result<Dispatch> {
        let dispatch = self.input.trace.dispatch(mark.id).map_err(|error| unreadable(self.input, error))?;
        dispatch.ok_or_else(|| unreadable(self.input, "it changed while it was being compared"))
    }

    fn launch(&mut self, dispatch: Dispatch) -> Result<Launch> {
        let launch = self.sequence.recorded(dispatch).and_then(|recorded| Launch::of(&self.input.trace, recorded));
        launch.map_err(|error| unreadable(self.input, error))
    }

    fn is_chosen(&self, dispatch: &Dispatch, selection: &Selection, by_number_too: bool) -> Result<bool> {
        let name = Launch::kernel_name(&self.input.trace, dispatch).map_err(|error| unreadable(self.input, error))?;
        let mut terms = selection.terms().iter().filter(|term| by_number_too || matches!(term, Term::Name { .. }));
        Ok(terms.any(|term| term.matches(dispatch.id, &name, dispatch.ordinal, self.last)))
    }
}
