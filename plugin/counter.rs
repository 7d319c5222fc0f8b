//! A QEMU plugin that counts how often each instruction of the measured code runs.
//!
//! Its arguments are `start=`, `end=`, `report=` and `budget=`, in decimal and in that order.
//! The drivers lie below `start` and the libraries from `end` on. A library's instruction counts
//! if measured code called it. Whenever `report` is reached, it prints a line of the number of all
//! instructions and then `ADDRESS:COUNT` pairs, and starts again.
//! If `budget` instructions pass before that, it prints `hang` and exits.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, OnceLock};

type Handle = *mut c_void;
type OnExecution = extern "C" fn(c_uint, &'static AtomicU64);

unsafe extern "C" {
    fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, callback: extern "C" fn(u64, Handle));
    fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
    fn qemu_plugin_tb_get_insn(block: Handle, index: usize) -> Handle;
    fn qemu_plugin_insn_vaddr(instruction: Handle) -> u64;
    fn qemu_plugin_register_vcpu_insn_exec_cb(
        instruction: Handle,
        callback: OnExecution,
        flags: c_int,
        count: &'static AtomicU64,
    );
    fn _exit(status: c_int) -> !;
}

/// QEMU 9 refuses version 1 and older ones refuse 2, though the calls above are the same in both.
#[unsafe(export_name = "qemu_plugin_version")]
pub static VERSION: c_int = if option_env!("FOR_QEMU_9").is_some() { 2 } else { 1 };

struct Settings {
    start: u64,
    end: u64,
    report: u64,
    budget: u64,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();
static COUNTS: Mutex<BTreeMap<u64, &'static AtomicU64>> = Mutex::new(BTreeMap::new());
static IS_MEASURING: AtomicBool = AtomicBool::new(false);
static BUDGET_LEFT: AtomicU64 = AtomicU64::new(0);

/// # Safety
/// `arguments` must point to `count` C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qemu_plugin_install(
    id: u64,
    _info: Handle,
    count: c_int,
    arguments: *const *const c_char,
) -> c_int {
    let numbers = (0..count as usize).filter_map(|index| {
        // SAFETY: the caller's promise.
        let argument = unsafe { CStr::from_ptr(*arguments.add(index)) };
        argument.to_str().ok()?.split_once('=')?.1.parse().ok()
    });
    let [start, end, report, budget] = numbers.collect::<Vec<u64>>()[..] else { return 1 };
    SETTINGS.get_or_init(|| Settings { start, end, report, budget });
    BUDGET_LEFT.store(budget, Relaxed);
    // SAFETY: `id` is the one that QEMU gave.
    unsafe { qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation) };
    0
}

extern "C" fn on_translation(_id: u64, block: Handle) {
    let (settings, mut counts) = (SETTINGS.wait(), COUNTS.lock().unwrap());
    // SAFETY: the block and its instructions are valid during this call.
    unsafe {
        for index in 0..qemu_plugin_tb_n_insns(block) {
            let instruction = qemu_plugin_tb_get_insn(block, index);
            let address = qemu_plugin_insn_vaddr(instruction);
            let callback: OnExecution = match address {
                _ if address == settings.report => on_report,
                _ if address < settings.start => in_driver,
                _ if address < settings.end => in_measured,
                _ => in_library,
            };
            let count = counts.entry(address).or_insert_with(|| Box::leak(Box::default()));
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, callback, 0, count);
        }
    }
}

extern "C" fn in_driver(cpu: c_uint, count: &'static AtomicU64) {
    IS_MEASURING.store(false, Relaxed);
    in_library(cpu, count);
}

extern "C" fn in_measured(cpu: c_uint, count: &'static AtomicU64) {
    IS_MEASURING.store(true, Relaxed);
    in_library(cpu, count);
}

/// There is one core, so a load and a store do for an addition, and cost far less.
extern "C" fn in_library(_cpu: c_uint, count: &'static AtomicU64) {
    count.store(count.load(Relaxed) + u64::from(IS_MEASURING.load(Relaxed)), Relaxed);
    let Some(left) = BUDGET_LEFT.load(Relaxed).checked_sub(1) else {
        println!("hang");
        // SAFETY: it only ends the process. `exit` would run QEMU's handlers from inside a block.
        unsafe { _exit(0) }
    };
    BUDGET_LEFT.store(left, Relaxed);
}

extern "C" fn on_report(_cpu: c_uint, _count: &'static AtomicU64) {
    let counts = COUNTS.lock().unwrap();
    let taken = counts.iter().map(|(address, count)| (address, count.swap(0, Relaxed)));
    let ran = taken.filter(|(_, count)| *count > 0);
    let pairs: String = ran.map(|(address, count)| format!(" {address}:{count}")).collect();
    let budget = SETTINGS.wait().budget;
    println!("{}{pairs}", budget - BUDGET_LEFT.swap(budget, Relaxed));
}
