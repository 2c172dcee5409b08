//! Checks what the log makes of every line of the list.

use trace_format::model::{Meaning, Signature};

use crate::log::Declaration;

macro_rules! signatures {
    ($($name:ident($($arg:ident: $type:ty),* $(; $status:ident)?) -> $returned:ty { $($hook:tt)* })*) => {
        vec![$({
            const PARAMETERS: &[(&str, &str)] = &[$((stringify!($arg), stringify!($type))),*];
            (Declaration::new(0, stringify!($name), PARAMETERS, stringify!($returned)).signature(), PARAMETERS)
        }),*]
    };
}

fn all() -> Vec<(Signature, &'static [(&'static str, &'static str)])> {
    [core_functions!(signatures), extension_functions!(signatures)].concat()
}

#[test]
fn only_pointers_are_addresses_and_flags_are_no_numbers() {
    for (signature, types) in all() {
        assert!(
            signature.returns != Meaning::Address
                || ["Alloc", "Map", "Address"].iter().any(|it| signature.name.contains(it))
        );
        for ((name, meaning), (_, type_name)) in signature.parameters.iter().zip(types) {
            let is_pointer =
                type_name.starts_with('*') || type_name.contains("Notify") || ["In", "Out"].contains(type_name);
            let is_sensible = match meaning {
                Meaning::Nothing => false,
                Meaning::Address => {
                    is_pointer
                        && !["constCl", "constusize"].iter().any(|array| type_name.replace(' ', "").contains(array))
                }
                Meaning::Number => !["flags", "properties", "name", "kind", "blocking"].contains(&name.as_str()),
                Meaning::Status => ["outcome", "when"].contains(&name.as_str()),
                _ => true,
            };
            assert!(is_sensible, "{name} of {} is {meaning:?}", signature.name);
        }
    }
}

/// The log reads as many items as the last number says, so a wrong one would read past the app's array.
#[test]
fn each_array_follows_its_length() {
    for (signature, _) in all() {
        let mut last_number = "";
        for (name, meaning) in &signature.parameters {
            let lengths: &[&str] = match meaning {
                Meaning::Number => {
                    last_number = name;
                    continue;
                }
                Meaning::Bytes => &["size"],
                Meaning::Numbers | Meaning::Handles(_) | Meaning::Addresses => &["n", "len", "count", "dimensions"],
                _ => continue,
            };
            assert!(lengths.contains(&last_number), "{name} of {} follows {last_number:?}", signature.name);
        }
    }
}
