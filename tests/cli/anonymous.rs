//! Tests that random private words, planted wherever users have them, never appear in anonymized output.

use fastrand::Rng;
use serde_json::json;

use crate::common::pasted::pasted;
use crate::support::{Sandbox, Venv, cuda_machine, gpu, run_on_text, with};

/// The commands whose output is anonymized.
const COMMANDS: [&[&str]; 2] = [&["doctor", "--format", "markdown"], &["snapshot", "--anonymize"]];

/// Makes up private words, and remembers them.
struct Secrets {
    random: Rng,
    planted: Vec<String>,
}

impl Secrets {
    fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), planted: Vec::new() }
    }

    /// Remembers a secret, and gives it back.
    fn plant(&mut self, secret: String) -> String {
        self.planted.push(secret.to_lowercase());
        secret
    }

    fn word(&mut self) -> String {
        let length = self.random.usize(6..10);
        let letters: String = (0..length).map(|_| self.random.lowercase()).collect();
        let word = match self.random.usize(..4) {
            0 => letters.to_uppercase(),
            1 => format!("É{letters}"),
            _ => letters,
        };
        self.plant(word)
    }

    fn host(&mut self) -> String {
        let letters: String = (0..7).map(|_| self.random.lowercase()).collect();
        format!("{}-{}", self.plant(letters), self.random.u8(..))
    }

    fn address(&mut self) -> String {
        let [a, b, c] = [(); 3].map(|()| self.random.u8(100..));
        let address =
            if self.random.bool() { format!("10.{a}.{b}.{c}") } else { format!("fd{a:x}:{b}::{c}") };
        self.plant(address)
    }

    /// Makes a folder's name as people choose them, with spaces and punctuation.
    fn folder(&mut self) -> String {
        let (a, b, c) = (self.word(), self.word(), self.word());
        let names = [
            format!("{a} ({b} {c})"),
            format!("{a} - {b}, {c}"),
            format!("{a} O'{b} & {c}"),
            format!("{a}={b} [{c}]"),
            format!("torch-{a}.{b}@{c}"),
            format!("lib{a}_{b} \"{c}\""),
        ];
        names[self.random.usize(..names.len())].clone()
    }

    fn path(&mut self) -> String {
        format!("/home/{}/{}/lib", self.word(), self.folder())
    }

    /// Makes a line of the kind that users paste among their reports.
    fn stray_line(&mut self) -> String {
        let (word, number) = (self.word(), self.random.u32(10_000_000..).to_string());
        let lines = [
            format!("export HF_TOKEN=hf_{word}"),
            format!("{word} {} {}", self.word(), self.plant(number)),
            format!("WARNING: cannot reach https://{word}.example/{} at {}", self.word(), self.address()),
            format!("RuntimeError: CUDA error: {word} {}", self.word()),
            format!("ImportError: lib{word}.so.1: cannot open shared object file"),
            format!("[... {word} ...] {}", self.path()),
        ];
        lines[self.random.usize(..lines.len())].clone()
    }

    #[track_caller]
    fn assert_none_in(&self, output: &str) {
        assert!(output.contains("anonymous-1"), "{output}");
        let lower = output.to_lowercase();
        if let Some(leaked) = self.planted.iter().find(|secret| lower.contains(*secret)) {
            panic!("{leaked} is in:\n{output}");
        }
    }

    /// Asserts that no secret shows when the input is anonymized, either as it is or after it was stored as a
    /// snapshot.
    #[track_caller]
    fn assert_hidden_in(&self, input: &str) {
        for input in [input, &run_on_text(&["snapshot"], input).stdout] {
            for command in COMMANDS {
                self.assert_none_in(&run_on_text(command, input).stdout);
            }
        }
    }
}

#[test]
fn stray_lines_in_a_report_stay_out() {
    let reports = ["h100/smi-q.txt", "smi-table-old.txt"].map(pasted);
    for seed in 0..8 {
        let mut secrets = Secrets::new(seed);
        let mut lines: Vec<String> = reports[seed as usize % 2].lines().map(str::to_owned).collect();
        for _ in 0..4 {
            let position = secrets.random.usize(10..=lines.len());
            lines.insert(position, secrets.stray_line());
        }
        secrets.assert_hidden_in(&(lines.join("\n") + "\n"));
    }
}

#[test]
fn the_hosts_of_a_fleet_stay_out() {
    for seed in 0..4 {
        let mut secrets = Secrets::new(seed);
        let [first, second, third, fourth, login] = [(); 5].map(|()| secrets.host());
        let listing = "GPU 0: Tesla T4 (UUID: GPU-00000000-aaaa-aaaa-aaaa-aaaaaaaaaaaa)";
        let text = format!(
            "{first}: {listing}\n{second}: {listing}\n{third}: ssh: connect to host {} port 22: No route to host\n\
             pdsh@{login}: {fourth}: ssh exited with exit code 255\n",
            secrets.address(),
        );
        secrets.assert_hidden_in(&text);
    }
}

#[test]
fn every_text_of_a_snapshot_stays_out() {
    for seed in 0..10 {
        let mut secrets = Secrets::new(seed);
        let complaint =
            format!("{}/lib{}.so: undefined symbol: {}", secrets.path(), secrets.word(), secrets.word());
        let error = json!({"message": complaint, "call": secrets.word()});
        let snapshot = json!({
            "schema": 1,
            "machine": secrets.host(),
            "host": {"os": "linux", "os_name": format!("{} Linux 9", secrets.word())},
            "remarks": [secrets.stray_line(), format!("Ask {} on {}.", secrets.word(), secrets.host())],
            "backends": {
                "cuda": {"status": "error", "error": error, "evidence": {"library": {"path": secrets.path()}}},
                "hip": {"platforms": [{"facts": {"gfx_overrides": [format!("HSA_OVERRIDE_GFX_VERSION={}", secrets.word())]}}]},
                "vulkan": {"platforms": [{"facts": {"layers": [format!("VK_LAYER_{}_trace", secrets.word())]}}]},
            },
            "evidence": {
                "environment": {
                    "CUDA_VISIBLE_DEVICES": secrets.word(),
                    "OCL_ICD_VENDORS": secrets.path(),
                    secrets.word(): secrets.address(),
                },
                "device_nodes": [{"path": "/dev/nvidia0", "errno": 13, "gid": 7, "group": secrets.word()}],
                "icds": [{"file": secrets.path(), "library": secrets.folder(), "problem": complaint}],
                "vulkan_manifests": [{"file": secrets.path(), "exists": true, "library": secrets.path()}],
                "kernel_modules": [secrets.word()],
            },
            "packages": [{"name": secrets.word(), "version": format!("1.0+{}", secrets.word())}],
            "errors": [{"kind": "found-by-doctor", "text": complaint, "cause": "symbol-missing", "hint": secrets.stray_line()}],
        });
        secrets.assert_hidden_in(&snapshot.to_string());
    }
}

#[test]
#[ignore = "needs Python"]
fn an_environments_folders_stay_out_and_its_public_libraries_stay_in() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    venv.shell("find site/ -name 'libcudart*' -delete").exits(0);
    let (mut secrets, mut folder) = (Secrets::new(0), venv.path("env"));
    // This name is made of gpugate's own phrases.
    let mut names = vec![secrets.plant("a newer driver (would not help) it".to_owned())];
    secrets.plant("would not".to_owned());
    names.extend((0..8).map(|_| secrets.folder()));
    for name in names {
        std::fs::rename(&folder, venv.path(&name)).unwrap();
        folder = venv.path(&name);
        let run = venv.run(&["doctor", "--python", &name, "--from", "machine.json", "--format", "markdown"]);
        secrets.assert_none_in(&run.exits(1).says("libtorch_global_deps.so needs libcudart.so.13").stdout);
    }
}

#[test]
fn initials_beside_a_public_word_stay_out() {
    let remarks = ["j.k.home", "q_sys", ".tmp7k2J9z", "c-r-4"]
        .map(|name| format!("/opt/{name}/x86_64-linux-gnu/libc.so.6"));
    let snapshot = with(cuda_machine(&[gpu("Tesla T4", "7.5", 15)]), json!({"remarks": remarks}));
    let anonymous = run_on_text(&["snapshot", "--anonymize"], &snapshot.to_string());
    let expected = [1, 2, 3, 4].map(|number| format!("/opt/hidden{number}/x86_64-linux-gnu/libc.so.6"));
    assert_eq!(anonymous.json()["remarks"], json!(expected));
}

#[test]
fn what_a_maintainer_needs_stays_in() {
    let remarks = [
        "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1: undefined symbol: nvmlDeviceGetCount_v2",
        "libgomp-a34b3233.so.1: cannot open shared object file: No such file or directory",
        "libstdc++.so.6: version GLIBCXX_3.4.30 not found (required by libtorch_cpu.so)",
        "VK_LAYER_KHRONOS_validation HSA_OVERRIDE_GFX_VERSION_1=10.3.0",
        "cuInit returned 803 (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)",
    ];
    let host = json!({"os": "linux", "os_name": "Debian GNU/Linux 12 (bookworm)"});
    let snapshot =
        with(cuda_machine(&[gpu("Tesla T4", "7.5", 15)]), json!({"remarks": remarks, "host": host}));
    let anonymous = run_on_text(&["snapshot", "--anonymize"], &snapshot.to_string());
    assert_eq!(anonymous.json()["remarks"], json!(remarks));
    assert_eq!(anonymous.json()["host"]["os_name"], host["os_name"]);
}
