//! The options that change a dispatch.

use std::path::PathBuf;

use trace_format::model::Sizes;

use crate::analysis::variation::LocalSize;

pub const WHAT_IF: &str = "What if";

#[derive(clap::Args, Clone, Default)]
pub struct WhatIf {
    /// Build this file in place of the source that holds the kernel
    #[arg(long, value_name = "FILE", help_heading = WHAT_IF)]
    pub source: Option<PathBuf>,
    /// Add these build options; one that sets a recorded macro or `name=` again replaces it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = WHAT_IF)]
    pub options: Vec<String>,
    /// Another work-group size, or `auto` for the driver's choice
    #[arg(long, value_name = "SIZES", value_parser = parse_local, help_heading = WHAT_IF)]
    pub local: Option<LocalSize>,
    #[command(flatten)]
    pub adjustments: Adjustments,
}

#[derive(clap::Args, Clone, Default)]
pub struct Adjustments {
    /// Leave out the recorded build options that match this glob
    #[arg(long, value_name = "GLOB", allow_hyphen_values = true, help_heading = WHAT_IF)]
    pub drop_option: Vec<String>,
    /// Give an argument, by index or name, another value: 0.5, 1,2,3, a local size, null or @FILE
    #[arg(long, value_name = "ARG=VALUE", value_parser = parse_setting, help_heading = WHAT_IF)]
    pub set: Vec<Setting>,
    /// Another global size, such as 64x64
    #[arg(long, value_name = "SIZES", value_parser = parse_extent, help_heading = WHAT_IF)]
    pub global: Option<Sizes>,
    /// Another global offset
    #[arg(long, value_name = "SIZES", value_parser = parse_sizes, help_heading = WHAT_IF)]
    pub offset: Option<Sizes>,
}

#[derive(Clone)]
pub struct Setting {
    pub argument: String,
    pub value: String,
}

fn parse_setting(text: &str) -> Result<Setting, &'static str> {
    match text.split_once('=').map(|(argument, value)| (argument.trim(), value.trim())) {
        Some(("", _) | (_, "")) | None => {
            Err("it must be an argument's index or name, `=` and a value, as in rate=0.25")
        }
        Some((argument, value)) => Ok(Setting { argument: argument.into(), value: value.into() }),
    }
}

fn parse_sizes(text: &str) -> Result<Sizes, &'static str> {
    let parts = text.trim().trim_matches(['(', ')', '[', ']']).trim_end_matches(',').split(['x', 'X', '×', ',']);
    let sizes = parts.map(|size| size.trim().parse().ok()).collect::<Option<Sizes>>();
    sizes.filter(|sizes| sizes.len() <= 3).ok_or("it must be one to three whole numbers, such as 4096, 64x64 or 64,64")
}

fn parse_extent(text: &str) -> Result<Sizes, &'static str> {
    let sizes = parse_sizes(text)?;
    match sizes.iter().try_fold(1u64, |items, &size| items.checked_mul(size)) {
        Some(0) => Err("no size may be 0"),
        Some(_) => Ok(sizes),
        None => Err("that is more work-items than 64 bits can count"),
    }
}

pub fn parse_local(text: &str) -> Result<LocalSize, &'static str> {
    match &*text.trim().to_ascii_lowercase() {
        "auto" | "none" | "null" => Ok(LocalSize::Auto),
        sizes => parse_extent(sizes).map(LocalSize::Fixed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_every_usual_spelling() {
        for text in ["64x8", "64,8", " 64 X 8 ", "(64, 8)", "(64, 8,)"] {
            assert_eq!(parse_extent(text).unwrap()[..], [64, 8], "{text}");
        }
        for text in ["", "64x", "0x8", "-1", "1,2,3,4", "1.5", "4294967296x4294967296"] {
            assert!(parse_extent(text).is_err(), "{text}");
        }
    }
}
