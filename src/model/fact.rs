//! A fact is one row of a table. That row feeds the probe, the report readers, profile validation,
//! the JSON Schema and the reference page.

use std::any::Any;
use std::fmt;

use super::value::Kind;

/// What a fact describes, from the outermost inwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Host,
    Platform,
    Device,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Host, Self::Platform, Self::Device];

    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Platform => "platform",
            Self::Device => "device",
        }
    }
}

/// The definition of one fact. Tables make it with [`Fact::new`], and then the methods that set one field each.
pub(crate) struct Fact {
    /// Its name within its table, such as `memory`.
    pub key: &'static str,
    pub kind: Kind,
    /// Its description in `gpugate facts`, the schema and the reference page.
    pub doc: &'static str,
    pub cost: Cost,
    /// How a probe reads it.
    query: Option<&'static dyn Query>,
    /// The command whose report states it without a label.
    command: Option<&'static str>,
    /// Whether every probe reads it, because it names the device or other facts follow from it.
    pub essential: bool,
    /// The report's wording when a profile wants `true` and finds `false`.
    pub unmet: Option<&'static str>,
    /// The usual values of a text fact, or the words of a set.
    pub choices: &'static [&'static str],
    /// Lists the values that can occur besides `choices`. A profile that misspells one of these still opens.
    pub other_values: fn() -> Vec<&'static str>,
    /// Whether a probe looks only for the `choices`, so that a profile which names another word could never be judged.
    pub is_closed: bool,
    /// The key of another fact, whose text the text report prints in place of this one's value.
    pub shown_as: Option<&'static str>,
    /// If this is a set: the key of the set of words that it may or may not hold, since a report left them out.
    pub undecided_in: Option<&'static str>,
    /// Whether it is so large that a snapshot has it only if asked to.
    pub bulky: bool,
    pub spread: Spread,
    /// Whether `init --pin` requires the value that the machines share.
    pub pinned: bool,
    /// Whether a user or a site chooses its words, and not a driver. Such a fact is anonymized.
    pub may_be_private: bool,
    /// What pasted reports call it, the best report first. `A > B` is the line `B` under the
    /// heading `A`. Rows that share a label take its numbers in the table's order.
    pub labels: &'static [(ReportFormat, &'static str)],
}

impl Fact {
    pub const fn new(key: &'static str, kind: Kind, doc: &'static str, cost: Cost) -> Self {
        Self {
            key,
            kind,
            doc,
            cost,
            query: None,
            command: None,
            essential: false,
            unmet: None,
            choices: &[],
            other_values: Vec::new,
            is_closed: false,
            shown_as: None,
            undecided_in: None,
            bulky: false,
            spread: Spread::None,
            pinned: false,
            may_be_private: false,
            labels: &[],
        }
    }

    /// Sets how a probe reads it.
    pub const fn read_by(self, query: &'static dyn Query) -> Self {
        Self { query: Some(query), ..self }
    }

    /// Notes that `format` states the fact, though with no label of its own.
    pub const fn implied_by(self, format: ReportFormat) -> Self {
        Self { command: Some(format.command), ..self }
    }

    pub const fn essential(self) -> Self {
        Self { essential: true, ..self }
    }

    pub const fn unmet(self, wording: &'static str) -> Self {
        Self { unmet: Some(wording), ..self }
    }

    pub const fn choices(self, choices: &'static [&'static str]) -> Self {
        Self { choices, ..self }
    }

    /// Sets [`Self::is_closed`].
    pub const fn closed(self) -> Self {
        Self { is_closed: true, ..self }
    }

    pub const fn other_values(self, other_values: fn() -> Vec<&'static str>) -> Self {
        Self { other_values, ..self }
    }

    pub const fn shown_as(self, key: &'static str) -> Self {
        Self { shown_as: Some(key), ..self }
    }

    pub const fn undecided_in(self, key: &'static str) -> Self {
        Self { undecided_in: Some(key), ..self }
    }

    pub const fn bulky(self) -> Self {
        Self { bulky: true, ..self }
    }

    /// Gives it the spread [`Spread::Identity`].
    pub const fn identity(self) -> Self {
        Self { spread: Spread::Identity, ..self }
    }

    /// Gives it the spread [`Spread::Changing`].
    pub const fn changing(self) -> Self {
        Self { spread: Spread::Changing, ..self }
    }

    /// Gives it the spread [`Spread::Approximate`].
    pub const fn approximate(self) -> Self {
        Self { spread: Spread::Approximate, ..self }
    }

    pub const fn pinned(self) -> Self {
        Self { pinned: true, ..self }
    }

    pub const fn may_be_private(self) -> Self {
        Self { may_be_private: true, ..self }
    }

    pub const fn labels(self, labels: &'static [(ReportFormat, &'static str)]) -> Self {
        Self { labels, ..self }
    }

    /// What the text report calls it: `svm atomics`.
    pub fn label(&self) -> String {
        self.key.replace('_', " ")
    }

    /// The usual values of a text fact, or the words of a set, where they are a known list.
    pub fn known_words(&self) -> Vec<&'static str> {
        let decoded = self.query.iter().flat_map(|query| query.words());
        self.choices.iter().copied().chain(decoded).collect()
    }

    /// Its query, if it has one and that is of the type `Q`.
    pub fn query<Q: Query>(&self) -> Option<&'static Q> {
        (self.query? as &dyn Any).downcast_ref()
    }

    /// The command whose output states this fact, if gpugate can import one.
    pub fn supplied_by(&self) -> Option<&'static str> {
        self.command.or(self.labels.first().map(|(format, _)| format.command))
    }
}

impl fmt::Debug for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key)
    }
}

/// Rows live in statics, so two are the same if their addresses are.
impl PartialEq for Fact {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// How a fact varies among machines that are alike and healthy, which `diff` has to allow for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spread {
    /// It does not vary.
    None,
    /// It is a size that varies by up to 1%, with what the firmware, kernel and driver keep back.
    Approximate,
    /// It names one device.
    Identity,
    /// It changes with the load, or with the job that took the snapshot.
    Changing,
}

/// What it takes to learn a fact on the machine itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cost {
    /// It takes nothing, since it follows from other facts.
    Derived,
    /// It takes a call to the driver that is already loaded.
    Cheap,
    /// It takes another library, another program or a compiler.
    Costly,
}

/// How a probe reads a fact. Each table has its own types for this.
pub(crate) trait Query: Any + Sync {
    /// The words that its answers are decoded to, if those are a fixed list.
    fn words(&self) -> Vec<&'static str> {
        Vec::new()
    }
}

/// A kind of pasted report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ReportFormat {
    /// Its name, which is unique within a backend.
    pub name: &'static str,
    /// The command that prints it.
    pub command: &'static str,
}
