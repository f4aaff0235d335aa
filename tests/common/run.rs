//! The result of one command, and the assertions on it. A failed assertion shows all that the command printed.

use std::time::Duration;

use serde_json::Value;

/// What a command printed, and how it ended. The helpers that call the library give their answers in this form too.
#[derive(Debug, Default)]
pub struct Run {
    /// The exit code, or `None` if a signal ended the command.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The time on the clock from its start to its end.
    pub took: Duration,
}

impl Run {
    #[track_caller]
    fn assert(&self, holds: bool, claim: &str) -> &Self {
        assert!(
            holds,
            "expected {claim}\nexit: {:?}\n--- stdout\n{}\n--- stderr\n{}",
            self.code, self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        self.assert(self.code == Some(code), &format!("exit code {code}"))
    }

    /// Asserts that stdout holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.assert(self.stdout.contains(text), &format!("{text:?} on stdout"))
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn complains(&self, text: &str) -> &Self {
        self.assert(self.stderr.contains(text), &format!("{text:?} on stderr"))
    }

    /// Asserts that neither stdout nor stderr holds `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        self.assert(!self.stdout.contains(text) && !self.stderr.contains(text), &format!("no {text:?}"))
    }

    /// Asserts that the command waited out neither a mock's hang of 60 s nor the default timeout of 30 s.
    /// The margin is wide, so that a busy machine passes. `ci/bench` measures speed.
    #[track_caller]
    pub fn did_not_hang(&self) -> &Self {
        self.assert(self.took < Duration::from_secs(28), &format!("an end sooner than {:?}", self.took))
    }

    /// Parses stdout, which must be one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        let parsed = serde_json::from_str(&self.stdout);
        self.assert(parsed.is_ok(), "one JSON document on stdout");
        parsed.unwrap()
    }

    /// Gives the code of each cause in the first result of a JSON report.
    #[track_caller]
    pub fn cause_codes(&self) -> Vec<String> {
        let report = self.json();
        let causes = report["results"][0]["causes"].as_array().unwrap();
        causes.iter().map(|cause| cause["code"].as_str().unwrap().to_owned()).collect()
    }
}
