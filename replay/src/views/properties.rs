//! A driver's answers as JSON.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use trace_format::opencl::{Answer, Properties, Property};

/// An object with a field for each property of the table, in its order.
pub struct Json<'a>(pub &'a Properties, pub &'static [Property]);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.decoded(self.1).map(|(property, answer)| (property.name, value(answer))))
    }
}

fn value(answer: Answer) -> Value {
    match answer {
        Answer::Text(text) => text.into(),
        Answer::Number(number, _) => number.into(),
        Answer::Bool(value) => value.into(),
        Answer::Sizes(sizes) => sizes.into(),
        Answer::Flags(items) | Answer::List(items) => items.into(),
        Answer::Failed(error) => json!({ "error": error.to_string() }),
        Answer::Malformed(_) => json!({ "error": answer.to_string() }),
    }
}
