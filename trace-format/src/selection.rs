//! The one syntax for choosing dispatches: `42`, `40-45`, `40-`, `last`, `none`, `blur*`, `blur#3`, or a
//! comma-separated list of these.

use std::fmt;
use std::ops::RangeInclusive;

use wildmatch::WildMatch;

use crate::model::DispatchId;

/// Where a selection is used, which decides between `last` and `none`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Recording,
    Reading,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Numbers(RangeInclusive<DispatchId>),
    Last,
    /// A name or glob, and which of that kernel's dispatches.
    Name {
        pattern: WildMatch,
        ordinal: Option<u64>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    text: String,
    terms: Vec<Term>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectionError {
    #[error("the selection is empty")]
    Empty,
    #[error("`{0}` is not a dispatch number, a range such as 40-45, a kernel name, or NAME#N")]
    Malformed(String),
    #[error("the range `{0}` ends before it starts")]
    Backwards(String),
    #[error("`last` is not known until the run ends; record everything, or choose by number or name")]
    LastWhileRecording,
    #[error("`none` selects nothing, and is only for recording")]
    NoneWhileReading,
}

impl Selection {
    pub fn parse(text: &str, purpose: Purpose) -> Result<Self, SelectionError> {
        let words: Vec<_> = text.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
        if words.is_empty() {
            return Err(SelectionError::Empty);
        }
        let terms = words.iter().filter_map(|word| Term::parse(word, purpose).transpose()).collect::<Result<_, _>>()?;
        Ok(Self { text: words.join(","), terms })
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// `last` is the trace's last dispatch, where that is known.
    pub fn matches(&self, id: DispatchId, kernel: &str, ordinal: u64, last: Option<DispatchId>) -> bool {
        self.terms.iter().any(|term| term.matches(id, kernel, ordinal, last))
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Term {
    fn parse(word: &str, purpose: Purpose) -> Result<Option<Self>, SelectionError> {
        let malformed = || SelectionError::Malformed(word.to_owned());
        let number = |text: &str| text.trim().parse::<u64>().map_err(|_| malformed());
        match (word.to_ascii_lowercase().as_str(), purpose) {
            ("last", Purpose::Reading) => return Ok(Some(Self::Last)),
            ("last", Purpose::Recording) => return Err(SelectionError::LastWhileRecording),
            ("none", Purpose::Recording) => return Ok(None),
            ("none", Purpose::Reading) => return Err(SelectionError::NoneWhileReading),
            _ => {}
        }
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            let (start, end) = word.split_once('-').unwrap_or((word, word));
            let (start, end) = (number(start)?, if end.is_empty() { u64::MAX } else { number(end)? });
            if start > end {
                return Err(SelectionError::Backwards(word.to_owned()));
            }
            return Ok(Some(Self::Numbers(DispatchId(start)..=DispatchId(end))));
        }
        let (name, ordinal) = match word.split_once('#') {
            Some((name, ordinal)) => (name.trim_end(), Some(number(ordinal)?)),
            None => (word, None),
        };
        if name.is_empty() || name.contains(|letter: char| !letter.is_alphanumeric() && !"_*?.$".contains(letter)) {
            return Err(malformed());
        }
        Ok(Some(Self::Name { pattern: WildMatch::new(name), ordinal }))
    }

    pub fn matches(&self, id: DispatchId, kernel: &str, ordinal: u64, last: Option<DispatchId>) -> bool {
        match self {
            Self::Numbers(range) => range.contains(&id),
            Self::Last => last == Some(id),
            Self::Name { pattern, ordinal: wanted } => {
                wanted.is_none_or(|wanted| wanted == ordinal) && pattern.matches(kernel)
            }
        }
    }
}
