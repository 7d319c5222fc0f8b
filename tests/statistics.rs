//! The statistics and verdicts, against values worked out by hand.

mod made_up;

use made_up::{Builder, Values, metrics};
use spillbench::compare::{self, Comparison, Cost, Measure, PolicyFinding, Statistic, Verdict};
use spillbench::metrics::Metric::{self, *};
use spillbench::results::{Change, Limit, Status};

fn two_policies() -> Builder {
    Builder::new(&["stock", "new"])
}

fn compared(builder: &Builder) -> Comparison {
    compare::compare(&builder.0).unwrap()
}

fn judged(builder: &Builder) -> PolicyFinding {
    compared(builder).policies.remove(1)
}

/// A unit for each pair of values.
fn changing(metric: Metric, values: &[(f64, f64)]) -> Builder {
    let mut builder = two_policies();
    for &(before, after) in values {
        builder.function("m55", "f", &[&[(metric, before)], &[(metric, after)]]);
    }
    builder
}

fn statistic(metric: Metric, values: &[(f64, f64)]) -> Statistic {
    judged(&changing(metric, values)).targets[0].get(metric).unwrap().clone()
}

fn verdict(before: Values, after: Values) -> Verdict {
    let mut builder = two_policies();
    builder.function("m55", "f", &[before, after]);
    judged(&builder).verdict
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 1e-4, "{actual} is not {expected}");
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in {text:?}");
}

#[test]
fn totals_keep_gains_and_losses_apart() {
    let found = statistic(CodeBytes, &[(100., 90.), (200., 260.), (300., 300.), (400., 380.)]);
    assert_eq!((found.functions, found.before, found.after), (4, 1000., 1030.));
    assert_eq!((found.changed_before, found.changed_after), (700., 730.));
    assert_eq!((found.gains, found.losses, found.helped, found.hurt), (30., 60., 2, 1));
    assert_near(found.percent, 3.0);
    // The fourth root of 0.9 * 1.3 * 1 * 0.95.
    assert_near(found.geomean_percent.unwrap(), 2.67800);
}

#[test]
fn zero_to_fifty_is_a_loss_and_not_dropped() {
    let found = statistic(Spills, &[(0., 50.), (100., 100.)]);
    assert_eq!((found.after, found.hurt, found.started, found.stopped), (150., 1, 1, 0));
    assert_eq!((found.percent, found.geomean_percent), (50.0, None));

    let mut alone = two_policies();
    alone.function("m55", "f", &[&[(Spills, 0.), (Reloads, 0.)], &[(Spills, 50.), (Reloads, 0.)]]);
    let policy = judged(&alone);
    assert_eq!(policy.overall.get(Spills).unwrap().percent, f64::INFINITY);
    assert_eq!(policy.verdict, Verdict::Worse);
    assert_says(&policy.sentence, "more spills and reloads (0 to 50)");
}

#[test]
fn fifty_to_zero_does_not_swallow_the_other_functions() {
    let found = statistic(Spills, &[(50., 0.), (150., 150.)]);
    assert_eq!((found.percent, found.helped, found.started, found.stopped), (-25.0, 1, 0, 1));
    // The square root of 1/51 * 10/10. A function with no spills on either side has no say.
    assert_near(statistic(WeightedSpills, &[(50., 0.), (9., 9.), (0., 0.)]).percent, -85.99720);
    assert_near(statistic(WeightedSpills, &[(50., 0.), (0., 50.)]).percent, 0.0);
    assert_near(statistic(WeightedInstructions, &[(50., 0.), (10., 11.)]).percent, 10.0);
}

#[test]
fn weighted_counts_go_by_geomean_so_one_hot_function_cannot_decide() {
    let found = statistic(WeightedInstructions, &[(1e9, 0.99e9), (10., 20.), (10., 20.)]);
    assert!(found.after < found.before);
    // The cube root of 0.99 * 2 * 2.
    assert_near(found.percent, 58.20920);
}

#[test]
fn more_occupancy_is_a_gain() {
    let found = statistic(Occupancy, &[(4., 8.), (10., 9.)]);
    assert_eq!((found.gains, found.losses, found.helped, found.hurt), (4., 1., 1, 1));
    assert_eq!(verdict(&[(Occupancy, 8.)], &[(Occupancy, 7.)]), Verdict::Worse);
}

#[test]
fn one_function_gets_a_verdict_about_itself_and_no_interval() {
    let policy = judged(&changing(CodeBytes, &[(200., 150.)]));
    assert_eq!(policy.targets[0].get(CodeBytes).unwrap().interval, None);
    assert_eq!(policy.verdict, Verdict::Better);
    assert_says(&policy.sentence, "On m55, 25.0% fewer bytes of code");
    assert_says(&policy.sentence, "these inputs only");
}

#[test]
fn functions_on_one_side_only_count_in_totals_but_not_in_geomeans() {
    let sized = |bytes, weight| {
        Some(metrics(&[(CodeBytes, bytes), (WeightedInstructions, weight), (Vgprs, 8.)]))
    };
    let functions =
        [("f", vec![sized(36., 18.), sized(4., 2.)]), ("outlined", vec![None, sized(18., 9.)])];
    let mut outlining = two_policies();
    outlining.unit("a.ll", "m55", &functions);
    let policy = judged(&outlining);
    let bytes = policy.overall.get(CodeBytes).unwrap();
    assert_eq!((bytes.before, bytes.after, bytes.gains, bytes.losses), (36., 22., 32., 18.));
    assert_eq!((bytes.helped, bytes.hurt, bytes.started), (1, 0, 0));
    assert_near(bytes.geomean_percent.unwrap(), -88.88889);
    assert_eq!(policy.overall.get(Vgprs).unwrap().after, 8.);
    assert!(!policy.sentence.contains("weighted"), "outlined code still runs");

    let mut inlining = two_policies();
    inlining.unit("a.ll", "m55", &functions.map(|(name, sides)| (name, vec![sides[1], sides[0]])));
    let policy = judged(&inlining);
    let bytes = policy.overall.get(CodeBytes).unwrap();
    assert_eq!((bytes.before, bytes.after, bytes.stopped), (22., 36., 0));
    assert_eq!(policy.overall.reach.count(Change::Removed), 1);
}

#[test]
fn a_value_that_one_side_lacks_is_in_neither_total() {
    let mut builder = two_policies();
    builder.function("m55", "f", &[&[(Spills, 7.), (Reloads, 9.)], &[]]);
    builder.function("m55", "g", &[&[(Spills, 2.)], &[(Spills, 3.)]]);
    builder.unit("gone.ll", "m55", &[("h", vec![Some(metrics(&[(Reloads, 4.)])), None])]);
    let overall = judged(&builder).overall;
    let spills = overall.get(Spills).unwrap();
    assert_eq!((spills.functions, spills.before, spills.after), (1, 2., 3.));
    assert_eq!((overall.get(Reloads), overall.get(Measure::SpillCode)), (None, None));
}

#[test]
fn the_interval_is_that_of_drawing_units() {
    // Half of 100 units grow by 10%, so a resample grows by Binomial(100, 1/2) tenths of a percent,
    // whose 2.5% and 97.5% points are 40 and 60.
    let values = [(100., 110.), (100., 100.)].repeat(50);
    let interval = statistic(CodeBytes, &values).interval.unwrap();
    assert!((interval.low - 4.0).abs() < 0.15 && (interval.high - 6.0).abs() < 0.15, "{interval}");
    assert_eq!(statistic(CodeBytes, &values).interval, Some(interval));
    assert_eq!(statistic(CodeBytes, &values[..9]).interval, None);
}

#[test]
fn many_functions_of_one_file_are_one_piece_of_evidence() {
    let mut builder = changing(CodeBytes, &[(100., 100.); 19]);
    let names: Vec<_> = (0..50).map(|index| format!("f{index}")).collect();
    let sides = [100., 50.].map(|bytes| Some(metrics(&[(CodeBytes, bytes)])));
    let functions: Vec<_> = names.iter().map(|name| (name.as_str(), sides.to_vec())).collect();
    builder.unit("big.ll", "m55", &functions);
    assert_eq!(judged(&builder).verdict, Verdict::Unclear);
}

#[test]
fn fewer_spills_for_more_loop_work_is_a_trade_off_that_names_both() {
    let mut builder = two_policies();
    for _ in 0..20 {
        let before = [(Spills, 50.), (Reloads, 75.), (WeightedInstructions, 1000.)];
        let after = [(Spills, 44.), (Reloads, 65.), (WeightedInstructions, 1024.)];
        builder.function("m55", "f", &[&before, &after]);
    }
    let policy = judged(&builder);
    assert_eq!(policy.verdict, Verdict::TradeOff);
    assert_eq!(
        policy.sentence,
        "On m55, 12.8% fewer spills and reloads, at the cost of 2.4% more loop-weighted instructions."
    );
}

#[test]
fn added_spills_are_no_loss_if_they_are_cold() {
    let code = |spills, weighted, work| {
        let rest = [(Reloads, 0.), (WeightedReloads, 0.), (WeightedInstructions, work)];
        [&[(Spills, spills), (WeightedSpills, weighted)][..], &rest].concat()
    };
    assert_eq!(verdict(&code(2., 64., 500.), &code(6., 6., 442.)), Verdict::Better);
    assert_eq!(verdict(&code(6., 6., 442.), &code(2., 64., 500.)), Verdict::Worse);
    assert_eq!(verdict(&code(2., 2., 500.), &code(6., 6., 442.)), Verdict::TradeOff);
}

#[test]
fn a_rare_loss_is_not_hidden_behind_a_clear_gain() {
    let mut builder = changing(CodeBytes, &[(100., 90.); 30]);
    (0..12).for_each(|kernel| {
        let after = if kernel == 0 { 4. } else { 8. };
        builder.function("m55", "k", &[&[(Occupancy, 8.)], &[(Occupancy, after)]]);
    });
    assert_says(&judged(&builder).sentence, "at the cost of lower occupancy in 1 kernel");
}

#[test]
fn a_policys_verdict_follows_from_those_of_its_targets() {
    use Verdict::*;
    let (better, worse, tiny, same) = (9000., 11000., 10001., 10000.);
    for (sizes, expected) in [
        ([better, worse], TradeOff),
        ([better, tiny], Better),
        ([same, worse], Worse),
        ([same, tiny], Unclear),
        ([same, same], NoEffect),
    ] {
        let mut builder = two_policies();
        for (target, size) in ["m0", "m55"].into_iter().zip(sizes) {
            builder.function(target, "f", &[&[(CodeBytes, same)], &[(CodeBytes, size)]]);
        }
        assert_eq!(judged(&builder).verdict, expected, "{sizes:?}");
    }
}

#[test]
fn changed_code_with_equal_figures_is_not_no_effect() {
    let mut renamed = changing(CodeBytes, &[(8., 8.)]);
    renamed.0.functions[1].change = Change::Renamed;
    assert_eq!(judged(&renamed).verdict, Verdict::Unclear);

    let mut partial = two_policies();
    partial.unit("a.mir", "m55", &[]);
    assert_eq!(judged(&partial).verdict, Verdict::NoEffect);
    partial.0.units[1].changed = true;
    assert_eq!(judged(&partial).verdict, Verdict::Unclear);
}

#[test]
fn a_suite_that_hardly_exercises_a_policy_is_named() {
    let values = [&[(100., 50.)][..], &[(100., 100.); 40]].concat();
    let sentence = judged(&changing(CodeBytes, &values)).sentence;
    assert_says(&sentence, "hardly exercised by suite (1 of 41 functions changed)");
}

#[test]
fn a_unit_that_the_baseline_fails_is_in_nobodys_totals() {
    let mut builder = Builder::new(&["stock", "fails-too", "passes"]);
    builder.function("m55", "f", &[&[(CodeBytes, 10.)][..]; 3]);
    let sides: [Values; 3] = [&[(CodeBytes, 50.)], &[(CodeBytes, 60.)], &[(CodeBytes, 70.)]];
    builder.function("m55", "g", &sides)[..2]
        .iter_mut()
        .for_each(|row| row.status = Status::Verifier);
    let comparison = compared(&builder);
    assert!(comparison.policies.iter().all(|p| p.overall.get(CodeBytes).unwrap().after == 10.));
    assert!(comparison.policies[1..].iter().all(|policy| policy.verdict == Verdict::NoEffect));
    assert_eq!(comparison.objections(), [""; 0]);
}

#[test]
fn a_failure_under_a_policy_alone_breaks_it_however_much_it_gains() {
    let mut builder = changing(CodeBytes, &[(100., 10.)]);
    let row = &mut builder.unit("half.mir", "a9", &[])[1];
    (row.status, row.message) = (Status::Verifier, "Instruction loads from dead spill slot".into());
    let policy = judged(&builder);
    assert_eq!(policy.verdict, Verdict::Broken);
    assert_eq!(policy.target("m55").unwrap().verdict, Verdict::Better);
    assert_says(&policy.sentence, "\"Instruction loads from dead spill slot\"");
    assert_eq!(compared(&builder).objections(), ["new is broken"]);

    builder.0.setup.policies[1].expect_broken = true;
    assert_eq!(compared(&builder).objections(), [""; 0]);
    builder.0.units[3].status = Status::Ok;
    assert_says(&compared(&builder).objections()[0], "broke nothing");
}

#[test]
fn unverified_code_and_stale_checks_are_noted_but_no_fault() {
    let mut builder = changing(CodeBytes, &[(100., 90.)]);
    (builder.0.units[1].status, builder.0.units[1].checks_broken) = (Status::Unverified, true);
    let policy = judged(&builder);
    assert_eq!((policy.verdict, policy.notes.len()), (Verdict::Better, 2));
}

#[test]
fn a_limit_is_exceeded_only_by_going_beyond_it() {
    let check = |metric, values: &[(f64, f64)], percent, functions, target: &str| {
        let mut builder = changing(metric, values);
        let targets = target.split_terminator(',').map(String::from).collect();
        builder.0.setup.limits = vec![Limit {
            metric: Measure::from(metric),
            max_percent_worse: percent,
            max_functions_worse: functions,
            targets,
        }];
        (compared(&builder).objections().concat(), judged(&builder).notes.concat())
    };
    assert_eq!(check(CodeBytes, &[(1000., 1001.)], Some(0.1), None, ""), Default::default());
    assert_says(&check(CodeBytes, &[(1000., 1002.)], Some(0.1), None, "").0, "is 0.20% worse");
    assert_says(&check(Spills, &[(0., 50.)], Some(900.), None, "m55").0, "from 0 to 50");
    assert_eq!(check(Occupancy, &[(4., 8.)], Some(0.), Some(0), ""), Default::default());
    assert_says(&check(Occupancy, &[(4., 8.), (8., 7.)], None, Some(0), "").0, "in 1 function");
    let (objections, notes) = check(CodeBytes, &[(10., 20.)], Some(0.), None, "m5");
    assert_eq!(objections, "");
    assert_says(&notes, "not checked on m5");
}

fn timed(seconds: &[(f64, f64)]) -> PolicyFinding {
    let mut builder = changing(CodeBytes, &[(8., 8.)]);
    for (&(before, after), repeat) in seconds.iter().zip(0..) {
        builder.timing("stock", repeat, 500, before);
        builder.timing("new", repeat, 500, after);
    }
    judged(&builder)
}

#[test]
fn compile_time_is_paired_within_repeats_so_drift_does_not_hide_it() {
    let policy = timed(&[(1.0, 1.19), (2.0, 2.2), (3.0, 3.21)]);
    let cpu = &policy.compile_time[0];
    assert_eq!((&cpu.cost, cpu.clear), (&Cost::CpuSeconds, true));
    // The differences have mean 0.2 and deviation 0.01. Student's t for 2 degrees is 4.302653.
    assert_near(cpu.percent, 10.0);
    assert_near(cpu.interval.unwrap().high, 10.0 + 4.302653 * 0.01 / 3f64.sqrt() / 2.0 * 100.0);
    assert_eq!(policy.verdict, Verdict::NoEffect);
    assert_says(&policy.sentence, "10.0% more CPU time");
    assert!(policy.compile_time.iter().all(|found| found.cost != Cost::CpuInstructions));
}

#[test]
fn noise_in_compile_time_is_no_clear_difference() {
    assert_says(&timed(&[(1.0, 1.3), (1.2, 1.0), (1.0, 1.2)]).sentence, "no clear difference");
    assert_says(&timed(&[(1.0, 9.0)]).sentence, "too few");
}

#[test]
fn every_row_of_a_run_too_large_for_one_join_finds_its_baseline() {
    // Twelve rows to a unit, so that a batch of any power of two would end inside one.
    let results = made_up::run(12_000, 3, 1);
    let rows = &results.functions;
    for policy in compare::compare(&results).unwrap().policies {
        assert_eq!(policy.pairs.len(), 12_000);
        for pair in policy.pairs {
            let [before, after] = [pair.baseline().unwrap(), pair.row].map(|at| &rows[at]);
            assert_eq!((&*before.origin.policy, &before.function), ("stock", &after.function));
            assert_eq!(after.origin.policy, policy.name);
        }
    }
}

#[test]
fn notable_functions_are_bounded_and_shared_among_policies_and_targets() {
    let rows = made_up::run(2000, 4, 5).functions;
    let notable = compare::notable(&rows);
    assert!((100..=240).contains(&notable.len()));
    assert!(notable.iter().all(|&row| rows[row].change != Change::Same));
    let first: std::collections::HashSet<_> = notable[..60]
        .iter()
        .map(|&row| (&rows[row].origin.policy, &rows[row].origin.target))
        .collect();
    assert_eq!(first.len(), 3 * 5);
    let worst = compare::worst_regressions(&rows, 2);
    assert!(worst.len() == 6 && worst.iter().all(|row| notable.contains(row)));
}

#[test]
fn the_worst_regressions_lead_and_hold_no_improvement() {
    let values = [(100., 101.), (100., 20.), (100., 300.), (100., 100.), (100., 150.)];
    let rows = changing(WeightedInstructions, &values).0.functions;
    assert_eq!(compare::notable(&rows), [5, 3, 9, 1]);
    assert_eq!(compare::worst_regressions(&rows, 9), [5, 9, 1]);
}
