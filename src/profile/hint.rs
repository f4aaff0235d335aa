//! The `hint` of a rule, which is free text from the profile's author.
//!
//! This is the only place that looks for advice in words. It finds the sentence that is about a driver, so that
//! the sentence can be adapted to a Jetson or to WSL, and compared with the advice of other rules.

use std::ops::Range;
use std::sync::OnceLock;

use regex::Captures;

use crate::model::{Author, DriverAction, DriverOwner, DriverRelease, DriverStep, Fix, Step, Version};
use crate::text::clipped;

/// How many characters of a hint a verdict shows. Each device that misses the rule gets a copy.
const LONGEST_SHOWN: usize = 4000;

/// A rule's `hint`.
#[derive(Clone, Debug)]
pub(crate) struct Hint {
    pub text: String,
    author: Author,
    /// The text as steps. It is taken apart only once its rule is missed, which most rules never are.
    fix: OnceLock<Fix>,
}

impl Hint {
    pub fn new(text: impl Into<String>, author: Author) -> Self {
        Self { text: text.into(), author, fix: OnceLock::new() }
    }

    /// The steps that the text gives. Displayed, they are the same text again.
    pub fn fix(&self) -> &Fix {
        self.fix.get_or_init(|| Fix {
            author: self.author,
            ..Fix::new(steps_in(&clipped(&self.text, LONGEST_SHOWN)))
        })
    }
}

/// Splits `text` into its sentence about a driver, if it has one, and the advice before and after that.
fn steps_in(text: &str) -> Vec<Step> {
    let advice = |text: &str| Step::Advice(text.to_owned().into());
    let Some((sentence, step)) = no_driver_helps(text).or_else(|| driver_to_get(text)) else {
        return vec![unparsed_driver_advice(text).unwrap_or_else(|| advice(text))];
    };
    let before = text[..sentence.start].strip_suffix(' ').map(advice);
    let after = text[sentence.end..].strip_prefix(' ').map(advice);
    before.into_iter().chain([step]).chain(after).collect()
}

/// The sentence of `text` that holds the words at `words`.
fn sentence_around(text: &str, words: Range<usize>) -> Range<usize> {
    let start = text[..words.start].rfind(". ").map_or(0, |end| end + 2);
    let end = text[words.end..].find(". ").map_or(text.len(), |end| words.end + end + 1);
    start..end
}

/// Finds a sentence such as "A newer driver would not help."
fn no_driver_helps(text: &str) -> Option<(Range<usize>, Step)> {
    let words = ["newer driver would not help", "newer driver will not help"]
        .into_iter()
        .find_map(|words| text.find(words).map(|start| start..start + words.len()))?;
    let sentence = sentence_around(text, words);
    Some((sentence.clone(), Step::NoDriverHelps(text[sentence].to_owned().into())))
}

/// Finds a sentence such as "Install NVIDIA driver 525.60.13 (Linux), 528.33 (Windows) or later."
fn driver_to_get(text: &str) -> Option<(Range<usize>, Step)> {
    let pattern = regex!(concat!(
        r"(?<words>(?<verb>[Uu]pdate or reinstall|[Ii]nstall|[Rr]einstall|[Uu]pgrade|[Uu]pdate)",
        r"(?: (?<name>(?:to )?(?:the |your |its |a newer )?",
        r"(?:[A-Z]+ |Nvidia |GPU's |host's |vendor's |graphics |compute )?driver(?: to)?))?",
        r"(?: (?<number>[0-9]{3}(?:\.[0-9]+)*)(?: \(Linux\), (?<windows>[0-9]+(?:\.[0-9]+)*) \(Windows\))?)?",
        r"(?<note>(?<later> or (?:later|newer))?(?: \(branch [^()]*\))?)",
        r"(?<packaging> of the GPU's vendor| \(Ubuntu: [^()]*\))?)(?:[ .,;]|$)",
    ));
    let is_about_driver = |found: &Captures<'_>| {
        found.name("name").is_some() || found.name("number").and(found.name("later")).is_some()
    };
    let found = pattern.captures_iter(text).find(is_about_driver)?;
    let words = found.name("words")?.range();
    let sentence = sentence_around(text, words.clone());
    let part = |name| found.name(name).map_or("", |part| part.as_str());
    let on_windows = Version::parse(part("windows"));
    let step = DriverStep {
        lead: text[sentence.start..words.start].to_owned().into(),
        is_capitalised: part("verb").starts_with(char::is_uppercase),
        name: part("name").to_owned().into(),
        release: Version::parse(part("number")).map(|number| DriverRelease::Number { number, on_windows }),
        release_note: part("note").to_owned().into(),
        packaging: part("packaging").to_owned().into(),
        ending: text[words.end..sentence.end].to_owned().into(),
        ..step_in(text, action_of(part("verb"))?)
    };
    Some((sentence, Step::Driver(Box::new(step))))
}

fn action_of(verb: &str) -> Option<DriverAction> {
    use DriverAction::{Install, Reinstall, Update, UpdateOrReinstall, Upgrade};
    let mut actions = [Install, Reinstall, Update, UpdateOrReinstall, Upgrade].into_iter();
    actions.find(|action| action.verb().eq_ignore_ascii_case(verb))
}

/// Starts a step with what the whole `text` says about whose driver it is, and whether it covers WSL or a Jetson.
fn step_in(text: &str, action: DriverAction) -> DriverStep {
    let step = DriverStep::new(action, owner_in(text), "");
    DriverStep { covers_wsl: text.contains("WSL"), covers_jetson: text.contains("JetPack"), ..step }
}

/// Tells whose driver `text` is about. A number of three digits means NVIDIA, since no other vendor has those.
fn owner_in(text: &str) -> DriverOwner {
    if ["AMD", "Mesa", "ROCm"].iter().any(|name| text.contains(name)) {
        DriverOwner::Vendor("amd")
    } else if text.contains("Intel") {
        DriverOwner::Vendor("intel")
    } else if regex!(r"NVIDIA driver|driver [0-9]{3}").is_match(text) {
        DriverOwner::Vendor("nvidia")
    } else if text.contains("GPU's") {
        DriverOwner::MakerOfGpu
    } else {
        DriverOwner::Backend
    }
}

/// Recognises looser advice, such as "Get a current driver." Its words cannot be adapted, only followed by more advice.
fn unparsed_driver_advice(text: &str) -> Option<Step> {
    let pattern = regex!(
        r"(?i-u:install|upgrade|update|get|use) [^.,;:]{0,40}driver(?:[ .,;]|$)|needs? a newer driver"
    );
    pattern.is_match(text).then(|| {
        let step = step_in(text, DriverAction::Unparsed);
        Step::Driver(Box::new(step.with_lead(text.to_owned()).with_ending("")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_is_displayed_as_it_was_written_and_its_driver_is_known() {
        for (text, driver) in [
            ("Install driver 550 or later.", Some("550")),
            ("Ask IT. If they agree, install 550.54 or later, then reboot.  Thanks.", Some("550.54")),
            (
                "Install NVIDIA driver 525.60.13 (Linux), 528.33 (Windows) or later. It is old.",
                Some("525.60.13"),
            ),
            ("Install driver 570 or later (branch 580 is the last for this GPU).", Some("570")),
            ("Install ROCm first. Then install driver 600", Some("600")),
            ("install driver 550.", Some("550")),
            ("Step 1: Install driver 550.", Some("550")),
            ("Upgrade the NVIDIA driver, or ask Kim.", None),
            ("Get a current driver.", None),
            ("It is too old. A newer driver will not help. Sorry. ", None),
            ("Install 512 GiB of memory.", None),
            ("", None),
        ] {
            let hint = Hint::new(text, Author::User);
            assert_eq!(hint.fix().to_string(), text);
            assert_eq!(
                hint.fix().steps.iter().find_map(Step::driver_to_install).map(Version::as_str),
                driver,
                "{text}"
            );
        }
    }
}
