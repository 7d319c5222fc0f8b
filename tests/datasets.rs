//! Recipes, from their files to IR that the real llc compiles.

mod common;

use std::fs;
use std::path::Path;

use itertools::Itertools;
use spillbench::dataset::{Dataset, Module, Recipe};
use spillbench::{Context, Result};
use tempfile::TempDir;

fn shipped(name: &str) -> Recipe {
    Recipe::find(name, Path::new("")).unwrap()
}

fn build(recipe: &Recipe, context: &Context, targets: &[&str]) -> Result<Dataset> {
    let targets = targets.iter().map(|&target| target.to_owned()).collect_vec();
    recipe.build(context, &common::toolchain(), &targets, &[])
}

fn names(dataset: &Dataset) -> Vec<&str> {
    dataset.modules.iter().map(|module| module.name.as_str()).collect()
}

fn assembly(module: &Module, flags: &[&str]) -> String {
    let mut llc = common::tool("llc");
    let output = llc.arg(&module.ir).args(&module.flags).args(flags).args(["-o", "-"]).output();
    let output = output.unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}: {output:?}", module.name);
    String::from_utf8(output.stdout).unwrap()
}

/// A user's folder that holds `files`, and the recipe `mine.toml` among them.
fn users(files: &[(&str, &str)]) -> (TempDir, Result<Recipe>) {
    let folder = TempDir::with_prefix("données [1] ").unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let recipe = Recipe::find("mine.toml", folder.path());
    (folder, recipe)
}

/// A recipe of one source, `code`, with these further lines.
fn one_source(target: &str, lines: &str) -> String {
    format!(
        "description = 'Mine'\ntargets = ['{target}']\nfreestanding = true\n\
         [[source]]\nname = 'code'\n{lines}\n"
    )
}

#[test]
fn every_shipped_recipe_is_valid_and_documented() {
    let manual = fs::read_to_string(common::repo("docs/datasets.md")).unwrap();
    assert!(Recipe::shipped().contains(&"kernels"));
    for name in Recipe::shipped() {
        let recipe = shipped(name);
        assert!(manual.contains(&format!("| `{name}` |")), "{name}");
        assert_eq!(name.ends_with("-waves"), recipe.description.starts_with("Artificial"));
        assert_eq!(name == "llvm-tests", !recipe.lit_folders().is_empty());
    }
}

#[test]
fn the_kernels_spill_and_change_under_sinking_on_every_target() {
    let dataset = build(&shipped("kernels"), common::context(), &[]).unwrap();
    assert_eq!(dataset.sources, [""; 0]);
    assert!(names(&dataset).iter().all_unique());
    let pressed = dataset.modules.iter().filter(|module| module.name.starts_with("invariants."));
    assert_eq!(pressed.clone().count(), 6);
    for module in pressed {
        let stock = assembly(module, &[]);
        assert!(stock.to_lowercase().contains("spill"), "{}", module.name);
        assert!(stock != assembly(module, &["-sink-insts-to-avoid-spills"]), "{}", module.name);
        assert!(!stock.contains("__clang_ocl_kern_imp"), "a kernel of {} has a twin", module.name);
    }
}

#[test]
fn ir_is_the_same_wherever_the_source_and_the_cache_are() {
    let recipe = one_source(
        "cortex-m0",
        "folder = 'src'\nflags = ['-I${headers}']\n[[source.compile]]\nfiles = ['*.c']\n\
         [[source]]\nname = 'headers'\nfolder = 'include'",
    );
    let [here, there] = [(); 2].map(|()| {
        let (folder, recipe) = users(&[
            ("mine.toml", &recipe),
            ("src/a.c", "#include <place.h>\nconst char *file = __FILE__;"),
            ("include/place.h", "const char *header = __FILE__;"),
        ]);
        let context = common::context_at(&folder.path().join("cache"));
        let own = build(&recipe.unwrap(), &context, &[]).unwrap();
        let kernels = build(&shipped("kernels"), &context, &["gfx1030"]).unwrap();
        own.modules.iter().chain(&kernels.modules).map(|m| fs::read(&m.ir).unwrap()).collect_vec()
    });
    assert!(here.len() == 3 && here == there);
}

#[test]
fn a_users_recipe_chooses_files_flags_and_variants_by_target() {
    let recipe = one_source(
        "cortex-m0",
        "folder = '.'\nflags = ['-DBASE=10']\ntarget-flags.'*-a9' = ['-UBASE', '-DBASE=20']\n\
         [[source.compile]]\nfiles = ['**/*.c']\nexclude = ['*_neon.c']\n\
         variants.one = ['-DMORE=1']\nvariants.two = ['-DMORE=2']\n\
         [[source.compile]]\nfiles = ['src/a_neon.c']\ntargets = ['cortex-a9']",
    );
    let saved_on_windows = format!("\u{feff}{}", recipe.replace('\n', "\r\n"));
    let (_folder, recipe) = users(&[
        ("mine.toml", &saved_on_windows),
        ("src/à b.c", "int answer(void) { return BASE + MORE; }"),
        ("src/a_neon.c", "int other(void) { return BASE; }"),
    ]);
    let dataset = build(&recipe.unwrap(), common::context(), &["cortex-m0", "cortex-a9"]).unwrap();
    let expected = [
        ("src/à b.c:one@cortex-m0", "r0, #11"),
        ("src/à b.c:two@cortex-m0", "r0, #12"),
        ("src/à b.c:one@cortex-a9", "r0, #21"),
        ("src/à b.c:two@cortex-a9", "r0, #22"),
        ("src/a_neon.c@cortex-a9", "r0, #20"),
    ];
    assert_eq!(names(&dataset), expected.map(|(name, _)| name));
    for (module, (name, result)) in dataset.modules.iter().zip(expected) {
        assert!(assembly(module, &[]).contains(result), "{name}");
    }
}

#[test]
fn the_flags_of_the_8_waves_recipes_force_occupancy_up() {
    let forcing = fs::read_to_string(common::repo("datasets/ggml-8-waves.toml")).unwrap();
    let (_folder, forced) = users(&[("mine.toml", &forcing.replace("\"ggml\"", "\"kernels\""))]);
    let least_occupancy = |recipe: &Recipe| {
        let dataset = build(recipe, common::context(), &["gfx900"]).unwrap();
        let text = assembly(&dataset.modules[0], &[]);
        let figures = text.lines().filter_map(|line| line.strip_prefix("; Occupancy: "));
        figures.map(|figure| figure.parse::<u32>().unwrap()).min().unwrap()
    };
    assert!(least_occupancy(&shipped("kernels")) < 8);
    assert_eq!(least_occupancy(&forced.unwrap()), 8);
}

#[test]
fn a_recipe_that_cannot_be_built_whole_fails_with_the_cause() {
    let files = [
        ("unlinked.cl", "kernel void f(global int *out) { out[get_global_id(0)] = 1; }"),
        ("broken.cl", "kernel void f(global int *out) { *out = missing; }"),
    ];
    for (groups, cause) in [
        ("['unlinked.cl']", "calls _Z13get_global_idj, which nothing defines"),
        ("['broken.cl']", "undeclared identifier 'missing'"),
        ("['*.hip']", "*.hip matches no file"),
        ("['*.cl']\n[[source.compile]]\nfiles = ['broken.cl']", "is compiled twice"),
    ] {
        let text =
            one_source("gfx900", &format!("folder = '.'\n[[source.compile]]\nfiles = {groups}"));
        let (_folder, recipe) = users(&[("mine.toml", &text), files[0], files[1]]);
        let error = build(&recipe.unwrap(), common::context(), &[]).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("help: "), "{error}");
    }
}

#[test]
fn a_crate_is_checked_against_its_sum_and_fetched_again_if_damaged() {
    let shipped = fs::read_to_string(common::repo("datasets/compression.toml")).unwrap();
    let lz4 = &shipped
        [shipped.find("crate = \"lz4-sys\"").unwrap()..shipped.rfind("workloads =").unwrap()];
    let lines = format!(
        "{lz4}[[source.compile]]\nfiles = ['lz4.h']\nflags = ['-xc', '-DLZ4_FREESTANDING=0']"
    );
    let text = one_source("cortex-m0", &lines);
    let (folder, recipe) = users(&[("mine.toml", &text)]);
    let (recipe, context) = (recipe.unwrap(), common::context_at(&folder.path().join("cache")));
    let first = build(&recipe, &context, &[]).unwrap();
    assert_eq!(first.sources, ["lz4-sys 1.11.1+lz4-1.10.0 (BSD-2-Clause)"]);

    let files = walkdir::WalkDir::new(context.cache.root()).into_iter().flatten();
    let header = files.filter(|file| file.file_name() == "lz4.h").exactly_one().ok().unwrap();
    fs::write(header.path(), "int damaged(void) { return 1; }").unwrap();
    assert_eq!(build(&recipe, &context, &[]).unwrap().modules[0].ir, first.modules[0].ir);

    let (_folder, wrong) = users(&[("mine.toml", &text.replace("6bd8c0d6", "00000000"))]);
    let error = build(&wrong.unwrap(), &context, &[]).unwrap_err().to_string();
    assert!(error.contains("has the checksum 6bd8c0d6"), "{error}");
}

#[test]
fn generated_modules_have_a_block_splitting_pseudo_for_each_step_of_size() {
    for (name, pseudo) in
        [("byval-copies", "COPY_STRUCT_BYVAL_I32"), ("thumb1-selects", "tMOVCCr_pseudo")]
    {
        let dataset = shipped(name).build(common::context(), &common::toolchain(), &[], &[3, 40]);
        let counts = dataset.unwrap().modules.into_iter().map(|module| {
            let mir = assembly(&module, &["-stop-before=finalize-isel"]);
            (module.size, mir.matches(pseudo).count())
        });
        assert_eq!(counts.collect_vec(), [(Some(3), 3), (Some(40), 40)], "{name}");
    }
}

#[test]
fn a_wrong_name_target_or_size_is_refused_before_any_work() {
    let cases = [
        (Recipe::find("kernel", Path::new("")).map(drop), "did you mean `kernels`?"),
        (Recipe::find("absent.toml", Path::new("")).map(drop), "cannot read absent.toml"),
        (shipped("kernels").check_target("cortex-m5"), "did you mean `cortex-m55`?"),
        (shipped("webp").check_target("gfx900"), "choose from cortex-m55, cortex-m0, cortex-a9"),
        (shipped("llvm-tests").check_target("gfx900"), "remove `targets`"),
        (shipped("kernels").check_size(10), "remove `sizes`"),
        (shipped("byval-copies").check_size(0), "from 1 to 50000"),
        (shipped("byval-copies").check_size(u64::MAX), "from 1 to 50000"),
    ];
    for (result, advice) in cases {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(advice), "{error}");
    }
    shipped("lua").check_target("cortex-m55").unwrap();
}

#[test]
fn a_bad_recipe_gets_a_message_that_points_at_the_line() {
    let source = |lines: &str| {
        one_source("cortex-m0", &format!("{lines}\n[[source.compile]]\nfiles = ['*.c']"))
    };
    let pinned = |rest: &str| source(&format!("crate = 'x'\nversion = '1.0.0'\n{rest}"));
    let top = |lines: &str| format!("description = 'Mine'\n{lines}");
    let cases = [
        (source("foldr = '.'"), 6, "did you mean `folder`?"),
        (source(""), 5, "needs just one of `folder`, `crate`"),
        (source("folder = '.'\npypi = 'x'"), 5, "needs just one of `folder`, `crate`"),
        (source("folder = '.'\nflags = ['-I${cod}']"), 7, "did you mean `code`?"),
        (source("folder = '.'\ntarget-flags.gfx9000 = []"), 7, "did you mean `gfx900`?"),
        (source("folder = '.'\n[[source]]\nname = 'code'"), 8, "two sources have this name"),
        (source("debian-source = 'x'\nversion = '1'"), 7, "can be pinned"),
        (source("debian-source = 'x'"), 6, "also needs `licence`"),
        (source("debian-source = '--all'"), 6, "only letters, digits"),
        (source("debian-source = 'x'\nroot = '../up'"), 7, "leaves its source"),
        (source("debian-source = 'x'\nroot = 'a**'"), 7, "bad pattern"),
        (pinned(""), 6, "also needs `version` and `sha256`"),
        (pinned("sha256 = 'abc'"), 8, "64 hexadecimal digits"),
        (one_source("cortex-m0", "folder = '.'"), 4, "compiles nothing"),
        (top(""), 1, "needs just one of [[source]]"),
        (top("extends = 'mine.toml'"), 2, "in a circle"),
        (top("extends = 'lua'\ntargets = ['gfx900']"), 3, "lua cannot be built for gfx900"),
        (top("extends = 'byval-copies'\nflags = ['-O1']"), 3, "this is for clang"),
        (top("[template]\nsizes = [1]\nhead = ''\nrepeat = ''\ntail = ''"), 1, "names no targets"),
    ];
    for (text, line, cause) in cases {
        let error = users(&[("mine.toml", &text)]).1.unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains(&format!("mine.toml:{line}:")), "{error}");
    }
}
