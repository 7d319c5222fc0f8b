//! `explain` and `reduce`.

mod common;

use common::project::{Project, experiment};

fn report_of(case: &str, flag: &str) -> Project {
    let project = Project::new();
    project
        .write("a.ll", case)
        .run(&experiment("files = [\"a.ll\"]", &format!("flags = [\"{flag}\"]")))
        .exits(0);
    project
}

fn many_invariants() -> String {
    std::fs::read_to_string(common::repo("tests/cases/policies/sink-benefit.ll")).unwrap()
}

fn explain(project: &Project, function: &str) -> (Option<i32>, String) {
    let output = project
        .command(&["explain", "out", "--policy", "p", "--function", function])
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn explain_names_the_first_pass_whether_it_is_early_late_missing_or_in_the_ir() {
    let walk = "target triple = \"thumbv7m-none-eabi\"
        define void @many(ptr %p, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %at = getelementptr [3 x i32], ptr %p, i32 %i
          store volatile i32 305419896, ptr %at
          %next = add i32 %i, 1
          %done = icmp eq i32 %next, %n
          br i1 %done, label %exit, label %loop
        exit:
          ret void
        }";
    for (case, flag, pass) in [
        (&*many_invariants(), "-sink-insts-to-avoid-spills", "(machine-sink)"),
        (walk, "-align-all-blocks=4", "(block-placement)"),
        (
            &*many_invariants().replace("i32 %x0, ptr", "i32 77, ptr"),
            "-disable-machine-licm",
            "(early-machinelicm)",
        ),
        (walk, "-disable-lsr", "(loop-reduce)"),
    ] {
        let (status, text) = explain(&report_of(case, flag), "many");
        assert_eq!(status, Some(0), "{text}");
        assert!(
            text.lines().next().unwrap().ends_with(pass) && text.contains("\n@@"),
            "{flag}: {text}"
        );
    }
}

#[test]
fn explain_refuses_a_wrong_name_and_a_report_whose_input_has_changed() {
    let project = report_of(&many_invariants(), "-sink-insts-to-avoid-spills");
    let (status, text) = explain(&project, "mani");
    assert!(status == Some(2) && text.contains("did you mean `many`?"), "{text}");
    project.write("a.ll", many_invariants().replace("store volatile i32 %x15, ptr %p", ""));
    let (status, text) = explain(&project, "many");
    assert!(status == Some(2) && text.contains("run the experiment again"), "{text}");
}

#[test]
fn reduce_writes_a_smaller_lit_test_that_passes_and_still_regresses() {
    let project = report_of(&many_invariants(), "-sink-insts-to-avoid-spills");
    let reduce = ["reduce", "out", "--policy", "p", "--function", "many", "--metric"];
    project
        .spillbench("none.ll", &[&reduce[..], &["stack_bytes"]].concat())
        .exits(2)
        .says("does not worsen");
    project.spillbench("small.ll", &[&reduce[..], &["loop_instructions"]].concat()).exits(0);
    let test = std::fs::read_to_string(project.path("small.ll")).unwrap();
    let code = |text: &str| text.lines().filter(|line| !line.starts_with(';')).count();
    assert!(code(&test) < code(&many_invariants()), "{test}");
    assert!(!["undef", "poison", "null"].iter().any(|sign| test.contains(sign)), "{test}");

    // As a lit suite, its first RUN line passes on stock and fails under the policy.
    let run = project
        .run(&experiment("lit = [\"small.ll\"]", "flags = [\"-sink-insts-to-avoid-spills\"]"))
        .exits(0);
    assert_eq!(run.unit("p", "small.ll:1")["checks_broken"], "true", "{test}");
    let loop_work =
        |policy| run.function(policy, "many")["loop_instructions"].parse::<u32>().unwrap();
    assert!(loop_work("p") > loop_work("stock"));
}

#[test]
fn a_reduced_test_sees_an_instruction_that_only_moves_into_a_loop() {
    let case = "target triple = \"x86_64-linux-gnu\"
        define <4 x i32> @f(ptr dereferenceable(16) align 16 %p, i1 %done) nofree nosync {
        entry:
          br label %loop
        loop:
          %sum = phi <4 x i32> [ zeroinitializer, %entry ], [ %next, %loop ]
          %value = load <4 x i32>, ptr %p, align 4
          %next = or <4 x i32> %value, %sum
          br i1 %done, label %exit, label %loop
        exit:
          ret <4 x i32> %next
        }";
    let project = report_of(case, "-disable-machine-licm");
    let reduce = ["reduce", "out", "--policy", "p", "--function", "f", "--metric"];
    project.spillbench("none.ll", &[&reduce[..], &["vgprs"]].concat()).exits(2).says("no value");
    project.spillbench("small.ll", &[&reduce[..], &["loop_instructions"]].concat()).exits(0);
    let run = project
        .run(&experiment("lit = [\"small.ll\"]", "flags = [\"-disable-machine-licm\"]"))
        .exits(0);
    assert_eq!(run.unit("p", "small.ll:1")["checks_broken"], "true");
}
