use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use proptest::prelude::*;
use trace_format::Keep;
use trace_format::settings::{BadSetting, CONTENTS, FILL, KERNEL, MAX_SIZE, OUTPUT, Settings, Variable};

use crate::seeded;

/// As process 77, with `RANK=3` in its environment.
fn read(variable: &Variable, value: impl AsRef<OsStr>) -> Result<Settings, BadSetting> {
    let environment = [(variable.name, value.as_ref()), ("RANK", "3".as_ref())];
    Settings::read(77, |name| environment.iter().find(|(known, _)| name == *known).map(|(_, value)| value.into()))
}

#[test]
fn an_empty_variable_leaves_the_defaults() {
    for variable in [OUTPUT, KERNEL, CONTENTS, MAX_SIZE, FILL] {
        let Settings { output, selection, keep, max_size, fill, .. } = read(&variable, "").unwrap();
        assert_eq!((output, selection, keep, max_size, fill), ("trace.bin".into(), None, Keep::Bytes, None, None));
    }
}

#[test]
fn the_output_path_is_expanded_once() {
    for (template, path) in [("t.%p.%q{RANK}.bin", "t.77.3.bin"), ("100%%p", "100%p"), ("a b/50%", "a b/50%")] {
        assert_eq!(read(&OUTPUT, template).unwrap().output, Path::new(path));
    }
}

#[test]
fn values_are_taken_as_people_type_them() {
    assert_eq!(read(&CONTENTS, " Hashes\r").unwrap().keep, Keep::Hashes);
    assert!(read(&KERNEL, "none").unwrap().selection.unwrap().terms().is_empty());
    for (text, size) in [("500M", 500_000_000), ("2GiB", 2 << 30), ("1.5 gib", 3 << 29), ("4096", 4096)] {
        assert_eq!(read(&MAX_SIZE, text).unwrap().max_size, Some(size), "{text}");
    }
    for (text, fill) in [("zero", &[0][..]), ("NaN", &[0xff]), ("0xDEADbeef", &[0xde, 0xad, 0xbe, 0xef])] {
        assert_eq!(read(&FILL, text).unwrap().fill.unwrap(), fill, "{text}");
    }
}

#[test]
fn a_bad_value_is_named_with_its_variable() {
    let cases: [(Variable, &[&str]); 5] = [
        (OUTPUT, &["%q{RANK", "%q{UNSET}"]),
        (KERNEL, &["last", "5-2"]),
        (CONTENTS, &["some"]),
        (MAX_SIZE, &["lots", "-1", "5X", "nan"]),
        (FILL, &["abc", "aabbcc", "0x", "zz"]),
    ];
    for (variable, values) in cases {
        for value in values {
            let message = read(&variable, value).unwrap_err().to_string();
            assert!(message.starts_with(&format!("{}=\"{value}\": ", variable.name)), "{message}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_path_without_a_percent_sign_is_kept_byte_for_byte(mut path: Vec<u8>) {
        path.retain(|&byte| byte != b'%');
        path.push(b'x');
        prop_assert_eq!(read(&OUTPUT, OsStr::from_bytes(&path)).unwrap().output, OsStr::from_bytes(&path));
    }

    #[test]
    fn any_value_is_taken_or_blamed_on_its_own_variable(value in "[%pq{}0-9a-gkmx. é]{1,12}") {
        for variable in [OUTPUT, KERNEL, CONTENTS, MAX_SIZE, FILL] {
            if let Err(bad) = read(&variable, &value) {
                prop_assert_eq!((bad.variable, bad.value), (variable.name, OsString::from(&value)));
            }
        }
    }
}
