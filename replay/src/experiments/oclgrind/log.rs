//! Reads Oclgrind's messages.

use itertools::Itertools;
use regex::regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    BadAccess,
    Race,
    Divergence,
    Uninitialized,
    /// The simulator itself gave up.
    Fatal,
    Other,
}

/// All the messages that say the same of the same places.
#[derive(Debug, PartialEq)]
pub struct Warning {
    pub kind: Kind,
    pub headline: String,
    /// Files and lines.
    pub places: Vec<(String, usize)>,
    /// Of the first message.
    pub groups: Vec<[u64; 3]>,
}

/// Whether work-items read a place that they also give different values, as in `total += part`. Oclgrind passes
/// over writes of equal values.
pub fn loses_updates(warnings: &[Warning]) -> bool {
    let races = |sort: &'static str| {
        warnings.iter().filter_map(move |warning| Some((warning.headline.strip_prefix(sort)?, &warning.places)))
    };
    races("Write-write").cartesian_product(races("Read-write")).any(|((memory, writes), (other, places))| {
        memory == other && !writes.is_empty() && writes.iter().all(|place| places.contains(place))
    })
}

pub fn parse(log: &str) -> Vec<Warning> {
    let message_pattern = regex!(r"(?m)^(\S.*?)(?: address 0x\w+)?$((?:\n\t.*|\n$)*)");
    let place_pattern = regex!(r"At line (\d+) \(column \d+\) of (.*):");
    let group_pattern = regex!(r"(?:Group|Work-group: )\((\d+),(\d+),(\d+)\)");
    let warnings =
        message_pattern.captures_iter(log).filter(|message| !message[1].starts_with("Oclgrind:")).map(|message| {
            let (headline, body) = (&message[1], &message[2]);
            let places =
                place_pattern.captures_iter(body).map(|place| (place[2].to_owned(), place[1].parse().unwrap_or(0)));
            let groups =
                group_pattern.captures_iter(body).map(|group| group.extract().1.map(|id| id.parse().unwrap_or(0)));
            let (places, groups) = (places.sorted().dedup().collect(), groups.unique().collect());
            Warning { kind: kind(headline), headline: headline.to_owned(), places, groups }
        });
    warnings.unique_by(|warning| (warning.headline.clone(), warning.places.clone())).collect()
}

fn kind(headline: &str) -> Kind {
    let marks = [
        ("FATAL ERROR", Kind::Fatal),
        ("Invalid read of size", Kind::BadAccess),
        ("Invalid write of size", Kind::BadAccess),
        ("exceeds static array size", Kind::BadAccess),
        ("data race", Kind::Race),
        ("divergence detected", Kind::Divergence),
        ("ninitialized", Kind::Uninitialized),
    ];
    marks.into_iter().find(|(mark, _)| headline.contains(mark)).map_or(Kind::Other, |(_, kind)| kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_about_the_same_lines_are_one_warning() {
        let race = |address, group| {
            format!(
                "\nRead-write data race at local memory address {address}\n\tKernel: k\n\t\n\tFirst entity:  \
                 Global(1,0,0) Local(1,0,0) Group({group},0,0)\n\tAt line 9 (column 2) of a.h:\n\t  x\n\t\n\t\
                 At line 4 (column 7) of a.h:\n\t  y\n\t\n"
            )
        };
        let log = race("0x10", 2) + &race("0x14", 3) + "\nOclgrind: 2 errors generated - suppressing further errors\n";
        let (headline, places) =
            ("Read-write data race at local memory".into(), vec![("a.h".into(), 4), ("a.h".into(), 9)]);
        assert_eq!(parse(&log), [Warning { kind: Kind::Race, headline, places, groups: vec![[2, 0, 0]] }]);
    }
}
