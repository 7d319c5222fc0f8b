//! The CSV and Parquet tables.

use std::borrow::Cow;
use std::io::{self, Write};

use polars::prelude::*;
use polars_io::SerWriter;
use polars_io::prelude::{CsvWriter, ParquetWriter, StatisticsOptions};
use strum::VariantArray;

use crate::metrics::Metric;
use crate::results::{ExecutedFunction, FunctionRow, UnitRow, WorkloadRow};

/// Tables are built and written this many rows at a time, so that memory stays flat.
const BATCH: usize = 1 << 13;

/// How a table holds users' text.
type Cell = fn(&str) -> Cow<'_, str>;

pub(super) fn functions_csv(rows: &[FunctionRow], file: impl Write) -> io::Result<()> {
    csv(rows, functions, file)
}

pub(super) fn units_csv(rows: &[UnitRow], file: impl Write) -> io::Result<()> {
    csv(rows, units, file)
}

pub(super) fn workloads_csv(rows: &[WorkloadRow], file: impl Write) -> io::Result<()> {
    csv(rows, workloads, file)
}

pub(super) fn workload_functions_csv(rows: &[WorkloadRow], file: impl Write) -> io::Result<()> {
    let ran = rows.iter().flat_map(|row| row.functions.iter().map(move |ran| (row, ran)));
    csv(&ran.collect::<Vec<_>>(), workload_functions, file)
}

pub(super) fn functions_parquet(rows: &[FunctionRow], file: impl Write) -> io::Result<()> {
    let exact: Cell = |text| text.into();
    let write = || {
        let writer = ParquetWriter::new(file).with_statistics(StatisticsOptions::empty());
        let mut writer = writer.batched(functions(&[], exact)?.schema())?;
        for batch in rows.chunks(BATCH) {
            writer.write_batch(&functions(batch, exact)?)?;
        }
        writer.finish().map(drop)
    };
    write().map_err(io_error)
}

fn csv<R>(
    rows: &[R],
    frame: fn(&[R], Cell) -> PolarsResult<DataFrame>,
    file: impl Write,
) -> io::Result<()> {
    let write = || {
        let mut writer = CsvWriter::new(file).batched(frame(&[], no_formula)?.schema())?;
        for batch in rows.chunks(BATCH) {
            writer.write_batch(&frame(batch, no_formula)?)?;
        }
        writer.finish()
    };
    write().map_err(io_error)
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn no_formula(text: &str) -> Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Keeps the kind, from which a full disk gets its advice.
fn io_error(error: PolarsError) -> io::Error {
    match error {
        PolarsError::IO { error, .. } => io::Error::new(error.kind(), error),
        other => io::Error::other(other),
    }
}

fn text<R>(name: &str, rows: &[R], cell: Cell, field: fn(&R) -> &str) -> Column {
    let cells = rows.iter().map(field).map(|text| (!text.is_empty()).then(|| cell(text)));
    StringChunked::from_iter_options(name.into(), cells).into_column()
}

fn functions(rows: &[FunctionRow], cell: Cell) -> PolarsResult<DataFrame> {
    let mut columns = vec![
        text("suite", rows, cell, |row| &row.origin.suite),
        text("unit", rows, cell, |row| &row.origin.unit),
        text("target", rows, cell, |row| &row.origin.target),
        text("function", rows, cell, |row| &row.function),
        text("policy", rows, cell, |row| &row.origin.policy),
        text("change", rows, cell, |row| row.change.into()),
    ];
    columns.extend(Metric::VARIANTS.iter().map(|&metric| {
        let (name, values) = (metric.name().into(), rows.iter().map(|row| row.metrics.get(metric)));
        if metric.is_weighted() {
            Float64Chunked::from_iter_options(name, values).into_column()
        } else {
            Int64Chunked::from_iter_options(name, values.map(|v| Some(v? as i64))).into_column()
        }
    }));
    DataFrame::new(rows.len(), columns)
}

fn units(rows: &[UnitRow], cell: Cell) -> PolarsResult<DataFrame> {
    let flag = |name: &str, field: fn(&UnitRow) -> bool| {
        Column::new(name.into(), rows.iter().map(field).collect::<Vec<_>>())
    };
    let columns = vec![
        text("suite", rows, cell, |row| &row.suite),
        text("unit", rows, cell, |row| &row.unit),
        text("policy", rows, cell, |row| &row.policy),
        text("status", rows, cell, |row| row.status.into()),
        text("message", rows, cell, |row| &row.message),
        text("target", rows, cell, |row| &row.target),
        flag("changed", |row| row.changed),
        flag("checks_broken", |row| row.checks_broken),
        text("command", rows, cell, |row| &row.command),
    ];
    DataFrame::new(rows.len(), columns)
}

fn workloads(rows: &[WorkloadRow], cell: Cell) -> PolarsResult<DataFrame> {
    let columns = vec![
        text("workload", rows, cell, |row| &row.workload),
        text("target", rows, cell, |row| &row.target),
        text("policy", rows, cell, |row| &row.policy),
        text("status", rows, cell, |row| row.status.into()),
        executed(rows.iter().map(|row| row.executed_instructions)),
        text("suite", rows, cell, |row| &row.suite),
        text("checksum", rows, cell, |row| row.checksum.as_deref().unwrap_or("")),
        text("message", rows, cell, |row| &row.message),
        text("command", rows, cell, |row| &row.command),
    ];
    DataFrame::new(rows.len(), columns)
}

fn workload_functions(
    rows: &[(&WorkloadRow, &ExecutedFunction)],
    cell: Cell,
) -> PolarsResult<DataFrame> {
    let columns = vec![
        text("workload", rows, cell, |(row, _)| &row.workload),
        text("target", rows, cell, |(row, _)| &row.target),
        text("policy", rows, cell, |(row, _)| &row.policy),
        text("suite", rows, cell, |(row, _)| &row.suite),
        text("unit", rows, cell, |(_, ran)| ran.unit.as_deref().unwrap_or("")),
        text("function", rows, cell, |(_, ran)| &ran.function),
        executed(rows.iter().map(|(_, ran)| Some(ran.instructions))),
    ];
    DataFrame::new(rows.len(), columns)
}

fn executed(counts: impl Iterator<Item = Option<u64>>) -> Column {
    UInt64Chunked::from_iter_options("executed_instructions".into(), counts).into_column()
}
