//! What the page shows of one result beside its verdict. It is small, whatever the size of the memory.

use std::collections::BTreeMap;

use anyhow::Result;
use trace_format::Trace;

use super::pictures::Pictures;
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;
use crate::analysis::plane::Plane;
use crate::analysis::recipe;

pub(super) const OUTPUTS_SHOWN: usize = 4;
const SOURCE_BYTES_SHOWN: usize = 1 << 20;

/// The two versions of an argument's contents, tightly packed.
pub struct Compared<'a> {
    pub arg: usize,
    pub element: ElementType,
    pub expected: &'a [u8],
    pub actual: &'a [u8],
}

#[derive(Default)]
pub struct Detail {
    pub(super) source: Option<String>,
    /// By argument.
    pub(super) pictures: BTreeMap<usize, Pictures>,
}

impl Detail {
    pub fn new(trace: &Trace, launch: &Launch, compared: &[Compared]) -> Result<Self> {
        let mut pictures = BTreeMap::new();
        for compared in compared.iter().filter(|compared| compared.expected != compared.actual).take(OUTPUTS_SHOWN) {
            let argument = &launch.arguments[compared.arg];
            let size = compared.expected.len().min(compared.actual.len()) as u64;
            if let Some(plane) = Plane::of(launch, argument, compared.element, size) {
                pictures.insert(compared.arg, Pictures::new(plane, compared)?);
            }
        }
        let detail = Self { source: None, pictures };
        let Some(function) = &launch.function else { return Ok(detail) };
        let steps = recipe::steps(trace, function.recipe)?;
        let unit = recipe::unit_of(trace, &steps, &function.name)?;
        Ok(match recipe::sources(&steps).find(|(id, _)| unit.is_none_or(|unit| unit == *id)) {
            Some((_, text)) => detail.with_source(trace.read(&text)?),
            None => detail,
        })
    }

    /// For a kernel that was built from another text than the recorded one.
    pub fn with_source(self, text: impl AsRef<[u8]>) -> Self {
        let (text, rest) = text.as_ref().split_at(text.as_ref().len().min(SOURCE_BYTES_SHOWN));
        let mut source = String::from_utf8_lossy(text).trim_end_matches('\0').to_owned();
        if !rest.is_empty() {
            source += &format!("\n... and {} more bytes, which `clreplay show --source` prints", rest.len());
        }
        Self { source: Some(source), ..self }
    }
}
