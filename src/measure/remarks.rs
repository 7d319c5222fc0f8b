//! Reads spills and frame sizes from llc's YAML optimisation remarks.

use std::collections::{HashMap, VecDeque};
use std::ops::Add;

use yaml_rust2::parser::{Event, Parser};

/// What one run of the greedy allocator left in a function.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SpillCode {
    pub spills: f64,
    pub reloads: f64,
    pub weighted_spills: f64,
    pub weighted_reloads: f64,
}

impl Add for SpillCode {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            spills: self.spills + other.spills,
            reloads: self.reloads + other.reloads,
            weighted_spills: self.weighted_spills + other.weighted_spills,
            weighted_reloads: self.weighted_reloads + other.weighted_reloads,
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct FunctionRemarks {
    /// One per run of the allocator that had something to count.
    pub allocations: Vec<SpillCode>,
    pub stack_bytes: Option<f64>,
}

/// Unnamed functions all have the empty name, so a name has a queue, in the order of the code.
#[derive(Debug, Default)]
pub struct Remarks(HashMap<String, VecDeque<FunctionRemarks>>);

impl Remarks {
    pub fn parse(yaml: &str) -> Result<Self, String> {
        let mut remarks = Self::default();
        // Loop remarks repeat the function's counts, and are most of the file.
        for document in yaml
            .split_inclusive("\n...\n")
            .filter(|text| !text.contains(" LoopSpillReloadCopies\n"))
        {
            remarks.add(&fields(document)?)?;
        }
        Ok(remarks)
    }

    pub fn take(&mut self, function: &str) -> FunctionRemarks {
        self.0.get_mut(function).and_then(VecDeque::pop_front).unwrap_or_default()
    }

    fn add(&mut self, fields: &[(String, String)]) -> Result<(), String> {
        let text =
            |key: &str| fields.iter().find(|field| field.0 == key).map(|field| field.1.as_str());
        // A field that is zero is left out.
        let sum = |keys: &[&str]| -> Result<f64, String> {
            let values = keys.iter().filter_map(|key| text(key));
            values
                .map(|value| value.parse::<f64>().map_err(|_| format!("`{value}` is not a number")))
                .try_fold(0.0, |sum, value| Ok(sum + value?))
        };
        let (Some(name @ ("SpillReloadCopies" | "StackSize")), Some(function)) =
            (text("Name"), text("Function"))
        else {
            return Ok(());
        };
        let queue = self.0.entry(function.to_owned()).or_default();
        // The frame is laid out after allocation, so its remark is a function's last.
        let mut current = queue.pop_back_if(|last| last.stack_bytes.is_none()).unwrap_or_default();
        if name == "StackSize" {
            current.stack_bytes = Some(sum(&["NumStackBytes"])?);
        } else {
            current.allocations.push(SpillCode {
                spills: sum(&["NumSpills", "NumFoldedSpills"])?,
                reloads: sum(&["NumReloads", "NumFoldedReloads", "NumZeroCostFoldedReloads"])?,
                weighted_spills: sum(&["TotalSpillsCost", "TotalFoldedSpillsCost"])?,
                weighted_reloads: sum(&["TotalReloadsCost", "TotalFoldedReloadsCost"])?,
            });
        }
        queue.push_back(current);
        Ok(())
    }
}

/// Every `key: scalar` pair of a document, at any depth, in order.
fn fields(document: &str) -> Result<Vec<(String, String)>, String> {
    let mut parser = Parser::new_from_str(document);
    let (mut fields, mut key) = (Vec::new(), None);
    loop {
        match (parser.next_token().map_err(|cause| cause.to_string())?.0, key.take()) {
            (Event::StreamEnd, _) => return Ok(fields),
            (Event::Scalar(value, ..), Some(key)) => fields.push((key, value)),
            (Event::Scalar(name, ..), None) => key = Some(name),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn each_function_gets_its_own_counts_even_if_names_repeat(
            functions in prop::collection::vec(("[a': #1]{0,3}", 0..3u8, 0..999u32), 0..8),
        ) {
            let remark = |name: &str, function: &str, key: &str, value: u32| {
                let function = function.replace('\'', "''");
                format!("--- !Missed\nName: {name}\nFunction: '{function}'\nArgs:\n  - {key}: '{value}'\n...\n")
            };
            let yaml = functions.iter().map(|(name, runs, value)| {
                let in_loop = remark("LoopSpillReloadCopies", name, "NumSpills", 7);
                let run = in_loop + &remark("SpillReloadCopies", name, "NumFoldedSpills", *value);
                run.repeat(*runs as usize) + &remark("StackSize", name, "NumStackBytes", *value)
            });
            let mut remarks = Remarks::parse(&yaml.collect::<String>()).unwrap();
            for (name, runs, value) in functions {
                let run = SpillCode { spills: value.into(), ..SpillCode::default() };
                let allocations = vec![run; runs as usize];
                prop_assert_eq!(remarks.take(&name), FunctionRemarks { allocations, stack_bytes: Some(value.into()) });
            }
        }
    }
}
