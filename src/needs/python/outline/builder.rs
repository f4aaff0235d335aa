//! Walks a syntax tree, and writes down its outline.

use std::collections::HashMap;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Decorator, ExceptHandler, Expr, Stmt, StmtClassDef, StmtFunctionDef};

use super::scope::Scope;
use super::steps::{Action, Call, Certainty, Outline, Place, Step, Value};
use crate::needs::python::parse::parse_module;

/// The exceptions with which an import or a GPU library fails.
const FAILURES: [&str; 4] = ["ImportError", "ModuleNotFoundError", "OSError", "RuntimeError"];

/// How much of a module is outlined.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    /// Only the imports that happen as the module itself is imported.
    Imports,
    /// Its functions and calls too.
    Everything,
}

pub(crate) fn outline(source: &str, place: Place<'_>, detail: Detail) -> Outline {
    let tree = parse_module(source);
    let mut builder = Builder {
        scope: Scope {
            source,
            place,
            full_names: HashMap::new(),
            values: HashMap::new(),
            attribute_values: HashMap::new(),
        },
        detail,
        outline: Outline { bad_line: tree.bad_line, ..Outline::default() },
        steps: Vec::new(),
        certainty: Certainty::Certain,
        may_have_returned: false,
        survived: Vec::new(),
        class: None,
        functions: Vec::new(),
    };
    builder.visit_body(&tree.statements);
    builder.outline.body = std::mem::take(&mut builder.steps);
    // Functions come last, since they run when the names that the module binds after them exist too.
    while let Some((class, function)) = builder.functions.pop() {
        builder.outline_function(class, function);
    }
    builder.outline
}

struct Builder<'a> {
    scope: Scope<'a>,
    detail: Detail,
    outline: Outline,
    /// The steps so far of the module's body, or of the function that is being walked.
    steps: Vec<Step>,
    /// The certainty of the block that is being walked.
    certainty: Certainty,
    /// Whether the function has passed a `return` or a successful exit, after which nothing is certain.
    may_have_returned: bool,
    /// The exceptions after which the `try` statements around the block always go on.
    survived: Vec<&'static str>,
    /// The class whose body is being walked.
    class: Option<&'a str>,
    /// The functions that are still to be walked, each with its class.
    functions: Vec<(Option<&'a str>, &'a StmtFunctionDef)>,
}

impl<'a> Visitor<'a> for Builder<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => import.names.iter().for_each(|alias| self.import(alias)),
            Stmt::ImportFrom(import) => self.import_from(import),
            Stmt::If(statement) => self.branches(statement),
            Stmt::Try(statement) => self.try_block(statement),
            Stmt::FunctionDef(function) => self.define_function(function),
            Stmt::ClassDef(class) => self.define_class(class),
            Stmt::Assign(assignment) => self.assign(&assignment.targets, &assignment.value),
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.assign(std::slice::from_ref(target), value);
            }
            Stmt::AugAssign(assignment) => {
                self.visit_expr(&assignment.value);
                self.change(&assignment.target, "__iadd__", &[&assignment.value]);
            }
            _ if statement.is_return_stmt() || self.scope.exits_with_success(statement) => {
                visitor::walk_stmt(self, statement);
                self.may_have_returned = true;
            }
            _ if self.scope.always_runs_body(statement) => visitor::walk_stmt(self, statement),
            _ => self.under(Certainty::Possible, |builder| visitor::walk_stmt(builder, statement)),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            _ if self.detail == Detail::Imports => {}
            Expr::Call(call) => self.call(call),
            Expr::Name(_) | Expr::Attribute(_) => self.mention(expression),
            Expr::If(choice) => {
                self.visit_expr(&choice.test);
                self.outline.adapts_to_gpu_count |= self.scope.adapts_to_gpu_count(&choice.test, &[]);
                match self.scope.truth_of(&choice.test) {
                    Some(is_true) => self.visit_expr(if is_true { &choice.body } else { &choice.orelse }),
                    None => self.under(Certainty::Possible, |builder| {
                        builder.visit_expr(&choice.body);
                        builder.visit_expr(&choice.orelse);
                    }),
                }
            }
            Expr::BoolOp(_) | Expr::Lambda(_) => {
                self.under(Certainty::Possible, |builder| visitor::walk_expr(builder, expression));
            }
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn visit_annotation(&mut self, _annotation: &'a Expr) {}
}

// Imports, calls and assignments.
impl<'a> Builder<'a> {
    fn add(&mut self, action: Action) {
        let certainty = if self.may_have_returned { Certainty::Possible } else { self.certainty };
        let exception = if matches!(action, Action::Import { .. }) { "ImportError" } else { "OSError" };
        self.steps.push(Step {
            action,
            certainty,
            is_if_installed: false,
            is_guarded: self.survived.contains(&exception),
        });
    }

    fn import(&mut self, alias: &ast::Alias) {
        if let Some(name) = &alias.asname {
            self.bind_import(name, alias.name.to_string());
        }
        self.add(Action::Import { module: alias.name.to_string(), names: Vec::new() });
    }

    fn import_from(&mut self, import: &ast::StmtImportFrom) {
        let module = self.scope.module_of(import);
        if self.scope.leaves_package(import) {
            return self.add(Action::ImportAbovePackage);
        }
        for (name, full_name) in names_bound_by(import, &module) {
            self.bind_import(name, full_name);
        }
        let names = import.names.iter().map(|alias| alias.name.to_string()).collect();
        self.add(Action::Import { module, names });
    }

    /// Records the names that a block imports for type checkers alone.
    fn declare(&mut self, block: &[Stmt]) {
        for import in block.iter().filter_map(Stmt::as_import_from_stmt) {
            let module = self.scope.module_of(import);
            let names = names_bound_by(import, &module).map(|(name, full_name)| (name.to_owned(), full_name));
            self.outline.declared_names.extend(names);
        }
    }

    fn bind_import(&mut self, name: &str, full_name: String) {
        self.outline.imported_names.insert(name.to_owned(), full_name.clone());
        self.scope.full_names.insert(name.to_owned(), full_name);
    }

    fn call(&mut self, call: &'a ast::ExprCall) {
        self.visit_calls_within(&call.func);
        self.visit_arguments(&call.arguments);
        // A method of an unnamed value, such as a tensor's `to`, still has arguments that are worth knowing.
        let callee = self.scope.full_name(&call.func).unwrap_or_default();
        let positional = call.arguments.args.iter().map(|value| (None, self.scope.value_of(value)));
        let by_keyword = call.arguments.keywords.iter().map(|keyword| {
            (Some(keyword.arg.as_deref().unwrap_or("**").to_owned()), self.scope.value_of(&keyword.value))
        });
        let arguments = positional.chain(by_keyword).collect();
        let run_function = self.scope.function_run_by(&callee, call);
        self.add(Action::Call(Call { callee, arguments }));
        if let Some(callee) = run_function {
            self.add(Action::Call(Call { callee, arguments: Vec::new() }));
        }
    }

    fn mention(&mut self, expression: &'a Expr) {
        self.visit_calls_within(expression);
        if let Some(name) = self.scope.full_name(expression).filter(|name| name.contains('.')) {
            self.add(Action::Mention(name));
        }
    }

    /// Walks what a dotted name starts from, unless that is just a name.
    fn visit_calls_within(&mut self, mut expression: &'a Expr) {
        while let Expr::Attribute(attribute) = expression {
            expression = &attribute.value;
        }
        if !expression.is_name_expr() {
            self.visit_expr(expression);
        }
    }

    fn assign(&mut self, targets: &'a [Expr], value: &'a Expr) {
        self.visit_expr(value);
        for target in targets {
            match target {
                Expr::Name(name) => self.bind_variable(&name.id, value),
                Expr::Subscript(item) => self.change(&item.value, "__setitem__", &[&item.slice, value]),
                _ => {
                    self.change(target, "__set__", &[value]);
                    let attribute = self.scope.text_of(target).to_owned();
                    let value = self.assigned_value(&attribute, value);
                    self.scope.attribute_values.insert(attribute, value);
                }
            }
        }
    }

    fn bind_variable(&mut self, name: &str, expression: &Expr) {
        self.outline.is_lazy |= name == "__getattr__";
        self.outline.has_own_search_path |= name == "__path__";
        if self.detail == Detail::Imports {
            return;
        }
        self.scope.values.insert(name.to_owned(), self.assigned_value(name, expression));
        // `model = model.to(device)` leaves the same object, as far as its methods go.
        let own_name = self.scope.full_names.get(name);
        let is_new = |full_name: &String| own_name.is_none_or(|own| !full_name.starts_with(own));
        if let Some(full_name) = self.scope.full_name(expression).filter(is_new) {
            self.scope.full_names.insert(name.to_owned(), full_name);
        }
    }

    /// Returns what is known of a variable after an assignment. One that may not happen leaves no constant.
    fn assigned_value(&self, variable: &str, expression: &Expr) -> Value {
        match self.scope.value_of(expression) {
            Value::Known(_) if self.certainty == Certainty::Possible => Value::Computed(variable.to_owned()),
            value => value,
        }
    }

    /// Records a change to an object as a call of its `method`.
    fn change(&mut self, object: &Expr, method: &str, arguments: &[&Expr]) {
        let Some(name) = self.scope.full_name(object) else { return };
        self.outline.is_lazy |= name == "sys.modules";
        self.outline.has_own_search_path |= name == "__path__";
        if let Expr::Name(variable) = object {
            self.scope.values.remove(variable.id.as_str());
        }
        let arguments = arguments.iter().map(|value| (None, self.scope.value_of(value))).collect();
        self.add(Action::Call(Call { callee: format!("{name}.{method}"), arguments }));
    }
}

// Functions and classes.
impl<'a> Builder<'a> {
    fn define_function(&mut self, function: &'a StmtFunctionDef) {
        if self.class.is_none() {
            self.outline.is_lazy |= &function.name == "__getattr__";
            self.bind_definition(&function.name);
        }
        if self.detail == Detail::Imports {
            return;
        }
        // A decorator such as `triton.jit` does its work when the function is called. A function of the main module is
        // there to be called, while a module that is imported has many that this program does not use.
        if self.scope.place.is_main {
            self.apply(&function.decorator_list);
        }
        // Any other decorator may register the function, as the commands and routes of a framework are.
        let is_registered = |decorator: &Decorator| {
            self.scope.full_name(&decorator.expression).is_none_or(|name| name.contains("()."))
        };
        if function.decorator_list.iter().any(is_registered) {
            self.add(Action::Mention(format!(
                "{}.{}",
                self.scope.place.module,
                name_in_module(self.class, function)
            )));
        }
        self.functions.push((self.class, function));
    }

    fn define_class(&mut self, class: &'a StmtClassDef) {
        self.bind_definition(&class.name);
        let outer = self.class.replace(&class.name);
        self.visit_body(&class.body);
        self.class = outer;
        // Whoever uses the class may reach the methods that it inherits.
        let bases = class.bases().iter().filter_map(|base| self.scope.full_name(base));
        let mention = |base| Step {
            action: Action::Mention(base),
            certainty: Certainty::Possible,
            is_if_installed: false,
            is_guarded: false,
        };
        self.outline.functions.insert(format!("{}.__bases__", class.name), bases.map(mention).collect());
    }

    fn bind_definition(&mut self, name: &str) {
        self.scope.full_names.insert(name.to_owned(), format!("{}.{name}", self.scope.place.module));
    }

    fn apply(&mut self, decorators: &'a [Decorator]) {
        for decorator in decorators {
            match (&decorator.expression, self.scope.full_name(&decorator.expression)) {
                (Expr::Call(call), _) => self.call(call),
                (_, Some(callee)) => self.add(Action::Call(Call { callee, arguments: Vec::new() })),
                (_, None) => {}
            }
        }
    }

    fn outline_function(&mut self, class: Option<&'a str>, function: &'a StmtFunctionDef) {
        (self.certainty, self.may_have_returned) = (Certainty::Certain, false);
        if let Some(class) = class {
            self.scope.full_names.insert("self".to_owned(), format!("{}.{class}()", self.scope.place.module));
        }
        // What other functions do to an object is not known.
        self.scope.attribute_values = HashMap::new();
        for parameter in &*function.parameters {
            self.scope.values.remove(parameter.name().as_str());
        }
        self.apply(&function.decorator_list);
        self.visit_body(&function.body);
        self.outline.functions.entry(name_in_module(class, function)).or_default().append(&mut self.steps);
    }
}

/// Lists the names that an import from `module` binds, each with the full name of what it stands for.
fn names_bound_by<'i>(
    import: &'i ast::StmtImportFrom,
    module: &'i str,
) -> impl Iterator<Item = (&'i str, String)> {
    let bound = move |alias: &'i ast::Alias| {
        (alias.asname.as_ref().unwrap_or(&alias.name).as_str(), format!("{module}.{}", alias.name))
    };
    import.names.iter().map(bound)
}

fn name_in_module(class: Option<&str>, function: &StmtFunctionDef) -> String {
    class.map_or(function.name.to_string(), |class| format!("{class}.{}", function.name))
}

// Conditions and guards.
impl<'a> Builder<'a> {
    /// Walks a block that is no more certain than `limit`.
    fn under(&mut self, limit: Certainty, walk: impl FnOnce(&mut Self)) {
        let outer = self.certainty;
        self.certainty = outer.min(limit);
        walk(self);
        self.certainty = outer;
    }

    fn branches(&mut self, statement: &'a ast::StmtIf) {
        let others = statement.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
        let mut certainty = Certainty::Certain;
        for (test, body) in [(Some(&*statement.test), &statement.body)].into_iter().chain(others) {
            let truth = test.map_or(Some(true), |test| self.scope.truth_of(test));
            self.outline.adapts_to_gpu_count |=
                test.is_some_and(|test| self.scope.adapts_to_gpu_count(test, body));
            self.under(certainty, |builder| test.into_iter().for_each(|test| builder.visit_expr(test)));
            match truth {
                Some(false) if test.is_some_and(|test| self.scope.is_type_checking(test)) => {
                    self.declare(body)
                }
                Some(false) => {}
                Some(true) => return self.under(certainty, |builder| builder.visit_body(body)),
                None => {
                    self.under(certainty, |builder| builder.import_if_installed(test, body));
                    certainty = Certainty::Possible;
                    self.under(certainty, |builder| builder.visit_body(body));
                }
            }
        }
    }

    /// Adds the imports in `body` of a package whose presence is all that `test` asks about. Where the package is there
    /// but broken, nothing catches their failure.
    fn import_if_installed(&mut self, test: Option<&Expr>, body: &'a [Stmt]) {
        let Some(question) = test.and_then(|test| self.scope.question_of_presence(test)) else { return };
        for statement in
            body.iter().filter(|statement| statement.is_import_stmt() || statement.is_import_from_stmt())
        {
            let count_before = self.steps.len();
            self.visit_stmt(statement);
            for step in self.steps.split_off(count_before) {
                if let Action::Import { module, .. } = &step.action
                    && question.contains(&module.split('.').next().unwrap_or_default().to_lowercase())
                {
                    self.steps.push(Step { is_if_installed: true, ..step });
                }
            }
        }
    }

    fn try_block(&mut self, statement: &'a ast::StmtTry) {
        let (mut certainty, count_outside) = (Certainty::Certain, self.survived.len());
        for exception in FAILURES {
            let Some(handler) = self.scope.handler_of(statement, exception) else { continue };
            match self.scope.ends_program(handler) {
                Some(Certainty::Certain) => continue,
                Some(Certainty::Possible) => {}
                None => self.survived.push(exception),
            }
            certainty = Certainty::Possible;
        }
        self.under(certainty, |builder| builder.visit_body(&statement.body));
        self.survived.truncate(count_outside);
        self.under(certainty, |builder| builder.visit_body(&statement.orelse));
        // A handler runs only after a failure, so a `return` in it leaves what follows as certain as it was.
        let may_have_returned = self.may_have_returned;
        for ExceptHandler::ExceptHandler(handler) in &statement.handlers {
            self.under(Certainty::Possible, |builder| builder.visit_body(&handler.body));
        }
        self.may_have_returned = may_have_returned;
        self.visit_body(&statement.finalbody);
    }
}
