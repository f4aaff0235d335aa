//! Compares what gpugate says that a command starts with what the real launchers and shells do start.
//!
//! Each command leads to `show`, a program that prints its folder, its arguments and the variables that matter here.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::*;

const SHOW: &str = r#"
    #include <stdio.h>
    #include <unistd.h>
    int main(int count, char **words, char **variables) {
        FILE *out = fopen(REPORT, "a");
        fprintf(out, "%s\036", getcwd(0, 0));
        while (*++words) fprintf(out, "%s\037", *words);
        fputc(036, out);
        while (*variables) fprintf(out, "%s\037", *variables++);
        fputc(035, out);
    }"#;

/// The variables that are compared. The shells and launchers keep others for themselves.
const COMPARED: [&str; 8] =
    ["A", "B", "C", "KEPT", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"];

/// One start of `show`: its folder, its arguments and its variables.
type Start = (String, Vec<String>, BTreeMap<String, String>);

fn sandbox_with_show() -> Sandbox {
    let sandbox = Sandbox::new().env("KEPT", "from outside");
    let report = format!("#define REPORT \"{}\"\n", sandbox.path("report").display());
    compile_program(&sandbox, "tools/show", &(report + SHOW), "");
    sandbox.write("sub/file.txt", "").write("two words/file.txt", "");
    sandbox
}

fn real_starts(sandbox: &Sandbox, line: &str) -> Vec<Start> {
    sandbox
        .write("report", "")
        .shell(&format!("PATH=$PWD/tools:$PATH /usr/bin/env {line} </dev/null"))
        .exits(0);
    let parse = |record: &str| {
        let [folder, words, variables] = record.split('\x1e').collect::<Vec<_>>()[..] else {
            panic!("{record}")
        };
        let variables = variables.split_terminator('\x1f').filter_map(|setting| setting.split_once('='));
        let compared = variables.filter(|(name, _)| COMPARED.contains(name));
        let variables = compared.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        (folder.to_owned(), words.split_terminator('\x1f').map(str::to_owned).collect(), variables)
    };
    sandbox.read("report").split_terminator('\x1d').map(parse).collect()
}

fn trail_of(sandbox: &Sandbox, line: &str) -> Value {
    sandbox
        .shell(&format!("PATH=$PWD/tools:$PATH gpugate inspect --format json --command {line}"))
        .exits(0)
        .json()["command"]
        .take()
}

#[track_caller]
fn assert_follows(sandbox: &Sandbox, line: &str) {
    let trail = trail_of(sandbox, line);
    assert_eq!(trail["problems"], serde_json::json!([]), "{line}");
    let (_, _, inherited) = real_starts(sandbox, "show").remove(0);
    let to_start = |program: &Value| {
        let mut variables = inherited.clone();
        for (name, value) in program["variables"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(name, _)| COMPARED.contains(&name.as_str()))
        {
            match value.as_str() {
                Some(value) => variables.insert(name.clone(), value.to_owned()),
                None => variables.remove(name),
            };
        }
        let arguments = serde_json::from_value(program["arguments"].clone()).unwrap();
        let start: Start = (program["folder"].as_str().unwrap().to_owned(), arguments, variables);
        assert_eq!(program["certain"], true, "{line}");
        vec![start; program["ranks"].as_u64().unwrap() as usize]
    };
    let shows = trail["programs"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|start| start["program"].as_str().unwrap().ends_with("/show"));
    let predicted: Vec<Start> = shows.flat_map(to_start).collect();
    assert_eq!(predicted, real_starts(sandbox, line), "{line}");
}

#[track_caller]
fn assert_trail_ends(sandbox: &Sandbox, line: &str, reason: &str) {
    println!("{line}");
    sandbox.shell(&format!("PATH=$PWD/tools:$PATH gpugate check -- {line}")).exits(3).says(reason);
}

/// Launchers with their options, any of which may stand before any other.
const PREFIXES: [&str; 24] = [
    "env A=1",
    "env -u KEPT 'B=two words'",
    "env --unset=A -- C=",
    "env -C /tmp",
    "env -S 'A=split nice -n 1'",
    "/usr/bin/env --chd / CUDA_VISIBLE_DEVICES=0,1",
    "nohup",
    "nice",
    "nice -5",
    "nice -n1",
    "nice --adjustment 2",
    "timeout 60",
    "timeout -k 5 --signal=INT 1m",
    "timeout -vk5 --fore 60",
    "taskset -c 0",
    "taskset 1",
    "ionice -tc3",
    "chrt -o 0",
    "stdbuf -oL -e 0",
    "setsid -w",
    "sh -c 'exec \"$@\"' name",
    "bash -ec 'export B=$0; \"$@\"' zero",
    "bash -o pipefail -c 'cd ..; C=${A:-none} \"$@\" last' _",
    "flock -s /dev/null",
];

#[test]
fn chains_of_launchers_start_what_gpugate_says() {
    let sandbox = sandbox_with_show();
    for prefix in PREFIXES {
        assert_follows(&sandbox, &format!("{prefix} show -n 'a b' --x=1"));
    }
    assert_follows(&sandbox, "env -i A=1 tools/show");
    let mut random = fastrand::Rng::with_seed(24);
    for _ in 0..40 {
        let chain: Vec<&str> = (0..4).map(|_| random.choice(PREFIXES).unwrap()).collect();
        assert_follows(&sandbox, &format!("{} show -c '' x", chain.join(" ")));
    }
}

#[test]
fn wrappers_start_what_gpugate_says() {
    let sandbox = sandbox_with_show();
    sandbox.write("settings.sh", "A=sourced\nexport B=\"$A too\"\n[ -z \"$PS1\" ] && return\nB=never\n");
    sandbox.write(".env", "# The settings\nA=1\n\nB='two'\n");
    let for_any_shell = [
        "show \"$@\"",
        "set -eu\ncd \"$(dirname \"$0\")/sub\"\nexec show \"$1\" ${2:-none} \"${9:-no more}\"",
        "A=private; show $A\nexport A; show again\nunset A KEPT; B=once show $#\nshow \"$*\" $*",
        "export LD_LIBRARY_PATH=\"$PWD/sub${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"\nexport C=${C:+x}\nshow '$C' \\$C \"\\\"\"",
        ". ./settings.sh && show $A",
        "set -a; . ./settings.sh; set +a; C=private; show",
        "HERE=$(cd \"$(dirname \"$0\")\" && pwd)\ncd \"$HERE/two words\" || exit 1\nshow ${HERE##*/} ${0%.sh} ~",
        "if [ -d sub ] && [ ! -f none ]; then export A=yes; elif true; then A=2; else A=3; fi\nshow",
        "case \"$1\" in -h|--help) exit 0;; fir*) shift; show first \"$@\";; *) show other;; esac",
        "while [ $# -gt 0 ]; do A=\"$A<$1>\"; shift; done; show $A",
        "for gpu in 0 1; do show --gpu $gpu; done",
        "start() { cd sub; A=$1 show \"$2\"; return 0; show never; }\nstart one 'and two'; show \"$1\"",
        "(cd sub; export A=inner; show); show outer > log.txt 2>&1",
        "command -v show >/dev/null || exit 3\ncommand -v absent && show never\n: \"${A:=default}\"; show $A sub/*.txt | tee log.txt",
        "OPTIONS='-a  -b'\nshow $OPTIONS \"$OPTIONS\" \\\n  --more # and a comment\nexit 0\nshow never",
        "eval \"show 'by eval'\"; set -- x 'y z'; show \"$@\" `basename /a/b`",
        "PROGRAM=$(command -v absent || which absent || command -v show); \"$PROGRAM\" a",
        "export $(grep -v '^#' .env | xargs); show $(cat .env | grep ^A=)",
    ];
    let for_bash = [
        "ARGS=(--a 'b c'); ARGS+=(d); show \"${ARGS[@]}\" ${ARGS[1]}",
        "source \"$(dirname \"${BASH_SOURCE[0]}\")/settings.sh\"\n[[ -n $A && $1 == f* ]] && declare -x C=1; show",
        "[ -n \"$BASH\" ] || exit 1; touch made; [ -f made ] || exit 1; ls absent && exit 1; type cd && show",
        "pick() { case $(cat /proc/cpuinfo | grep -m1 '^processor') in *\\ 0) printf '%s' show;; esac; }\n$(pick) a",
        "echo 'show piped' | sh; grep -q absent /proc/cpuinfo || show",
        "function main { local x=1; pushd sub >/dev/null; show $x; popd >/dev/null; show; }; main \"$@\"",
    ];
    let scripts = for_any_shell.iter().flat_map(|code| [("/bin/sh -", code), ("/usr/bin/env bash", code)]);
    for (shell, code) in scripts.chain(for_bash.iter().map(|code| ("/bin/bash -e", code))) {
        sandbox.write("start.sh", format!("#!{shell}\n{code}\n")).shell("chmod +x start.sh");
        println!("{shell}: {code}");
        assert_follows(&sandbox, "./start.sh first 'second one'");
    }
}

#[test]
#[ignore = "needs Python"]
fn an_activated_environment_is_followed_with_what_its_user_added() {
    let sandbox = sandbox_with_show();
    sandbox
        .shell(&format!(
            "{PYTHON} -m venv --without-pip env && mv tools/show env/bin && ln -s ../env/bin/show tools"
        ))
        .exits(0);
    sandbox.shell("echo 'export LD_LIBRARY_PATH=$VIRTUAL_ENV/extra' >> env/bin/activate");
    assert_follows(&sandbox, "bash -c 'source env/bin/activate && show'");
    assert_follows(&sandbox, "sh -c '. env/bin/activate; cd sub; show'");
    let trail = trail_of(&sandbox, "bash -c '. env/bin/activate; show'");
    assert!(trail["programs"][0]["program"].as_str().unwrap().ends_with("env/bin/show"), "{trail}");
}

#[test]
fn the_trail_ends_where_only_running_would_tell() {
    let sandbox = sandbox_with_show();
    sandbox.shell("for name in mpirun srun pip mystery python3; do cp tools/show tools/$name; done");
    for (line, reason) in [
        ("srun -n 2 show", "srun starts it on another machine"),
        ("nice --unheard-of show", "does not know the option --unheard-of of nice"),
        ("mystery --fast python3 train.py", "mystery may start python3"),
        ("sh -c 'echo > sub/file.txt; $(cat sub/file.txt)'", "which program the code of `sh -c` starts"),
        ("sh -c 'export CUDA_VISIBLE_DEVICES=$(cat gpu); show'", "the value of CUDA_VISIBLE_DEVICES"),
        ("sh -c 'export $(cat .env); show'", "which variables it exports"),
        (
            "mpirun -n 2 sh -c 'CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_LOCAL_RANK show'",
            "the value of CUDA_VISIBLE_DEVICES",
        ),
        ("sh -c 'cd $(mktemp -d); show'", "the working folder"),
        ("sh -c 'if grep -q x y; then PATH=/opt:$PATH; fi; show'", "the value of PATH"),
        ("sh -c 'module load cuda; show'", "only running `module`"),
        ("sh -c 'eval \"$(show)\"; show'", "what `eval` runs"),
        ("sh -c 'pip install torch && show'", "`pip install torch` changes what is installed"),
        ("sh -c 'show --build && ./built'", "./built does not exist yet"),
        ("sh -c 'echo A=1 > made.env; . ./made.env; show'", "made.env, which does not exist yet"),
        ("sh -c 'pip install torch; $(show)'", "is installed before … starts"),
        ("bash -c 'f() { :; }; eval \"old_$(declare -f f)\"'", "what `eval` runs"),
        ("sh -c 'show --build; sh built.sh; show'", "built.sh does not exist yet"),
        ("sh -c 'f() { f; }; f'", "the limit of"),
        ("sh -c 'if then'", "cannot be parsed"),
        ("sh", "reads its commands from its input"),
    ] {
        assert_trail_ends(&sandbox, line, reason);
    }
    assert_eq!(sandbox.shell("cat report").stdout, "", "check has started a program");
    // What does not bear on the verdict may be unknown.
    sandbox
        .shell("gpugate check -- sh -c 'export RUN=$(date); tools/show --out=$RANDOM $(hostname)'")
        .exits(0);
    let started = sandbox.run(&["run", "--auto", "--", "tools/srun", "show"]);
    assert_eq!(
        started.exits(0).complains("srun starts it on another machine").stderr.matches("WARNING").count(),
        1
    );
}

#[test]
fn the_trail_ends_where_pixi_would_first_install_what_its_lock_file_has() {
    let sandbox = sandbox_with_show();
    sandbox.write("pixi.toml", "[dependencies]\nzlib = '*'\n").shell("cp tools/show tools/pixi").exits(0);
    sandbox.write(".pixi/envs/default/conda-meta/zlib-1.3.1-h1_0.json", "{}");
    let lock = |for_linux: &str| {
        let text = format!(
            "version: 6\nenvironments:\n  default:\n    packages:\n      osx-arm64:\n      \
             - conda: https://channel.example/osx-arm64/zlib-1.3.1-h2_0.conda\n      \
             - conda: https://channel.example/osx-arm64/libcxx-20.1-h2_0.conda\n      \
             linux-64:\n      - pypi: ./\n      - {for_linux}\npackages:\n- conda: [unread\n"
        );
        sandbox.write("pixi.lock", text);
    };
    lock("conda: https://channel.example/linux-64/zlib-1.3.1-h1_0.conda");
    sandbox.shell("gpugate check -- tools/pixi run tools/show").exits(0);
    lock("pypi: https://index.example/torch-2.10.0%2Bcu126-cp312-cp312-linux_x86_64.whl");
    assert_trail_ends(&sandbox, "pixi run show", "would first install torch 2.10.0+cu126");
    lock("conda: https://channel.example/linux-64/zlib-1.3.2-h1_0.conda");
    assert_trail_ends(&sandbox, "pixi run show", "would first install zlib-1.3.2-h1_0");
    lock("[");
    assert_trail_ends(&sandbox, "pixi run show", "cannot read from pixi.lock");
    sandbox.shell("gpugate check -- tools/pixi run --as-is tools/show").exits(0);
}

#[test]
fn a_wrapper_that_is_certain_to_stop_fails() {
    let sandbox = sandbox_with_show();
    sandbox.write("windows.sh", "cd sub\r\n../tools/show\r\n").write("no-first-line", "absent\n");
    sandbox.shell("chmod +x no-first-line");
    for (line, reason) in [
        ("env absent", "the program absent is not on PATH"),
        (
            "bash -c 'set -u; export PYTHONPATH=.:$PYTHONPATH; tools/show'",
            "it needs $PYTHONPATH, which is not set",
        ),
        ("sh -c 'tools/show ${1:?which model}'", "it needs $1"),
        ("bash windows.sh", "windows.sh has Windows line ends"),
        ("./no-first-line", "the program absent is not on PATH"),
        ("bash absent.sh", "absent.sh does not exist"),
        ("bash -c 'cd absent && tools/show'", "absent, which does not exist"),
        ("bash -c 'set -e; source absent/bin/activate; tools/show'", "activate, which does not exist"),
        ("bash -c '[ -n \"$1\" ] || exit 2; tools/show'", "it reaches `exit 2`"),
        ("sh -c 'absent || exit 1; tools/show'", "the program absent is not on PATH"),
        ("dash -c 'A=(1 2); tools/show'", "sh has no syntax for arrays"),
        ("dash -c 'function main { tools/show; }; main'", "sh has no keyword `function`"),
        ("dash -c 'set -e; [[ -d sub ]]; tools/show'", "sh has no `[[`"),
    ] {
        assert_ne!(sandbox.shell(line).code, Some(0), "{line}");
        sandbox.shell(&format!("gpugate check -- {line}")).exits(1).says(reason);
    }
    for code in [
        "absent; tools/show",
        "if pgrep server; then absent; fi",
        "set -e; absent & tools/show",
        "set -e; tools/show; absent || true",
    ] {
        sandbox.run(&["check", "--", "sh", "-c", code]).exits(0).says("WARNING command: the program absent");
    }
    sandbox
        .shell("gpugate check -- sh -c 'if absent; then echo; fi; tools/show'")
        .exits(0)
        .never_says("absent");
    sandbox.run(&["check", "--", "absent"]).exits(1);
    sandbox.run(&["run", "--auto", "--", "absent"]).exits(127);
}

#[test]
fn a_script_on_which_the_parser_panics_ends_the_trail_and_is_still_started() {
    let sandbox = Sandbox::new();
    sandbox.write("odd.sh", "echo 99999999999>file; exit 7");
    sandbox.run(&["check", "--", "bash", "odd.sh"]).exits(3).says("cannot be parsed as a shell script");
    let launch = sandbox.run(&["run", "--auto", "--", "bash", "odd.sh"]);
    assert!(!launch.exits(7).stderr.contains("panicked"), "{}", launch.stderr);
}

#[test]
fn scripts_past_the_limits_are_refused_quickly() {
    let sandbox = Sandbox::new();
    for code in [
        "echo hello\n".repeat(20_000),
        "if true; then ".repeat(5_000),
        "echo ".to_owned() + &"$(".repeat(20_000),
        "A=x\n".to_owned() + &"for a in 1 2 3 4 5 6 7 8 9; do ".repeat(12) + "A=$A$A" + &"; done".repeat(12),
        "sh ./big.sh".to_owned(),
    ] {
        sandbox
            .write("big.sh", code)
            .run(&["check", "--", "sh", "big.sh"])
            .exits(3)
            .says("limit")
            .did_not_hang();
    }
}

/// These need the tools that `ci/release/all` installs, and a registry for one small package.
#[cfg(feature = "_system-tests")]
mod of_other_tools {
    use super::*;

    const PROJECT: &str = "[project]\nname = 'My_Tool'\nversion = '1'\nrequires-python = '>=3.9'\n";

    /// Gives the sandbox the tools and the registries of the test's own environment, and a home of its own.
    fn sandbox_with_tools() -> Sandbox {
        let is_for_tools = |name: &str| {
            ["PIP_", "UV_", "SSL_", "REQUESTS_", "CONDA_SSL", "MAMBA_SSL"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let sandbox = std::env::vars()
            .filter(|(name, _)| is_for_tools(name))
            .fold(sandbox_with_show(), |sandbox, (name, value)| sandbox.env(&name, value));
        let home = sandbox.path("home");
        let tools = std::env::var("GPUGATE_TEST_LAUNCHERS")
            .expect("the folders of uv, poetry, pixi, conda and micromamba");
        sandbox.shell(&format!("mkdir home; IFS=:; folders='{tools}'; for folder in $folders; do for name in uv poetry pixi conda micromamba; do [ ! -x $folder/$name ] || ln -sf $folder/$name tools; done; done")).exits(0);
        sandbox.env("HOME", home)
    }

    #[test]
    fn numactl_and_mpirun() {
        let sandbox = sandbox_with_show();
        assert_follows(&sandbox, "numactl -C 0 show a");
        assert_follows(
            &sandbox,
            "mpirun --allow-run-as-root --oversubscribe -np 2 -x A=1 --mca btl self -wdir sub show -np 3",
        );
        assert_trail_ends(&sandbox, "mpirun -H node1,node2 show", "on other machines");
    }

    #[test]
    fn uv_is_followed_unless_it_would_change_the_environment() {
        let sandbox = sandbox_with_tools().env("UV_PYTHON_PREFERENCE", "only-system");
        let uv = |line: &str| _ = sandbox.shell(&format!("tools/uv {line}")).exits(0);
        let dependencies = "dependencies = ['six', 'colorama; sys_platform == \"win32\"']\n[project.optional-dependencies]\nmore = ['idna']\n";
        sandbox
            .write("pyproject.toml", format!("{PROJECT}{dependencies}"))
            .write(".env", "A='from file'\nKEPT=no\n");
        assert_trail_ends(&sandbox, "uv run show", "would first make the environment");
        uv("sync");
        for line in [
            "uv run show -q",
            "uv -q run --frozen -- show",
            "uv run --directory sub show",
            "uv run --env-file .env show",
        ] {
            assert_follows(&sandbox, line);
        }
        assert_trail_ends(&sandbox, "uv run --extra more show", "would first install idna");
        assert_trail_ends(&sandbox, "uv run --with idna show", "would first change the environment");
        uv("pip install six==1.16.0");
        assert_trail_ends(&sandbox, "uv run show", "would first install six");
        assert_follows(&sandbox, "uv run --no-sync show");
        assert_follows(&sandbox, "uv run --no-project show");
        assert_follows(&sandbox, "bash -c 'source .venv/bin/activate; show'");
    }

    #[test]
    fn poetry_finds_its_environment() {
        let sandbox = sandbox_with_tools();
        sandbox.write("pyproject.toml", format!("{PROJECT}[tool.poetry]\npackage-mode = false\n"));
        assert_trail_ends(&sandbox, "poetry run show", "would first make an environment");
        sandbox.shell("tools/poetry run true").exits(0);
        assert_follows(&sandbox, "poetry run show -v");
        assert_follows(&sandbox, "poetry -C $PWD/sub run show");
        sandbox.shell(&format!("{PYTHON} -m venv --without-pip .venv")).exits(0);
        assert_follows(&sandbox, "poetry run show");
    }

    #[test]
    fn conda_environments_are_activated() {
        let sandbox = sandbox_with_tools();
        let root = sandbox.path("root");
        let sandbox = sandbox.env("MAMBA_ROOT_PREFIX", &root).env("CONDA_ENVS_PATH", root.join("envs"));
        sandbox.shell("tools/micromamba create -qy --offline -n work").exits(0);
        sandbox.write("root/envs/work/etc/conda/activate.d/a.sh", "export A=\"$CONDA_PREFIX/a\"\n");
        sandbox.write("root/envs/work/conda-meta/state", r#"{"env_vars": {"B": "of the user"}}"#);
        for line in [
            "micromamba run -n work show -n x",
            "micromamba run -p root/envs/work --cwd sub show",
            "conda run --no-capture-output -n work show a",
            "bash -c 'eval \"$(micromamba shell hook -s bash)\"; micromamba activate work; show'",
            "bash -c 'eval \"$(conda shell.bash hook)\"; conda activate work; show'",
        ] {
            assert_follows(&sandbox, line);
        }
    }

    #[test]
    fn pixi_runs_commands_and_tasks() {
        let sandbox = sandbox_with_tools();
        sandbox.write(
            "pixi.toml",
            "[workspace]\nname = 'a'\nchannels = []\nplatforms = ['linux-64']\n[activation.env]\nA = 'of pixi'\n\
             [tasks]\ngo = { cmd = 'show --task', cwd = 'sub', env = { B = 'b' } }\n",
        );
        assert_trail_ends(&sandbox, "pixi run show", "would first install");
        sandbox.shell("tools/pixi install").exits(0);
        assert_follows(&sandbox, "pixi run show a");
        assert_follows(&sandbox, "pixi run -q go more");
    }
}
