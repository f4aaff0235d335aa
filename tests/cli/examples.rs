//! Runs the commands of `examples/` and `action.yml` as they are written. No CI service, systemd or cluster takes
//! part.

use crate::support::*;

fn example(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

/// Gives the rest of the line that starts with `lead`.
fn after(text: &str, lead: &str) -> String {
    text.lines().find_map(|line| line.trim().strip_prefix(lead)).unwrap().to_owned()
}

/// Asserts that the command passes on an H100, and exits with `refusal` on a Kepler GPU. The example's long wait is
/// cut short.
#[track_caller]
fn assert_gates(command: &str, refusal: i32) {
    Sandbox::new().with_cuda().shell(command).exits(0);
    Sandbox::new().with_gpus("cc=35").shell(&command.replace("2m", "100ms")).exits(refusal);
}

#[test]
fn the_gitlab_job() {
    let job = example("examples/ci/gitlab-ci.yml");
    let command = after(&job, "- ");
    assert_gates(&command, 1);
    Sandbox::new().shell(&format!("{command}; cat {}", after(&job, "junit: "))).says("<failure");
}

#[test]
fn the_systemd_condition() {
    assert_gates(&after(&example("examples/launch/trainer.service"), "ExecCondition=/usr/local/bin/"), 1);
}

#[test]
fn the_init_container() {
    let command: Vec<String> =
        serde_json::from_str(&after(&example("examples/launch/pod.yaml"), "command: ")).unwrap();
    assert_gates(&command.join(" "), 1);
}

#[test]
fn the_container_entry_point() {
    let script = project("examples/launch/entrypoint.sh");
    assert_gates(&format!("{script} true"), 125);
    assert_eq!(Sandbox::new().with_cuda().shell(&format!("{script} printf '%s|' 'a b' c")).stdout, "a b|c|");
}

#[test]
fn the_github_action() {
    let step = after(&example("action.yml"), "run: ");
    for (rules, code, verdict) in [
        ("cuda.device.memory >= 16 GiB\n\nhost.os = linux\n", 0, "pass"),
        ("cuda.device.name = $(exit)", 1, "fail"),
        ("nonsense", 2, "error"),
    ] {
        let sandbox =
            Sandbox::new().with_cuda().env("GITHUB_ACTION_PATH", project("")).env("GITHUB_OUTPUT", "output");
        let sandbox =
            sandbox.env("PROFILE", "cuda-12").env("REQUIRE", rules).env("MORE_ARGUMENTS", "--verify");
        sandbox.shell(&step).exits(code);
        assert_eq!(sandbox.read("output"), format!("verdict={verdict}\n"));
    }
}

#[test]
fn the_installer_chooses_a_pytorch_build() {
    let script = project("examples/installer/pytorch-requirements.sh");
    for (capability, cuda, line) in [
        (90, 13000, "torch==2.16.0\n"),
        (61, 13000, "whl/cu126\ntorch==2.14.1+cu126\n"),
        (35, 11040, "whl/cpu\ntorch\n"),
    ] {
        let sandbox =
            Sandbox::new().with_gpus(&format!("cc={capability}")).env("MOCK_CUDA", format!("version={cuda}"));
        sandbox.shell(&script).exits(0).says(line).says("torchvision");
    }
    Sandbox::new().shell(&script).exits(0).says("whl/cpu");
    for broken in ["query=segfault", "init=803"] {
        assert_eq!(Sandbox::new().with_cuda().env("MOCK_CUDA", broken).shell(&script).exits(1).stdout, "");
    }
}
