//! The report folder.

mod made_up;

use spillbench::{compare, report};

#[test]
fn saved_results_read_back_whole() {
    let folder = tempfile::tempdir().unwrap();
    let results = made_up::run(200, 3, 2);
    let comparison = compare::compare(&results).unwrap();
    report::write(&results, &comparison, folder.path()).unwrap();
    assert!(report::read(folder.path()).unwrap() == results);
    assert!(report::terminal(&results, &comparison).contains("policy-1"));
}
