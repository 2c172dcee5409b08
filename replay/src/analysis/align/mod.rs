//! Pairs the dispatches of two runs, from the surest evidence to the weakest. Only kernels of one name pair.

mod marks;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use imara_diff::{Algorithm, Diff, Token};
use itertools::{EitherOrBoth, Itertools};
use rustc_hash::FxHashMap;

pub use marks::{Key, Mark, Marker};

type KeyOf = fn(&Mark) -> Key;
/// Positions among the marks of each run.
type Lists = [Vec<usize>; 2];

pub struct Alignment<'m> {
    marks: [&'m [Mark]; 2],
    /// For each mark, the position of its partner in the other run.
    partners: [Vec<Option<u32>>; 2],
}

impl<'m> Alignment<'m> {
    pub fn new(marks: [&'m [Mark]; 2]) -> Self {
        let mut alignment = Self::empty(marks);
        alignment.pair_anywhere(|mark| mark.lineage, |counts| counts[0] == counts[1]);
        let threads = marks.map(by_thread);
        let is_threaded = threads.iter().any(|threads| threads.len() > 1);
        if is_threaded {
            alignment.pair_anywhere(|mark| mark.inputs, |counts| counts == [1, 1]);
        }
        let strands = alignment.pair_threads(threads);
        for strand in &strands {
            // Where both threads did the same, place decides: equal inputs elsewhere would be chance.
            let [a, b] = alignment.tokens(strand, |mark| mark.shape).0;
            let keys: &[KeyOf] = if a == b {
                &[|mark| mark.shape]
            } else {
                &[|mark| mark.occurrence, |mark| mark.inputs, |mark| mark.shape]
            };
            keys.iter().for_each(|&key| alignment.pair_in_order(strand, key));
        }
        alignment.pair_anywhere(|mark| mark.inputs, |_| true);
        if is_threaded {
            // Work that went to another thread of a pool.
            alignment.pair_anywhere(|mark| mark.shape, |counts| counts[0] == counts[1]);
        }
        strands.iter().for_each(|strand| alignment.pair_in_order(strand, |mark| mark.kernel));
        alignment
    }

    /// For two views of one run. `None` if a number stands for other kernels in them, so that they cannot be.
    pub fn by_number(marks: [&'m [Mark]; 2]) -> Option<Self> {
        let mut alignment = Self::empty(marks);
        alignment.pair_anywhere(|mark| mark.id.0, |_| true);
        let is_sound = alignment.rows().filter_map(EitherOrBoth::both).all(|(a, b)| a.kernel == b.kernel);
        is_sound.then_some(alignment)
    }

    fn empty(marks: [&'m [Mark]; 2]) -> Self {
        Self { marks, partners: marks.map(|marks| vec![None; marks.len()]) }
    }

    /// Every dispatch, in the first run's order. One of the second run alone comes before those that follow it there.
    pub fn rows(&self) -> impl Iterator<Item = EitherOrBoth<&'m Mark>> {
        let [a, b] = self.marks;
        let (mut firsts, mut alone) = (a.iter().zip(&self.partners[0]).peekable(), self.unpaired(1).peekable());
        std::iter::from_fn(move || {
            let due = firsts.peek().map_or(usize::MAX, |(_, partner)| partner.unwrap_or(0) as usize);
            if let Some(position) = alone.next_if(|&position| position < due) {
                return Some(EitherOrBoth::Right(&b[position]));
            }
            let (mark, partner) = firsts.next()?;
            Some(partner.map_or(EitherOrBoth::Left(mark), |partner| EitherOrBoth::Both(mark, &b[partner as usize])))
        })
    }

    fn unpaired(&self, run: usize) -> impl Iterator<Item = usize> {
        self.partners[run].iter().positions(Option::is_none)
    }

    fn pair(&mut self, a: usize, b: usize) {
        (self.partners[0][a], self.partners[1][b]) = (Some(b as u32), Some(a as u32));
    }

    /// Pairs those with one key first to first, wherever they are, if `accept` takes how many each run has.
    fn pair_anywhere(&mut self, key: KeyOf, accept: fn([usize; 2]) -> bool) {
        let sorted = [0, 1].map(|run| {
            let mut keyed = self.unpaired(run).map(|at| (key(&self.marks[run][at]), at)).collect_vec();
            keyed.sort_unstable();
            keyed
        });
        let [a, b] = sorted.each_ref().map(|keyed| keyed.chunk_by(|a, b| a.0 == b.0));
        for (a, b) in a.merge_join_by(b, |a, b| a[0].0.cmp(&b[0].0)).filter_map(EitherOrBoth::both) {
            if accept([a.len(), b.len()]) {
                a.iter().zip(b).for_each(|(a, b)| self.pair(a.1, b.1));
            }
        }
    }

    /// Threads that share the most pairs go together, then those that start alike, then the rest in order.
    fn pair_threads(&self, mut threads: [BTreeMap<u32, Vec<usize>>; 2]) -> Vec<Lists> {
        let mut votes = FxHashMap::<[u32; 2], u64>::default();
        for (a, b) in self.rows().filter_map(EitherOrBoth::both) {
            *votes.entry([a.thread, b.thread]).or_default() += 1;
        }
        let mut strands = Vec::new();
        for (numbers, _) in votes.into_iter().sorted_by_key(|&(numbers, votes)| (Reverse(votes), numbers)) {
            if (0..2).all(|run| threads[run].contains_key(&numbers[run])) {
                strands.push([0, 1].map(|run| threads[run].remove(&numbers[run]).unwrap_or_default()));
            }
        }
        let [mut a, mut b] = threads.map(|threads| threads.into_values().collect_vec());
        for key in [|mark| mark.shape, |mark| mark.kernel, |_| 0] as [KeyOf; 3] {
            let mut waiting = b.into_iter().rev().into_group_map_by(|thread| key(&self.marks[1][thread[0]]));
            a.retain_mut(|thread| {
                let partner = waiting.get_mut(&key(&self.marks[0][thread[0]])).and_then(Vec::pop);
                partner.map(|partner| strands.push([std::mem::take(thread), partner])).is_none()
            });
            b = waiting.into_values().flatten().sorted().collect();
        }
        strands
    }

    /// A strand as two sequences to compare, and the number of tokens. A pair is a token of its own, so that it
    /// holds its neighbours in place.
    fn tokens(&self, strand: &Lists, key: KeyOf) -> ([Vec<Token>; 2], u32) {
        let mut numbers = FxHashMap::<(bool, Key), u32>::default();
        let tokens = [0, 1].map(|run| {
            let token = |&position: &usize| {
                let name = match self.partners[run][position] {
                    Some(partner) => (true, [position as Key, partner.into()][run]),
                    None => (false, key(&self.marks[run][position])),
                };
                let next = numbers.len() as u32;
                Token(*numbers.entry(name).or_insert(next))
            };
            if self.is_open(strand) { strand[run].iter().map(token).collect() } else { Vec::new() }
        });
        (tokens, numbers.len() as u32)
    }

    fn is_open(&self, strand: &Lists) -> bool {
        (0..2).all(|run| strand[run].iter().any(|&position| self.partners[run][position].is_none()))
    }

    /// Pairs the longest sequence of keys that two threads have in common.
    fn pair_in_order(&mut self, strand: &Lists, key: KeyOf) {
        let ([a, b], count) = self.tokens(strand, key);
        let mut diff = Diff::default();
        diff.compute_with(Algorithm::Myers, &a, &b, count);
        let kept = (0..a.len()).filter(|&at| !diff.is_removed(at as u32));
        for (a, b) in kept.zip((0..b.len()).filter(|&at| !diff.is_added(at as u32))) {
            self.pair(strand[0][a], strand[1][b]);
        }
    }
}

fn by_thread(marks: &[Mark]) -> BTreeMap<u32, Vec<usize>> {
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    marks.iter().enumerate().for_each(|(position, mark)| threads.entry(mark.thread).or_default().push(position));
    threads
}

#[cfg(test)]
mod tests {
    use trace_format::model::DispatchId;

    use super::*;

    /// Each word is a thread, a kernel, a shape and inputs, in one letter each. No lineage is shared.
    fn aligned(a: &str, b: &str) -> String {
        let marks = [(a, 0), (b, 1000)].map(|(words, lineages)| {
            let mark = |(word, id): (&str, u64)| {
                let key = |end: usize| word[1..end].bytes().fold(0, |key, byte| key << 8 | Key::from(byte));
                let (kernel, shape, inputs, lineage) = (key(2), key(3), key(4), lineages + id);
                let thread = word.as_bytes()[0].into();
                Mark { id: DispatchId(id), thread, kernel, shape, inputs, occurrence: lineage, lineage, hidden: 0 }
            };
            words.split(' ').zip(0..).map(mark).collect_vec()
        });
        let number = |mark: Option<&Mark>| mark.map_or("-".into(), |mark| mark.id.to_string());
        let alignment = Alignment::new([&marks[0], &marks[1]]);
        alignment.rows().map(EitherOrBoth::left_and_right).map(|(a, b)| number(a) + &number(b)).join(" ")
    }

    #[test]
    fn inputs_tell_which_of_a_run_of_like_dispatches_is_extra() {
        assert_eq!(aligned("0ks1 0ks2 0ks3", "0ks1 0ks3"), "00 1- 21");
        assert_eq!(aligned("0ks2", "0ks1 0ks2 0ms3"), "-0 01 -2");
    }

    #[test]
    fn place_outranks_inputs_that_happen_to_be_equal() {
        assert_eq!(aligned("0ks1 0ks2 0ks3", "0ks2 0ks3 0ks4"), "00 11 22");
    }

    #[test]
    fn other_sizes_pair_only_in_the_same_place_and_other_names_never() {
        assert_eq!(aligned("0as1 0ks1 0bs1 0cs1", "0as1 0kt2 0bs1 0ds1"), "00 11 22 3- -3");
        assert_eq!(aligned("0ks1 0as1 0bs1", "0as1 0bs1 0kt2"), "0- 10 21 -2");
    }

    #[test]
    fn threads_are_known_by_their_work_and_not_by_their_numbers() {
        assert_eq!(aligned("0ks1 1ks2 0ks3 1ks4", "0ks2 0ks5 1ks1 1ks6"), "02 10 23 31");
        assert_eq!(aligned("0as1 1bs2 0ks3 1ks4", "0bs5 0ks6 1as7 1ks8"), "02 10 23 31");
    }
}
