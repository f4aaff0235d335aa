//! Findings and causes in words that need no knowledge of GPU programming.

use crate::eval::{Finding, Outcome};
use crate::model::{Author, Cause, DriverAction, DriverStep, Fix, Kind, Level, Step, Vendor, cause};
use crate::profile::{Condition, Rule};

pub(super) const LAST_RESORT: &str =
    "Use a computer that has what is needed, or a version of the program that needs less.";

pub(super) const NEWER_DRIVER: &str = "a newer graphics driver";

/// What is needed, for the causes whose own messages speak of compiled code.
const NEEDS: [(&str, &str); 5] = [
    ("no-kernel-image", "a version of the program that was made for this graphics card"),
    ("driver-too-old", NEWER_DRIVER),
    ("ptx-too-new", NEWER_DRIVER),
    ("ptx-jit-forced", "the driver's usual settings, which an environment variable changes"),
    ("ptx-jit-disabled", "the driver's usual settings, which an environment variable changes"),
];

fn need_of(code: &str) -> Option<&'static str> {
    NEEDS.iter().find(|(own, _)| *own == code).map(|(_, need)| *need)
}

/// Whether it says more exactly what the cause before it says.
pub(super) fn refines(later: &Cause) -> bool {
    [cause::NO_GPU.code, cause::GPU_WITHOUT_DRIVER.code].contains(&later.code)
}

pub(super) fn cause(cause: &Cause) -> String {
    match need_of(cause.code) {
        Some(need) => format!("The program stopped for want of {need}."),
        None => without_terms(
            &cause.message.replace("The PCI bus", "This computer").replace("the PCI bus", "this computer"),
        ),
    }
}

/// What would meet the rule, if that can be said more plainly than its finding does.
pub(super) fn need(finding: &Finding, rule: Option<&Rule>) -> Option<String> {
    if let Some(need) = finding.cause.and_then(|kind| need_of(kind.code)) {
        return Some(need.to_owned());
    }
    let rule = rule.filter(|rule| rule.policy.message.is_none())?;
    let Condition::Fact(named, constraint) = rule.condition()? else { return None };
    let (wanted, found) =
        (constraint.in_words(), finding.found.as_ref()?.trim_start_matches("implied to be "));
    let fact = named.fact;
    let label = match (named.table.level, fact.key) {
        (Level::Device, "memory") => "graphics memory".to_owned(),
        (Level::Device, "free_memory") => "free graphics memory".to_owned(),
        (Level::Device, "compute_capability") => "a newer graphics card, of compute capability".to_owned(),
        (Level::Device, "type") => "a device of type".to_owned(),
        (Level::Host, "os") => "the operating system".to_owned(),
        (_, "driver_version") => "graphics driver".to_owned(),
        (Level::Platform, _) => format!("a graphics driver with {}", fact.label()),
        _ => fact.label(),
    };
    Some(match fact.kind {
        Kind::Set if fact.key == "gpu_vendors" => format!("a graphics card by {}", Vendor::title_of(&wanted)),
        Kind::Set if fact.key == "cpu_features" => format!("a processor with {wanted}"),
        Kind::Set => format!("{label} with {wanted}"),
        Kind::Bool => return None,
        _ if found == "absent" => {
            format!("{label} {} (this computer has none)", comparisons(&wanted, "later"))
        }
        Kind::Text if wanted.starts_with("anything but") => format!("another {label} than {found}"),
        Kind::Size | Kind::Integer => {
            format!("{label} of {} (this computer has {found})", comparisons(&wanted, "more"))
        }
        _ => format!("{label} {} (this computer has {found})", comparisons(&wanted, "later")),
    })
}

pub(super) fn problem(finding: &Finding, rule: Option<&Rule>) -> String {
    let authored = rule.and_then(|rule| rule.policy.message.as_ref()).filter(|own| **own == finding.message);
    let text = match (authored, rule) {
        (Some(message), _) => message.clone(),
        (None, Some(rule)) if rule.condition().is_some() => {
            let reason = finding.message.split(" (rule ").next().and_then(|own| own.split(" where ").next());
            let reason = regex!(r"(?-u:\b)(?:host|platform|device)\.([a-z])")
                .replace_all(reason.unwrap_or_default(), "$1");
            comparisons(&reason, "more")
        }
        _ if finding.outcome == Outcome::Unknown && finding.message.contains("PTX") => {
            "whether this driver can load the program".to_owned()
        }
        _ => without_terms(&finding.message),
    };
    // A rule's message reads on from what it is about.
    let subject = match rule.map(|rule| rule.level) {
        _ if !["does ", "has ", "is "].iter().any(|verb| text.starts_with(verb)) => "",
        Some(Level::Device) => "the graphics card ",
        Some(Level::Platform) => "the graphics driver ",
        _ => "this computer ",
    };
    format!("{subject}{text}")
}

/// The fix of a finding, without the steps that are for those who build the program.
pub(super) fn step(finding: &Finding, fix: &Fix) -> String {
    if fix.author != Author::Gpugate {
        return finding.hint.clone().unwrap_or_default();
    }
    let mut steps = Vec::new();
    for step in &fix.steps {
        match step {
            Step::UseOlderBuild(_) if !fix.rules_out_drivers() => break,
            Step::RebuildFor { .. } if finding.cause.is_some_and(|kind| need_of(kind.code).is_some()) => {
                steps.push(Step::Advice(
                    "Get a version of the program that supports this graphics card.".into(),
                ));
                break;
            }
            Step::Driver(driver) if driver.action == DriverAction::InstallNewer => {
                let name = format!("graphics driver {}", driver.name).trim_end().to_owned().into();
                steps.push(Step::Driver(Box::new(DriverStep {
                    action: DriverAction::Install,
                    name,
                    ..*driver.clone()
                })));
            }
            other => steps.push(other.clone()),
        }
    }
    Fix::new(steps).to_string()
}

fn without_terms(text: &str) -> String {
    regex!(r"There is no [A-Za-z]+ platform, so probably")
        .replace(text, "Probably")
        .replace("platform", "driver")
}

/// `>= 8 GiB` as `8 GiB or more`.
fn comparisons(text: &str, more: &str) -> String {
    let bounds = regex!(r"(>=|<=|>|<|!=|=) ([0-9][0-9.x]*(?: [KMGT]?i?B)?)");
    let in_words = |found: &regex::Captures<'_>| match &found[1] {
        ">=" => format!("{} or {more}", &found[2]),
        "<=" => format!("at most {}", &found[2]),
        ">" => format!("above {}", &found[2]),
        "<" => format!("below {}", &found[2]),
        "!=" => format!("other than {}", &found[2]),
        _ => found[2].to_owned(),
    };
    bounds.replace_all(text, in_words).into_owned()
}
