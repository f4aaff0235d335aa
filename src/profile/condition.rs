//! Conditions: constraints on facts, combined with all, any and not.

use std::fmt;

use super::constraint::Constraint;
use super::notation::Notation;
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

    /// Writes it as in `device.version 2.x or device.memory >= 8 GiB`.
    pub fn written_in(&self, notation: Notation) -> String {
        let joined = |parts: &[Self], word: &str| {
            let show = |part: &Self| match part {
                Self::All(_) | Self::Any(_) => format!("({})", part.written_in(notation)),
                _ => part.written_in(notation),
            };
            parts.iter().map(show).collect::<Vec<_>>().join(word)
        };
        match self {
            Self::Fact(subject, constraint) => {
                format!("{} {}", notation.name_of(*subject), constraint.written_in(notation))
            }
            Self::All(parts) => joined(parts, " and "),
            Self::Any(parts) => joined(parts, " or "),
            Self::Not(inner) => format!("not ({})", inner.written_in(notation)),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written_in(Notation::Profile))
    }
}
