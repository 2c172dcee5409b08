//! Where a replay's memory differs from the recorded post.

use serde::{Deserialize, Serialize};

use super::argument::Argument;
use super::element::ElementType;
use super::image;
use super::launch::Launch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// `None` for memory that is no argument's contents, such as SVM reached through stored pointers.
    pub arg: Option<usize>,
    pub name: Option<String>,
    /// The id of the allocation.
    pub memory: u64,
    pub differing_bytes: u64,
    pub total_bytes: u64,
    /// The first byte that differs, and the element that it is in.
    pub first_byte: u64,
    pub first_index: u64,
    pub first_pixel: Option<Vec<u64>>,
    pub element_type: String,
    pub expected: String,
    pub actual: String,
}

/// The differences in one region of the arena: one for each argument that shows any.
pub fn in_region(launch: &Launch, region: usize, expected: &[u8], actual: &[u8]) -> Vec<Difference> {
    let memory = launch.dispatch().arena[region].allocation.raw();
    let in_argument = |argument: &Argument| {
        let window = argument.window.filter(|window| window.region == region)?;
        let found = compare(memory, argument.element_type(), &window.extract(expected), &window.extract(actual))?;
        Some(Difference {
            arg: Some(argument.index),
            name: argument.name().map(str::to_owned),
            first_pixel: argument.image().map(|image| image::coordinates(image, found.first_index)),
            ..found
        })
    };
    let mut differences: Vec<_> = launch.arguments.iter().filter_map(in_argument).collect();
    if differences.is_empty() {
        differences.extend(compare(memory, ElementType::BYTE, expected, actual));
    }
    differences
}

fn compare(memory: u64, element: ElementType, expected: &[u8], actual: &[u8]) -> Option<Difference> {
    let unequal = || expected.iter().zip(actual).map(|(expected, actual)| expected != actual);
    let first = unequal().position(|unequal| unequal)?;
    let index = first / element.size();
    let bytes = index * element.size()..expected.len().min((index + 1) * element.size());
    Some(Difference {
        arg: None,
        name: None,
        memory,
        differing_bytes: unequal().map(u64::from).sum(),
        total_bytes: expected.len() as u64,
        first_byte: first as u64,
        first_index: index as u64,
        first_pixel: None,
        element_type: element.to_string(),
        expected: element.format(&expected[bytes.clone()]),
        actual: element.format(&actual[bytes]),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_difference_is_shown_as_its_element() {
        let ushort = ElementType::parse("ushort").unwrap();
        let found = compare(0, ushort, &[1, 0, 2, 0, 3], &[1, 0, 2, 1, 4]).unwrap();
        assert_eq!((found.differing_bytes, found.first_byte, found.first_index), (2, 3, 1));
        assert_eq!((&*found.expected, &*found.actual), ("2", "258"));
        assert_eq!(compare(0, ushort, &[1, 0, 3], &[1, 0, 4]).unwrap().actual, "bytes 04");
        assert_eq!(compare(0, ushort, &[1, 0], &[1, 0]), None);
    }
}
