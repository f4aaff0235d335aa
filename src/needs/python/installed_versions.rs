//! The versions of an environment's packages and of its Python, for comparing it with a lock file.

use std::path::Path;
use std::sync::Arc;

use ruff_python_ast::Expr;

use super::installation::Installation;
use super::parse::{parse_expression, truth_of_operation};
use super::search_path::SearchOptions;
use crate::model::Version;
use crate::needs::Setting;
use crate::system::System;

pub(crate) struct InstalledVersions(Installation);

impl InstalledVersions {
    /// Reads the environment in the folder `prefix`, unless it is broken.
    pub fn of(system: &Arc<dyn System>, prefix: &Path) -> Option<Self> {
        let installation =
            Installation::open(Some(prefix), &SearchOptions::default(), &Setting::on(system)).ok()?;
        system.exists(&installation.interpreter.path).then_some(Self(installation))
    }

    /// Returns the version of the package with this normalized name.
    pub fn version_of(&self, name: &str) -> Option<&str> {
        Some(&self.0.distribution(name)?.version)
    }

    /// Tells whether a marker such as `sys_platform == 'linux' and python_full_version < '3.12'` holds here, if that
    /// can be told. A marker is written as a Python expression.
    pub fn meets_marker(&self, marker: &str) -> Option<bool> {
        self.truth_of(&parse_expression(marker)?)
    }

    fn truth_of(&self, marker: &Expr) -> Option<bool> {
        if let Expr::BoolOp(operation) = marker {
            return truth_of_operation(operation, |value| self.truth_of(value));
        }
        let comparison = marker.as_compare_expr()?;
        let ([operator], [Expr::StringLiteral(wanted)]) = (&*comparison.ops, &*comparison.comparators) else {
            return None;
        };
        let (wanted, system) = (wanted.value.to_str(), &self.0.system);
        let order = match (comparison.left.as_name_expr()?.id.as_str(), system.os()) {
            ("python_version" | "python_full_version", _) => {
                let version =
                    Version::parse(wanted.trim_end_matches(".*")).filter(|version| version.part(2) == 0)?;
                self.0.interpreter.version.cmp(&version.major_minor())
            }
            ("platform_machine", "linux") => system.processor().architecture.cmp(wanted),
            ("sys_platform", "linux") => "linux".cmp(wanted),
            ("platform_system", "linux") => "Linux".cmp(wanted),
            ("os_name", "linux") => "posix".cmp(wanted),
            _ => return None,
        };
        match operator.as_str() {
            "==" => Some(order.is_eq()),
            "!=" => Some(order.is_ne()),
            "<" => Some(order.is_lt()),
            ">=" => Some(order.is_ge()),
            _ => None,
        }
    }
}
