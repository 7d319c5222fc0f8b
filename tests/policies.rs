//! What each shipped patch does to the input that was made to show it.

mod common;

use std::io::Write;
use std::process::{Command, Output, Stdio};

/// A file, and the llc flags that it always needs.
#[derive(Clone, Copy)]
struct Input(&'static str, &'static str);

const MEMCPY: Input =
    Input("experiments/inputs/hoist-memcpy.ll", "-mattr=+mve -arm-memtransfer-tploop=allow");
const VCC_HINT: Input = Input("experiments/inputs/hint-vcc.ll", "-mcpu=gfx900");
const BYVAL_CARRY: Input = Input("experiments/inputs/byval-carry.ll", "-mcpu=cortex-a9");
const HALVES_ARM: Input = Input(
    "experiments/inputs/spiller-subreg-arm.mir",
    "-mtriple=armv7a-none-eabihf -mattr=+neon -run-pass=greedy",
);
const HALVES_AMDGPU: Input = Input(
    "experiments/inputs/spiller-subreg-amdgpu.mir",
    "-mtriple=amdgcn -mcpu=gfx900 -run-pass=regallocbasic -stress-regalloc=2",
);
const LIVE_INS: Input =
    Input("tests/cases/policies/liveins-byval.mir", "-mtriple=armv6kz -run-pass=finalize-isel");
const TWO_HINTS: Input = Input("tests/cases/policies/hint-copies.ll", "");
const MANY_INVARIANTS: Input = Input("tests/cases/policies/sink-benefit.ll", "");
const SECOND_RESULT: Input = Input("tests/cases/policies/sink-second-def.ll", "");
const LIVE_CPSR: Input = Input("tests/cases/policies/sink-cpsr.ll", "");
const DEBUG_USES: Input = Input("tests/cases/policies/sink-debug-uses.ll", "");
const BEFORE_COMPARE: Input =
    Input("tests/cases/policies/sink-before-compare.mir", "-mtriple=thumbv7m");
const HEADER_PHI: Input = Input(
    "tests/cases/policies/sink-header-phi.mir",
    "-mtriple=thumbv7m -run-pass=early-machinelicm",
);
const LIVE_INPUT: Input = Input("tests/cases/policies/sink-live-input.ll", "");
const SPILLED_SHIFT: Input =
    Input("tests/cases/policies/sink-to-reload.mir", "-mtriple=thumbv6m -run-pass=greedy");
const AMDGPU_LICM: &str = "-mtriple=amdgcn -mcpu=gfx900 -run-pass=early-machinelicm";
const SCALAR: Input = Input("tests/cases/policies/sink-amdgpu.mir", AMDGPU_LICM);
const LANES: Input = Input("tests/cases/policies/sink-lanes.mir", AMDGPU_LICM);
const ODD_MIR: Input = Input("tests/cases/policies/sink-odd-mir.mir", AMDGPU_LICM);

/// Sinks, and forbids the hoisting that would otherwise hide a wrong move.
const SINK_ONLY: &str =
    "-sink-before-licm -disable-hoisting-to-hotter-blocks=all -block-freq-ratio-threshold=0";

fn patched() -> Command {
    Command::new(common::patched_llc())
}

fn stdout(output: Output) -> Vec<u8> {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn text(output: Output) -> String {
    String::from_utf8(stdout(output)).unwrap()
}

impl Input {
    fn run(self, mut tool: Command, flags: &str) -> Output {
        let flags = self.1.split_whitespace().chain(flags.split_whitespace());
        tool.arg(common::repo(self.0)).args(flags).args(["-o", "-"]).output().unwrap()
    }

    /// The assembly or MIR from a compile that must pass the verifier.
    fn compile(self, flags: &str) -> String {
        text(self.run(patched(), &format!("-verify-machineinstrs {flags}")))
    }

    /// The messages from a compile that must fail the verifier.
    fn rejection(self, flags: &str) -> String {
        let mut llc = patched();
        llc.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let output = self.run(llc, &format!("-verify-machineinstrs {flags}"));
        assert!(!output.status.success(), "{} verified with {flags}", self.0);
        String::from_utf8(output.stderr).unwrap()
    }
}

/// The output for a module that no file holds.
fn compile_module(module: &[u8], flags: &str) -> String {
    let mut llc = patched();
    llc.args(flags.split_whitespace()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut llc = llc.spawn().unwrap();
    llc.stdin.take().unwrap().write_all(module).unwrap();
    text(llc.wait_with_output().unwrap())
}

/// The instructions of an assembly listing, without comments and with single spaces.
fn instructions(asm: &str) -> Vec<String> {
    asm.lines()
        .filter_map(|line| line.strip_prefix('\t')?.split(['@', ';']).next())
        .filter(|line| line.starts_with(|c: char| c.is_ascii_lowercase()))
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

fn position(lines: &[impl AsRef<str> + std::fmt::Debug], needle: &str) -> usize {
    let found = lines.iter().position(|line| line.as_ref().contains(needle));
    found.unwrap_or_else(|| panic!("no {needle} in {lines:#?}"))
}

/// The lines of each block of one MIR function.
fn blocks<'a>(mir: &'a str, function: &str) -> Vec<Vec<&'a str>> {
    let is_name = |line: &str| line.strip_prefix("name:").is_some_and(|n| n.trim() == function);
    let lines: Vec<_> =
        mir.lines().skip_while(|line| !is_name(line)).take_while(|line| *line != "...").collect();
    lines.split(|line| line.starts_with("  bb.")).skip(1).map(<[_]>::to_vec).collect()
}

fn block_of(mir: &str, function: &str, opcode: &str) -> usize {
    let blocks: Vec<_> = blocks(mir, function).iter().map(|lines| lines.join("\n")).collect();
    position(&blocks, opcode)
}

fn spills_and_instructions(asm: &str) -> (usize, usize) {
    (asm.matches("Spill").count(), instructions(asm).len())
}

#[test]
fn with_their_options_off_the_patches_give_the_bytes_of_stock_llc() {
    let from_ir = [
        MEMCPY,
        VCC_HINT,
        TWO_HINTS,
        BYVAL_CARRY,
        MANY_INVARIANTS,
        SECOND_RESULT,
        LIVE_CPSR,
        DEBUG_USES,
        LIVE_INPUT,
    ];
    let from_mir = [HALVES_ARM, HALVES_AMDGPU, HEADER_PHI, SCALAR, LANES, ODD_MIR, SPILLED_SHIFT];
    let cases = (from_ir.map(|input| (input, "-filetype=obj")).into_iter())
        .chain(from_mir.map(|input| (input, "")))
        .chain([(LIVE_INS, ""), (BEFORE_COMPARE, "-run-pass=early-machinelicm")]);
    for (input, flags) in cases {
        let stock = stdout(input.run(common::tool("llc"), flags));
        assert!(!stock.is_empty(), "{}", input.0);
        assert!(stdout(input.run(patched(), flags)) == stock, "{} differs", input.0);
    }
}

#[test]
fn hoisting_any_remat_pushes_registers_that_a_hardware_loop_never_uses() {
    let code = instructions(&MEMCPY.compile("-licm-hoist-remat=any"));
    let naming = |reg| code.iter().filter(|line| line.contains(reg)).collect::<Vec<_>>();
    for reg in ["r6", "r7"] {
        assert_eq!(naming(reg), ["push {r4, r5, r6, r7, lr}", "pop {r4, r5, r6, r7, pc}"]);
    }
}

#[test]
fn sparing_hardware_loops_pushes_no_more_than_stock() {
    for mode in ["trivial", "spare-hardware-loops"] {
        let code = instructions(&MEMCPY.compile(&format!("-licm-hoist-remat={mode}")));
        assert_eq!(code[0], "push {r4, r5, r6, lr}", "{mode}");
    }
}

#[test]
fn sixteen_hoisted_invariants_spill_six_times() {
    assert_eq!(spills_and_instructions(&MANY_INVARIANTS.compile("")), (6, 51));
}

#[test]
fn each_way_of_sinking_saves_a_spill_and_three_instructions() {
    for flag in ["-sink-before-licm", "-sink-under-pressure", "-sink-insts-to-avoid-spills"] {
        assert_eq!(spills_and_instructions(&MANY_INVARIANTS.compile(flag)), (5, 48), "{flag}");
    }
}

#[test]
fn sinking_under_pressure_leaves_a_loop_with_registers_to_spare_alone() {
    let mir = DEBUG_USES.compile("-sink-under-pressure -stop-after=machine-sink");
    assert_eq!(block_of(&mir, "watched", "t2EORri"), 0);
}

#[test]
fn an_instruction_stays_above_a_use_of_its_second_result() {
    for flags in ["-sink-before-licm", SINK_ONLY] {
        let code = instructions(&SECOND_RESULT.compile(flags));
        assert!(position(&code, "umull") < position(&code, "str"), "{code:#?}");
    }
}

#[test]
fn nothing_that_sets_cpsr_sinks_between_a_compare_and_its_branches() {
    for flags in ["-sink-before-licm", "-sink-under-pressure", SINK_ONLY] {
        let code = instructions(&LIVE_CPSR.compile(flags));
        let last_branch = code.iter().rposition(|line| line.starts_with("blt")).unwrap();
        let live = &code[position(&code, "cmp")..last_branch];
        assert!(!live.iter().any(|line| line.starts_with("eors")), "{flags}: {code:#?}");
    }
}

#[test]
fn a_dead_def_of_scc_does_not_sink_to_where_scc_is_live() {
    assert_eq!(block_of(&SCALAR.compile(SINK_ONLY), "scc_live", "S_ADD_I32"), 0);
}

#[test]
fn a_value_that_a_block_prologue_reads_does_not_sink_below_it() {
    assert_eq!(block_of(&SCALAR.compile(SINK_ONLY), "prologue", "S_BREV_B64"), 0);
}

#[test]
fn debug_uses_do_not_change_what_sinks() {
    let stripped = stdout(DEBUG_USES.run(common::tool("opt"), "-strip-debug"));
    let without_debug = instructions(&compile_module(&stripped, SINK_ONLY));

    assert_eq!(instructions(&DEBUG_USES.compile(SINK_ONLY)), without_debug);
}

#[test]
fn only_a_debug_value_that_is_left_above_its_def_loses_its_location() {
    let mir = DEBUG_USES.compile(&format!("{SINK_ONLY} -stop-after=early-machinelicm"));
    assert_eq!(block_of(&mir, "watched", "t2EORri"), 1);
    assert_eq!(block_of(&mir, "watched", "DBG_VALUE $noreg"), 0);
    assert_eq!(block_of(&mir, "watched", "DBG_VALUE %"), 2);
}

#[test]
fn a_debug_value_does_not_hide_a_compare_from_the_target() {
    for passes in ["early-machinelicm", "mir-debugify,early-machinelicm"] {
        let mir = BEFORE_COMPARE.compile(&format!("{SINK_ONLY} -run-pass={passes}"));
        assert_eq!(mir.contains("DBG_VALUE"), passes.contains("debugify"));
        assert_eq!(block_of(&mir, "before_compare", "t2SUBrr"), 0, "{passes}");
    }
}

#[test]
fn a_header_phis_first_value_stays_and_its_next_value_sinks_to_the_latch() {
    let mir = HEADER_PHI.compile(SINK_ONLY);
    assert_eq!(block_of(&mir, "header_phi", "t2EORri"), 0);
    assert_eq!(block_of(&mir, "header_phi", "t2ORRri"), 2);
}

#[test]
fn a_vector_instruction_sinks_to_below_the_prologue_that_enables_its_lanes() {
    let mir = LANES.compile(SINK_ONLY);
    let body = &blocks(&mir, "after_prologue")[1];
    assert_eq!(position(body, "V_NOT_B32"), position(body, "SI_END_CF") + 1);
}

#[test]
fn nothing_sinks_into_a_block_that_enables_lanes_part_way_down() {
    assert_eq!(block_of(&LANES.compile(SINK_ONLY), "late_prologue", "V_NOT_B32"), 0);
}

#[test]
fn a_value_that_is_read_across_lanes_does_not_sink() {
    assert_eq!(block_of(&LANES.compile(SINK_ONLY), "cross_lane_user", "V_NOT_B32"), 0);
}

#[test]
fn a_lane_mask_does_not_sink_into_an_inner_loop_that_it_outlives() {
    assert_eq!(block_of(&LANES.compile(SINK_ONLY), "mask_after_inner_loop", "V_CMP_EQ"), 0);
}

#[test]
fn nothing_sinks_unless_its_inputs_have_exactly_one_def() {
    let mir = ODD_MIR.compile(SINK_ONLY);
    for function in ["not_ssa", "input_without_def"] {
        assert_eq!(block_of(&mir, function, "S_BREV_B32"), 0, "{function}");
    }
}

#[test]
fn invariants_of_a_live_input_take_the_place_of_their_reloads() {
    let (spills, before) = spills_and_instructions(&LIVE_INPUT.compile(""));
    assert_eq!(spills, 4);
    let sunk = LIVE_INPUT.compile("-sink-when-profitable");
    assert!(!sunk.contains("[sp"), "{sunk}");
    // Each spill goes with its definition, and the frame with the last of them.
    assert_eq!(spills_and_instructions(&sunk), (0, before - 2 * spills - 2));
}

#[test]
fn a_spilled_value_is_computed_again_only_where_that_is_safe_and_no_dearer() {
    let is_sunk = |flags: &str, function| {
        let lines = blocks(&SPILLED_SHIFT.compile(flags), function).concat().join("\n");
        lines.find("tLSLri").unwrap() > lines.find("tHINT").unwrap()
    };
    for (function, sinks) in [
        ("input_in_register", true),
        ("flags_live", false),
        ("input_changed", false),
        ("input_spilled", true),
        ("input_spilled_in_loop", false),
    ] {
        assert!(!is_sunk("", function), "{function}");
        assert_eq!(is_sunk("-sink-when-profitable", function), sinks, "{function}");
    }
    assert!(is_sunk("-sink-when-profitable -sink-memory-cost=5000", "input_spilled_in_loop"));
    assert!(!is_sunk("-sink-when-profitable -sink-max-chain=1", "input_spilled"));
    assert!(!is_sunk("-sink-when-profitable -sink-max-latency=0", "input_in_register"));
}

#[test]
fn debug_values_neither_keep_a_slot_nor_point_into_a_freed_one() {
    let with_debug = stdout(LIVE_INPUT.run(common::tool("opt"), "-passes=debugify"));
    let code = compile_module(&with_debug, "-sink-when-profitable");
    assert_eq!(instructions(&code), instructions(&LIVE_INPUT.compile("-sink-when-profitable")));

    let names_a_slot = |flags: &str| {
        let mir = compile_module(&with_debug, &format!("{flags} -stop-after=virtregrewriter"));
        mir.contains("DBG_VALUE %stack")
    };
    assert!(names_a_slot("") && !names_a_slot("-sink-when-profitable"));
}

#[test]
fn a_copy_hint_replaces_the_targets_hint_of_vcc() {
    let asm = VCC_HINT.compile("");
    assert_eq!(instructions(&asm), ["v_cmp_lt_u32_e64 s[0:1], v0, v1"]);
    assert!(asm.contains("codeLenInByte = 8\n"), "{asm}");
}

#[test]
fn keeping_the_hint_of_vcc_shrinks_the_compare_but_costs_two_moves() {
    let asm = VCC_HINT.compile("-regalloc-generic-hint=keep");
    assert_eq!(
        instructions(&asm),
        ["v_cmp_lt_u32_e32 vcc, v0, v1", "s_mov_b32 s0, vcc_lo", "s_mov_b32 s1, vcc_hi"]
    );
    assert!(asm.contains("codeLenInByte = 12\n"), "{asm}");
}

#[test]
fn keeping_hints_changes_nothing_where_the_target_set_none() {
    for input in [MEMCPY, LIVE_CPSR, MANY_INVARIANTS, BYVAL_CARRY] {
        assert_eq!(input.compile("-regalloc-generic-hint=keep"), input.compile(""), "{}", input.0);
    }
}

#[test]
fn a_limit_of_one_copy_hint_costs_two_more_moves() {
    let moves = |flags| TWO_HINTS.compile(flags).matches("\tmov\t").count();
    assert_eq!(moves(""), 3);
    assert_eq!(moves("-regalloc-max-copy-hints=2"), 3);
    assert_eq!(moves("-regalloc-max-copy-hints=1"), 5);
}

#[test]
fn arm_does_not_carry_a_live_register_into_the_blocks_of_a_copy_loop() {
    let log = LIVE_INS.rejection("-isel-live-ins=target");
    assert!(log.contains("Using an undefined physical register"), "{log}");
}

#[test]
fn recomputing_live_ins_carries_the_register_into_both_new_blocks() {
    for mode in ["eager", "lazy"] {
        // Unverified, because before allocation the verifier refuses an allocatable live-in here.
        let mir = text(LIVE_INS.run(patched(), &format!("-isel-live-ins={mode}")));
        let live_ins: Vec<_> = blocks(&mir, "tail_reads_r2")[1..]
            .iter()
            .map(|block| block[position(block, "liveins:")].trim())
            .collect();
        assert_eq!(live_ins, ["liveins: $r2"; 2], "{mode}");
    }
}

#[test]
fn recomputing_live_ins_leaves_the_code_as_it_was() {
    for input in [BYVAL_CARRY, LIVE_CPSR, MEMCPY] {
        let stock = input.compile("");
        for flag in ["-isel-live-ins=eager", "-isel-live-ins=lazy"] {
            assert_eq!(input.compile(flag), stock, "{} {flag}", input.0);
        }
    }
}

fn assert_only_the_walk_over_uses_loses_the_first_half(input: Input, first_half: &str) {
    let mir = input.compile("-spiller-remat-walk=all");
    assert!(mir.contains(first_half), "{mir}");
    let log = input.rejection("-spiller-remat-walk=uses");
    assert!(log.contains("Instruction loads from dead spill slot"), "{log}");
}

#[test]
fn rematerialising_for_uses_alone_reloads_from_a_dead_slot_on_arm() {
    assert_only_the_walk_over_uses_loses_the_first_half(HALVES_ARM, "VMOVv2i32 5");
}

#[test]
fn rematerialising_for_uses_alone_reloads_from_a_dead_slot_on_amdgpu() {
    assert_only_the_walk_over_uses_loses_the_first_half(HALVES_AMDGPU, "V_MOV_B32_e32 1234");
}
