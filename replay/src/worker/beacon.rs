//! What a worker is doing, in memory that it shares with its parent. It costs no system call to keep up,
//! and can still be read when the worker has crashed or hangs.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use memmap2::MmapRaw;
use trace_format::model::DispatchId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Preparing,
    Building,
    /// Enqueued on a driver that may still be generating its code.
    Launching,
    Running,
    Comparing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// Rises with each stage entered.
    pub count: u64,
    pub stage: Stage,
    pub dispatch: DispatchId,
    /// It was launched without variables that its program may have had.
    pub on_guess: bool,
}

pub struct Beacon(MmapRaw);

type Words = [AtomicU64; 4];

impl Beacon {
    /// Opens the beacon in a worker's folder, making it if it is not there.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let path = folder.join("beacon");
        if !path.exists() {
            std::fs::write(&path, [0; size_of::<Words>()])?;
        }
        MmapRaw::map_raw(&File::options().read(true).write(true).open(path)?).map(Self)
    }

    fn words(&self) -> &Words {
        // SAFETY: the mapping is page-aligned and as long as `Words`, and both processes use it through atomics alone.
        unsafe { &*self.0.as_ptr().cast() }
    }

    pub fn enter(&self, stage: Stage, dispatch: DispatchId) {
        self.words()[2].store(dispatch.0, SeqCst);
        self.set_on_guess(false);
        self.go_on(stage);
    }

    pub fn set_on_guess(&self, on_guess: bool) {
        self.words()[3].store(on_guess.into(), SeqCst);
    }

    /// Enters another stage of the same dispatch.
    pub fn go_on(&self, stage: Stage) {
        let [count, current, ..] = self.words();
        count.fetch_add(1, SeqCst);
        current.store(stage as u64, SeqCst);
    }

    pub fn look(&self) -> Sighting {
        let [count, stage, dispatch, on_guess] = self.words().each_ref().map(|word| word.load(SeqCst));
        let stages = [Stage::Building, Stage::Launching, Stage::Running, Stage::Comparing];
        let stage = stages.into_iter().find(|&known| known as u64 == stage).unwrap_or(Stage::Preparing);
        Sighting { count, stage, dispatch: DispatchId(dispatch), on_guess: on_guess != 0 }
    }
}
