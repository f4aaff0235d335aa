//! Decides which parts of a module always run, which may, and which never do.

use ruff_python_ast::{self as ast, CmpOp, ExceptHandler, Expr, Stmt, UnaryOp};

use super::scope::Scope;
use super::steps::Certainty;
use crate::needs::python::parse::truth_of_operation;

/// The functions that end the program.
const EXITS: [&str; 4] = ["sys.exit", "exit", "quit", "os._exit"];

impl Scope<'_> {
    /// Decides the conditions that are the same in every run. A GPU is available, since otherwise the verdict fails.
    pub fn truth_of(&self, test: &Expr) -> Option<bool> {
        match test {
            Expr::BooleanLiteral(literal) => Some(literal.value),
            Expr::UnaryOp(operation) if operation.op == UnaryOp::Not => {
                Some(!self.truth_of(&operation.operand)?)
            }
            Expr::BoolOp(operation) => truth_of_operation(operation, |value| self.truth_of(value)),
            Expr::Compare(comparison) if self.is_named(&comparison.left, &["__name__"]) => {
                let ([operator @ (CmpOp::Eq | CmpOp::NotEq)], [right]) =
                    (&*comparison.ops, &*comparison.comparators)
                else {
                    return None;
                };
                let is_equal = self.constant(&comparison.left)? == self.constant(right)?;
                Some(is_equal == (*operator == CmpOp::Eq))
            }
            _ if self.is_type_checking(test) => Some(false),
            _ if self.is_named(test, &["torch.cuda.is_available()"]) => Some(true),
            _ => self.truth_among_ranks(test),
        }
    }

    pub fn is_type_checking(&self, test: &Expr) -> bool {
        self.full_name(test).is_some_and(|name| name.ends_with("TYPE_CHECKING"))
    }

    /// Returns the source of a test in lower case, if all that it asks is whether a package is installed. Such tests are
    /// `is_torch_available()`, `_TORCH_AVAILABLE` and `find_spec("torch")`.
    pub fn question_of_presence(&self, test: &Expr) -> Option<String> {
        let question = match test {
            Expr::Compare(comparison) if *comparison.ops == [CmpOp::IsNot] => &comparison.left,
            _ => test,
        };
        let name = self.full_name(question)?.to_lowercase();
        let asks_for_presence =
            ["available", "available()", "find_spec()"].iter().any(|end| name.ends_with(end));
        asks_for_presence.then(|| self.text_of(question).to_lowercase())
    }

    /// Returns the body of the handler that gets an `exception`, if one does.
    pub fn handler_of<'a>(&self, statement: &'a ast::StmtTry, exception: &str) -> Option<&'a [Stmt]> {
        let catches = |class: &Expr| self.is_named(class, &[exception, "Exception", "BaseException"]);
        let mut handlers = statement.handlers.iter().map(|ExceptHandler::ExceptHandler(handler)| handler);
        let handler = handlers.find(|handler| match handler.type_.as_deref() {
            None => true,
            Some(Expr::Tuple(classes)) => classes.iter().any(catches),
            Some(class) => catches(class),
        });
        Some(&handler?.body)
    }

    /// Tells how certain it is that some statements raise an exception or exit, if they may.
    pub fn ends_program(&self, statements: &[Stmt]) -> Option<Certainty> {
        let of_statement = |statement: &Stmt| match statement {
            Stmt::Raise(_) => Some(Certainty::Certain),
            Stmt::Expr(line) => {
                self.is_named(&line.value.as_call_expr()?.func, &EXITS).then_some(Certainty::Certain)
            }
            Stmt::If(choice) => {
                let mut bodies =
                    choice.elif_else_clauses.iter().map(|clause| &clause.body).chain([&choice.body]);
                bodies.any(|body| self.ends_program(body).is_some()).then_some(Certainty::Possible)
            }
            _ => None,
        };
        statements.iter().filter_map(of_statement).max()
    }

    /// Tells whether a statement ends the program as one that has done its work, as `sys.exit(0)` does.
    pub fn exits_with_success(&self, statement: &Stmt) -> bool {
        let exit = match statement {
            Stmt::Expr(line) => line.value.as_call_expr().filter(|call| self.is_named(&call.func, &EXITS)),
            Stmt::Raise(ast::StmtRaise { exc: Some(raised), .. }) => match &**raised {
                Expr::Call(call) => Some(call).filter(|call| self.is_named(&call.func, &["SystemExit"])),
                class => return self.is_named(class, &["SystemExit"]),
            },
            _ => None,
        };
        let is_zero = |status: &Expr| matches!(self.constant(status).as_deref(), Some("0" | "None"));
        exit.is_some_and(|call| call.arguments.args.first().is_none_or(is_zero))
    }

    /// Tells whether a test compares the number of GPUs, for a `body` that does anything but fail.
    pub fn adapts_to_gpu_count(&self, test: &Expr, body: &[Stmt]) -> bool {
        let is_count = |part: &Expr| self.is_named(part, &["torch.cuda.device_count()"]);
        let fails =
            || self.ends_program(body).is_some() && !body.iter().any(|line| self.exits_with_success(line));
        match test {
            Expr::Compare(comparison) => {
                (is_count(&comparison.left) || comparison.comparators.iter().any(is_count)) && !fails()
            }
            Expr::BoolOp(operation) => {
                operation.values.iter().any(|part| self.adapts_to_gpu_count(part, body))
            }
            _ => false,
        }
    }

    /// Tells whether a statement runs all that is inside it, and lets no failure there pass.
    pub fn always_runs_body(&self, statement: &Stmt) -> bool {
        match statement {
            Stmt::For(ast::StmtFor { iter, .. }) => {
                matches!(**iter, Expr::List(_) | Expr::Tuple(_)) || self.is_named(iter, &["range()"])
            }
            Stmt::While(ast::StmtWhile { test, .. }) => self.truth_of(test) == Some(true),
            Stmt::With(ast::StmtWith { items, .. }) => {
                !items.iter().any(|item| self.is_named(&item.context_expr, &["contextlib.suppress()"]))
            }
            _ => !statement.is_match_stmt(),
        }
    }
}
