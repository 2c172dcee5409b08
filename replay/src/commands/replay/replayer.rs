//! Keeps the workers busy, and puts their answers together into rows.

use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
use itertools::Itertools;
use trace_format::model::{Dispatch, DispatchId};

use super::{Cell, Row};
use crate::analysis::compare::parse_type;
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;
use crate::analysis::variation::Variation;
use crate::analysis::verdict::Verdict;
use crate::input::Input;
use crate::pool::choice::{self, Choice};
use crate::pool::{Answer, Device, Pool};
use crate::replaying::referee::Referee;
use crate::replaying::vendor::DroppedOptions;
use crate::views::report::{Compared, Detail};
use crate::worker::protocol::Wanted;

/// How many dispatches are sent ahead of the answers.
const WINDOW: usize = 1024;

pub struct Task {
    /// For the progress bar.
    pub position: u64,
    pub dispatch: Dispatch,
    pub even_if_rejected: bool,
}

pub struct Replayer<'t> {
    input: &'t Input,
    pool: Pool,
    choices: Vec<Choice>,
    variation: Rc<Variation>,
    wanted: Wanted,
    referee: Referee<'t>,
    dropped: DroppedOptions,
    /// The first thing that went wrong. What was sent before it is still answered.
    problem: Option<anyhow::Error>,
}

impl<'t> Replayer<'t> {
    pub(super) fn new(
        input: &'t Input,
        pool: Pool,
        choices: Vec<Choice>,
        variation: Rc<Variation>,
        wanted: Wanted,
    ) -> Self {
        let (referee, dropped) = (Referee::new(&input.trace, &variation), DroppedOptions::default());
        Self { input, pool, choices, variation, wanted, referee, dropped, problem: None }
    }

    /// A rejected launch that is passed over has a row with no cells.
    pub(super) fn run(
        mut self,
        tasks: impl Iterator<Item = Result<Task>>,
        progress: &ProgressBar,
        mut deliver: impl FnMut(Dispatch, Row, &mut Self) -> Result<()>,
    ) -> Result<()> {
        let (mut tasks, mut sent) = (Some(tasks), VecDeque::new());
        for round in 0u64.. {
            while sent.len() < WINDOW
                && let Some(task) = tasks.as_mut().and_then(Iterator::next)
            {
                match task.and_then(|task| self.submit(task)) {
                    Ok(ticket) => sent.push_back(ticket),
                    Err(error) => (self.problem, tasks) = (Some(error), None),
                }
            }
            if round == 0 {
                self.pool.rest();
            }
            let Some((Task { position, dispatch, .. }, kernel, devices)) = sent.pop_front() else { break };
            progress.set_position(position);
            let cells = devices.into_iter().filter_map(|device| self.answer(dispatch.id, device).transpose());
            let row = Row { dispatch: dispatch.id, kernel, cells: cells.try_collect()? };
            deliver(dispatch, row, &mut self)?;
        }
        self.dropped.announce();
        self.problem.map_or(Ok(()), Err)
    }

    fn submit(&mut self, task: Task) -> Result<(Task, String, Vec<Device>)> {
        let (trace, dispatch) = (&self.input.trace, &task.dispatch);
        let (kernel, recorded) = (Launch::kernel_name(trace, dispatch)?, Launch::device_of(trace, dispatch)?);
        let devices = choice::devices(&mut self.choices, trace, recorded)?;
        devices.iter().try_for_each(|device| self.dropped.note(trace, dispatch, device))?;
        for device in &devices {
            self.pool.submit(device, dispatch.id, task.even_if_rejected, self.wanted, &self.variation);
        }
        Ok((task, kernel, devices))
    }

    fn answer(&mut self, id: DispatchId, device: Device) -> Result<Option<Cell>> {
        let (judgement, outputs) = match self.pool.answer(&device)? {
            Answer::Judged(judgement, outputs) => {
                (self.referee.review(&mut self.pool, id, &device, &self.variation, judgement)?, outputs)
            }
            Answer::PassedOver => return Ok(None),
            Answer::Unreadable(error) => {
                self.problem
                    .get_or_insert(anyhow!("cannot read dispatch {id} of {}: {error}", self.input.path.display()));
                (Verdict::NoInputs.because(error), None)
            }
        };
        let outputs = outputs.filter(|_| judgement.verdict != Verdict::NoInputs);
        Ok(Some(Cell { device, judgement, outputs }))
    }

    /// The source and the bytes behind a cell. The dispatch runs again for them, since few are ever asked for.
    pub fn detail(&mut self, id: DispatchId, cell: &Cell) -> Result<Detail> {
        let trace = &self.input.trace;
        let launch =
            self.variation.launch(trace, trace.dispatch(id)?.context("the trace changed during the replay")?)?;
        let mut sides = Vec::new();
        if let (Ok(post), [_, ..]) = (launch.reference(), &cell.judgement.differences[..])
            && let Answer::Judged(_, Some(outputs)) =
                self.pool.run(&cell.device, id, Wanted { bytes: true, ..self.wanted }, &self.variation)?
        {
            for difference in &cell.judgement.differences {
                let Some((arg, window)) = difference.arg.and_then(|arg| Some((arg, launch.arguments[arg].window?)))
                else {
                    continue;
                };
                let Some(actual) = outputs.bytes.get(&window.region) else { continue };
                let element = match launch.arguments[arg].image() {
                    Some(_) => launch.arguments[arg].element_type(),
                    None => parse_type(&difference.element_type).unwrap_or(ElementType::BYTE),
                };
                let expected = window.extract(&trace.read(&post[window.region])?).into_owned();
                sides.push((arg, element, expected, window.extract(actual).into_owned()));
            }
        }
        let compared = sides.iter().map(|(arg, element, expected, actual)| Compared {
            arg: *arg,
            element: *element,
            expected,
            actual,
        });
        let detail = Detail::new(trace, &launch, &compared.collect_vec())?;
        Ok(match &self.variation.source {
            Some(edit) => detail.with_source(&edit.text),
            None => detail,
        })
    }
}
