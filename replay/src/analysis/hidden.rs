//! Which earlier dispatches must run to give a dispatch the pipes and program-scope variables that it had.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::model::{DispatchId, Hidden, HiddenState};

/// Whether to rebuild variables that the program may have, though the driver reported none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effort {
    Reported,
    All,
}

impl Effort {
    pub fn covers(self, link: &Hidden) -> bool {
        self == Self::All || !link.state.is_conjectured()
    }
}

/// How far each state has come in one context. A state that is not here is as new.
#[derive(Debug, Default)]
pub struct Ledger {
    /// The last dispatch that ran on it, or `None` if some before that were left out.
    reached: FxHashMap<HiddenState, Option<DispatchId>>,
    /// States that depend on the order in which work-items reached a pipe.
    unordered: FxHashSet<HiddenState>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// To be made anew.
    pub reset: Vec<HiddenState>,
    /// To be run, in this order.
    pub run: Vec<DispatchId>,
}

impl Ledger {
    fn is_at(&self, link: &Hidden) -> bool {
        self.reached.get(&link.state).copied() == link.previous.map(Some)
    }

    /// Whether every state is just as the dispatch with these links found it.
    pub fn is_ready(&self, links: &[Hidden]) -> bool {
        links.iter().all(|link| self.is_at(link))
    }

    pub fn is_unordered(&self, links: &[Hidden]) -> bool {
        links.iter().any(|link| self.unordered.contains(&link.state))
    }

    /// Notes that a dispatch is run, or passed over as rejected.
    pub fn advance(&mut self, id: DispatchId, links: &[Hidden], work_items: u64) {
        let uses_pipe = links.iter().any(|link| matches!(link.state, HiddenState::Pipe(_)));
        if self.is_unordered(links) || uses_pipe && work_items > 1 {
            self.unordered.extend(links.iter().map(|link| link.state).filter(|state| !state.is_conjectured()));
        }
        for link in links {
            self.reached.insert(link.state, self.is_at(link).then_some(id));
        }
    }

    pub fn forget(&mut self, state: HiddenState) {
        self.reached.remove(&state);
        self.unordered.remove(&state);
    }

    /// Carries on from where the states are, or starts again those that have gone too far. `links_of`
    /// gives the links of an earlier dispatch.
    pub fn plan<E>(
        &self,
        links: &[Hidden],
        effort: Effort,
        mut links_of: impl FnMut(DispatchId) -> Result<Vec<Hidden>, E>,
    ) -> Result<Plan, E> {
        let onward = self.walk(links, effort, &mut links_of)?;
        if onward.reset.iter().any(|state| self.reached.contains_key(state)) {
            return Self::default().walk(links, effort, &mut links_of);
        }
        Ok(Plan { reset: Vec::new(), ..onward })
    }

    /// Follows links back until each meets this ledger or its chain's start, which makes it one to reset.
    fn walk<E>(
        &self,
        links: &[Hidden],
        effort: Effort,
        links_of: &mut impl FnMut(DispatchId) -> Result<Vec<Hidden>, E>,
    ) -> Result<Plan, E> {
        enum Step {
            Follow(Hidden),
            Run(DispatchId),
        }
        let (mut plan, mut seen) = (Plan::default(), FxHashSet::default());
        // Chains are as long as traces, so this does not recurse.
        let mut steps: Vec<_> = links.iter().copied().map(Step::Follow).collect();
        while let Some(step) = steps.pop() {
            match step {
                Step::Run(id) => plan.run.push(id),
                Step::Follow(link) if !effort.covers(&link) => {}
                Step::Follow(Hidden { state, previous: None }) => plan.reset.push(state),
                Step::Follow(link @ Hidden { previous: Some(id), .. }) => {
                    if !self.is_at(&link) && seen.insert(id) {
                        steps.push(Step::Run(id));
                        steps.extend(links_of(id)?.into_iter().map(Step::Follow));
                    }
                }
            }
        }
        Ok(plan)
    }
}

#[cfg(test)]
mod tests {
    use trace_format::model::Id;

    use super::*;

    const A: HiddenState = HiddenState::Pipe(Id::new(1));
    const B: HiddenState = HiddenState::Pipe(Id::new(2));
    const UNREPORTED: HiddenState = HiddenState::Variables { build: Id::new(3), reported: false };

    /// 0 fills A, 1 moves A to B, 2 drains B; 3 and 4 share a build.
    fn links(id: u64) -> Vec<Hidden> {
        let link = |state, previous: Option<u64>| Hidden { state, previous: previous.map(DispatchId) };
        match id {
            0 => vec![link(A, None)],
            1 => vec![link(A, Some(0)), link(B, None)],
            2 => vec![link(B, Some(1))],
            3 => vec![link(UNREPORTED, None)],
            _ => vec![link(UNREPORTED, Some(3))],
        }
    }

    fn plan(ledger: &Ledger, id: u64, effort: Effort) -> (Vec<HiddenState>, Vec<u64>) {
        let plan = ledger.plan(&links(id), effort, |id| Ok::<_, ()>(links(id.0))).unwrap();
        (plan.reset, plan.run.iter().map(|id| id.0).collect())
    }

    #[test]
    fn chains_are_followed_through_other_pipes_and_only_as_far_as_needed() {
        let mut ledger = Ledger::default();
        assert_eq!(plan(&ledger, 2, Effort::Reported), (vec![], vec![0, 1]));
        ledger.advance(DispatchId(0), &links(0), 64);
        assert_eq!(plan(&ledger, 2, Effort::Reported), (vec![], vec![1]));
        ledger.advance(DispatchId(1), &links(1), 1);
        assert!(ledger.is_ready(&links(2)) && ledger.is_unordered(&links(2)));
        ledger.advance(DispatchId(2), &links(2), 1);
        assert_eq!(plan(&ledger, 2, Effort::Reported), (vec![B, A], vec![0, 1]));
    }

    #[test]
    fn unreported_variables_are_rebuilt_only_on_demand() {
        let mut ledger = Ledger::default();
        assert_eq!(plan(&ledger, 4, Effort::Reported), (vec![], vec![]));
        assert!(!ledger.is_ready(&links(4)));
        ledger.advance(DispatchId(4), &links(4), 1);
        assert_eq!(plan(&ledger, 4, Effort::All), (vec![UNREPORTED], vec![3]));
    }
}
