//! Collects the string literals that can reach a snapshot, so that the anonymizer knows them to be harmless.

use std::collections::BTreeSet;
use std::fs;

use proc_macro2::{TokenStream, TokenTree};
use walkdir::{DirEntry, WalkDir};

use crate::Result;

/// The modules whose text never gets into a snapshot.
const SKIPPED_MODULES: [&str; 7] = ["api", "cli", "diff", "generate", "init", "profile", "web"];

/// The distinct string literals of the code that has been read so far.
#[derive(Default)]
pub struct Phrases(BTreeSet<String>);

impl Phrases {
    /// Reads the Rust files in `src/`.
    pub fn of_sources() -> Result<Self> {
        let mut phrases = Self::default();
        for entry in WalkDir::new("src").into_iter().filter_entry(|entry| !is_skipped(entry)) {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                phrases.add_code(&fs::read_to_string(path)?);
            }
        }
        Ok(phrases)
    }

    /// Adds the literals of some Rust code. Code that does not parse is left for the compiler to report.
    pub fn add_code(&mut self, code: &str) {
        if let Ok(tokens) = code.parse() {
            self.add_tokens(tokens);
        }
    }

    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut tokens = tokens.into_iter();
        while let Some(token) = tokens.next() {
            match token {
                // Skips a doc comment, which arrives as `#[doc = "…"]`, and the body of `mod tests`.
                TokenTree::Ident(name) if name == "doc" => drop(tokens.nth(1)),
                TokenTree::Ident(name) if name == "tests" => drop(tokens.next()),
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Literal(literal) => {
                    if let syn::Lit::Str(string) = syn::Lit::new(literal) {
                        self.0.insert(string.value());
                    }
                }
                _ => {}
            }
        }
    }

    /// Lists the phrases, one to a line.
    pub fn into_text(self) -> String {
        self.0.into_iter().collect::<Vec<_>>().join("\n")
    }
}

/// Whether a file or folder is left out. Tests are, because the private names that they make up must stay unknown.
fn is_skipped(entry: &DirEntry) -> bool {
    let name = entry.path().file_stem().unwrap_or_default().to_string_lossy();
    name.ends_with("tests") || (entry.depth() == 1 && SKIPPED_MODULES.contains(&&*name))
}
