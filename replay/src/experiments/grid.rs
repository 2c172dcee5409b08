//! The work-items of a dispatch, and the code that tells a kernel other ids than the driver's.

use itertools::Itertools;
use opencl_sys::CL_KERNEL_COMPILE_WORK_GROUP_SIZE;

use crate::analysis::launch::Launch;

/// Three sizes, with 1 for the dimensions that are not used.
pub type Triple = [u64; 3];

pub struct Grid {
    pub dimensions: usize,
    pub global: Triple,
    /// `None` where the driver may choose.
    pub local: Option<Triple>,
}

impl Grid {
    pub fn of(launch: &Launch) -> Self {
        let range = &launch.dispatch().range;
        let triple = |sizes: &[u64]| std::array::from_fn(|axis| sizes.get(axis).map_or(1, |&size| size.max(1)));
        let required =
            launch.function.as_ref().map(|kernel| kernel.work_group.sizes(CL_KERNEL_COMPILE_WORK_GROUP_SIZE));
        let required = required.into_iter().flatten().filter(|&size| size != 0).collect_vec();
        Self {
            dimensions: (range.dimensions as usize).clamp(1, 3),
            global: triple(range.global.as_deref().unwrap_or_default()),
            local: range.local.as_deref().or((!required.is_empty()).then_some(&required)).map(triple),
        }
    }

    pub fn is_uniform(&self) -> bool {
        self.local.is_none_or(|local| (0..3).all(|axis| self.global[axis].is_multiple_of(local[axis])))
    }

    /// The largest work-group of at most `items` that divides the range, widest in its first dimension.
    pub fn dividing(&self, mut items: u64) -> Triple {
        self.global.map(|global| {
            let size = (1..=items).rfind(|&size| global.is_multiple_of(size)).unwrap_or(1);
            items /= size;
            size
        })
    }
}

/// The place of a linear number in a box.
pub fn unravel(number: u64, [x, y, _]: Triple) -> Triple {
    [number % x, number / x % y, number / x / y]
}

/// A prelude that gives work-item functions other answers: expressions in the dimension `d`, in which the
/// driver's own functions can be used. The global and linear ids follow from the group's and the local id.
pub fn renumbering(group: &str, local: &str, sizes: &[(&str, String)]) -> String {
    let global = format!("get_global_offset(d) + ({group}) * get_local_size(d) + ({local})");
    let ids = [("get_group_id", group), ("get_local_id", local), ("get_global_id", &global)];
    let all = ids.into_iter().chain(sizes.iter().map(|(name, answer)| (*name, answer.as_str()))).collect_vec();
    let functions = all
        .iter()
        .map(|(name, answer)| format!("CLREPLAY_STATIC size_t clreplay_{name}(uint d) {{ return {answer}; }}\n"));
    let macros = all.iter().map(|(name, _)| format!("#undef {name}\n#define {name} clreplay_{name}\n"));
    functions.chain(macros).join("") + LINEAR_IDS
}

const LINEAR_IDS: &str = "#undef get_local_linear_id
#define get_local_linear_id() ((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0))
#undef get_global_linear_id
#define get_global_linear_id() (((get_global_id(2) - get_global_offset(2)) * get_global_size(1) \
+ get_global_id(1) - get_global_offset(1)) * get_global_size(0) + get_global_id(0) - get_global_offset(0))
";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_work_group_divides_every_dimension() {
        let dividing = |global| Grid { dimensions: 3, global, local: None }.dividing(64);
        assert_eq!(
            [dividing([1000, 1, 1]), dividing([8, 12, 5]), dividing([101, 3, 1])],
            [[50, 1, 1], [8, 6, 1], [1, 3, 1]]
        );
    }
}
