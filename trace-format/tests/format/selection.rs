use proptest::collection::vec;
use proptest::prelude::*;
use trace_format::model::DispatchId;
use trace_format::selection::{Purpose, Selection, SelectionError};

use crate::seeded;

/// Each dispatch's kernel, and how many earlier ones have that name.
const RUN: [(&str, u64); 6] = [("blur_x", 0), ("blur_y", 0), ("sum", 0), ("blur_x", 1), ("blur_y", 1), ("sum", 1)];

fn chosen(text: &str, purpose: Purpose) -> Vec<u64> {
    let selection = Selection::parse(text, purpose).unwrap();
    let matches = |&number: &u64| {
        let (kernel, ordinal) = RUN[number as usize];
        selection.matches(DispatchId(number), kernel, ordinal, Some(DispatchId(5)))
    };
    (0..6).filter(matches).collect()
}

#[test]
fn each_form_chooses_its_dispatches() {
    let cases: [(&str, &[u64]); 11] = [
        ("2", &[2]),
        ("1-3", &[1, 2, 3]),
        ("4-", &[4, 5]),
        ("last", &[5]),
        ("sum", &[2, 5]),
        ("blur", &[]),
        ("blur*", &[0, 1, 3, 4]),
        ("blur_?#1", &[3, 4]),
        ("sum#0,0,0", &[0, 2]),
        (" 0 - 1 , LAST, ", &[0, 1, 5]),
        ("sum # 1\r\n", &[5]),
    ];
    for (text, expected) in cases {
        assert_eq!(chosen(text, Purpose::Reading), expected, "{text:?}");
    }
    assert_eq!(chosen("none", Purpose::Recording), [0; 0]);
}

#[test]
fn mistakes_are_named() {
    let problem = |text| Selection::parse(text, Purpose::Reading).unwrap_err();
    assert_eq!(problem(" , "), SelectionError::Empty);
    assert_eq!(problem("1,5-2"), SelectionError::Backwards("5-2".into()));
    assert_eq!(problem("none"), SelectionError::NoneWhileReading);
    assert_eq!(Selection::parse("last", Purpose::Recording), Err(SelectionError::LastWhileRecording));
    for text in ["-3", "4x", "1-2-3", "1..4", "1 2", "#2", "sum#", "sum#x", "a b", "18446744073709551616"] {
        assert_eq!(problem(text), SelectionError::Malformed(text.into()));
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_is_refused_or_prints_as_the_same_selection(text in "[-0-9ab#*?, é]{0,8}|\\PC{0,6}") {
        if let Ok(selection) = Selection::parse(&text, Purpose::Reading) {
            prop_assert_eq!(Selection::parse(&selection.to_string(), Purpose::Reading), Ok(selection));
        }
    }

    #[test]
    fn any_run_of_words_is_refused_or_can_be_matched(
        words in vec("last|NONE|[0-9]{1,3}|1844674407370955161[4-7]|blur|[-#,*? \\t\\\\\\[]|\\PC", 0..12),
        is_recording: bool,
    ) {
        let purpose = if is_recording { Purpose::Recording } else { Purpose::Reading };
        if let Ok(selection) = Selection::parse(&words.concat(), purpose) {
            let again = Selection::parse(&selection.to_string(), purpose).unwrap();
            prop_assert_eq!(chosen(&words.concat(), purpose), chosen(&again.to_string(), purpose));
        }
    }

    #[test]
    fn a_list_of_ranges_chooses_their_union(ranges in vec((0..8u64, 0..3u64), 1..4)) {
        let words: Vec<_> = ranges.iter().map(|(start, more)| format!("{start}-{}", start + more)).collect();
        let within = |number: &u64| ranges.iter().any(|&(start, more)| (start..=start + more).contains(number));
        prop_assert_eq!(chosen(&words.join(","), Purpose::Reading), (0..6).filter(within).collect::<Vec<_>>());
    }
}
