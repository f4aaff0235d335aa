//! Tests of the formats in which `check` reports on one machine.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::support::*;

const NEEDS_24_GIB: &str =
    "[cuda.device]\nmemory = { is = '>= 24 GiB', hint = 'Use 100% more.' }\ncompute_capability = '>= 7.0'\n";
/// Text that each format would take for its own syntax, if it were not escaped.
const FOREIGN_TEXT: &str =
    "::error::forged\nSUCCESS: forged\r::error::forged ##[error] \u{1b}[31m<script>&|`*[a](http://b) @all";

fn t4() -> Value {
    json!({"name": "Tesla T4", "compute_capability": "7.5", "memory": 15_642_329_088u64})
}

fn report(format: &str, profile: &str, devices: &[Value]) -> Run {
    Sandbox::new().judge(
        profile,
        &with(cuda_machine(devices), json!({"machine": "n1"})),
        &["--format", format],
    )
}

#[test]
fn the_readme_shows_the_real_report() {
    let readme = std::fs::read_to_string(project("README.md")).unwrap();
    let (command, shown) =
        readme.split("```console\n$ cargo run --release -- ").nth(1).unwrap().split_once('\n').unwrap();
    let sandbox = Sandbox::new();
    let run = Run::of(sandbox.command(BINARY).current_dir(project("")).args(command.split(' ')), b"");
    assert_eq!((run.code, &*run.stdout, &*run.stderr), (Some(0), shown.split("```").next().unwrap(), ""));
}

#[test]
fn json_has_the_documented_shape() {
    let finding = json!({
        "rule": "cuda.device.memory", "outcome": "fail", "severity": "error", "wanted": ">= 24 GiB", "found": "14.6 GiB",
        "message": "memory is 14.6 GiB, needs >= 24 GiB", "hint": "Use 100% more.",
    });
    let expected = json!({"schema": 1, "verdict": "fail", "results": [{
        "machine": "n1", "profile": "profile", "verdict": "fail", "summary": "No device found to meet the requirements",
        "findings": [], "causes": [],
        "fixes": [{"message": finding["message"], "hint": finding["hint"], "rules": ["cuda.device.memory"]}],
        "backends": {"cuda": {"verdict": "fail", "findings": [], "platforms": [{
            "name": "NVIDIA CUDA", "verdict": "pass", "findings": [],
            "devices": [{"name": "Tesla T4", "verdict": "fail", "findings": [finding]}]}]}}}]});
    assert_eq!(report("json", NEEDS_24_GIB, &[t4()]).exits(1).json(), expected);
}

#[test]
fn colour_is_for_terminals_or_on_request() {
    let from = fixture("snapshots/workstation.json");
    Sandbox::new().run(&["check", "cuda", "--from", &from]).never_says("\u{1b}");
    Sandbox::new().run(&["check", "cuda", "--from", &from, "--color", "always"]).says("\u{1b}[32;1mSUCCESS");
    Sandbox::new()
        .env("CLICOLOR_FORCE", "1")
        .run(&["check", "cuda", "--from", &from, "--color", "never"])
        .never_says("\u{1b}");
}

/// Gives each case of a JUnit report as `SUBJECT / RULE / RESULT`, and asserts that the suites' counts are right.
fn junit_cases(run: &Run) -> Vec<String> {
    let document = roxmltree::Document::parse(&run.stdout).unwrap();
    let named = |tag: &'static str| document.descendants().filter(move |node| node.has_tag_name(tag));
    for (attribute, tag) in
        [("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")]
    {
        let stated: usize = named("testsuite")
            .map(|suite| suite.attribute(attribute).unwrap().parse::<usize>().unwrap())
            .sum();
        assert_eq!(stated, named(tag).count(), "{attribute}");
    }
    let case = |case: roxmltree::Node<'_, '_>| {
        let result = case.first_element_child().map_or("ok", |child| child.tag_name().name());
        let (_, subject) = case.attribute("classname").unwrap().split_once(": ").unwrap();
        format!("{subject} / {} / {result}", case.attribute("name").unwrap())
    };
    named("testcase").map(case).collect()
}

#[test]
fn junit_has_a_case_for_each_rule_and_device() {
    let cases = |first: &str| {
        [
            format!("cuda 0:0 Tesla T4 / cuda.device.memory / {first}"),
            "cuda 0:0 Tesla T4 / cuda.device.compute_capability / ok".into(),
        ]
    };
    assert_eq!(junit_cases(report("junit", NEEDS_24_GIB, &[t4()]).exits(1)), cases("failure"));
    let passing = junit_cases(report("junit", NEEDS_24_GIB, &[t4(), gpu("A100", "8.0", 40)]).exits(0));
    assert_eq!((&passing[..2], passing.len()), (&cases("skipped")[..], 4));
    let unknown =
        junit_cases(report("junit", NEEDS_24_GIB, &[t4(), json!({"compute_capability": "8.0"})]).exits(3));
    assert_eq!(
        (&unknown[..2], &*unknown[2]),
        (&cases("skipped")[..], "cuda 0:1 device / cuda.device.memory / error")
    );
    assert_eq!(junit_cases(report("junit", NEEDS_24_GIB, &[]).exits(1)), ["gpugate / verdict / failure"]);
    assert_eq!(
        junit_cases(Sandbox::new().run(&["check", "cuda", "--format", "junit"]).says("[no-driver]")),
        ["cuda / cuda.driver / failure"]
    );
}

#[test]
fn github_annotations_point_at_the_profiles_line() {
    let sandbox = Sandbox::new().env("GITHUB_STEP_SUMMARY", "summary.md");
    sandbox.write("summary.md", "earlier\n");
    let run = sandbox.judge(NEEDS_24_GIB, &cuda_machine(&[t4()]), &["--format", "github"]);
    run.exits(1).says(
        "::error file=profile.toml,line=2,title=profile on machine%3A cuda.device.memory::\
         Tesla T4: memory is 14.6 GiB, needs >= 24 GiB%0Ahint: Use 100%25 more.\n",
    );
    assert!(
        sandbox
            .read("summary.md")
            .starts_with("earlier\n### profile on machine\n\n**FAILURE**: No device found")
    );
    report("github", NEEDS_24_GIB, &[t4(), gpu("A100", "8.0", 40)])
        .exits(0)
        .never_says("::error")
        .says("::notice file=");
    report("github", NEEDS_24_GIB, &[]).exits(1).says("::error file=profile.toml,line=1,");
}

#[test]
fn reports_are_written_beside_the_text_from_one_probe() {
    let sandbox = Sandbox::new().with_cuda().logging();
    let run = sandbox.run(&[
        "check",
        "cuda",
        "--report",
        "junit=a.xml",
        "--report",
        "json=b.json",
        "--report",
        "markdown=c.md",
        "--color",
        "always",
    ]);
    run.exits(0).says("meets the requirements");
    assert!(
        sandbox.read("a.xml").contains("failures=\"0\"")
            && sandbox.read("b.json").contains("\"verdict\":\"pass\"")
    );
    assert!(sandbox.read("c.md").contains("| NVIDIA CUDA: NVIDIA H100 80GB HBM3 | SUCCESS |"));
    assert_eq!(sandbox.logged().len(), 1);

    sandbox.run(&["check", "cuda", "--report", "json=b.json", "--from", "missing.json"]).exits(2);
    assert!(sandbox.read("b.json").contains("\"verdict\":\"pass\""), "a failed run leaves the old report");
    sandbox
        .run(&["check", "cuda", "--report", "json=no/such/folder/b.json"])
        .exits(2)
        .complains("no/such/folder/b.json");
    sandbox.run(&["check", "cuda", "--report", "pdf=b.pdf"]).exits(2).complains("junit");
    sandbox.run(&["check", "cuda", "--report", "json=x", "--report", "junit=x"]).exits(2);
    sandbox.shell("ls -A").never_says(".gpugate-");
}

#[test]
fn foreign_text_stays_text_in_every_format() {
    let device = with(t4(), json!({"name": FOREIGN_TEXT}));
    let machine = with(
        machine("cuda", &[platform(json!({"name": FOREIGN_TEXT}), &[device])]),
        json!({"machine": FOREIGN_TEXT, "remarks": [FOREIGN_TEXT]}),
    );
    let profile =
        format!("cuda.device.memory = {{ is = '> 1 TiB', message = {0}, hint = {0} }}", json!(FOREIGN_TEXT));
    for format in formats() {
        let run = Sandbox::new().judge(&profile, &machine, &["--format", &format]);
        run.exits(1).never_says("\u{1b}");
        let forges = |line: &str| {
            ["SUCCESS:", "::error::forged"].iter().any(|lead| line.trim_start().starts_with(lead))
        };
        assert!(!run.stdout.split(['\n', '\r']).any(forges), "{format}: {}", run.stdout);
        match &*format {
            "json" => assert_eq!(run.json()["results"][0]["machine"], FOREIGN_TEXT),
            "junit" => assert!(junit_cases(run.never_says("<script>"))[0].contains("<script>&|")),
            "text" | "github" => assert!(!run.stdout.contains("##[")),
            "markdown" => assert_markdown_has_no_foreign_markup(&run.stdout),
            _ => {}
        }
    }
}

/// Gives the formats as the binary lists them, so that a new one is tested with foreign text too.
fn formats() -> Vec<String> {
    let refusal = Sandbox::new().run(&["check", "--report", "?=x"]).stderr;
    let listed = refusal.split("the formats are ").nth(1).unwrap().lines().next().unwrap();
    listed.split(", ").map(str::to_owned).collect()
}

/// Asserts that a report on one device has no HTML, code, link or emphasis, and that its table keeps its six cells.
fn assert_markdown_has_no_foreign_markup(markdown: &str) {
    let events: Vec<Event<'_>> = Parser::new_ext(markdown, Options::ENABLE_TABLES).collect();
    let is_markup = |event: &Event<'_>| match event {
        Event::InlineHtml(html) => &**html != "<!-- -->",
        other => {
            matches!(other, Event::Html(_) | Event::Code(_) | Event::Start(Tag::Link { .. } | Tag::Emphasis))
        }
    };
    assert!(!events.iter().any(is_markup), "{markdown}");
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Start(Tag::TableCell))).count(), 6);
}
