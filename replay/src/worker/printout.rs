//! A worker's standard output, where drivers put what kernels print. It is a file, so that nothing has to
//! drain it and it outlives a crash.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use crate::os;

/// Of one run. It is the least that OpenCL lets a device's `printf` buffer hold.
const MOST_BYTES: u64 = 1 << 20;

pub struct Printout(File);

impl Printout {
    /// Opens the one in a worker's folder, making it if it is not there.
    pub fn open(folder: &Path) -> io::Result<Self> {
        File::options().read(true).append(true).create(true).open(folder.join("printout")).map(Self)
    }

    pub fn into_file(self) -> File {
        self.0
    }

    /// What has been printed since the last call.
    pub fn take(&self) -> String {
        os::flush_c_streams();
        self.drain().unwrap_or_else(|error| format!("(what it printed cannot be read: {error})"))
    }

    fn drain(&self) -> io::Result<String> {
        let mut file = &self.0;
        let len = file.metadata()?.len();
        let mut bytes = Vec::new();
        if len > 0 {
            file.rewind()?;
            file.take(MOST_BYTES).read_to_end(&mut bytes)?;
            file.set_len(0)?;
        }
        if len > MOST_BYTES {
            bytes.extend(format!("\n(and {} bytes more)", len - MOST_BYTES).bytes());
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
