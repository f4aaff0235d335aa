//! Parses shell code with brush's parser, within limits that keep it quick and off the end of the stack.

use std::fmt::Display;
use std::panic::{self, UnwindSafe};
use std::sync::Once;

use brush_parser::ast::{Command, CompoundList, Program, TestExpr};
use brush_parser::word::WordPiece;
use brush_parser::{ParserOptions, SourceInfo, Token};

/// The most bytes that a script may have.
pub(super) const MAX_SCRIPT_BYTES: usize = 128 << 10;

/// The most brackets that may be open at once in a script. Those in comments and quotations count too, so it is generous.
const MAX_OPEN_BRACKETS: usize = 64;

/// The most that may be open at once in one word. Its parser backtracks, so each one can multiply its time.
const MAX_OPEN_IN_WORD: usize = 6;

/// The most blocks and brackets that may be open at once.
const MAX_OPEN_BLOCKS: usize = 24;

/// Parses a script. The error continues a sentence that starts with the script's name.
pub(super) fn parse_script(source: &str) -> Result<Program, String> {
    if source.len() > MAX_SCRIPT_BYTES {
        return Err(format!("is larger than the limit of {} KiB", MAX_SCRIPT_BYTES >> 10));
    }
    if open_brackets(source) > MAX_OPEN_BRACKETS {
        return Err(format!("nests more than the limit of {MAX_OPEN_BRACKETS} brackets"));
    }
    let options = ParserOptions::default();
    let cannot_parse = |reason| format!("cannot be parsed as a shell script: {reason}");
    let tokens = guarded(|| brush_parser::uncached_tokenize_str(source, &options.tokenizer_options()))
        .map_err(cannot_parse)?;
    if greatest_depth(tokens.iter().map(change_of_depth)) > MAX_OPEN_BLOCKS {
        return Err(format!("nests more than the limit of {MAX_OPEN_BLOCKS} blocks"));
    }
    guarded(|| brush_parser::parse_tokens(&tokens, &options, &SourceInfo::default())).map_err(cannot_parse)
}

/// Tells whether a list of `source` starts as `function name {` does. The syntax tree does not keep that keyword.
pub(super) fn starts_with_function_keyword(list: &CompoundList, source: &str) -> bool {
    let Some(Command::Function(function)) = list.0.first().and_then(|item| item.0.first.seq.first()) else {
        return false;
    };
    let line =
        function.fname.loc.as_ref().and_then(|place| source.lines().nth(place.start.line.saturating_sub(1)));
    line.is_some_and(|line| line.split_whitespace().next() == Some("function"))
}

/// Takes a word apart into its plain text, quotations and expansions.
pub(super) fn parse_word(word: &str) -> Option<Vec<WordPiece>> {
    let word = (open_brackets(word) <= MAX_OPEN_IN_WORD).then_some(word)?;
    let pieces = guarded(|| brush_parser::word::parse(word, &ParserOptions::default())).ok()?;
    Some(pieces.into_iter().map(|piece| piece.piece).collect())
}

/// Parses the arguments of `test`.
pub(super) fn parse_test(words: &[String]) -> Option<TestExpr> {
    guarded(|| brush_parser::test_command::parse(words)).ok()
}

/// Runs one of brush's parsers. They panic on some input, such as `99999999999>file`, and that must not stop a launch.
fn guarded<T, E: Display>(parse: impl FnOnce() -> Result<T, E> + UnwindSafe) -> Result<T, String> {
    static SILENCED: Once = Once::new();
    SILENCED.call_once(silence_panics_of_brush);
    panic::catch_unwind(parse)
        .map_err(|_| "the parser gave up".to_owned())?
        .map_err(|error| error.to_string())
}

/// Keeps the panics that [`guarded`] catches off the standard error. Any other panic is reported as before.
fn silence_panics_of_brush() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|location| location.file().contains("brush-parser")) {
            report(panic);
        }
    }));
}

/// Returns the most round and curly brackets that are open at once.
fn open_brackets(code: &str) -> usize {
    greatest_depth(
        code.bytes().map(|byte| isize::from(b"({".contains(&byte)) - isize::from(b")}".contains(&byte))),
    )
}

fn change_of_depth(token: &Token) -> isize {
    match token.to_str() {
        "if" | "do" | "case" | "{" | "(" => 1,
        "fi" | "done" | "esac" | "}" | ")" => -1,
        _ => 0,
    }
}

fn greatest_depth(changes: impl Iterator<Item = isize>) -> usize {
    let step = |depth: &mut usize, change| {
        *depth = depth.saturating_add_signed(change);
        Some(*depth)
    };
    changes.scan(0, step).max().unwrap_or(0)
}
