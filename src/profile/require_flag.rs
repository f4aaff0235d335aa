//! `--require 'SCOPE.FACT OP VALUE'`: one rule without a file.

use super::comparison::Operator;
use super::constraint::Constraint;
use super::diagnostic::{Mistake, ProfileError, Source, unknown_fact};
use super::rule::Rule;
use crate::backend::{self, Backend};
use crate::model::{Fact, FactRef, Kind};

impl Rule {
    /// Reads the argument of `--require`. Returns the rule, and its backend unless it is about the host.
    pub(crate) fn from_argument(text: &str) -> Result<(Option<&'static Backend>, Self), ProfileError> {
        let text = text.trim();
        let source = Source::new("--require", text.to_owned(), false);
        let path_end =
            text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c)).unwrap_or(text.len());
        let (path, rest) = (&text[..path_end], text[path_end..].trim_start());

        let (scope, key) = path.rsplit_once('.').unwrap_or(("", path));
        let Some(table) = backend::tables().find(|table| table.scope == scope) else {
            return Err(unknown_scope(scope, key).at(&source, 0..path_end).into());
        };
        let fact =
            table.find(key).ok_or_else(|| unknown_fact(table, key).at(&source, scope.len() + 1..path_end))?;
        let constraint = constraint(fact, rest).map_err(|fix| {
            let mistake = Mistake::new(format!("bad constraint on `{key}`")).help(fix);
            mistake.at(&source, text.len() - rest.len()..text.len())
        })?;
        Ok((backend::owner_of(table), Self::on_fact(FactRef { table, fact }, constraint)))
    }
}

/// The mistake of a rule that does not start with a known scope, such as `cuda.device`.
fn unknown_scope(scope: &str, key: &str) -> Mistake {
    let mistake = Mistake::new("a rule starts with SCOPE.FACT, as in `host.memory >= 16 GiB`");
    let meant: Vec<String> = backend::tables()
        .filter(|table| table.scope.contains(scope))
        .filter_map(|table| Some(table.path(table.find(key)?)))
        .collect();
    if meant.is_empty() {
        mistake.suggest(scope, &backend::tables().map(|table| table.scope).collect::<Vec<_>>())
    } else {
        mistake.help(format!("did you mean `{}`?", meant.join("` or `")))
    }
}

/// Reads what follows the fact, such as `>= 16 GiB` or `has cl_khr_fp64`. The error says how to correct it.
fn constraint(fact: &Fact, text: &str) -> Result<Constraint, String> {
    if let Some(meant) = Operator::misspelt(text) {
        return Err(format!("write the operator as `{meant}`"));
    }
    if fact.kind == Kind::Set {
        let words = text.strip_prefix("has ").ok_or("a set takes `has` and the words that it must hold")?;
        return Constraint::parse(fact, unquoted(words.trim()));
    }
    let (operator, operand) = Operator::split(text).ok_or(
        "expected one of `=`, `!=`, `<`, `<=`, `>`, `>=` and a value; quote the whole rule, or the shell takes `>` for itself",
    )?;
    let symbol = &text[..text.len() - operand.len()];
    let operand = unquoted(operand);
    match (fact.kind, operator) {
        (Kind::Bool | Kind::Text, Operator::Equal) => Constraint::parse(fact, operand),
        (Kind::Text, Operator::Unequal) => Constraint::unlike(fact, operand),
        (Kind::Bool, Operator::Unequal) => {
            let opposite = if Constraint::parse(fact, operand)?.wants_true() { "false" } else { "true" };
            Constraint::parse(fact, opposite)
        }
        (Kind::Bool | Kind::Text, _) => Err(format!("a {} fact takes only `=` and `!=`", fact.kind.name())),
        _ => Constraint::parse(fact, &format!("{symbol}{operand}")),
    }
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}
