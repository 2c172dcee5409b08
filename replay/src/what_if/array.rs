//! A NumPy array as the contents of an argument.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use npyz::{DType, NpyHeader, Order};

use crate::analysis::element::{ElementType, Scalar};
use crate::views::npy;

/// The `size` bytes that an array stands for. Its shape does not matter, and a vector of three may lack its padding.
pub fn read(mut file: impl Read, element: ElementType, size: u64) -> Result<Vec<u8>> {
    let header = NpyHeader::from_reader(&mut file).context("it is no NumPy array")?;
    let given = header.dtype();
    ensure!(!header.uses_pickled_array(), "it holds Python objects");
    if element.scalar != Scalar::Byte {
        let wanted = npy::type_str(element.scalar)?;
        let code = |text: &npyz::TypeStr| text.to_string().replace('|', "<");
        ensure!(
            matches!(&given, DType::Plain(given) if code(given) == code(&wanted)),
            "its dtype is {}, and {} is '{wanted}'; convert it with astype, or name another type with --as",
            given.descr(),
            element.scalar.name()
        );
    }
    ensure!(
        header.order() == Order::C || header.shape().len() < 2,
        "it is in Fortran order; save numpy.ascontiguousarray of it"
    );
    let mut bytes = Vec::new();
    file.take(size + 1).read_to_end(&mut bytes)?;
    let (kept, stored) = (element.value_size(), element.size());
    if kept < stored && (bytes.len() * stored) as u64 == size * kept as u64 {
        let zeros = std::iter::repeat_n(&0, stored - kept);
        bytes = bytes.chunks(kept).flat_map(|values| values.iter().chain(zeros.clone())).copied().collect();
    }
    ensure!(bytes.len() as u64 == size, "its values, of shape {:?}, do not make {size} bytes", header.shape());
    Ok(bytes)
}
