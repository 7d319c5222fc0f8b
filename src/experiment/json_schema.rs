//! The experiment file's JSON schema, for editors.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use crate::compare::Measure;

pub fn json_schema() -> String {
    // TOML editors read draft 7.
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(without_null));
    let schema = settings.into_generator().into_root_schema_for::<super::schema::File>();
    format!("{:#}", schema.as_value())
}

/// TOML has no null: an optional key is left out.
fn without_null(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
}

/// A policy that exceeds a limit makes the exit status 1.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code, reason = "it describes `results::Limit`, which is also a saved format")]
pub struct Limit {
    /// A column of functions.csv, or a sum of spills and reloads.
    #[schemars(schema_with = "metric")]
    metric: Measure,
    /// How much worse it may become on a target.
    max_percent_worse: Option<f64>,
    /// How many functions of a target may become worse.
    max_functions_worse: Option<u64>,
    /// By default all.
    targets: Option<Vec<String>>,
}

fn metric(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "enum": Measure::names() })
}
