//! The error in a reply, in any of the shapes that providers give it.

use serde_json::Value;

/// The error that `body` holds: its kind, its message, the field at fault and what a gateway's own
/// provider said.
pub fn error_in(body: &Value) -> Option<String> {
    let error = error_object(body)?;
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let kind = error["code"].as_str().or(error["type"].as_str()).map(|kind| format!("{kind}: "));
    let message = [&error["message"], &error["status_msg"]].into_iter().find(|m| m.is_string());
    let about = &error["metadata"];
    let labels = [&error["param"], &about["error_type"], &about["provider_name"]];
    let mut labels: Vec<_> = labels.into_iter().filter(|l| l.is_string()).map(plain).collect();
    labels.extend(about.get("reasons").map(|reasons| format!("flagged for {reasons}")));
    let labels = (!labels.is_empty()).then(|| format!(" [{}]", labels.join(", ")));
    let cause = about.get("raw").map(|raw| format!(": {}", plain(raw)));
    Some(
        [kind, Some(plain(message.unwrap_or(error))), labels, cause]
            .into_iter()
            .flatten()
            .collect(),
    )
}

pub(crate) fn error_object(body: &Value) -> Option<&Value> {
    // Gemini puts its error in a list.
    let places = [&body["error"], &body["choices"][0]["error"], &body[0]["error"]];
    let error =
        places.into_iter().find(|error| !error.is_null() && *error != false && *error != "");
    let minimax =
        Some(&body["base_resp"]).filter(|status| status["status_code"].as_u64() > Some(0));
    let is_error = body["object"] == "error" || body["type"] == "error";
    error.or(minimax).or(is_error.then_some(body))
}
