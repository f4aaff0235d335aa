//! Parses Python source with Ruff's parser, within limits that keep any file from exhausting the stack.

use ruff_python_ast::token::{Token, TokenKind};
use ruff_python_ast::{BoolOp, Expr, ExprBoolOp, PySourceType, Suite};

/// The most tokens that may stand between the top of a statement and its innermost part. Python's own compiler gives
/// up on expressions of about this length.
const MAX_NESTED_TOKENS: usize = 2_000;

/// The syntax tree of a source.
pub(super) struct Tree {
    /// The statements. Those around a mistake are still there.
    pub statements: Suite,
    /// The number of the first line that could not be parsed, if there is one.
    pub bad_line: Option<usize>,
}

pub(super) fn parse_module(source: &str) -> Tree {
    let parsed = ruff_python_parser::parse_unchecked_source(source, PySourceType::Python);
    if let Some(token) = first_token_nested_too_deep(parsed.tokens()) {
        let bad_line = Some(line_at(source, ruff_text_size::Ranged::start(token).into()));
        // Dropping a tree descends it, so this one is left in memory.
        std::mem::forget(parsed);
        return Tree { statements: Suite::new(), bad_line };
    }
    let bad_line = parsed.errors().first().map(|error| line_at(source, error.location.start().into()));
    Tree { statements: parsed.into_suite(), bad_line }
}

/// Decides an `and` or an `or`, as far as `truth_of` decides its parts.
pub(super) fn truth_of_operation(
    operation: &ExprBoolOp,
    truth_of: impl Fn(&Expr) -> Option<bool>,
) -> Option<bool> {
    let deciding = operation.op == BoolOp::Or;
    let truths: Vec<_> = operation.values.iter().map(truth_of).collect();
    let are_all_known = !truths.contains(&None);
    truths.contains(&Some(deciding)).then_some(deciding).or(are_all_known.then_some(!deciding))
}

/// Returns the number of the line that holds the byte at `offset`.
fn line_at(source: &str, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &source.as_bytes()[..offset.min(source.len())]).count() + 1
}

/// Finds where an expression grows past [`MAX_NESTED_TOKENS`]. The parser limits brackets and blocks itself, but not a
/// chain such as `1 + 1 + 1`, each link of which is one more level of the tree.
fn first_token_nested_too_deep(tokens: &[Token]) -> Option<&Token> {
    // For each open bracket, the depth at which it was opened. Every item of a list starts again from there.
    let mut depths_at_brackets = Vec::new();
    let mut depth = 0;
    tokens.iter().find(|token| {
        match token.kind() {
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => depths_at_brackets.push(depth + 1),
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => {
                depth = depths_at_brackets.pop().unwrap_or(0)
            }
            TokenKind::Comma | TokenKind::Semi => depth = depths_at_brackets.last().copied().unwrap_or(0),
            TokenKind::Newline => depth = 0,
            TokenKind::String | TokenKind::Comment | TokenKind::NonLogicalNewline => {}
            _ => depth += 1,
        }
        depth > MAX_NESTED_TOKENS
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_data_is_read_and_deep_code_is_refused() {
        assert_eq!(parse_module(&format!("x = [{}]\n", "(1, -2),".repeat(20_000))).bad_line, None);
        for link in ["+1", ".a", "()", "[0]", "[0,1]"] {
            assert_eq!(
                parse_module(&format!("\nx = a{}\n", link.repeat(200_000))).bad_line,
                Some(2),
                "{link}"
            );
        }
        assert_eq!(parse_module(&"(".repeat(100_000)).bad_line, Some(1));
    }
}
