//! What the user says about how to compare.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::analysis::argument::Argument;
use crate::analysis::element::ElementType;

#[derive(clap::Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Criteria {
    #[command(flatten)]
    pub tolerance: Tolerance,
    /// Read an argument, by index or name, as this type: out=float4
    #[arg(long = "as", value_name = "ARG=TYPE", value_delimiter = ',')]
    pub casts: Vec<Cast>,
}

/// A value passes if it is within `ulp`, or if its error is at most `atol + rtol * |expected|`.
#[derive(clap::Args, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    /// Accept floats that are at most N units in the last place apart
    #[arg(long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    pub ulp: Option<u64>,
    /// Accept an error in floats of X times the recorded value, on top of --atol
    #[arg(long, value_name = "X", value_parser = parse_bound, allow_hyphen_values = true)]
    pub rtol: Option<f64>,
    /// Accept an error of X, in floats and integers
    #[arg(long, value_name = "X", value_parser = parse_bound, allow_hyphen_values = true)]
    pub atol: Option<f64>,
}

/// One `--as`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cast {
    /// An index or a name.
    pub argument: String,
    pub element: ElementType,
}

impl Tolerance {
    /// Whether only equal bits pass.
    pub fn is_exact(&self) -> bool {
        *self == Self::default()
    }
}

impl Cast {
    /// The type that the last cast to name `argument` gives it.
    pub fn of(casts: &[Self], argument: &Argument) -> Option<ElementType> {
        casts.iter().rfind(|cast| argument.is_called(&cast.argument)).map(|cast| cast.element)
    }
}

impl FromStr for Cast {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=').filter(|(argument, _)| !argument.trim().is_empty());
        let (argument, name) = parts.ok_or("it must be an argument's index or name and a type, as in out=float4")?;
        Ok(Self { argument: argument.trim().to_owned(), element: parse_type(name)? })
    }
}

impl fmt::Display for Cast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.argument, self.element)
    }
}

/// A type as a person writes it.
pub fn parse_type(text: &str) -> Result<ElementType, String> {
    match text.trim().to_lowercase().as_str() {
        "byte" | "bytes" => Ok(ElementType::BYTE),
        name => ElementType::parse(name.trim_start_matches("cl_")).ok_or_else(|| {
            format!(
                "`{}` is not a type; there are char, uchar, short, ushort, int, uint, long, ulong, half, float and \
                 double, their vectors of 2, 3, 4, 8 and 16 (float4), and byte",
                text.trim()
            )
        }),
    }
}

fn parse_count(text: &str) -> Result<u64, &'static str> {
    text.trim().parse().map_err(|_| "it must be a whole number, 0 or more")
}

fn parse_bound(text: &str) -> Result<f64, &'static str> {
    let text = text.trim();
    let bound = text.strip_suffix(['f', 'F']).unwrap_or(text).parse().ok();
    bound
        .filter(|bound| (0.0..f64::INFINITY).contains(bound))
        .ok_or("it must be a finite number, 0 or more, as in 1e-6")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn casts_are_read_as_people_type_them() {
        for (text, clean) in [(" out = Float4 ", "out=float4"), ("2=cl_half", "2=half"), ("a=unsigned int*", "a=uint")]
        {
            assert_eq!(text.parse::<Cast>().unwrap().to_string(), clean);
        }
        assert!("float".parse::<Cast>().unwrap_err().contains("out=float4"));
        assert!("out=real".parse::<Cast>().unwrap_err().contains("`real` is not a type"));
    }

    #[test]
    fn a_bound_is_finite_and_not_negative() {
        assert_eq!(parse_bound(" 1E-6f "), Ok(1e-6));
        assert!(["nan", "inf", "-1e-6", "1e999", ""].iter().all(|text| parse_bound(text).is_err()));
    }
}
