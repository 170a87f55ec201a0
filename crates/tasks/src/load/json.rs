//! JSON in the shapes that exports take: lines, an array, or several arrays in a row.

use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Problem;
use crate::error::Result;

/// Calls `each` with every record and its line. A document may hold the array under `wrapper`.
pub(crate) fn objects(
    name: &str,
    text: &str,
    wrapper: &str,
    mut each: impl FnMut(usize, Map<String, Value>) -> Result<(), Problem>,
) -> Result<()> {
    let invalid = |line: usize, error: &serde_json::Error| {
        let message = error.to_string();
        let what = message.split(" at line ").next().unwrap_or_default();
        let hint = if error.is_eof() {
            "the file ends in the middle of a record: export or copy it again"
        } else {
            "write one JSON object to a line, or one array of objects"
        };
        ctxlab_io::Error::invalid(name, line, format!("not valid JSON: {what}"), hint)
    };
    let text = &*ctxlab_io::without_lone_surrogates(text);
    let lines = ctxlab_io::LineIndex::new(text);
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| invalid(error.line(), &error))?;
        let keys = serde_json::from_str::<HashMap<String, &RawValue>>(value.get());
        let inner = keys.ok().and_then(|keys| keys.get(wrapper).copied()).unwrap_or(value);
        for record in serde_json::from_str(inner.get()).unwrap_or_else(|_| vec![value]) {
            let line = lines.line(record.get().as_ptr().addr() - text.as_ptr().addr());
            let object =
                serde_json::from_str(record.get()).map_err(|error| invalid(line, &error))?;
            each(line, object)
                .map_err(|(problem, hint)| ctxlab_io::Error::invalid(name, line, problem, hint))?;
        }
    }
    Ok(())
}
