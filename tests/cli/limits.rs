//! Tests of input past a limit, and of input in the encodings that people save it in.

use serde_json::json;

use crate::support::*;

/// Runs a script within 1 GiB. The time limit only ends a runaway; `ci/bench` measures how long parsers take.
fn capped(sandbox: &Sandbox, script: &str) -> Run {
    sandbox.shell(&format!("ulimit -v 1048576 -t 120; {script}"))
}

#[test]
fn endless_input_is_refused() {
    let sandbox = Sandbox::new();
    for (script, limit) in [
        ("gpugate profiles lint /dev/zero", "1 MiB"),
        ("gpugate check cuda --from /dev/zero", "16 MiB"),
        ("yes | gpugate check cuda --from -", "16 MiB"),
        ("yes ' ' | gpugate check cuda --from -", "16 MiB"),
        (
            "{ printf '{\"schema\": 1, \"machine\": \"'; cat /dev/zero; } | gpugate snapshot --from -",
            "16 MiB",
        ),
        ("{ echo '{\"schema\": 1, \"backends\": {}}'; yes ' '; } | gpugate check cuda --from -", "16 MiB"),
        ("yes '{\"schema\": 1}' | gpugate check cuda --from -", "limit"),
    ] {
        capped(&sandbox, script).exits(2).complains(limit);
    }
}

#[test]
fn a_profile_may_be_just_as_large_and_deep_as_the_limits() {
    let sandbox = Sandbox::new();
    let lint = |text: String| sandbox.write("p.toml", text).run(&["profiles", "lint", "p.toml"]);
    let sized = |bytes: usize| format!("[cuda]\n{}", "#".repeat(bytes - 7));
    lint(sized(1 << 20)).exits(0);
    lint(sized((1 << 20) + 1)).exits(2).complains("1 MiB");
    for (open, close) in [("{ not = ", " }"), ("{ any = [", "] }")] {
        let nested = |depth: usize| {
            format!(
                "[[host.rule]]\nrequire = {}{{ host.os = 'linux' }}{}",
                open.repeat(depth - 1),
                close.repeat(depth - 1)
            )
        };
        lint(nested(32)).exits(0);
        lint(nested(33)).exits(2).complains("32 levels");
        lint(nested(50_000)).exits(2).complains("32 levels");
    }
    lint(format!("[cuda]\n[metadata{}]", ".a".repeat(100_000))).exits(2).complains("too deeply");
}

#[test]
fn extends_may_be_16_deep_however_wide() {
    let sandbox = Sandbox::new();
    sandbox.write("0.toml", "cuda = { every = true, device.ecc = true }");
    for level in 1..=17 {
        let parents = vec![format!("{}.toml", level - 1); 50];
        sandbox
            .write(&format!("{level}.toml"), format!("extends = {parents:?}\ncuda.select.device.name = '*'"));
    }
    assert_eq!(
        capped(&sandbox, "gpugate profiles show 16.toml")
            .exits(0)
            .stdout
            .matches("device.ecc = true")
            .count(),
        1
    );
    capped(&sandbox, "gpugate profiles show 17.toml").exits(2).complains("limit of 16");
    sandbox
        .write("shortcut.toml", "extends = ['8.toml', '16.toml']")
        .run(&["profiles", "lint", "shortcut.toml"])
        .exits(2);
}

#[test]
fn a_machine_may_have_4096_devices() {
    let profile = "cuda = { min_count = 4096, interconnect = 'nvlink' }";
    judge(profile, &cuda_machine(&vec![json!({}); 4096])).exits(3);
    judge(profile, &cuda_machine(&vec![json!({}); 4097])).exits(2).complains("4,096");
    let sandbox = Sandbox::new();
    sandbox.write(
        "m.json",
        format!(
            "{{\"schema\":1,\"backends\":{{\"cuda\":{{\"platforms\":[{{\"devices\":[{}{{}}]}}]}}}}}}",
            "{},".repeat(5_000_000)
        ),
    );
    capped(&sandbox, "gpugate check cuda --from m.json").exits(2).complains("4,096");
}

#[test]
fn deep_json_and_xml_entities_do_no_harm() {
    let sandbox = Sandbox::new();
    let deep = format!("{}{}", "[".repeat(500_000), "]".repeat(500_000));
    let entities: String = (1..10)
        .map(|level| format!("<!ENTITY e{level} \"{}\">", format!("&e{};", level - 1).repeat(10)))
        .collect();
    for (text, code) in [
        (format!("{{\"schema\": 1, \"backends\": {{}}, \"host\": {{\"os\": {deep}}}}}"), 2),
        (format!("{{\"schema\": 1, \"backends\": {{}}, \"ignored\": {deep}}}"), 3),
        (format!("{{\"platforms\": {deep}}}"), 2),
        (
            format!(
                "<!DOCTYPE l [<!ENTITY e0 \"lol\">{entities}]>\
                 <nvidia_smi_log><gpu><product_name>&e9;</product_name></gpu></nvidia_smi_log>"
            ),
            3,
        ),
    ] {
        sandbox.write("input", &text);
        let run = capped(&sandbox, "gpugate check cuda-13 --from input");
        assert!(run.code == Some(code) && run.stdout.len() < 10_000, "{}: {run:?}", &text[..60]);
    }
}

#[test]
fn the_search_for_connected_gpus_is_not_exponential() {
    // Each GPU is joined to all but the three others of its group, so 4^20 sets of 20 are connected and none of 21.
    let mut machine = cuda_machine(&vec![json!({}); 80]);
    let pairs = (0..80).flat_map(|b| (0..b).map(move |a| (a, b)));
    machine["backends"]["cuda"]["platforms"][0]["links"] =
        pairs.map(|(a, b)| json!({"between": [a, b], "nvlink": a / 4 != b / 4})).collect();
    judge("cuda = { min_count = 20, interconnect = 'nvlink' }", &machine).exits(0);
    judge("cuda = { min_count = 21, interconnect = 'nvlink' }", &machine).exits(1);
}

#[test]
fn link_loops_in_a_folder_are_passed_over() {
    let sandbox = Sandbox::new();
    sandbox.write("fleet/a/m.json", cuda_machine(&[json!({})]).to_string());
    let run = capped(
        &sandbox,
        "ln -s .. fleet/a/up; ln -s a fleet/b; gpugate check cuda --from fleet --format json",
    );
    assert_eq!(run.exits(0).json()["results"].as_array().unwrap().len(), 1);
}

#[test]
fn profiles_and_snapshots_read_the_same_however_they_are_saved() {
    let profile = "# Größe\n[cuda.device]\nname = \"Tesla® *\"\nmemory = \">= 14 gib\"\n";
    let snapshot = format!("{:#}\n", cuda_machine(&[gpu("Tesla® T4", "7.5", 15)]));
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |text| text.chars().map(|character| character as u8).collect(),
    ];
    for form in forms {
        let sandbox = Sandbox::new();
        sandbox.write("p.toml", form(profile)).write("m.json", form(&snapshot));
        sandbox.run(&["check", "p.toml", "--from", "m.json"]).exits(0).says("device: Tesla® T4\n");
    }
    let typographic = snapshot.replace("\"Tesla® T4\"", "“Tesla T4”");
    Sandbox::new()
        .run_with_input(&["check", "cuda", "--from", "-"], typographic.as_bytes())
        .exits(2)
        .complains("straight quotes");
}

#[test]
fn many_rules_on_many_devices_fit_in_memory() {
    let sandbox = Sandbox::new();
    // Kept whole, these findings would take 1.2 GiB.
    let rule = format!(
        "[[cuda.rule]]\nrequire.device.ecc = true\nmessage = '{0}'\nhint = '{0}'\n",
        "x".repeat(3000)
    );
    sandbox
        .write("p.toml", rule.replace("hint", "severity = 'warning'\nhint").repeat(49) + &rule)
        .write("m.json", cuda_machine(&vec![json!({"ecc": false}); 4000]).to_string());
    let run = capped(
        &sandbox,
        "gpugate check p.toml --from m.json --report junit=r.xml | tail -n 4; exit ${PIPESTATUS[0]}",
    );
    run.exits(1).says("INVALID device: x").says("note: 49 more findings left out");
    // The rules whose findings were left out must not look passed.
    assert!(!sandbox.read("r.xml").contains("name=\"cuda.rule.1\""));
}
