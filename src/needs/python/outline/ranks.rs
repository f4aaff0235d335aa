//! Decides the tests with which a program asks whether a launcher such as torchrun has started it as one of several ranks.

use ruff_python_ast::Expr;

use super::scope::Scope;

/// How such a test of a variable ends, and what it then comes to. Without a launcher, programs take -1 for their rank.
const ENDINGS: [(&str, &str, bool); 8] = [
    ("RANK", "!=-1", true),
    ("RANK", ">-1", true),
    ("RANK", ">=0", true),
    ("RANK", "==-1", false),
    ("RANK", "<0", false),
    ("WORLD_SIZE", ">1", true),
    ("WORLD_SIZE", "==1", false),
    ("WORLD_SIZE", "<=1", false),
];

/// The variables that such a launcher sets for each rank.
const VARIABLES: [&str; 3] = ["LOCAL_RANK", "RANK", "WORLD_SIZE"];

impl Scope<'_> {
    /// Decides a test such as `"RANK" in os.environ`, or `rank != -1` after `rank = int(os.getenv("RANK", -1))`.
    pub fn truth_among_ranks(&self, test: &Expr) -> Option<bool> {
        let test = Some(test).filter(|_| self.place.is_among_ranks)?;
        let text = match test.as_compare_expr().map(|test| (&test.left, &*test.ops, &*test.comparators)) {
            Some((left, [operator], [right])) => {
                [self.value_of(left).text(), operator.as_str(), self.value_of(right).text()].join(" ")
            }
            _ => self.value_of(test).text().to_owned(),
        };
        if text.split_whitespace().any(|word| ["and", "or", "if"].contains(&word)) || text.starts_with("not ")
        {
            return None;
        }
        let text = text.replace([' ', '"', '\''], "");
        if let Some(name) = text.strip_suffix("inos.environ") {
            let (name, truth) = name.strip_suffix("not").map_or((name, true), |name| (name, false));
            return VARIABLES.contains(&name).then_some(truth);
        }
        let reads_variables = text.contains("environ") || text.contains("getenv");
        let mut endings = ENDINGS.iter().filter(|(variable, ..)| reads_variables && text.contains(variable));
        endings.find(|(_, ending, _)| text.ends_with(ending)).map(|(.., truth)| *truth)
    }
}
