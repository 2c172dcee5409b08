//! Cuts a dispatch down to some of its work-groups, which still see the ids and sizes of the whole.

use itertools::Itertools;

use crate::analysis::sizes::{self, Crossed};
use crate::experiments::grid::{Grid, Triple, renumbering, unravel};
use crate::experiments::group_size;
use crate::experiments::lab::{Lab, Setup};

const CHOSEN_GROUP_ITEMS: u64 = 64;
const MOST_GROUPS: u64 = 1024;

pub struct Sample {
    grid: Grid,
    local: Triple,
    counts: Triple,
    /// The most telling first. Empty if the dispatch cannot be cut.
    ranked: Vec<Triple>,
}

impl Sample {
    pub fn of(lab: &Lab) -> Self {
        let grid = Grid::of(lab.launch);
        let local = grid.local.unwrap_or_else(|| grid.dividing(CHOSEN_GROUP_ITEMS));
        let counts = std::array::from_fn(|axis| grid.global[axis].div_ceil(local[axis]));
        let group_of = |item| {
            let place = unravel(item, grid.global);
            std::array::from_fn(|axis| place[axis] / local[axis])
        };
        let suspects = lab.suspect_items().into_iter().map(group_of).collect_vec();
        let ranked = if lab.program.is_source && grid.is_uniform() { rank(counts, &suspects) } else { Vec::new() };
        Self { grid, local, counts, ranked }
    }

    pub fn total(&self) -> usize {
        sizes::items(&self.counts) as usize
    }

    pub fn group_items(&self) -> usize {
        sizes::items(&self.local) as usize
    }

    /// The nearest number of work-groups that can be run.
    pub fn fit(&self, groups: usize) -> usize {
        if self.ranked.is_empty() { self.total() } else { groups.min(self.ranked.len()) }
    }

    pub fn setup(&self, groups: usize) -> Setup {
        let mut setup = group_size::sized(Setup::default(), &self.grid, self.local);
        if groups == self.total() {
            // Any prelude names the source in messages.
            return setup.with_prelude(if self.ranked.is_empty() { "" } else { "\n" });
        }
        let [x, y, z] = self.local;
        setup.range.global = Some([x * groups as u64, y, z][..self.grid.dimensions].into());
        let table = self.ranked[..groups].iter().flatten().join(",");
        let by_dimension = |[x, y, z]: Triple| format!("d == 0 ? {x} : d == 1 ? {y} : d == 2 ? {z} : 1");
        let sizes =
            [("get_num_groups", by_dimension(self.counts)), ("get_global_size", by_dimension(self.grid.global))];
        let group = "d < 3 ? clreplay_groups[3 * get_group_id(0) + d] : 0";
        setup
            .with_prelude(&format!("CLREPLAY_STATIC constant ulong clreplay_groups[] = {{{table}}};\n"))
            .with_prelude(&renumbering(group, "get_local_id(d)", &sizes))
    }

    /// The id in the whole dispatch of a work-group in a run of `groups`.
    pub fn name(&self, groups: usize, simulated: Triple) -> String {
        let id = self.ranked.get(simulated[0] as usize).filter(|_| groups < self.total()).unwrap_or(&simulated);
        id[..self.grid.dimensions].iter().join(",")
    }

    pub fn describe(&self, groups: usize) -> String {
        let share = if groups == self.total() { "all".into() } else { format!("{groups} of") };
        format!("{share} {} work-groups of {}", self.total(), Crossed(&self.local[..self.grid.dimensions]))
    }
}

/// Where results differ, then the corners, where indices overrun, then the rest evenly. Each comes with
/// its neighbours, which it is likeliest to race with.
fn rank(counts: Triple, suspects: &[Triple]) -> Vec<Triple> {
    let total = counts.iter().map(|&count| u128::from(count)).product::<u128>();
    let last = counts.map(|count| count - 1);
    let corners = (0..8).map(|corner| std::array::from_fn(|axis| last[axis] * (corner >> axis & 1)));
    let ends = suspects.iter().copied().take(1).chain([last, [0; 3]]);
    // With its bits reversed, a count halves the gaps that are left.
    let spread = (0..MOST_GROUPS).map(|step| unravel(((u128::from(step.reverse_bits()) * total) >> 64) as u64, counts));
    let with_neighbours = |group: Triple| {
        let beside = move |axis: usize| {
            let mut other = group;
            other[axis] = if group[axis] < last[axis] { group[axis] + 1 } else { group[axis].saturating_sub(1) };
            other
        };
        [group, beside(0), beside(1), beside(2)]
    };
    let rest = ends.clone().chain(suspects.iter().copied()).chain(corners).chain(spread).flat_map(with_neighbours);
    ends.chain(rest).unique().take(MOST_GROUPS as usize).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suspects_and_ends_come_first_and_a_small_range_is_covered() {
        assert_eq!(rank([5000, 1, 1], &[[77, 0, 0]])[..4], [[77, 0, 0], [4999, 0, 0], [0, 0, 0], [78, 0, 0]]);
        assert_eq!(rank([7, 11, 13], &[]).len(), 7 * 11 * 13);
    }
}
