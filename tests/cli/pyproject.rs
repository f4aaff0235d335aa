//! Tests of what the binary does for the Python package: `[tool.gpugate]`, and the default interpreter.

use crate::support::*;

const PROJECT: &str = "[project]\nname = \"app\"\n\n[tool.ruff]\nline-length = 100\n\n";

/// Makes a sandbox with one H100, and a `pyproject.toml` that ends with `table`.
fn project_with(table: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_cuda();
    sandbox.write("pyproject.toml", format!("{PROJECT}{table}"));
    sandbox
}

#[test]
fn the_table_is_the_profile_unless_there_is_a_gpugate_toml() {
    let sandbox = project_with(
        "[tool.gpugate]\nextends = ['cuda-12']\n[tool.gpugate.cuda.device]\nmemory = '>= 1 TiB'",
    );
    sandbox.run(&["check"]).exits(1).says("needs >= 1 TiB");
    sandbox.run(&["check", "--format", "github"]).says("file=pyproject.toml,line=10");
    sandbox.run(&["run", "--auto", "--", "true"]).exits(125);
    sandbox.write("gpugate.toml", "extends = ['cuda']").run(&["check"]).exits(0);
    sandbox.run(&["check", "pyproject.toml"]).exits(1);
    sandbox.write("gpugate.toml", "extends = ['pyproject.toml']").run(&["check"]).exits(1);
}

#[test]
fn the_table_is_found_however_it_is_written_or_saved() {
    let sandbox = Sandbox::new().with_cuda();
    let text = "\u{feff}[tool]\r\n\"gpugate\" = { cuda.min_count = 2 }\r\n";
    sandbox.write("pyproject.toml", text).run(&["check"]).exits(1);
    sandbox.write("pyproject.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.run(&["check"]).exits(1);
}

#[test]
fn mistakes_are_shown_at_their_line_of_the_file() {
    for (table, place, mistake) in [
        ("[tool.gpugate]\ncuda.device.memroy = '>= 1 GiB'", "pyproject.toml:8", "did you mean `memory`?"),
        (
            "[tool.gpugate]\nextends = ['cuda']\n[cuda.device]\nmemory = '>= 1 TiB'",
            ":9",
            "`tool.gpugate.cuda`",
        ),
        ("[tool.gpugate]", "pyproject.toml", "requires nothing"),
        ("[tool]\ngpugate = 'cuda'", ":8", "expected a table"),
        ("[tool.gpugate\nextends = ['cuda']", ":7", "unclosed table"),
    ] {
        let sandbox = project_with(table);
        sandbox.run(&["check"]).exits(2).complains(place).complains(mistake);
        sandbox.run(&["run", "--auto", "--", "true"]).exits(125);
    }
}

#[test]
fn a_project_without_the_table_has_no_profile() {
    for rest in ["# [tool.gpugate]", "broken = "] {
        let sandbox = project_with(rest);
        sandbox.run(&["check"]).exits(2).complains("no [tool.gpugate] in ./pyproject.toml");
        sandbox.run(&["check", "pyproject.toml"]).exits(2).complains("this file has no `[tool.gpugate]`");
        sandbox.run(&["run", "--auto", "--", "true"]).exits(0);
    }
}

#[test]
fn a_plain_profile_of_that_name_still_opens() {
    Sandbox::new()
        .with_cuda()
        .write("pyproject.toml", "extends = ['cuda']")
        .run(&["check", "pyproject.toml"])
        .exits(0);
}

#[test]
#[ignore = "needs Python"]
fn a_variable_names_the_default_interpreter() {
    let venv = Venv::new(Sandbox::new()).with_torch().env("GPUGATE_PYTHON", "env/bin/python3");
    venv.run(&["check", "--package", "torch", "--from", "machine.json"]).exits(0).says("has torch 2.11.0");
    venv.run(&["check", "--python", "nowhere", "--from", "machine.json"]).exits(2).complains("nowhere");
}
