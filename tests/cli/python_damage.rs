//! Tests of packages whose files are cut, deleted or unreadable, and of healthy ones that only differ from their
//! `RECORD`.

use crate::support::*;

/// The source of the module that the tests damage.
const OPS: &str = "def first():\n    return [\n        1,\n    ]\n\n\ndef second():\n    return 2\n";

/// Makes an environment with torch and the package `fast`. Importing `fast` reaches `core`, `plain` and `ops`, and
/// `lazy` is imported later.
fn with_package() -> Venv {
    let venv = Venv::new(Sandbox::new()).with_torch();
    let links = "site/nvidia/cu13/lib/libcudart.so.13 -Wl,-rpath,'$ORIGIN/../nvidia/cu13/lib'";
    venv.module("site/fast/core.abi3.so", &gpu_code(), links).module("site/fast/plain.abi3.so", "", "");
    let init =
        "from . import core, plain\nfrom .inner.ops import second\ndef later():\n    from . import lazy\n";
    venv.write("site/fast/__init__.py", init).write("site/fast/inner/ops.py", OPS);
    for file in ["inner/__init__.py", "inner/ops.pyc", "inner/api.h"] {
        venv.write(&format!("site/fast/{file}"), "");
    }
    for file in ["lazy.py", "orphan.py", "tests/test_lazy.py"] {
        venv.write(&format!("site/fast/{file}"), "import fast\n");
    }
    venv.record("fast-1.0", "fast", &[]);
    venv.shell("rm site/fast/inner/ops.pyc && cp -a site/ pristine").exits(0);
    venv
}

/// Undoes the last change, and runs `command` in the folder of packages.
#[track_caller]
fn change(venv: &Venv, command: &str) {
    venv.shell(&format!(
        "cd site && chmod -R u+rwX . && rm -r ./* && cp -a $OLDPWD/pristine/. . && {command}"
    ))
    .exits(0);
}

#[test]
#[ignore = "needs Python"]
fn a_damaged_module_that_the_import_reaches_fails() {
    let venv = with_package();
    let ops = "fast/inner/ops.py";
    for (command, sentence) in [
        (format!("rm {ops}"), "installed fast/inner/ops.py, which has been deleted"),
        (format!("truncate -s 7 {ops}"), "has only 7 of its 72 bytes"),
        (format!("truncate -s 0 {ops}"), "has only 0 of"),
        (format!("sed -i 3q {ops}"), "has only 37 of"),
        (format!("sed -i 4q {ops}"), "has only 43 of"),
        (format!("truncate -s 20 {ops} && truncate -s 72 {ops}"), "has zeros in place of"),
        (format!("dd if=/dev/zero of={ops} bs=13 count=1 conv=notrunc"), "has zeros in place of"),
        (format!("rm {ops} && mkfifo {ops}"), "no longer a regular file"),
        ("rm fast/plain.abi3.so".to_owned(), "plain.abi3.so, which has been deleted"),
        ("truncate -s 500 fast/plain.abi3.so".to_owned(), "cut short or damaged"),
    ] {
        change(&venv, &command);
        assert!(!venv.imports("fast"), "{command}");
        venv.fails("package-missing", &[]).says(sentence).says("--no-deps 'fast==1.0'");
    }
    change(&venv, "truncate -s 30 torch/__init__.py");
    venv.fails("package-missing", &[]).says("torch 2.11.0 installed torch/__init__.py");
}

#[test]
#[ignore = "needs Python"]
fn a_package_whose_only_gpu_library_is_lost_is_not_passed_over() {
    let venv = with_package();
    let core = "fast/core.abi3.so";
    for command in [
        format!("rm {core}"),
        format!("truncate -s 500 {core}"),
        format!("size=$(stat -c %s {core}) && truncate -s 900 {core} && truncate -s $size {core}"),
        format!("rm {core} && mkfifo {core}"),
    ] {
        change(&venv, &command);
        venv.check(&[]).exits(3).says("fast 1.0 may use a GPU").says("core.abi3.so");
        venv.check(&["--package", "fast"]).exits(1).says("core.abi3.so");
        venv.write("site/fast-1.0.dist-info/METADATA", "Requires-Dist: nvidia-cuda-runtime\n");
        venv.check(&[]).exits(1).says("core.abi3.so");
    }
}

#[test]
#[ignore = "needs Python"]
fn a_module_that_is_not_certain_to_be_imported_cannot_fail() {
    let venv = with_package();
    change(&venv, "rm fast/lazy.py");
    venv.check(&[]).exits(3).says("a program fails if it reaches that module");
    change(&venv, "rm fast/orphan.py");
    venv.check(&[]).exits(0).says("no other module names it");
}

#[test]
#[ignore = "needs Python"]
fn a_module_that_crashes_the_loader_fails() {
    let venv = with_package();
    change(&venv, "truncate -s 4096 fast/plain.abi3.so");
    assert!(!venv.imports("fast"));
    venv.fails("package-missing", &[]).says("plain.abi3.so, which is now cut short or damaged");
}

#[test]
#[ignore = "needs Python"]
fn a_source_that_is_cut_after_a_whole_statement_is_no_edit() {
    let venv = with_package();
    let cut = "sed -i 1q fast/inner/__init__.py";
    let long = format!("first = 1\n{}", "other = 2\n".repeat(200));
    for (inner, user) in [
        ("first = 1\nthird = 3\n", "from . import inner\ninner.third\n"),
        ("first = 1\nthird = 3\n", "from .inner import third\n"),
        (long.as_str(), "from . import inner\ngetattr(inner, 'other')\n"),
    ] {
        change(&venv, "true");
        let init = format!("from . import core\nfrom .inner import ops\n{user}");
        venv.write("site/fast/inner/__init__.py", inner).write("site/fast/__init__.py", init);
        venv.record("fast-1.0", "fast", &[]);
        venv.shell("sed -i 's/first = 1/first=1/' site/fast/inner/__init__.py").exits(0);
        assert!(venv.imports("fast"), "{user}");
        venv.check(&["--strict"]).exits(0).says("taken to have been edited");
        venv.shell(&format!("cd site && {cut}")).exits(0);
        assert!(!venv.imports("fast"), "{user}");
        venv.check(&[]).exits(3).says("installed fast/inner/__init__.py, which now has only 8 of");
    }
}

#[test]
#[ignore = "needs Python"]
fn a_healthy_package_may_differ_from_its_record() {
    let venv = with_package();
    let other_record =
        |name: &str, row: &str| format!("mkdir {name}.dist-info && echo {row} > {name}.dist-info/RECORD");
    for command in [
        "rm -r fast/tests fast/inner/api.h fast/inner/__init__.py".to_owned(),
        "echo '# mine' >> fast/inner/ops.py".to_owned(),
        "sed -i 1,6d fast/inner/ops.py".to_owned(),
        "strip fast/*.so".to_owned(),
        format!("{PYTHON} -m compileall -bq fast && find fast -name '*.py' -delete"),
        "echo ../../../bin/tool.py,sha256=x,9 >> fast-1.0.dist-info/RECORD".to_owned(),
        "rm fast/lazy.py && echo conda > fast-1.0.dist-info/INSTALLER".to_owned(),
        format!("truncate -s 0 fast/lazy.py && {}", other_record("shares-1.0", "fast/lazy.py,sha256=x,0")),
        "cp -r fast-1.0.dist-info fast-0.9.dist-info && echo fast/later.py,,9 >> fast-0.9.dist-info/RECORD"
            .to_owned(),
        other_record("speedy-1.0", "speedy/_speedups.abi3.so,sha256=x,9"),
    ] {
        change(&venv, &command);
        assert!(venv.imports("fast"), "{command}");
        venv.check(&["--strict"]).exits(0).says("fast ");
    }
}

#[test]
#[ignore = "needs Python"]
fn what_this_user_may_not_read_is_neither_absent_nor_deleted() {
    let venv = with_package();
    venv.write("more/a.py", "").write("pristine/more.pth", format!("{}\n", venv.path("more").display()));
    // Permissions bind root too, once it has no capabilities.
    let check = |flags: &str| {
        let drop_root = "[ $(id -u) = 0 ] && as='setpriv --bounding-set=-all --inh-caps=-all'";
        venv.shell(&format!("{drop_root}; $as gpugate check --python env --from machine.json {flags}"))
    };
    for (command, code) in [
        ("chmod 0 .", 3),
        ("chmod 444 .", 3),
        ("chmod 0 more.pth", 3),
        ("chmod 0 torch-2.11.0.dist-info", 3),
        ("chmod 0 torch-2.11.0.dist-info/RECORD", 3),
        ("chmod 0 fast-1.0.dist-info", 3),
        ("chmod 0 fast", 3),
        ("chmod 0 torch", 1),
        ("chmod 111 torch", 1),
        ("chmod 0 torch/lib", 1),
        ("chmod 0 nvidia/nccl", 1),
        ("chmod 111 fast/inner", 1),
        ("chmod 0 fast/inner/ops.py", 1),
    ] {
        change(&venv, command);
        check("").exits(code).says("this user may not read").never_says("deleted").never_says("pip install");
        venv.shell("chmod 755 site/").exits(0);
    }
    change(&venv, "chmod 0 .");
    check("--package torch").exits(1).never_says("not installed");
    venv.shell("chmod 755 site/ && chmod 0 more").exits(0);
    check("").exits(3).says("/more");
    venv.shell("rm site/more.pth").exits(0);
    venv.shell("chmod 0 home && sed -i /include-system/d env/pyvenv.cfg").exits(0);
    check("--package torch --strict").exits(0);
    venv.shell("chmod 755 home more").exits(0);
}
