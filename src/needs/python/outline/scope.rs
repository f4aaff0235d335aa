//! Keeps track of what the names in a module stand for, and works out the values of simple expressions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ruff_python_ast::{Expr, ExprCall, Identifier, Number, Operator, StmtImportFrom};
use ruff_text_size::Ranged;

use super::steps::{Place, Value};
use crate::text::clipped;

/// The longest name or value that is kept. Without a limit, a few lines that each double a path would fill the memory.
const MAX_TEXT_LEN: usize = 1024;

/// The functions that run the function which they are given, each with the keyword of that argument.
const RUNNERS: [(&str, &str); 8] = [
    ("absl.app.run", "main"),
    ("fire.Fire", "component"),
    ("multiprocessing.Process", "target"),
    ("multiprocessing.get_context().Process", "target"),
    ("torch.multiprocessing.Process", "target"),
    ("torch.multiprocessing.spawn", "fn"),
    ("typer.run", "function"),
    ("tyro.cli", "f"),
];

/// The names of one module. Those of its functions are mixed in, since a local name seldom hides an import.
pub(super) struct Scope<'a> {
    pub source: &'a str,
    pub place: Place<'a>,
    /// The full name of what each name stands for.
    pub full_names: HashMap<String, String>,
    /// The value that each variable was last given.
    pub values: HashMap<String, Value>,
    /// The value that each attribute, such as `args.gpu`, was last given in the function at hand, by its source.
    pub attribute_values: HashMap<String, Value>,
}

impl Scope<'_> {
    /// Returns the full name of what an expression stands for. A name that the module has not bound stays as it is.
    pub fn full_name(&self, expression: &Expr) -> Option<String> {
        let name = match expression {
            Expr::Name(name) => {
                self.full_names.get(name.id.as_str()).map_or(name.id.as_str(), |full| full).to_owned()
            }
            // Some scripts reach `sys` through the module that they have imported already.
            Expr::Attribute(attribute)
                if &attribute.attr == "sys" && self.is_named(&attribute.value, &["os"]) =>
            {
                "sys".to_owned()
            }
            Expr::Attribute(attribute) => format!("{}.{}", self.full_name(&attribute.value)?, attribute.attr),
            Expr::Call(call) => format!("{}()", self.full_name(&call.func)?),
            // A Triton kernel is launched as `kernel[grid](...)`.
            Expr::Subscript(subscript) => self.full_name(&subscript.value)?,
            _ => return None,
        };
        (name.len() <= MAX_TEXT_LEN).then_some(name)
    }

    /// Returns the full name of the module that an import takes its names from. Within the package `p.q`,
    /// `from ..f import g` takes `g` from `p.f`.
    pub fn module_of(&self, import: &StmtImportFrom) -> String {
        let mut parts: Vec<&str> = Vec::new();
        if import.level > 0 {
            parts.extend(self.packages_around());
            parts.truncate(parts.len().saturating_sub(import.level as usize - 1));
        }
        parts.extend(import.module.as_ref().map(Identifier::as_str));
        parts.join(".")
    }

    /// Tells whether a relative import has more dots than the module has packages around it.
    pub fn leaves_package(&self, import: &StmtImportFrom) -> bool {
        import.level as usize > self.packages_around().count() && !self.values.contains_key("__package__")
    }

    fn packages_around(&self) -> impl Iterator<Item = &str> {
        self.place.package.split('.').filter(|part| !part.is_empty())
    }

    /// Returns the full name of the function that a call such as `app.run(main)` is certain to run.
    pub fn function_run_by(&self, callee: &str, call: &ExprCall) -> Option<String> {
        let (_, keyword) = RUNNERS.iter().find(|(runner, _)| *runner == callee)?;
        self.full_name(call.arguments.find_argument_value(keyword, 0)?)
    }

    pub fn is_named(&self, expression: &Expr, names: &[&str]) -> bool {
        self.full_name(expression).is_some_and(|name| names.contains(&name.as_str()))
    }

    pub fn text_of(&self, expression: &Expr) -> &str {
        &self.source[expression.range()]
    }

    pub fn value_of(&self, expression: &Expr) -> Value {
        let of_variable = match expression {
            Expr::Name(name) => self.values.get(name.id.as_str()),
            Expr::Attribute(_) => self.attribute_values.get(self.text_of(expression)),
            _ => None,
        };
        of_variable
            .cloned()
            .or_else(|| self.constant(expression).map(Value::Known))
            .unwrap_or_else(|| Value::Computed(clipped(self.text_of(expression), MAX_TEXT_LEN).into_owned()))
    }

    /// Works out a literal, or a path that is built from literals and `__file__`.
    pub fn constant(&self, expression: &Expr) -> Option<String> {
        let text = match expression {
            Expr::StringLiteral(literal) => clipped(literal.value.to_str(), MAX_TEXT_LEN / 2).into_owned(),
            Expr::NumberLiteral(_) | Expr::BooleanLiteral(_) | Expr::NoneLiteral(_) => {
                self.text_of(expression).to_owned()
            }
            Expr::Name(name) if name.id == "__file__" => self.place.file.to_str()?.to_owned(),
            Expr::Name(name) if name.id == "__name__" => {
                if self.place.is_main { "__main__" } else { self.place.module }.to_owned()
            }
            Expr::Name(name) => self.values.get(name.id.as_str())?.known()?.to_owned(),
            Expr::BinOp(operation) if operation.op == Operator::Div => {
                let folder = self.constant(&operation.left).filter(|left| left.parse::<f64>().is_err())?;
                Path::new(&folder).join(self.constant(&operation.right)?).to_str()?.to_owned()
            }
            Expr::Attribute(attribute) if &attribute.attr == "parent" => {
                self.ancestor(&attribute.value, 1)?
            }
            Expr::Subscript(subscript) => {
                let parents =
                    subscript.value.as_attribute_expr().filter(|attribute| &attribute.attr == "parents")?;
                let Number::Int(index) = &subscript.slice.as_number_literal_expr()?.value else {
                    return None;
                };
                self.ancestor(&parents.value, usize::from(index.as_u8()?) + 1)?
            }
            Expr::Call(call) => self.result_of(call)?,
            // This is how `"cuda:1" if torch.cuda.is_available() else "cpu"` comes to name a GPU.
            Expr::If(choice) if self.is_named(&choice.test, &["torch.cuda.is_available()"]) => {
                self.constant(&choice.body)?
            }
            _ => return None,
        };
        (text.len() <= MAX_TEXT_LEN).then_some(text)
    }

    /// Works out a call of one of the functions with which scripts build paths.
    fn result_of(&self, call: &ExprCall) -> Option<String> {
        if let Some(method) = call.func.as_attribute_expr()
            && ["resolve", "absolute", "as_posix"].contains(&method.attr.as_str())
        {
            return self.constant(&method.value);
        }
        let arguments = &call.arguments.args;
        match self.full_name(&call.func)?.as_str() {
            "os.path.dirname" => self.ancestor(arguments.first()?, 1),
            "os.getcwd" | "pathlib.Path.cwd" => Some(".".to_owned()),
            "str" | "os.fspath" | "os.path.abspath" | "os.path.realpath" | "os.path.normpath"
            | "os.path.join" | "pathlib.Path" => {
                let path: PathBuf =
                    arguments.iter().map(|part| self.constant(part)).collect::<Option<_>>()?;
                path.into_os_string().into_string().ok()
            }
            _ => None,
        }
    }

    fn ancestor(&self, path: &Expr, levels: usize) -> Option<String> {
        Some(Path::new(&self.constant(path)?).ancestors().nth(levels)?.to_str()?.to_owned())
    }
}
