//! Conditions: constraints on facts, combined with all, any and not.

use std::fmt;

use super::constraint::Constraint;
use crate::model::FactRef;

/// Something that a host, a platform or a device may meet.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// One fact meets a constraint.
    Fact(FactRef, Constraint),
    /// Every part holds. With no parts, that is always so.
    All(Vec<Self>),
    /// At least one part holds.
    Any(Vec<Self>),
    Not(Box<Self>),
}

impl Condition {
    /// The condition that all `parts` hold. A single part stands for itself.
    pub fn all(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { Self::All(parts) }
    }

    /// The condition that one of the `parts` holds. A single part stands for itself.
    pub fn any(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { Self::Any(parts) }
    }

    /// Whether it asks for nothing at all.
    pub fn is_always(&self) -> bool {
        matches!(self, Self::All(parts) if parts.is_empty())
    }

    /// Each constraint with its fact, in written order.
    pub fn leaves(&self) -> Vec<(FactRef, &Constraint)> {
        match self {
            Self::Fact(subject, constraint) => vec![(*subject, constraint)],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::Not(inner) => inner.leaves(),
        }
    }

    pub fn facts(&self) -> impl Iterator<Item = FactRef> {
        self.leaves().into_iter().map(|(subject, _)| subject)
    }
}

/// Writes it as in `device.version 2.x or device.memory >= 8 GiB`.
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |parts: &[Self], word: &str| {
            let show = |part: &Self| match part {
                Self::All(_) | Self::Any(_) => format!("({part})"),
                _ => part.to_string(),
            };
            parts.iter().map(show).collect::<Vec<_>>().join(word)
        };
        match self {
            Self::Fact(subject, constraint) => write!(f, "{} {constraint}", subject.local_path()),
            Self::All(parts) => f.write_str(&joined(parts, " and ")),
            Self::Any(parts) => f.write_str(&joined(parts, " or ")),
            Self::Not(inner) => write!(f, "not ({inner})"),
        }
    }
}
