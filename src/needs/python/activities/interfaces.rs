//! Judges the variables that tell NCCL and Gloo which network interface to use. Both need one even on one machine.

use std::path::Path;

use super::task::Task;
use crate::model::{Fix, Problem, cause};
use crate::needs::Needs;
use crate::needs::python::installation::Installation;
use crate::text::clipped;

const NCCL_VARIABLE: &str = "NCCL_SOCKET_IFNAME";
const GLOO_VARIABLE: &str = "GLOO_SOCKET_IFNAME";

/// The most characters of a value, or of the list of interfaces, that a message quotes.
const LONGEST_QUOTE: usize = 120;

/// Reads whether `NCCL_SOCKET_IFNAME` selects an interface that NCCL can use.
pub(super) fn read_for_nccl(installation: &Installation, reason: &str) -> Needs {
    let task = Task { installation, reason, rule_prefix: "python.nccl" };
    let mut needs = task.needs_with_rules(&["interface"]);
    // With `NCCL_COMM_ID`, NCCL sets up over the interface that leads to that address.
    if let Some(value) =
        value_of(&task, NCCL_VARIABLE).filter(|_| installation.variable("NCCL_COMM_ID").is_none())
    {
        needs.problems.extend(check_selection(&task, NCCL_VARIABLE, value, |name| nccl_selects(value, name)));
    }
    needs
}

/// Reads whether each name in `GLOO_SOCKET_IFNAME` is that of an interface. Gloo takes whole names, between commas.
pub(super) fn read_for_gloo(installation: &Installation, reason: &str) -> Needs {
    let task = Task { installation, reason, rule_prefix: "python.gloo" };
    let mut needs = task.needs_with_rules(&["interface"]);
    // A name such as `eth0:1` is a label for one address of `eth0`.
    let names = value_of(&task, GLOO_VARIABLE).into_iter().flat_map(|value| value.split_terminator(','));
    let check = |wanted: &str| {
        check_selection(&task, GLOO_VARIABLE, wanted, |name| wanted.split(':').next() == Some(name))
    };
    needs.problems.extend(names.filter_map(check).max_by_key(|problem| problem.impact));
    needs
}

/// Returns a variable's value. Both libraries ignore a value of one character.
fn value_of<'a>(task: &'a Task<'_>, variable: &str) -> Option<&'a str> {
    task.installation.variable(variable).filter(|value| value.len() > 1)
}

/// Tells whether a value of `NCCL_SOCKET_IFNAME` selects the interface `name`, as `ncclFindInterfaces` decides it.
///
/// The value lists the starts of names, between commas. After a leading `=` they are whole names, and a `^` before
/// that selects all other interfaces. Whatever follows a colon is no part of a name.
fn nccl_selects(value: &str, name: &str) -> bool {
    let (is_inverted, rest) = value.strip_prefix('^').map_or((false, value), |rest| (true, rest));
    let (is_exact, list) = rest.strip_prefix('=').map_or((false, rest), |list| (true, list));
    let entries = list.split(',').filter_map(|entry| entry.split(':').next());
    let mut entries = entries.filter(|entry| !entry.is_empty()).peekable();
    let is_listed = entries.peek().is_none()
        || entries.any(|entry| if is_exact { name == entry } else { name.starts_with(entry) });
    is_listed != is_inverted
}

/// Returns the problem of a `value` that selects no interface, or only ones that seem to be out of use.
fn check_selection(
    task: &Task<'_>,
    variable: &'static str,
    value: &str,
    selects: impl Fn(&str) -> bool,
) -> Option<Problem> {
    let names = interface_names(&task.read_source(Path::new("/proc/net/dev")));
    let selected: Vec<&String> = names.iter().filter(|name| selects(name)).collect();
    if names.is_empty() || selected.iter().any(|name| seems_in_use(task, name)) {
        return None;
    }
    let value = clipped(value, LONGEST_QUOTE);
    let fix = Fix::unset_variable(variable).then("Or set it to an interface that `ip address` shows.");
    let problem = |lack: String| task.failure("interface", cause::SETTING_INVALID, &lack, fix.clone());
    Some(match selected.first() {
        Some(name) => problem(format!(
            "`{value}` in {variable} selects {name}, which seems to be down or to have no address"
        ))
        .at_most_warning(),
        None => {
            let all = names.join(", ");
            let all = clipped(&all, LONGEST_QUOTE);
            problem(format!(
                "`{value}` in {variable} selects none of this machine's network interfaces ({all})"
            ))
        }
    })
}

/// Lists the interfaces in `/proc/net/dev`, whose lines read `  eth0: 8401129748  304853 ...`. Unlike `/sys/class/net`,
/// that file always shows the reader's own network namespace.
fn interface_names(table: &str) -> Vec<String> {
    table.lines().filter_map(|line| Some(line.split_once(':')?.0.trim().to_owned())).collect()
}

/// Tells whether an interface is up and has an address. The files do not list IPv4 addresses, so a route stands for one.
fn seems_in_use(task: &Task<'_>, name: &str) -> bool {
    let is_down =
        task.read_source(&Path::new("/sys/class/net").join(name).join("operstate")).trim() == "down";
    let [routes, ipv6_addresses] =
        ["/proc/net/route", "/proc/net/if_inet6"].map(|file| task.read_source(file.as_ref()));
    let shows_no_routes = routes.lines().count() <= 1;
    let is_mentioned =
        routes.split_whitespace().chain(ipv6_addresses.split_whitespace()).any(|word| word == name);
    name == "lo" || (!is_down && (is_mentioned || shows_no_routes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nccl_takes_starts_of_names_whole_names_and_exclusions() {
        for (value, expected) in [
            ("eth", "eth0 eth10"),
            ("eth1,ib", "eth10 ib0"),
            ("=eth1", ""),
            ("=eth0,ib0", "eth0 ib0"),
            ("^lo,eth", "ib0"),
            ("^=eth,lo", "eth0 eth10 ib0"),
            ("=^lo", ""),
            ("ib0:1", "ib0"),
            ("nope, eth0", ""),
            (",,", "lo eth0 eth10 ib0"),
        ] {
            let selected: Vec<_> =
                ["lo", "eth0", "eth10", "ib0"].into_iter().filter(|name| nccl_selects(value, name)).collect();
            assert_eq!(selected.join(" "), expected, "{value}");
        }
    }
}
