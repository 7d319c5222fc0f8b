//! The files of a report folder, and what happens to the folder when a write goes wrong.

mod common;
mod made_up;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use made_up::{AWKWARD_NAMES, Builder, metrics, write, written};
use polars::prelude::DataType;
use polars_io::prelude::{ParquetReader, SerReader};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use spillbench::compare::{self, Verdict};
use spillbench::metrics::Metric::*;
use spillbench::report;
use spillbench::results::{Gap, Results, Status};

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|e| e.path().is_file());
    let name = |path: &Path| path.strip_prefix(folder).unwrap().to_owned();
    files.map(|file| (name(file.path()), fs::read(file.path()).unwrap())).collect()
}

fn text(folder: impl AsRef<Path>, name: &str) -> String {
    fs::read_to_string(folder.as_ref().join(name)).unwrap()
}

fn json_in(folder: impl AsRef<Path>, name: &str) -> Value {
    serde_json::from_str(&text(folder, name)).unwrap()
}

fn terminal(results: &Results) -> String {
    report::terminal(results, &compare::compare(results).unwrap())
}

fn refusal<T>(result: spillbench::Result<T>) -> String {
    result.err().expect("it should fail").to_string()
}

#[test]
fn saved_results_read_back_whole_and_give_the_same_bytes() {
    let mut builder = Builder(made_up::run(200, 3, 2));
    builder.timing("stock", 0, 500, 0.1 + 0.2).pass_seconds.insert("isel".into(), 1e-7);
    let first = written(&builder.0);
    let read = report::read(first.path()).unwrap();
    assert!(read == builder.0);
    assert!(files(written(&read).path()) == files(first.path()));
}

/// Never regenerate this fixture. A new format gets a new one.
#[test]
fn a_folder_of_format_1_still_opens() {
    let results = report::read(&common::repo("tests/cases/report-v1")).unwrap();
    let comparison = compare::compare(&results).unwrap();
    let verdicts: Vec<_> = comparison.policies.iter().map(|policy| policy.verdict).collect();
    assert_eq!(verdicts, [Verdict::Baseline, Verdict::NoEffect, Verdict::Broken, Verdict::Broken]);
    assert!(comparison.policies[3].sentence.contains("Instruction loads from dead spill slot"));
    assert_eq!((comparison.objections().len(), results.setup.gaps.len()), (2, 4));
    assert_eq!((results.units.len(), results.diffs.len()), (24, 4));
    assert!(results.diffs.iter().any(|diff| diff.explanation.is_some()));
    assert!(results.timings.iter().any(|timing| timing.size == Some(80)));
    // Later releases may add columns, but must keep these.
    let saved = text(common::repo("tests/cases/report-v1"), "functions.csv");
    let rewritten = text(written(&results), "functions.csv");
    assert_eq!(rewritten.lines().count(), saved.lines().count());
    assert!(rewritten.lines().zip(saved.lines()).all(|(new, old)| new.starts_with(old)));
}

#[test]
fn a_newer_damaged_or_missing_report_is_refused_with_its_cause() {
    let folder = written(&made_up::run(40, 2, 1));
    let saved = folder.path().join("results.jsonl.zst");
    let whole = fs::read(&saved).unwrap();
    for length in [0, whole.len() / 2, whole.len() - 1] {
        fs::write(&saved, &whole[..length]).unwrap();
        assert!(refusal(report::read(folder.path())).contains("is damaged"));
    }
    fs::write(&saved, zstd::encode_all(&b"{\"format_version\":2}\n?"[..], 0).unwrap()).unwrap();
    assert!(refusal(report::read(folder.path())).contains("format_version 2"));
    fs::remove_file(&saved).unwrap();
    assert!(refusal(report::read(folder.path())).contains("is not a report"));
    fs::write(folder.path().join("summary.json"), r#"{"format_version": 3, "policies": {}}"#)
        .unwrap();
    assert!(refusal(report::read(folder.path())).contains("a newer spillbench"));
}

#[test]
fn the_tables_have_whole_numbers_and_leave_the_unknown_empty() {
    let mut builder = Builder::new(&["stock", "basic"]);
    let before = [(CodeBytes, 8.), (WeightedInstructions, 2.5), (Spills, 0.)];
    builder.function("m55", "f", &[&before, &[(CodeBytes, 12.)]]);
    let reason = "this allocator emits no remarks".into();
    builder.0.setup.gaps.push(Gap {
        policy: "basic".into(),
        metrics: vec![Spills],
        reason,
        functions: 1,
    });
    let folder = written(&builder.0);

    let starts = [
        "suite,unit,target,function,policy,change,code_bytes,instructions,",
        "suite,0.ll,m55,f,stock,same,8,,,2.5,0,,",
        "suite,0.ll,m55,f,basic,changed,12,,,,,,",
    ];
    let table = text(&folder, "functions.csv");
    assert!(table.lines().count() == 3 && table.lines().zip(starts).all(|(l, s)| l.starts_with(s)));
    assert!(text(&folder, "units.csv").starts_with("suite,unit,policy,status,message"));
    let parquet = File::open(folder.path().join("functions.parquet")).unwrap();
    let frame = ParquetReader::new(parquet).finish().unwrap();
    let spills = frame.column("spills").unwrap();
    assert_eq!((spills.dtype(), spills.null_count(), spills.len()), (&DataType::Int64, 1, 2));
    assert_eq!(
        json_in(&folder, "compare/basic.json"),
        json!({"tests": [{"name": "suite/0.ll:f", "metrics": {"size..text": 12}}]})
    );
    let summary = json_in(&folder, "summary.json");
    assert_eq!(summary["format_version"], 1);
    assert_eq!(summary["policies"][1]["verdict"], "worse");
    assert!(summary["policies"][1]["targets"][0]["metrics"]["spills"].is_null());
    for output in [text(&folder, "index.html"), text(&folder, "summary.md"), terminal(&builder.0)] {
        assert!(output.contains("this allocator emits no remarks"));
    }
}

#[test]
fn awkward_names_stay_text_in_spreadsheets_and_file_names() {
    let folder = written(&made_up::awkward());
    for table in ["functions.csv", "units.csv"] {
        let mut reader = csv::Reader::from_path(folder.path().join(table)).unwrap();
        let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
        let cells = || rows.iter().flatten();
        assert!(!cells().any(|cell| cell.starts_with(['=', '+', '-', '@'])));
        let kept = |name| cells().any(|cell| cell.trim_start_matches('\'') == name);
        assert!(AWKWARD_NAMES.into_iter().all(kept));
    }
    let exports = files(&folder.path().join("compare"));
    assert_eq!(exports.len(), 1 + AWKWARD_NAMES.len());
    assert_eq!(files(folder.path()).len(), 7 + exports.len());
    for policy in json_in(&folder, "summary.json")["policies"].as_array().unwrap() {
        let export = json_in(&folder, policy["compare_file"].as_str().unwrap());
        assert_eq!(export["tests"].as_array().unwrap().len(), AWKWARD_NAMES.len());
    }
}

/// The code spans of summary.md, after checking that it has no markup but our own.
fn code_spans(results: &Results) -> Vec<String> {
    let markdown = text(written(results), "summary.md");
    let ours = regex::Regex::new("</?(details|summary|sub|code)>").unwrap();
    let mut spans = Vec::new();
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
    {
        match event {
            Event::Code(code) => spans.push(code.into_string()),
            Event::Html(html) | Event::InlineHtml(html) => {
                assert!(!ours.replace_all(&html, "").contains('<'), "{html}")
            }
            Event::Text(text) => assert!(!text.contains(['@', '#', '`', '*', '|']), "{markdown}"),
            Event::Start(
                Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis | Tag::Strikethrough,
            )
            | Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_) | Tag::List(Some(_)))
            | Event::Rule => panic!("{event:?} in {markdown}"),
            _ => {}
        }
    }
    spans
}

#[test]
fn awkward_names_stay_text_in_markdown() {
    let spans = code_spans(&made_up::awkward());
    assert!(AWKWARD_NAMES.iter().all(|name| spans.iter().any(|span| span == name)));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_name_stays_text_in_markdown_and_the_terminal(name in r"[-a1.)`|*_~<>\[(@#\\ \n\x1b]{1,8}") {
        let mut builder = Builder::new(&["stock", &name]);
        let sides = [10., 20.].map(|bytes| Some(metrics(&[(CodeBytes, bytes)])));
        builder.unit(&name, &name, &[(&name, sides.into())]);
        (builder.0.setup.name, builder.0.setup.description) = (name.clone(), name);
        prop_assert!(!code_spans(&builder.0).is_empty());
        prop_assert!(!terminal(&builder.0).contains('\x1b'));
    }
}

#[test]
fn many_policies_targets_and_skips_still_fit_a_comment_and_a_screen() {
    let mut builder = Builder(made_up::run(480, 18, 120));
    for line in 0..500 {
        for row in builder.unit(&format!("test-{line}.ll"), "", &[]) {
            (row.status, row.message) = (Status::Skipped, format!("line {line} pipes into opt"));
        }
    }
    let markdown = text(written(&builder.0), "summary.md");
    assert!(markdown.len() < 65_536 && markdown.contains("`policy-17`: **"));
    assert!(markdown.contains("(500 units"), "skips are grouped by reason");
    assert!(terminal(&builder.0).lines().count() < 150);
}

#[test]
fn a_new_report_removes_our_stale_files_and_none_of_the_users() {
    let folder = written(&made_up::run(8, 3, 1));
    let path = |name| folder.path().join(name);
    fs::write(path("notes.txt"), "mine").unwrap();
    fs::copy(path("compare/policy-2.json"), path("compare/yesterday.json")).unwrap();
    write(&made_up::run(8, 2, 1), folder.path()).unwrap();
    assert!(path("notes.txt").exists() && path("compare/yesterday.json").exists());
    assert!(path("compare/policy-1.json").exists() && !path("compare/policy-2.json").exists());
}

#[test]
fn a_folder_that_cannot_take_a_report_is_refused_before_the_work() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("index.html");
    report::prepare(folder.path()).unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    fs::write(&page, "my site").unwrap();
    assert!(refusal(report::prepare(&page.join("below"))).contains("cannot create"));
    assert!(refusal(report::prepare(folder.path())).contains("not part of an earlier report"));
    assert!(write(&made_up::run(8, 2, 1), folder.path()).is_err());
    assert_eq!(text(&folder, "index.html"), "my site");
}

#[test]
fn the_last_report_survives_a_write_that_runs_out_of_room_or_is_killed() {
    let folder = written(&made_up::run(40, 2, 1));
    fs::write(folder.path().join("summary.md"), "from the last report").unwrap();
    let before = files(folder.path());
    let rebuild = |size_limit: u64, on_excess: libc::sighandler_t| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spillbench"));
        // SAFETY: both calls may follow a fork, and the pointers are to live values.
        unsafe {
            command.pre_exec(move || {
                let limit = |most| libc::rlimit { rlim_cur: most, rlim_max: most };
                libc::setrlimit(libc::RLIMIT_FSIZE, &limit(size_limit));
                libc::setrlimit(libc::RLIMIT_CORE, &limit(0));
                libc::signal(libc::SIGXFSZ, on_excess);
                Ok(())
            })
        };
        command.arg("report").arg(folder.path()).output().unwrap().status.code()
    };
    // Every file fits but the page.
    let room = before[Path::new("index.html")].len() as u64 - 1;
    assert_eq!(rebuild(room, libc::SIG_IGN), Some(2));
    assert!(files(folder.path()) == before);
    assert_eq!(rebuild(room, libc::SIG_DFL), None);
    assert!(
        before.iter().all(|(name, bytes)| fs::read(folder.path().join(name)).unwrap() == *bytes)
    );
    assert_eq!(rebuild(1 << 30, libc::SIG_DFL), Some(0));
    assert!(files(folder.path()).keys().eq(before.keys()), "the killed write's files are swept");
}
