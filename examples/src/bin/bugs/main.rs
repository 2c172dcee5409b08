//! Planted bugs, one for each cause that `clreplay explain` names. `bugs CAUSE` makes two dispatches: the
//! faulty kernel, and then its sound twin, which is the same source built with `-DSOUND`.

use anyhow::{Context, Result};
use clintercept_examples::Host;
use opencl3::kernel::{ExecuteKernel, Kernel};

const ITEMS: usize = 256;
const GROUP: usize = 32;

#[derive(Clone, Copy)]
struct Twin {
    options: &'static str,
    /// `None` leaves it to the driver.
    group: Option<usize>,
}

const FAULTY: Twin = Twin { options: "", group: Some(GROUP) };
const SOUND: Twin = Twin { options: "-DSOUND", group: Some(GROUP) };

macro_rules! bug {
    ($cause:literal, $faulty:expr) => {
        ($cause, include_str!(concat!($cause, ".cl")), $faulty)
    };
}

const BUGS: [(&str, &str, Twin); 12] = [
    bug!("out-of-bounds", FAULTY),
    bug!("data-race", FAULTY),
    bug!("barrier-divergence", FAULTY),
    bug!("uninitialized", FAULTY),
    bug!("fp-contraction", FAULTY),
    bug!("fast-math", Twin { options: "-cl-fast-relaxed-math", ..FAULTY }),
    bug!("math-precision", FAULTY),
    bug!("denormals", Twin { options: "-cl-denorms-are-zero", ..FAULTY }),
    bug!("atomic-order", FAULTY),
    bug!("work-group-size", Twin { group: None, ..FAULTY }),
    bug!("optimizer", FAULTY),
    bug!("nondeterministic", FAULTY),
];

fn main() -> Result<()> {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let (_, source, faulty) = (BUGS.iter().find(|(cause, ..)| *cause == wanted))
        .with_context(|| format!("name one of these bugs: {}", BUGS.map(|(cause, ..)| cause).join(", ")))?;
    let host = Host::open()?;
    // Scattered over 0 to 1, with all their bits in use.
    let samples: Vec<_> = (1..=ITEMS).map(|item| (item as f64 * 0.618_033_988_749_895).fract() as f32).collect();
    for twin in [*faulty, SOUND] {
        let program = host.build_with(source, twin.options)?;
        let kernel = Kernel::create(&program, program.kernel_names())?;
        let (input, output) = (host.upload(&samples)?, host.upload(&[0f32; ITEMS])?);
        let mut launch = ExecuteKernel::new(&kernel);
        if let Some(group) = twin.group {
            launch.set_local_work_size(group);
        }
        // SAFETY: every kernel takes these two buffers. None writes outside them.
        unsafe { launch.set_arg(&input).set_arg(&output).set_global_work_size(ITEMS).enqueue_nd_range(&host.queue) }?;
        println!("the output starts with {:?}", &host.download(&output)?[..4]);
    }
    Ok(())
}
