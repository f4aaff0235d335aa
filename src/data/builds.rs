//! The rows of `data/builds.tsv`, which describes the published builds of Python's GPU packages.
//!
//! The table has thousands of cells, and most runs want few of them or none. So it is embedded as text, and a package's
//! rows are split when they are asked for. The comments at the top of the file explain the columns.

const TABLE: &str = super::text!("builds.tsv");

/// One build of a package for one platform. A cell that holds a list has a space between its items.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BuildRow {
    pub distribution: &'static str,
    pub version: &'static str,
    pub index: &'static str,
    pub platform: &'static str,
    pub pythons: &'static str,
    pub api: &'static str,
    pub toolkit: &'static str,
    pub targets: &'static str,
    pub full_targets: &'static str,
    pub torch_cuda: &'static str,
    pub install: &'static str,
    pub requires: &'static str,
    pub libraries: &'static str,
    pub refused_extras: &'static str,
}

/// Lists the rows of a package, with the newest release first.
pub(crate) fn rows_of(package: &str) -> impl Iterator<Item = BuildRow> {
    let rests = TABLE.lines().filter_map(move |line| line.strip_prefix(package)?.strip_prefix('\t'));
    rests.map(|rest| {
        let mut cells = rest.split('\t').map(|cell| if cell == "-" { "" } else { cell });
        let mut next = || cells.next().expect("a row of data/builds.tsv has all its cells");
        BuildRow {
            distribution: next(),
            version: next(),
            index: next(),
            platform: next(),
            pythons: next(),
            api: next(),
            toolkit: next(),
            targets: next(),
            full_targets: next(),
            torch_cuda: next(),
            install: next(),
            requires: next(),
            libraries: next(),
            refused_extras: next(),
        }
    })
}

/// Lists the targets that a release such as `(2, 10)` has in any patch and on any platform, among the builds for an
/// `api` whose toolkit `is_meant`. So a GPU that is listed may still lack code, but one that is not listed has none.
pub(crate) fn targets_of_release(
    package: &str,
    (major, minor): (u64, u64),
    api: &str,
    is_meant: impl Fn(&str) -> bool,
) -> Vec<&'static str> {
    let release = format!("{major}.{minor}.");
    let rows = rows_of(package).filter(|row| {
        row.version.starts_with(&release)
            && row.index != "conda-forge"
            && row.api == api
            && is_meant(row.toolkit)
    });
    let mut targets: Vec<&str> = rows.flat_map(|row| row.targets.split_whitespace()).collect();
    targets.sort_by_key(|target| (target.starts_with("compute"), target.len(), *target));
    targets.dedup();
    targets
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_columns_are_in_the_order_in_which_they_are_read() {
        let heading = super::TABLE.lines().find(|line| !line.starts_with('#')).unwrap();
        assert_eq!(
            heading.replace('\t', " "),
            "package distribution version index platform pythons api toolkit targets full_targets torch_cuda install \
             requires libraries refused_extras source"
        );
    }
}
