//! Tests of `gpugate recommend`.

use serde_json::json;

use crate::support::*;

/// Runs `recommend` with some `words` on some of the machines of [`sandbox_with_machines`].
fn recommend(sandbox: &Sandbox, words: &str, machines: &str) -> Run {
    let sources: Vec<String> = machines.split(' ').map(|machine| format!("--from={machine}.json")).collect();
    let arguments =
        ["recommend"].into_iter().chain(words.split(' ')).chain(sources.iter().map(String::as_str));
    sandbox.run(&arguments.collect::<Vec<_>>())
}

#[test]
fn the_newest_builds_that_run_everywhere_and_agree_are_printed() {
    let sandbox = sandbox_with_machines();
    let cu126 = "--extra-index-url https://download.pytorch.org/whl/cu126\n";
    for (words, machines, expected) in [
        ("torch", "hopper", "torch==2.16.0\n"),
        ("torch", "hopper pascal", &format!("{cu126}torch==2.14.1+cu126\n")),
        ("torch --pypi", "pascal", "torch==2.7.1\n"),
        (
            "torch torchvision torchaudio --pypi",
            "ampere-535 volta",
            "torch==2.10.0\ntorchvision==0.25.0\ntorchaudio==2.10.0\n",
        ),
        ("torchaudio --pypi", "volta", "torchaudio==2.10.0\ntorch==2.10.0\n"),
        ("torch<2.10 --pypi", "hopper", "torch==2.9.1\n"),
        ("torch --python-version 3.9 --pypi", "hopper", "torch==2.8.0\n"),
        ("torch --pypi", "old-glibc", "torch==2.6.0\n"),
        ("jax --python-version 3.11", "pascal", "jax[cuda12]==0.10.2\nnvidia-cudnn-cu12==9.10.2.21\n"),
        ("jax torch --python-version 3.11 --pypi", "volta", "jax[cuda12]==0.10.2\ntorch==2.10.0\n"),
        ("jax[cuda12] --python-version 3.11", "hopper", "jax[cuda12]==0.10.2\n"),
        // torch 2.16 overrules a pin of cuda-toolkit's extra for cuBLAS, which CuPy asks for.
        ("cupy torch", "hopper", "cupy-cuda13x[ctk]==14.3.0\ntorch==2.15.0\n"),
        ("torch cupy", "hopper", "torch==2.15.0\ncupy-cuda13x[ctk]==14.3.0\n"),
        ("tensorflow", "hopper", "tensorflow[and-cuda]==2.22.1\nnumpy<2.6\n"),
        ("cupy", "volta", "cupy-cuda12x[ctk]==14.3.0\n"),
    ] {
        assert_eq!(recommend(&sandbox, words, machines).exits(0).stdout, expected, "{words} on {machines}");
    }
    // This TensorFlow needs NumPy 1, which CuPy 14 does not take.
    recommend(&sandbox, "tensorflow<2.18 cupy", "hopper").exits(0).says("==13.6.0");
    recommend(&sandbox, "torch", "radeon").exits(0).says("+rocm");
    recommend(&sandbox, "torch", "windows").exits(0).says("+cu13");
}

#[test]
fn every_gpu_of_a_machine_is_served_if_some_build_can() {
    let sandbox = sandbox_with_machines();
    sandbox.write("mixed.json", linux_with("13.0", &["12.0", "7.0"]).to_string());
    assert_eq!(recommend(&sandbox, "torch --pypi", "mixed").exits(0).stdout, "torch==2.10.0\n");
    sandbox.write("mixed.json", linux_with("13.0", &["12.0", "3.5"]).to_string());
    recommend(&sandbox, "torch", "mixed").exits(0).complains("only some GPUs");
}

#[test]
fn the_machine_in_the_way_is_named() {
    let sandbox = sandbox_with_machines();
    let mut unknown = linux_with("13.0", &["9.0"]);
    unknown["backends"]["cuda"]["platforms"][0]["devices"][0]["facts"] = json!({});
    sandbox.write("unknown.json", unknown.to_string()).write("damaged.json", "{");
    for (words, machines, code, complaint) in [
        ("torch", "hopper kepler", 1, "No build of torch suits kepler."),
        ("onnxruntime-gpu", "kepler", 1, "Releases before onnxruntime 1.19.0 are not in gpugate's table."),
        ("torch", "pascal hopper blackwell", 1, "suits blackwell together with pascal and hopper"),
        ("torch jax[cuda13]", "ampere-535", 1, "As for the newest build, jax-cuda13-plugin"),
        ("tensorflow<2.18 jax", "hopper", 1, "none that can be installed together"),
        ("torch --pypi", "windows", 1, "With wheels from https://download.pytorch.org/whl/"),
        ("torch==2.16.0 --python-version 3.9", "hopper", 1, "Under Python 3.11 to 3.15"),
        ("torch", "hopper unknown", 3, "cannot be told which build of torch runs on unknown"),
        ("torch", "unknown kepler", 1, "suits kepler"),
        ("torch", "hopper damaged", 3, "damaged"),
        ("torch==2.99", "hopper", 3, "table of builds has no torch==2.99"),
        ("torhc", "hopper", 2, "did you mean `torch`?"),
    ] {
        assert_eq!(recommend(&sandbox, words, machines).exits(code).complains(complaint).stdout, "");
    }
    let answer = recommend(&sandbox, "torch --format json", "hopper kepler").exits(1).json();
    assert_eq!([&answer["verdict"], &answer["machine"]], ["fail", "kepler"]);
}

#[test]
fn the_builds_agree_with_the_other_pins_of_a_lock_file() {
    let sandbox = sandbox_with_machines();
    sandbox.write("pins.txt", "torch==2.16.0\ntorchvision==0.24.1\n");
    assert_eq!(recommend(&sandbox, "torch --lock pins.txt", "volta").exits(0).stdout, "torch==2.9.1\n");
    sandbox.write("pins.txt", "vllm==0.36.0\n");
    recommend(&sandbox, "torch --lock pins.txt", "volta").exits(1).complains("vllm 0.36.0");
    sandbox.write("pins.txt", "cudf-cu13==26.10.2\nrmm-cu13==26.10.0\n");
    recommend(&sandbox, "cudf --lock pins.txt", "ampere-535").exits(0).says("cudf-cu12").says("rmm-cu12");
    // This torch pins an older nvJitLink than this cuDF takes.
    recommend(&sandbox, "torch==2.10.0+cu126 cudf-cu12==26.10.2", "hopper").exits(1);
}

#[test]
fn the_answer_comes_as_commands_or_as_json_and_for_this_machine() {
    let sandbox = sandbox_with_machines();
    let arguments =
        "install --extra-index-url https://download.pytorch.org/whl/cu126 'torch==2.14.1+cu126'\n";
    assert_eq!(recommend(&sandbox, "torch --format pip", "pascal").stdout, format!("pip {arguments}"));
    assert_eq!(recommend(&sandbox, "torch --format uv", "pascal").stdout, format!("uv pip {arguments}"));
    let build = json!({"package": "torch", "distribution": "torch", "version": "2.10.0", "built_for": "CUDA 12.8", "index": null});
    let answer = Sandbox::new()
        .with_gpus("cc=70")
        .run(&["recommend", "torch", "--pypi", "--format", "json"])
        .exits(0)
        .json();
    assert_eq!(
        (&answer["builds"], &answer["commands"]),
        (&json!([build]), &json!(["pip install 'torch==2.10.0'"]))
    );
    Sandbox::new().run(&["recommend", "torch"]).exits(1).complains("No driver lists a GPU");
}
