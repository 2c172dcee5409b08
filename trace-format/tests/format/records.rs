use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use trace_format::model::*;
use trace_format::opencl::Properties;
use trace_format::{Contents, Ending, Hash};

use crate::recording::Recording;
use crate::seeded;

/// A strategy for a struct, from one for each field.
macro_rules! fields {
    ($($name:ident)::+ { $($field:ident: $strategy:expr),* $(,)? }) => {
        ($($strategy,)*).prop_map(|($($field,)*)| $($name)::+ { $($field),* }).boxed()
    };
}

/// Of every width that the variable-length encoding has.
fn number() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift)
}

/// Within the limits on sizes and counts.
fn size() -> impl Strategy<Value = u64> {
    number().prop_map(|number| number >> 34)
}

fn id<T: 'static>() -> impl Strategy<Value = Id<T>> {
    number().prop_map(Id::new)
}

fn few<S: Strategy>(item: S) -> impl Strategy<Value = Vec<S::Value>> {
    vec(item, 0..4)
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..40)
}

fn text() -> impl Strategy<Value = String> {
    few(any::<char>()).prop_map(String::from_iter)
}

fn contents() -> impl Strategy<Value = Contents> {
    (size(), any::<[u8; 16]>()).prop_map(|(len, hash)| Contents::hashed(len, Hash(hash)))
}

fn location() -> BoxedStrategy<Location> {
    fields!(Location { allocation: id(), offset: size() })
}

fn dispatch() -> BoxedStrategy<Dispatch> {
    let sizes = || option::of(few(number()).prop_map(Sizes::from));
    let arg = prop_oneof![
        Just(Arg::Null),
        bytes().prop_map(|bytes| Arg::Value(bytes.into())),
        number().prop_map(Arg::Local),
        id().prop_map(Arg::Buffer),
        location().prop_map(Arg::Svm),
    ];
    let sources = few(any::<Option<u32>>()).prop_map(Into::into);
    let stand_in = fields!(StandIn { dispatch: number().prop_map(DispatchId), regions: sources });
    let plan = fields!(Plan { stand_in: option::of(stand_in), pre_slot: any::<Option<u64>>(), post_slot: Just(None) });
    let previous = option::of(number().prop_map(DispatchId));
    fields!(Dispatch {
        id: size().prop_map(DispatchId),
        target: option::of(fields!(Target { kernel: id(), function: id(), queue: id() })),
        ordinal: size(),
        thread: any::<u32>(),
        range: fields!(NdRange { dimensions: 0..5u32, offset: sizes(), global: sizes(), local: sizes() }),
        args: few(arg),
        exec_info: fields!(ExecInfo { indirect: few(id()), default_device_queue: option::of(id()) }),
        arena: few(fields!(Region {
            allocation: id(),
            offset: size(),
            len: size(),
            host_can_write: any::<bool>(),
            shares_host_pointer: any::<bool>()
        })),
        hidden: few(fields!(Hidden { state: id().prop_map(HiddenState::Pipe), previous: previous })),
        capture: prop_oneof![plan.prop_map(Capture::Snapshots), text().prop_map(Capture::Impossible)],
    })
}

fn object() -> impl Strategy<Value = Object> {
    let properties = few((any::<u32>(), proptest::result::maybe_ok(bytes(), any::<i32>()))).prop_map(Properties);
    let kind = prop_oneof![Just(MemoryKind::Buffer), fields!(MemoryKind::Svm { address: number() })];
    let headers = || few(fields!(Header { path: bytes(), text: contents() }));
    let compilation = fields!(Compilation {
        input: id(),
        options: bytes(),
        constants: few((any::<u32>(), bytes())),
        embedded: headers(),
        includes: fields!(Includes { working_directory: bytes(), files: headers(), unresolved: few(text()) }),
    });
    prop_oneof![
        fields!(Device { platform: id(), parent: option::of(id()), properties: properties }).prop_map_into(),
        fields!(Kernel { program: id(), name: text(), cloned_from: option::of(id()) }).prop_map_into(),
        fields!(Memory { context: id(), kind: kind, flags: number(), size: size(), within: option::of(location()) })
            .prop_map_into(),
        compilation.prop_map(Recipe::Build).prop_map_into(),
        contents().prop_map(Recipe::Source).prop_map_into(),
    ]
}

fn record() -> impl Strategy<Value = Record> {
    let object_id = || size().prop_map(ObjectId);
    let span = fields!(Span { offset: size(), extent: [0..1000u64, 0..1000, 0..1000], pitches: [size(), size()] });
    let source =
        prop_oneof![Just(WriteSource::Host), fields!(WriteSource::Copy { allocation: id(), span: span.clone() })];
    let outcome = prop_oneof![any::<i32>().prop_map(Outcome::Rejected), text().prop_map(Outcome::Lost)];
    let snapshot = fields!(Snapshot {
        dispatch: number().prop_map(DispatchId),
        phase: prop_oneof![Just(Phase::Pre), Just(Phase::Post)],
        regions: few(contents()),
        unordered: few(object_id()),
    });
    prop_oneof![
        // Long enough to cross the journal's segments, and to outgrow the first ones.
        (0..40_000usize).prop_map(|len| Record::Fact(Fact::Gap("x".repeat(len)))),
        (object_id(), object()).prop_map(|(id, object)| Record::Created(id, object)),
        object_id().prop_map(Record::Retained),
        object_id().prop_map(Record::Released),
        object_id().prop_map(Record::Unordered),
        dispatch().prop_map(Record::Dispatch),
        snapshot.prop_map(Record::Snapshot),
        (number(), outcome).prop_map(|(number, outcome)| Record::Outcome(DispatchId(number), outcome)),
        fields!(Write { allocation: id(), span: span, source: source }).prop_map(Record::Write),
        (object_id(), number()).prop_map(|(id, handle)| Record::Handle(id, handle)),
        call().prop_map(Record::Call),
    ]
}

fn call() -> impl Strategy<Value = Call> {
    let arguments = few(number()).prop_map(|words| {
        let mut values = Values::new();
        values.push_words(&words);
        values
    });
    fields!(Call {
        function: any::<u16>().prop_map(FunctionNumber),
        thread: any::<u32>(),
        start: number(),
        duration: proptest::option::of(number()),
        arguments: arguments,
        result: number(),
        status: any::<i32>(),
        dispatch: proptest::option::of(number().prop_map(DispatchId)),
    })
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn records_come_back_as_written(records in vec(record(), 0..60), indexed: bool) {
        let recording = Recording::new();
        records.iter().for_each(|record| recording.append(record).unwrap());
        if indexed {
            recording.finish().unwrap();
        }
        let trace = recording.open();
        prop_assert_eq!(trace.ending(), Ending::Whole);
        prop_assert_eq!(trace.records().map(Result::unwrap).collect::<Vec<_>>(), records);
    }

    #[test]
    fn a_mutated_record_decodes_or_is_refused(record in record(), at: prop::sample::Index, byte: u8) {
        let mut encoded = Vec::new();
        trace_format::encode(&record, &mut encoded);
        *at.get_mut(&mut encoded) = byte;
        match trace_format::decode::<Record>(&encoded) {
            Ok(decoded) => {
                encoded.clear();
                trace_format::encode(&decoded, &mut encoded);
                prop_assert_eq!(trace_format::decode::<Record>(&encoded).unwrap(), decoded);
            }
            Err(error) => prop_assert!(error.to_string().contains("cannot be decoded")),
        }
    }
}
