//! Where an installed package came from, which decides how it can be installed again.

use std::path::Path;

use serde::Deserialize;

use crate::system::System;

/// The kind of place that a package was installed from.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Origin {
    /// It was installed by its name, from an index such as PyPI.
    Index,
    /// It came from a repository, an archive or a folder, so the package of the same name in an index may be anyone's.
    /// The address is left out if it cannot be used, or may hold a secret.
    Direct(Option<Address>),
    /// Its installer kept no record that would tell, as with `setup.py install` or a folder in `PYTHONPATH`.
    Unrecorded,
}

/// A place other than an index that a package can be installed from, in the form that pip takes.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Address {
    /// A commit of a repository, such as `git+https://example.org/kernels.git@1f2e`.
    Repository(String),
    /// The absolute path of a folder or an archive.
    Local(String),
    /// The absolute path of a folder that the package is imported from.
    Editable(String),
}

/// The file `direct_url.json` of PEP 610, which an installer writes for a package that is not from an index.
///
/// ```json
/// {"url": "https://example.org/kernels.git", "vcs_info": {"vcs": "git", "commit_id": "1f2e"}}
/// ```
#[derive(Deserialize)]
pub(super) struct DirectUrl {
    #[serde(default)]
    url: String,
    subdirectory: Option<String>,
    vcs_info: Option<Checkout>,
    dir_info: Option<Folder>,
}

/// What `direct_url.json` says about a repository.
#[derive(Deserialize)]
struct Checkout {
    vcs: String,
    commit_id: String,
}

/// What `direct_url.json` says about a local folder.
#[derive(Deserialize)]
struct Folder {
    #[serde(default)]
    editable: bool,
}

impl DirectUrl {
    pub fn is_editable(&self) -> bool {
        self.dir_info.as_ref().is_some_and(|folder| folder.editable)
    }

    /// Returns the address to install the package from again, if it is safe to show and still of use.
    ///
    /// The address of a remote archive is never given, because some hosts put a token into its path.
    pub fn address(&self, system: &dyn System) -> Option<Address> {
        if let Some(checkout) = &self.vcs_info {
            return self.repository_address(checkout).map(Address::Repository);
        }
        let path = self.url.strip_prefix("file://").filter(|_| self.subdirectory.is_none())?;
        if !path.starts_with('/') || !system.exists(Path::new(path)) {
            return None;
        }
        Some(if self.is_editable() { Address::Editable(path.into()) } else { Address::Local(path.into()) })
    }

    /// Spells out the repository's address if it is plain: it has no query, no password, and no user but `git`.
    fn repository_address(&self, checkout: &Checkout) -> Option<String> {
        let vcs = format!("{}+", checkout.vcs);
        let url = self.url.strip_prefix(&vcs).unwrap_or(&self.url);
        let fragment = self.subdirectory.as_ref().map(|folder| format!("#subdirectory={folder}"));
        let address = format!("{vcs}{url}@{}{}", checkout.commit_id, fragment.unwrap_or_default());
        let plain_address = regex!(concat!(
            r"(?-u)^(git|hg|svn|bzr)\+(https?|ssh|git|file)://",
            r"(git@)?[\w.-]*(:\d+)?/[\w./~+-]+@\w+(#subdirectory=[\w./-]+)?$"
        ));
        plain_address.is_match(&address).then_some(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::ThisMachine;

    fn address_of(url: &str) -> Option<Address> {
        let json = serde_json::json!({"url": url, "vcs_info": {"vcs": "git", "commit_id": "1f2e"}});
        serde_json::from_value::<DirectUrl>(json).unwrap().address(&ThisMachine)
    }

    #[test]
    fn only_a_plain_repository_has_an_address() {
        let expected = Some(Address::Repository("git+ssh://git@example.org:22/k.git@1f2e".into()));
        assert_eq!(address_of("ssh://git@example.org:22/k.git"), expected);
        assert_eq!(address_of("git+ssh://git@example.org:22/k.git"), expected);
        for url in [
            "https://token@example.org/k.git",
            "https://git:secret@example.org/k.git",
            "https://example.org/k.git?token=secret",
            "https://user:12/34@example.org/k.git",
            "ext::sh -c touch",
            "--index-url=https://example.org/k",
        ] {
            assert_eq!(address_of(url), None, "{url}");
        }
    }
}
