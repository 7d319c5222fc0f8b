//! `spillbench tune`, on the real llc.

mod common;

use std::fs;
use std::process::{Command, Stdio};

use common::project::{Project, Run};
use itertools::Itertools;
use spillbench::tune::{self, Fate, Recommendation, Record};

const ARM_KERNELS: &str = r#"
[[suite]]
dataset = "kernels"
targets = ["cortex-m55", "cortex-m0"]
"#;
const LOOPS: &str = "[[suite]]\nname = 'loops'\nfiles = ['loops/*.ll']\n";
const SINK: &str = "'-sink-insts-to-avoid-spills' = { values = [false, true] }\n";

/// A loop that stores `count` invariants, a block for each. Many spill unless they are sunk.
fn invariants(count: usize) -> String {
    let values = (0..count).map(|at| format!("%x{at} = xor i32 %a, {}", at + 3)).join("\n");
    let block = |at| {
        format!(
            "b{at}:
               store volatile i32 %x{at}, ptr %p
               %more{at} = load volatile i1, ptr %p
               br i1 %more{at}, label %b{}, label %b{count}",
            at + 1
        )
    };
    let blocks = (0..count).map(block).join("\n");
    format!(
        "target triple = \"thumbv7m-none-eabi\"
         define void @stores(ptr %p, i32 %a, i32 %n) {{
           {values}
           br label %loop
         loop:
           %i = phi i32 [ %n, %0 ], [ %next, %b{count} ]
           br label %b0
         {blocks}
         b{count}:
           %next = add i32 %i, -1
           %done = icmp eq i32 %next, 0
           br i1 %done, label %exit, label %loop
         exit:
           ret void
         }}"
    )
}

/// `seen/` and `loops/` stand for two projects. The second has enough units for an interval.
fn two_projects() -> Project {
    let project = Project::new();
    project.write("seen/a.ll", invariants(30));
    (16..26).for_each(|count| _ = project.write(&format!("loops/{count}.ll"), invariants(count)));
    project
}

fn small(tune: &str, options: &str) -> String {
    format!("[[suite]]\nfiles = ['seen/*.ll']\n{LOOPS}[tune]\n{tune}\n[tune.options]\n{options}")
}

fn tuning(project: &Project, experiment: &str) -> Run {
    project.write("x.toml", experiment).spillbench("out", &["tune", "x.toml"])
}

fn record(run: &Run) -> Record {
    tune::read(&run.report).unwrap()
}

/// In percent of the objective.
fn gain(record: &Record) -> f64 {
    let score = record.candidates[record.winner.unwrap_or(0)].whole().unwrap();
    -score.overall.objective.unwrap()
}

const SPILLS: &str = "objective = 'spills_and_reloads'";

#[test]
fn a_clear_winner_becomes_a_patch_that_git_applies() {
    let project = two_projects();
    let idle = "'-machine-sink-load-blocks-threshold' = { range = [10, 30], points = 2 }";
    let experiment = small(SPILLS, &format!("{SINK}{idle}"));
    let run = tuning(&project, &experiment).exits(0).says("Change the default");
    let found = record(&run);
    assert_eq!(found.winning().unwrap().flags, ["-sink-insts-to-avoid-spills=true"]);
    assert_eq!((found.candidates.len(), found.compiles), (6, 6), "today's 20 joins 10 and 30");
    assert!(found.held_out[0].interval.unwrap()[1] < 0.0);
    assert!(run.file("held-out/units.csv").contains("loops/16.ll"));
    assert!(!run.file("searched/units.csv").contains("loops/"));

    let file = "lib/CodeGen/MachineSink.cpp";
    let source = common::toolchain().source(&[]).unwrap().text(file).unwrap();
    project.write(&format!("checkout/llvm/{file}"), &source);
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]).args(args);
        let output = git.current_dir(project.path("checkout")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    for args in ["init", "add .", "commit -m LLVM", "am ../out/defaults.patch"] {
        git(&args.split(' ').collect_vec());
    }
    let commit = git(&["show", "--unified=0"]);
    assert!(commit.contains("CodeGen: Change the default of -sink-insts-to-avoid-spills"));
    assert!(commit.contains("95% interval"), "{commit}");
    let added = commit.lines().filter(|line| line.starts_with("+ ")).collect_vec();
    assert!(matches!(added[..], [line] if line.contains("cl::init(true)")), "{commit}");

    let explain = ["explain", "out/held-out", "--policy", "winner", "--function", "stores"];
    let explained = project.command(&explain).output().unwrap();
    assert!(String::from_utf8_lossy(&explained.stdout).contains("machine-sink"), "{explained:?}");

    // The searched unit changes too, but is alone, so only the held-out ones pass this limit.
    let limit = "[[limit]]\nmetric = 'loop_instructions'\nmax_functions_worse = 1";
    let run = tuning(&project, &format!("{experiment}\n{limit}")).exits(0);
    let run = run.says("Keep today's default").says("held-out projects the winner exceeds a limit");
    assert!(!run.report.join(tune::PATCH).exists(), "the earlier patch must not stay");
}

#[test]
fn a_winner_that_held_out_code_cannot_confirm_changes_nothing() {
    let project = two_projects();
    let few = small(SPILLS, SINK).replace("loops/*", "loops/1*");
    let run = tuning(&project, &few).exits(0).says("Keep today's default").says("has no interval");
    assert!(gain(&record(&run)) > 0.0 && !run.report.join(tune::PATCH).exists());

    // One unit in ten gains, so a third of the resamples have no gain at all.
    (17..26).for_each(|at| _ = project.write(&format!("loops/{at}.ll"), invariants(at % 3 + 1)));
    tuning(&project, &small(SPILLS, SINK)).exits(0).says("no interval excludes zero");
}

#[test]
fn options_that_do_nothing_give_no_change() {
    let options = "'-amdgpu-membound-threshold' = { range = [0, 100] }
        '-x86-cmov-converter' = { values = [false, true] }
        '-machine-sink-load-instrs-threshold' = { log_range = [1000, 100000] }";
    let tune = format!("[tune]\n{SPILLS}\nbudget = 9\n[tune.options]\n{options}");
    let project = two_projects();
    let run = tuning(&project, &format!("{ARM_KERNELS}{}{tune}", LOOPS.replace('*', "16")));
    let found = record(&run.exits(0).says("Keep today's default"));
    assert_eq!((found.recommendation, found.winner), (Recommendation::Keep, None));
    assert!(!found.is_grid && found.candidates.len() > 4 && found.patch.is_none());
}

#[test]
fn a_candidate_that_breaks_code_never_wins() {
    let project = two_projects();
    let options = format!("{SINK}'-stress-regalloc' = {{ values = [1] }}");
    let experiment = small(SPILLS, &options).replace("loops/*", "loops/16");
    let run = tuning(&project, &experiment).exits(0).says("2 settings to break code");
    assert_eq!(record(&run).winning().unwrap().flags, ["-sink-insts-to-avoid-spills=true"]);
    assert!(run.file("index.html").contains("broken: seen/a.ll"));
}

#[test]
fn suites_of_one_project_are_held_out_together() {
    let project = two_projects();
    let again = "[[suite]]\nname = 'again'\ndataset = 'variant.toml'\ntargets = ['cortex-m55']\n";
    project.write("variant.toml", "description = ''\nextends = 'kernels'\nflags = ['-Os']");
    let kernels = "[[suite]]\ndataset = 'kernels'\ntargets = ['cortex-m55']\n";
    let tune = format!("[tune]\n{SPILLS}\nhold_out = ['again']\n[tune.options]\n{SINK}");
    let both = format!("{kernels}{again}{tune}");
    tuning(&project, &both).exits(2).says("no project is left for the search");
    let run = tuning(&project, &format!("[[suite]]\nfiles = ['seen/*.ll']\n{both}")).exits(0);
    assert_eq!(record(&run).held_out_suites, ["kernels", "again"]);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let project = two_projects();
    let option = |table: &str| small(SPILLS, &format!("'-lcr-max-depth' = {{ {table} }}"));
    let flag =
        |flag: &str, value: &str| small(SPILLS, &format!("'{flag}' = {{ values = [{value}] }}"));
    for (experiment, message) in [
        (small("objective = 'spils'", SINK), "did you mean `spills`?"),
        (
            small("objective = 'occupancy'", SINK),
            "no function of the searched suites has occupancy",
        ),
        (small(&format!("{SPILLS}\nhold_out = ['loop']"), SINK), "did you mean `loops`?"),
        (small(&format!("{SPILLS}\nbudget = 1"), SINK), "set `budget` to at least 2"),
        (small(SPILLS, ""), "needs from 1 to 32 options"),
        (
            small(SPILLS, SINK).replace("files", "flags = ['-sink-insts-to-avoid-spills']\nfiles"),
            "sets it too",
        ),
        (option(""), "exactly one of"),
        (option("range = [5, 1]"), "[lowest, highest]"),
        (option("log_range = [0, 9]"), "must start at 1"),
        (option("values = ['deep']"), "refuses these flags"),
        (flag("lcr-max-depth", "1"), "is not a flag"),
        (flag("-lcr-max-dept", "1"), "did you mean"),
        (flag("-function-sections", "true"), "needs one `cl::opt` in llvm/lib"),
    ] {
        tuning(&project, &experiment).exits(2).says(message);
    }
    project.write("out/defaults.patch", "mine");
    let run = tuning(&project, &small(SPILLS, SINK)).exits(2).says("would replace");
    assert_eq!(run.file(tune::PATCH), "mine");
    tuning(&project, &format!("{LOOPS}[[policy]]\nname = 'stock'"))
        .exits(2)
        .says("has no [tune] table");
}

#[test]
fn a_saved_tuning_of_format_1_opens_and_a_later_one_is_refused() {
    let project = Project::new();
    let saved = fs::read_to_string(common::repo("tests/cases/tune/tuning-v1.json")).unwrap();
    let report = |text: &str| {
        project.write("out/tuning.json", text).command(&["report", "out"]).output().unwrap()
    };
    let marked = saved.replace("\"name\": \"", "\"name\": \"<i>");
    assert!(report(&format!("\u{feff}{}", marked.replace('\n', "\r\n"))).status.success());
    let page = fs::read_to_string(project.path("out/index.html")).unwrap();
    assert!(page.contains("<h1>&#60;i&#62;") && page.contains("<svg"));
    assert!(project.path("out/defaults.patch").is_file());
    for (from, to, message) in [
        ("\"format_version\": 1", "\"format_version\": 2", "open it with a newer spillbench"),
        ("\"today\": ", "\"today\": 9", "is damaged"),
    ] {
        let output = report(&saved.replace(from, to));
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    }
}

/// The grid's record, and one for each seed with a quarter of its compiles.
fn grid_and_searches(
    project: &Project,
    mut file: toml::Table,
    seeds: i64,
) -> (Record, Vec<Record>) {
    let mut run = |setting: &str, value: i64| {
        file["tune"].as_table_mut().unwrap().insert(setting.into(), value.into());
        project.write("x.toml", file.to_string());
        record(&project.spillbench("out", &["tune", "x.toml", "--no-verify"]).exits(0))
    };
    let grid = run("budget", 1000);
    assert!(grid.is_grid && gain(&grid) > 0.0);
    let first = run("budget", grid.candidates.len() as i64 / 4);
    let searches =
        [first].into_iter().chain((1..seeds).map(|seed| run("seed", seed))).collect_vec();
    assert!(searches.iter().all(|search| search.compiles * 4 <= grid.compiles));
    (grid, searches)
}

const QUICK: &str = r#"
[tune]
objective = "spills_and_reloads"
budget = 9
[tune.options]
"-sink-insts-to-avoid-spills" = { values = [true] }
"-split-spill-mode" = { values = ["default", "size"] }
"-regalloc-eviction-max-interference-cutoff" = { log_range = [1, 10], points = 6 }
"#;

#[test]
fn a_quarter_of_the_compiles_finds_the_gain_on_the_kernels_and_resumes_to_the_same_end() {
    let project = two_projects();
    let experiment = format!("{ARM_KERNELS}{}{QUICK}", LOOPS.replace('*', "16"));
    let mut killed =
        project.write("x.toml", &experiment).command(&["tune", "x.toml", "--no-verify"]);
    let mut killed = killed.stderr(Stdio::piped()).spawn().unwrap();
    let progress = std::io::BufRead::lines(std::io::BufReader::new(killed.stderr.take().unwrap()));
    assert!(progress.map_while(Result::ok).any(|line| line.starts_with("Tried")));
    killed.kill().unwrap();
    killed.wait().unwrap();
    let resumed =
        record(&project.spillbench("out", &["tune", "x.toml", "--no-verify", "-j1"]).exits(0));

    let (grid, searches) = grid_and_searches(&project, experiment.parse().unwrap(), 3);
    assert_eq!(resumed.candidates, searches[0].candidates, "the cache must not steer the search");
    assert_ne!(searches[0].candidates, searches[1].candidates);
    let shares = searches.iter().map(|search| gain(search) / gain(&grid)).collect_vec();
    // Nine tries are too few for every seed to hit the two settings of 36 that are within a tenth.
    assert!(shares.iter().filter(|share| **share >= 0.9).count() >= 2, "{shares:?}");
}

#[test]
#[ignore = "builds llc three times; run it with `just tuner`"]
fn a_patchs_own_enum_gets_a_default_and_a_default_that_llvm_ignores_is_not_confirmed() {
    let project = two_projects();
    let file = "lib/CodeGen/MachineSink.cpp";
    let before = common::toolchain().source(&[]).unwrap().text(file).unwrap();
    let options = r#"enum class Eagerness { Lazy, Eager };
        static cl::opt<Eagerness> Sinking("my-sinking", cl::values(
            clEnumValN(Eagerness::Lazy, "lazy", ""), clEnumValN(Eagerness::Eager, "eager", "")));
        static cl::opt<bool> Asked("my-asked");
        STATISTIC(NumSunk,"#;
    let condition = "if (Sinking == Eagerness::Eager || (Asked.getNumOccurrences() && Asked))";
    let after =
        before.replace("STATISTIC(NumSunk,", options).replace("if (SinkInstsIntoCycle)", condition);
    let diff = similar::TextDiff::from_lines(&before, &after);
    project.write("my.patch", diff.unified_diff().header(file, file).to_string());
    let with = |option| format!("toolchain.patches = ['my.patch']\n{}", small(SPILLS, option));

    let run = tuning(&project, &with("'-my-sinking' = { values = ['lazy', 'eager'] }")).exits(0);
    let patch = run.says("Change the default").file(tune::PATCH);
    assert!(patch.contains("cl::init(Eagerness::Eager)"), "{patch}");
    assert!(patch.split_whitespace().join(" ").contains("Apply this after my.patch"), "{patch}");

    let run = tuning(&project, &with("'-my-asked' = { values = [true] }")).exits(1);
    let run = run.says("does not give the winner's code in 11 units");
    assert!(
        run.report.join("unconfirmed.patch").exists() && !run.report.join(tune::PATCH).exists()
    );
}

#[test]
#[ignore = "takes about ten CPU minutes; run it with `just tuner`"]
fn a_quarter_of_the_compiles_gets_within_a_tenth_of_the_best_gain_on_cmsis_dsp() {
    const SEEDS: i64 = 10;
    let project = Project::new();
    // The user's own results make a second run quick. The search counts cached compiles too.
    let results = common::context().cache.root().join("results");
    fs::create_dir_all(&results).unwrap();
    std::os::unix::fs::symlink(results, project.cache().join("results")).unwrap();
    let text = fs::read_to_string(common::repo("tests/cases/tune/enumerable.toml")).unwrap();
    // Every seed should get there. For code size three do not, and docs/tuning.md says why.
    for (objective, known_misses) in
        [("spills_and_reloads", 0), ("weighted_instructions", 0), ("code_bytes", 3)]
    {
        let mut shares = Vec::new();
        let mut file: toml::Table = text.parse().unwrap();
        file["tune"]["objective"] = objective.into();
        let (grid, searches) = grid_and_searches(&project, file, SEEDS);
        println!("{objective}: the grid gains {:.2}% in {} compiles", gain(&grid), grid.compiles);
        for search in searches {
            let share = gain(&search) / gain(&grid);
            println!("  seed {}: {share:.3} of that in {} compiles", search.seed, search.compiles);
            assert!(search.candidates.iter().any(|candidate| candidate.fate == Fate::Dropped));
            assert!(!search.notes.iter().any(|note| note.contains("The budget ran out")));
            shares.push(share);
        }
        let misses = shares.iter().filter(|share| **share < 0.9).count();
        assert!(misses <= known_misses, "{objective}: {shares:?}");
    }
}
