//! Decides the conditions of `test`, `[[` and `case`. Each answer is `None` where only a real run would show it.

use brush_parser::ast::{BinaryPredicate, TestExpr, UnaryPredicate};

use super::parse::parse_test;
use super::state::State;
use crate::needs::command::context::is_known;
use crate::text::Glob;

/// The most words that a `test` may have. Its parser backtracks.
const MAX_TEST_WORDS: usize = 16;

pub(super) fn test(state: &State, words: &[String]) -> Option<bool> {
    let words = (words.len() <= MAX_TEST_WORDS).then_some(words)?;
    truth_of(state, &parse_test(words)?)
}

fn truth_of(state: &State, test: &TestExpr) -> Option<bool> {
    match test {
        TestExpr::False => Some(false),
        TestExpr::Literal(word) => unary(state, &UnaryPredicate::StringHasNonZeroLength, word),
        TestExpr::And(left, right) => both(truth_of(state, left), truth_of(state, right)),
        TestExpr::Or(left, right) => either(truth_of(state, left), truth_of(state, right)),
        TestExpr::Not(inner) => Some(!truth_of(state, inner)?),
        TestExpr::Parenthesized(inner) => truth_of(state, inner),
        TestExpr::UnaryTest(predicate, word) => unary(state, predicate, word),
        TestExpr::BinaryTest(predicate, left, right) => binary(predicate, left, right),
    }
}

pub(super) fn both(left: Option<bool>, right: Option<bool>) -> Option<bool> {
    if left == Some(false) || right == Some(false) { Some(false) } else { left.and(right) }
}

pub(super) fn either(left: Option<bool>, right: Option<bool>) -> Option<bool> {
    if left == Some(true) || right == Some(true) { Some(true) } else { left.and(right) }
}

pub(super) fn unary(state: &State, predicate: &UnaryPredicate, word: &str) -> Option<bool> {
    let (system, path) = (&state.context.system, state.context.folder.join(word));
    let is_so = match predicate {
        _ if !is_known(word) => return None,
        UnaryPredicate::StringHasZeroLength => return Some(word.is_empty()),
        UnaryPredicate::StringHasNonZeroLength => return Some(!word.is_empty()),
        UnaryPredicate::ShellVariableIsSetAndAssigned => return Some(state.get(word).is_some()),
        _ if word.is_empty() => return Some(false),
        _ if !is_known(&path.to_string_lossy()) => return None,
        UnaryPredicate::FileExists | UnaryPredicate::FileExistsAndIsReadable => system.exists(&path),
        UnaryPredicate::FileExistsAndIsDir => system.is_folder(&path),
        UnaryPredicate::FileExistsAndIsRegularFile => system.is_file(&path),
        UnaryPredicate::FileExistsAndIsSymlink => system.is_link(&path),
        UnaryPredicate::FileExistsAndIsExecutable => system.may_execute(&path),
        UnaryPredicate::FileExistsAndIsNotZeroLength => system.metadata(&path).is_ok_and(|file| file.len > 0),
        _ => return None,
    };
    // A file that is not there yet may be by the time that the script looks.
    (is_so || !state.may_have_changed_files()).then_some(is_so)
}

pub(super) fn binary(predicate: &BinaryPredicate, left: &str, right: &str) -> Option<bool> {
    let order = || Some(left.trim().parse::<i64>().ok()?.cmp(&right.trim().parse().ok()?));
    match predicate {
        BinaryPredicate::StringExactlyMatchesPattern => matches_pattern(left, right),
        BinaryPredicate::StringDoesNotExactlyMatchPattern => Some(!matches_pattern(left, right)?),
        _ if !is_known(left) || !is_known(right) => None,
        BinaryPredicate::StringExactlyMatchesString => Some(left == right),
        BinaryPredicate::StringDoesNotExactlyMatchString => Some(left != right),
        BinaryPredicate::ArithmeticEqualTo => Some(order()?.is_eq()),
        BinaryPredicate::ArithmeticNotEqualTo => Some(order()?.is_ne()),
        BinaryPredicate::ArithmeticLessThan => Some(order()?.is_lt()),
        BinaryPredicate::ArithmeticLessThanOrEqualTo => Some(order()?.is_le()),
        BinaryPredicate::ArithmeticGreaterThan => Some(order()?.is_gt()),
        BinaryPredicate::ArithmeticGreaterThanOrEqualTo => Some(order()?.is_ge()),
        _ => None,
    }
}

/// Tells whether a text matches a pattern. Of the wildcards, only `*` is understood.
pub(super) fn matches_pattern(text: &str, pattern: &str) -> Option<bool> {
    if pattern == "*" {
        return Some(true);
    }
    let is_plain = is_known(text) && is_known(pattern) && !pattern.contains(['?', '[', '(']);
    // A glob ignores case, so it can only show that a text does not match, unless the text has its literal parts.
    let has_parts = || pattern.split('*').all(|part| text.contains(part));
    is_plain.then(|| Glob::new(pattern).matches(text) && has_parts())
}
