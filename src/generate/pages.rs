//! The pages of facts and causes under `docs/`.

use crate::backend;
use crate::model::{CauseKind, Cost, Fact};

const NOTICE: &str = "<!-- Written by ci/generate from the tables in src/. Edit those. -->\n";

pub(crate) fn describe_fact(fact: &Fact) -> String {
    let mut text = fact.doc.to_owned();
    let words = fact.known_words();
    if !words.is_empty() {
        text += &format!(" Values: `{}`.", words.join("`, `"));
    }
    if fact.cost == Cost::Costly {
        text += " Costly.";
    }
    text
}

pub(crate) fn facts_page() -> String {
    let mut page = format!("{NOTICE}{}", include_str!("facts.md"));
    for table in backend::tables() {
        page += &format!("\n## `{}`\n\n| Fact | Kind | Meaning |\n|---|---|---|\n", table.scope);
        page.extend(
            table
                .facts
                .iter()
                .map(|fact| format!("| `{}` | {} | {} |\n", fact.key, fact.kind.name(), describe_fact(fact))),
        );
    }
    page
}

pub(crate) fn causes_page() -> String {
    let row = |kind: &CauseKind| {
        format!("| `{}` | {} | {} |\n", kind.code, kind.meaning, kind.fix.replace('|', "\\|"))
    };
    let rows: String = backend::all_causes().map(row).collect();
    format!(
        "{NOTICE}{}\n## Codes\n\n| Code | Meaning | Fix |\n|---|---|---|\n{rows}",
        include_str!("causes.md")
    )
}
