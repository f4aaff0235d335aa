//! `gpugate facts`.

use anyhow::{Result, ensure};

use crate::backend;
use crate::generate::describe_fact;
use crate::text::Glob;

pub(super) fn run(pattern: Option<&str>) -> Result<String> {
    let pattern = pattern.unwrap_or("");
    let glob = Glob::new(&format!("*{pattern}*"));
    let all = backend::tables().flat_map(|table| table.facts.iter().map(|fact| (table.path(fact), fact)));
    let matching: Vec<_> = all.filter(|(path, _)| glob.matches(path)).collect();
    ensure!(!matching.is_empty(), "no fact matches `{pattern}`; `gpugate facts` lists them all");
    // A few names are twice as long as the others, and would push every line out.
    let width = matching.iter().map(|(path, _)| path.len()).max().unwrap_or(0).min(52);
    Ok(matching
        .iter()
        .map(|(path, fact)| format!("{path:width$}  {:7}  {}\n", fact.kind.name(), describe_fact(fact)))
        .collect())
}
