//! Expands the words of a script: quotations, variables, the output of commands, and patterns of files.

use std::path::Path;

use brush_parser::word::{Parameter, ParameterExpr, ParameterTestType, SpecialParameter, WordPiece};

use super::conditions::matches_pattern;
use super::parse::parse_word;
use super::state::{MAX_VALUE_BYTES, State};
use crate::needs::command::context::{UNKNOWN, is_known};

/// The most words that one word may become.
const MAX_FIELDS: usize = 4096;

/// The longest value from which a pattern is removed, since each of its lengths is tried.
const MAX_TRIMMED_BYTES: usize = 4096;

/// What expanding needs of the shell.
pub(super) trait Expander {
    fn state(&mut self) -> &mut State;

    /// Returns what `$(code)` stands for.
    fn output_of(&mut self, code: &str) -> String;

    /// Expands a word into the arguments that it becomes.
    fn fields(&mut self, word: &str) -> Vec<String> {
        let mut fields = Fields::default();
        add_word(self, &mut fields, word, false);
        fields.end_field();
        if fields.done.len() > MAX_FIELDS || fields.has_braces {
            return vec![UNKNOWN.to_owned()];
        }
        let expand = |field: String| {
            if fields.has_wildcard { matching_files(self.state(), field) } else { vec![field] }
        };
        fields.done.into_iter().flat_map(expand).collect()
    }

    /// Expands a word that stays one word, as the value of an assignment does.
    fn text(&mut self, word: &str) -> String {
        let mut fields = Fields { keeps_spaces: true, ..Fields::default() };
        add_word(self, &mut fields, word, false);
        fields.end_field();
        fields.done.join(" ")
    }
}

/// The arguments that a word has become so far.
#[derive(Default)]
struct Fields {
    done: Vec<String>,
    current: Option<String>,
    /// Whether spaces in an unquoted variable leave the word whole.
    keeps_spaces: bool,
    has_wildcard: bool,
    /// Whether the word has a list such as `{a,b}` or `{1..9}`, which is not expanded.
    has_braces: bool,
}

impl Fields {
    fn push(&mut self, text: &str) {
        let current = self.current.get_or_insert_default();
        current.push_str(if current.len() + text.len() > MAX_VALUE_BYTES { UNKNOWN } else { text });
    }

    fn end_field(&mut self) {
        self.done.extend(self.current.take().filter(|_| self.done.len() <= MAX_FIELDS));
    }

    /// Adds the elements of an expansion. Outside quotes, each is split at its spaces.
    fn push_elements(&mut self, elements: &[String], is_quoted: bool) {
        for (position, element) in elements.iter().enumerate() {
            if position > 0 {
                self.end_field();
            }
            if is_quoted || self.keeps_spaces {
                self.push(element);
                continue;
            }
            for (position, part) in element.split([' ', '\t', '\n']).enumerate() {
                if position > 0 {
                    self.end_field();
                }
                if !part.is_empty() {
                    self.push(part);
                }
            }
        }
    }
}

fn add_word(shell: &mut (impl Expander + ?Sized), fields: &mut Fields, word: &str, is_quoted: bool) {
    match parse_word(word) {
        Some(pieces) => pieces.iter().for_each(|piece| add_piece(shell, fields, piece, is_quoted)),
        None => fields.push(UNKNOWN),
    }
}

fn add_piece(shell: &mut (impl Expander + ?Sized), fields: &mut Fields, piece: &WordPiece, is_quoted: bool) {
    match piece {
        WordPiece::Text(text) if !is_quoted => {
            fields.has_wildcard |= text.contains(['*', '?']);
            fields.has_braces |= text.contains('{') && (text.contains(',') || text.contains(".."));
            // In an assignment, a tilde after a colon stands for the home folder too.
            match shell.state().get("HOME").filter(|_| fields.keeps_spaces) {
                Some(home) => fields.push(&text.replace(":~/", &format!(":{home}/"))),
                None => fields.push(text),
            }
        }
        WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => fields.push(text),
        WordPiece::AnsiCQuotedText(text) => fields.push(if text.contains('\\') { UNKNOWN } else { text }),
        WordPiece::EscapeSequence(text) => fields.push(text.strip_prefix('\\').unwrap_or(text)),
        WordPiece::DoubleQuotedSequence(pieces) | WordPiece::GettextDoubleQuotedSequence(pieces) => {
            if pieces.is_empty() {
                fields.push("");
            }
            pieces.iter().for_each(|piece| add_piece(shell, fields, &piece.piece, true));
        }
        WordPiece::TildePrefix(user) => {
            fields.push(shell.state().get("HOME").filter(|_| user.is_empty()).as_deref().unwrap_or(UNKNOWN));
        }
        WordPiece::ParameterExpansion(expression) => add_parameter(shell, fields, expression, is_quoted),
        WordPiece::CommandSubstitution(code) | WordPiece::BackquotedCommandSubstitution(code) => {
            fields.push_elements(&[shell.output_of(code)], is_quoted);
        }
        WordPiece::ArithmeticExpression(_) => fields.push(UNKNOWN),
    }
}

fn add_parameter(
    shell: &mut (impl Expander + ?Sized),
    fields: &mut Fields,
    expression: &ParameterExpr,
    is_quoted: bool,
) {
    use ParameterExpr as Form;
    note_missing_variable(shell.state(), expression);
    let unknown = || vec![UNKNOWN.to_owned()];
    let elements = match expression {
        Form::Parameter { parameter, indirect: false }
        | Form::IndicateErrorIfNullOrUnset { parameter, indirect: false, .. } => {
            value_of(shell.state(), parameter)
        }
        Form::UseDefaultValues { parameter, indirect: false, test_type, default_value }
        | Form::AssignDefaultValues { parameter, indirect: false, test_type, default_value } => {
            let default = default_value.as_deref().unwrap_or_default();
            match (has_value(shell.state(), parameter, test_type), expression, parameter) {
                (Some(false), Form::AssignDefaultValues { .. }, Parameter::Named(name)) => {
                    let value = shell.text(default);
                    shell.state().set(name, value.clone());
                    vec![value]
                }
                (Some(false), ..) if is_quoted => vec![shell.text(default)],
                (Some(false), ..) => return add_fields_of(shell, fields, default),
                _ => value_of(shell.state(), parameter),
            }
        }
        Form::UseAlternativeValue { parameter, indirect: false, test_type, alternative_value } => {
            let alternative = alternative_value.as_deref().unwrap_or_default();
            match has_value(shell.state(), parameter, test_type) {
                Some(true) if is_quoted => vec![shell.text(alternative)],
                Some(true) => return add_fields_of(shell, fields, alternative),
                Some(false) => vec![String::new()],
                None => unknown(),
            }
        }
        Form::RemoveSmallestPrefixPattern { parameter, indirect: false, pattern }
        | Form::RemoveLargestPrefixPattern { parameter, indirect: false, pattern }
        | Form::RemoveSmallestSuffixPattern { parameter, indirect: false, pattern }
        | Form::RemoveLargestSuffixPattern { parameter, indirect: false, pattern } => {
            let value = value_of(shell.state(), parameter).join(" ");
            let pattern = shell.text(pattern.as_deref().unwrap_or_default());
            remove_pattern(&value, &pattern, expression).map_or_else(unknown, |rest| vec![rest.to_owned()])
        }
        _ => unknown(),
    };
    fields.push_elements(&elements, is_quoted);
}

/// Records the variable of a `${A:?}`, or of a `$A` under `set -u`, if it has no value.
fn note_missing_variable(state: &mut State, expression: &ParameterExpr) {
    let (parameter, test, is_demanded) = match expression {
        ParameterExpr::IndicateErrorIfNullOrUnset { parameter, test_type, .. } => {
            (parameter, test_type, true)
        }
        ParameterExpr::Parameter { parameter, .. } if state.refuses_unset => {
            (parameter, &ParameterTestType::Unset, false)
        }
        _ => return,
    };
    let name = match parameter {
        Parameter::Positional(position) => position.to_string(),
        // Shells and their tools set many variables that are not modelled, but none of these lists of folders.
        Parameter::Named(name) if is_demanded || name.ends_with("PATH") => name.clone(),
        _ => return,
    };
    if has_value(state, parameter, test) == Some(false) {
        state.missing_variable.get_or_insert(name);
    }
}

/// Adds the word within an unquoted `${A:-word}` or `${A:+word}`, whose own quotes and spaces count.
fn add_fields_of(shell: &mut (impl Expander + ?Sized), fields: &mut Fields, word: &str) {
    if fields.keeps_spaces || word.contains(['"', '\'']) {
        add_word(shell, fields, word, false);
    } else {
        fields.push_elements(&[shell.text(word)], false);
    }
}

/// Returns the elements that a parameter stands for. Only a whole array can have none: an unset variable is empty.
fn value_of(state: &State, parameter: &Parameter) -> Vec<String> {
    let elements = elements_of(state, parameter);
    match parameter {
        Parameter::Special(SpecialParameter::AllPositionalParameters { concatenate: false })
        | Parameter::NamedWithAllIndices { concatenate: false, .. } => elements,
        _ => vec![elements.join(" ")],
    }
}

fn elements_of(state: &State, parameter: &Parameter) -> Vec<String> {
    let arguments = &state.arguments[1..];
    let value = match parameter {
        Parameter::Named(name) => state.get(name),
        Parameter::NamedWithAllIndices { name, .. } => return state.elements(name),
        Parameter::NamedWithIndex { name, index } => match index.parse::<usize>() {
            Ok(index) => state.elements(name).into_iter().nth(index),
            Err(_) => Some(UNKNOWN.to_owned()),
        },
        Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => return arguments.to_vec(),
        Parameter::Special(SpecialParameter::ShellName) | Parameter::Positional(0) => {
            state.arguments.first().cloned()
        }
        // These are the options of a shell that runs a script.
        Parameter::Special(SpecialParameter::CurrentOptionFlags) => Some("hB".to_owned()),
        // An unknown word may have been any number of arguments.
        _ if arguments.iter().any(|argument| argument == UNKNOWN) => Some(UNKNOWN.to_owned()),
        Parameter::Positional(position) => state.arguments.get(*position as usize).cloned(),
        Parameter::Special(SpecialParameter::PositionalParameterCount) => Some(arguments.len().to_string()),
        Parameter::Special(_) => Some(UNKNOWN.to_owned()),
    };
    value.into_iter().collect()
}

fn has_value(state: &State, parameter: &Parameter, test: &ParameterTestType) -> Option<bool> {
    let elements = elements_of(state, parameter);
    let is_null = matches!(test, ParameterTestType::UnsetOrNull) && elements.concat().is_empty();
    (elements != [UNKNOWN]).then_some(!elements.is_empty() && !is_null)
}

/// Works out `${value#pattern}`, or whichever of its three relatives `form` is.
fn remove_pattern<'a>(value: &'a str, pattern: &str, form: &ParameterExpr) -> Option<&'a str> {
    use ParameterExpr as Form;
    let is_prefix =
        matches!(form, Form::RemoveSmallestPrefixPattern { .. } | Form::RemoveLargestPrefixPattern { .. });
    let value = (value.len() <= MAX_TRIMMED_BYTES).then_some(value)?;
    let mut cuts: Vec<usize> = (0..=value.len()).filter(|cut| value.is_char_boundary(*cut)).collect();
    if matches!(form, Form::RemoveLargestPrefixPattern { .. } | Form::RemoveSmallestSuffixPattern { .. }) {
        cuts.reverse();
    }
    for (start, end) in cuts.into_iter().map(|cut| value.split_at(cut)) {
        let (removed, rest) = if is_prefix { (start, end) } else { (end, start) };
        if matches_pattern(removed, pattern)? {
            return Some(rest);
        }
    }
    Some(value)
}

/// Lists the files that a word with a wildcard in its last part stands for. Without any, it stands for itself.
fn matching_files(state: &State, word: String) -> Vec<String> {
    let (folder, pattern) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
    if word.starts_with('-') || word.contains('=') {
        return vec![word];
    }
    if !is_known(&word) || folder.contains('*') || word.contains(['?', '[']) || state.may_have_new_files {
        return vec![UNKNOWN.to_owned()];
    }
    let names = state.context.system.names_in(&state.context.folder.join(Path::new(folder)));
    let matches = |name: &&String| !name.starts_with('.') && matches_pattern(name, pattern) == Some(true);
    let files: Vec<String> =
        names.iter().filter(matches).take(MAX_FIELDS).map(|name| format!("{folder}{name}")).collect();
    if files.is_empty() { vec![word] } else { files }
}
