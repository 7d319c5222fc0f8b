//! Drives index.html in a real browser.

mod browser;
mod common;
mod made_up;

use browser::Browser;
use made_up::{AWKWARD_NAMES, Builder};
use spillbench::metrics::Metric::*;
use spillbench::results::{Explanation, Results};
use tempfile::TempDir;

const NAMES: &str = "#table tbody code";

fn opened(results: &Results) -> (Browser, TempDir) {
    let folder = made_up::written(results);
    let mut browser = Browser::start();
    browser.open(&format!("file://{}/index.html", folder.path().display()));
    (browser, folder)
}

fn four_functions() -> Results {
    let mut builder = Builder::new(&["stock", "sink", "idle"]);
    let code = |work, spills| {
        [(WeightedInstructions, work), (Instructions, 40.), (Spills, spills), (Reloads, 0.)]
    };
    for (target, name, work, spills) in [
        ("m55", "slower", 150., 1.),
        ("m55", "_ZN3dsp6fasterEi", 80., 9.),
        ("gfx900", "kernel", 110., 5.),
        ("gfx900", "untouched", 100., 4.),
    ] {
        builder.function(target, name, &[&code(100., 4.), &code(work, spills), &code(100., 4.)]);
    }
    made_up::add_diffs(&mut builder.0);
    let (before, after) = ("%1 = MOV 5\nbb.1:".into(), "bb.1:\n%1 = MOV 5".into());
    builder.0.diffs[0].explanation =
        Some(Explanation { pass: "machine-sink".into(), before, after });
    builder.0.setup.policies[1].counters.insert("machine-sink.NumSunk".into(), 1234);
    builder.0
}

#[test]
fn a_reader_can_sort_filter_open_a_diff_and_share_a_link() {
    let (mut page, _folder) = opened(&four_functions());
    assert_eq!(page.texts(".verdict h3"), ["sink", "idle"]);
    assert_eq!(page.texts(".charts svg").len(), 2);
    assert_eq!(page.texts(".counters td"), ["0", "1,234"]);
    assert_eq!(page.texts(NAMES), ["slower", "kernel", "dsp::faster(int)"]);

    page.click("button[name=spills_and_reloads]");
    assert_eq!(page.texts(NAMES), ["dsp::faster(int)", "kernel", "slower"]);
    page.click("button[name=spills_and_reloads]");
    assert_eq!(page.texts(NAMES), ["slower", "kernel", "dsp::faster(int)"]);

    page.select("show", "all");
    page.click("#grid a[href$='policy=sink&target=gfx900']");
    assert_eq!(page.texts(NAMES), ["untouched", "kernel"]);
    assert_eq!(page.texts("[data-target] .badge + b"), ["gfx900:"]);
    page.select("target", "");
    page.click(".totals a[href*='show=hurt&metric=spills&']");
    assert_eq!(page.texts(NAMES), ["dsp::faster(int)", "kernel"]);
    page.type_in("input[name=q]", "DSP::");
    assert_eq!(page.texts(NAMES), ["dsp::faster(int)"]);

    page.click(NAMES);
    assert_eq!(page.texts(".diff .added"), ["str r5, [sp]spill", "str r0, [sp]spill"]);
    assert_eq!(page.texts(".diff tbody .gutter")[0], "│ ×32");
    let shown = page.texts(".diff .line").len();
    page.click(".fold button");
    assert!(page.texts(".diff .line").len() > shown);

    let link = page.evaluate("location.href");
    page.open(link.as_str().unwrap());
    assert_eq!(page.texts("#function-name"), ["dsp::faster(int)"]);
    page.click("#close");
    assert_eq!((page.texts("#function-name").len(), page.texts(NAMES).len()), (0, 1));

    page.click(".extremes a");
    assert_eq!(page.texts("dialog summary")[1], "First differs after machine-sink");
    assert_eq!(page.complaints(), [""; 0]);
}

#[test]
fn names_that_look_like_markup_stay_text_in_the_page_and_in_its_links() {
    let (mut page, _folder) = opened(&made_up::awkward());
    for name in AWKWARD_NAMES {
        page.select("policy", name);
        page.select("target", name);
        assert_eq!(page.texts("[data-target] .badge + b"), [format!("{name}:")]);
        page.click(".extremes a");
        let link = page.evaluate("location.href");
        page.open(link.as_str().unwrap());
        assert_eq!(page.texts("#function-name"), [name]);
        assert!(page.texts(".diff .line").iter().any(|line| line.contains(name)));
        page.click("#close");
    }
    assert_eq!(page.texts(".verdict h3"), AWKWARD_NAMES);
    assert_eq!(page.evaluate("document.querySelectorAll('img, marquee').length"), 0);
    assert_eq!(page.complaints(), [""; 0]);
}

#[test]
fn a_large_run_shows_a_page_of_rows_and_a_few_targets_at_a_time() {
    let (mut page, folder) = opened(&made_up::run(1200, 4, 100));
    assert_eq!(page.texts("#grid thead th").len(), 7);
    page.select("show", "all");
    page.click("input[name=every]");
    page.click("button[name=Next]");
    assert_eq!(page.texts("#pager span"), ["26 to 50 of 3,600"]);
    assert_eq!(page.texts(NAMES).len(), 25);

    // A run may have no functions at all, and a link may be from another run.
    let mut partial = Builder::new(&["stock"]);
    partial.unit("a.mir", "m55", &[]);
    made_up::write(&partial.0, folder.path()).unwrap();
    let link = page.evaluate("location.href");
    page.open(link.as_str().unwrap());
    assert_eq!(page.texts("#pager span"), ["No function matches."]);
    assert_eq!(page.complaints(), [""; 0]);
}
