use std::io;

/// Why a trace, or a part of it, cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("the file is empty")]
    Empty,
    #[error("it is not a clintercept trace")]
    Foreign,
    #[error("it has format version {0}, which is newer than this release's {current}: use a newer clreplay", current = crate::block::VERSION)]
    Version(u32),
    #[error("the trace is damaged: {0}")]
    Damaged(String),
    #[error("the trace holds only the hash of these contents")]
    OnlyHashed,
    #[error("{0} bytes of contents do not fit in memory")]
    TooLarge(u64),
}

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn damaged(what: impl std::fmt::Display) -> Error {
    Error::Damaged(what.to_string())
}
