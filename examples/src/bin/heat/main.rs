//! A hot spot spreads over a square plate: 96 `diffuse` dispatches, and a `hottest` after every 24.

use anyhow::Result;
use clintercept_examples::Host;
use opencl3::kernel::{ExecuteKernel, Kernel};

const SIDE: usize = 64;
const GROUP: usize = 64;
const STEPS: usize = 96;
const STEPS_PER_REPORT: usize = 24;
/// Above 0.25 the scheme is unstable.
const RATE: f32 = 0.2;

/// 20 degrees, with a disc at 100.
fn first_temperature(cell: usize) -> f32 {
    let (dx, dy) = ((cell % SIDE).abs_diff(SIDE / 3), (cell / SIDE).abs_diff(SIDE / 2));
    if dx * dx + dy * dy <= 36 { 100.0 } else { 20.0 }
}

fn main() -> Result<()> {
    let host = Host::open()?;
    let program = host.build(include_str!("heat.cl"))?;
    let (diffuse, hottest) = (Kernel::create(&program, "diffuse")?, Kernel::create(&program, "hottest")?);
    let mut plate = host.upload(&(0..SIDE * SIDE).map(first_temperature).collect::<Vec<_>>())?;
    let mut next = host.upload(&[0f32; SIDE * SIDE])?;
    let peaks = host.upload(&[0f32; SIDE * SIDE / GROUP])?;

    for step in 1..=STEPS {
        // SAFETY: the arguments have the kernel's types, and both buffers a cell for each work-item.
        unsafe {
            ExecuteKernel::new(&diffuse)
                .set_arg(&plate)
                .set_arg(&next)
                .set_arg(&RATE)
                .set_global_work_sizes(&[SIDE, SIDE])
                .enqueue_nd_range(&host.queue)
        }?;
        std::mem::swap(&mut plate, &mut next);

        if step % STEPS_PER_REPORT == 0 {
            // SAFETY: `peaks` has a value for each work-group, and the scratch one for each of its work-items.
            unsafe {
                ExecuteKernel::new(&hottest)
                    .set_arg(&plate)
                    .set_arg(&peaks)
                    .set_arg_local_buffer(GROUP * size_of::<f32>())
                    .set_global_work_size(SIDE * SIDE)
                    .set_local_work_size(GROUP)
                    .enqueue_nd_range(&host.queue)
            }?;
            let peak = host.download(&peaks)?.into_iter().fold(f32::MIN, f32::max);
            println!("step {step}: the hottest cell is at {peak:.2} degrees");
        }
    }
    Ok(())
}
