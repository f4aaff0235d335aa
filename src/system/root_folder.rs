//! A folder of this machine that stands for `/`, as under `chroot`.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use super::files::{Contents, FileIdentity, FileKind, FolderEntry, MOST_LINKS, Metadata, MountOptions};
use super::interface::{Processor, System, User, Variables};
use super::this_machine::ThisMachine;

/// A Linux system whose files lie in a folder of this machine. It has this machine's user and processor.
///
/// Absolute paths and absolute links start at the folder, and `..` never leaves it. This type follows each link itself
/// before it opens a path, so paths stay inside the folder only as long as nothing else changes the folder meanwhile.
#[derive(Clone, Debug)]
pub(crate) struct RootFolder {
    /// The canonical path of the folder on this machine.
    folder: PathBuf,
    variables: Variables,
    /// An absolute path inside the root.
    working_folder: PathBuf,
}

/// What to do when the last part of a path is a link.
#[derive(Clone, Copy, PartialEq)]
enum LastLink {
    Follow,
    Keep,
}

impl RootFolder {
    /// Makes a system that has no variables, and whose working folder is `/`.
    pub fn new(folder: &Path) -> io::Result<Self> {
        let folder = ThisMachine.canonical_path(folder)?;
        if !ThisMachine.is_folder(&folder) {
            return Err(ErrorKind::NotADirectory.into());
        }
        Ok(Self { folder, variables: Variables::new(), working_folder: "/".into() })
    }

    pub fn with_variables(self, variables: Variables) -> Self {
        Self { variables, ..self }
    }

    /// Changes the working folder to a folder inside the root, which must exist.
    pub fn with_working_folder(self, folder: &Path) -> io::Result<Self> {
        // A path that ends in `.` resolves only if it leads to a folder.
        Ok(Self { working_folder: self.canonical_path(&folder.join("."))?, ..self })
    }

    /// Returns the canonical form of a path inside the root, found as Linux's `path_resolution(7)` describes.
    fn resolve(&self, path: &Path, last_link: LastLink) -> io::Result<PathBuf> {
        if path.as_os_str().is_empty() {
            return Err(ErrorKind::NotFound.into());
        }
        let mut resolved = self.working_folder.clone();
        let mut links_followed = 0;
        self.descend(&mut resolved, path, last_link, &mut links_followed)?;
        Ok(resolved)
    }

    /// Moves `resolved`, a canonical path, along `path`.
    fn descend(
        &self,
        resolved: &mut PathBuf,
        path: &Path,
        last_link: LastLink,
        links_followed: &mut usize,
    ) -> io::Result<()> {
        // A path that ends in `/` or `/.` must lead to a folder, but `components` drops those endings.
        let text = path.as_os_str().as_encoded_bytes();
        let must_be_folder = text.ends_with(b"/") || text.ends_with(b"/.");
        let mut parts = path.components().peekable();
        while let Some(part) = parts.next() {
            let keeps_link = last_link == LastLink::Keep && parts.peek().is_none() && !must_be_folder;
            match part {
                Component::Prefix(_) => return Err(ErrorKind::NotFound.into()),
                Component::RootDir => *resolved = "/".into(),
                Component::CurDir => self.check_entering(resolved)?,
                Component::ParentDir => {
                    self.check_entering(resolved)?;
                    resolved.pop();
                }
                Component::Normal(name) => {
                    resolved.push(name);
                    if !keeps_link {
                        self.follow_link(resolved, links_followed)?;
                    }
                }
            }
        }
        if must_be_folder && !ThisMachine.is_folder(&self.on_this_machine(resolved)?) {
            return Err(ErrorKind::NotADirectory.into());
        }
        Ok(())
    }

    /// If the last part of `resolved` is a link, replaces the path with the canonical path of the link's target.
    fn follow_link(&self, resolved: &mut PathBuf, links_followed: &mut usize) -> io::Result<()> {
        let entry = self.on_this_machine(resolved)?;
        if ThisMachine.link_metadata(&entry)?.kind != FileKind::Link {
            return Ok(());
        }
        *links_followed += 1;
        if *links_followed > MOST_LINKS {
            return Err(io::Error::other("Too many levels of symbolic links"));
        }
        resolved.pop();
        self.descend(resolved, &ThisMachine.read_link(&entry)?, LastLink::Follow, links_followed)
    }

    /// Fails unless the canonical path names a folder that the user may enter.
    fn check_entering(&self, resolved: &Path) -> io::Result<()> {
        ThisMachine.metadata(&self.on_this_machine(resolved)?.join(".")).map(drop)
    }

    /// Translates a canonical path inside the root to a path of this machine.
    fn on_this_machine(&self, resolved: &Path) -> io::Result<PathBuf> {
        Ok(self.folder.join(resolved.strip_prefix("/").map_err(|_| ErrorKind::NotFound)?))
    }

    /// Translates any path inside the root to a path of this machine.
    fn locate(&self, path: &Path, last_link: LastLink) -> io::Result<PathBuf> {
        self.on_this_machine(&self.resolve(path, last_link)?)
    }
}

impl System for RootFolder {
    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        ThisMachine.link_metadata(&self.locate(path, LastLink::Follow)?)
    }

    fn link_metadata(&self, path: &Path) -> io::Result<Metadata> {
        ThisMachine.link_metadata(&self.locate(path, LastLink::Keep)?)
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        ThisMachine.read_link(&self.locate(path, LastLink::Keep)?)
    }

    fn canonical_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.resolve(path, LastLink::Follow)
    }

    fn list_folder(&self, folder: &Path) -> io::Result<Vec<FolderEntry>> {
        ThisMachine.list_folder(&self.locate(folder, LastLink::Follow)?)
    }

    fn contents(&self, file: &Path) -> io::Result<Contents> {
        ThisMachine.contents(&self.locate(file, LastLink::Follow)?)
    }

    fn may_execute(&self, file: &Path) -> bool {
        self.locate(file, LastLink::Follow).is_ok_and(|file| ThisMachine.may_execute(&file))
    }

    fn may_write_in(&self, folder: &Path) -> bool {
        self.locate(folder, LastLink::Follow).is_ok_and(|folder| ThisMachine.may_write_in(&folder))
    }

    fn variables(&self) -> Variables {
        self.variables.clone()
    }

    fn working_folder(&self) -> io::Result<PathBuf> {
        Ok(self.working_folder.clone())
    }

    fn user(&self) -> Option<User> {
        ThisMachine.user()
    }

    fn os(&self) -> &'static str {
        "linux"
    }

    fn processor(&self) -> Processor {
        ThisMachine.processor()
    }

    fn file_identity(&self, path: &Path) -> io::Result<FileIdentity> {
        let resolved = self.resolve(path, LastLink::Follow)?;
        Ok(match ThisMachine.file_identity(&self.on_this_machine(&resolved)?)? {
            FileIdentity::Path(_) => FileIdentity::Path(resolved),
            numbers => numbers,
        })
    }

    fn mount_options(&self, file: &Path) -> MountOptions {
        self.locate(file, LastLink::Follow).map(|file| ThisMachine.mount_options(&file)).unwrap_or_default()
    }

    fn capability_attribute(&self, file: &Path) -> Option<Vec<u8>> {
        ThisMachine.capability_attribute(&self.locate(file, LastLink::Follow).ok()?)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use tempfile::TempDir;

    use super::*;
    use crate::system::FolderWalk;

    /// Makes a root that has `/etc/name`, `/usr/lib` and these links. Another `etc/name` lies just outside it.
    fn root_with_links(links: &[(&str, &str)]) -> (TempDir, RootFolder) {
        let outer = TempDir::new().unwrap();
        for folder in ["etc", "root/etc", "root/usr/lib"] {
            fs::create_dir_all(outer.path().join(folder)).unwrap();
        }
        fs::write(outer.path().join("etc/name"), "outside").unwrap();
        fs::write(outer.path().join("root/etc/name"), "inside").unwrap();
        for (link, target) in links {
            symlink(target, outer.path().join("root").join(link)).unwrap();
        }
        let root = RootFolder::new(&outer.path().join("root")).unwrap();
        (outer, root)
    }

    fn error_kind(root: &RootFolder, path: &str) -> ErrorKind {
        root.metadata(Path::new(path)).unwrap_err().kind()
    }

    #[test]
    fn links_and_parent_folders_stay_inside_the_root() {
        let links = [("absolute", "/etc/name"), ("up", "../etc"), ("usr/lib/top", "/"), ("lib", "usr/lib")];
        let (_outer, root) = root_with_links(&links);
        for path in [
            "/../etc/name",
            "../../etc/name",
            "/absolute",
            "up/name",
            "/lib/top/../etc/name",
            "/lib/../../etc/name",
        ] {
            assert_eq!(root.read(Path::new(path), 100).unwrap(), b"inside", "{path}");
            assert_eq!(root.canonical_path(Path::new(path)).unwrap(), Path::new("/etc/name"), "{path}");
        }
        // The parent of a link's target counts, not that of the link.
        assert_eq!(root.canonical_path(Path::new("/lib/..")).unwrap(), Path::new("/usr"));
        assert_eq!(root.names_in(Path::new("/..")), ["absolute", "etc", "lib", "up", "usr"]);
    }

    #[test]
    fn a_link_to_a_file_of_this_machine_is_broken() {
        let (outer, root) = root_with_links(&[]);
        let (link, target) = (Path::new("/escape"), outer.path().join("etc/name"));
        symlink(&target, outer.path().join("root/escape")).unwrap();
        assert!(root.is_missing(link) && root.is_missing(&target) && root.open(link).is_err());
        assert!(root.is_link(link) && !root.may_execute(link));
        assert_eq!(root.read_link(link).unwrap(), target);
    }

    #[test]
    fn links_that_loop_are_an_error() {
        let (_outer, root) = root_with_links(&[("a", "/b"), ("b", "a"), ("here", ".")]);
        assert!(root.metadata(Path::new("/a")).unwrap_err().to_string().contains("symbolic links"));
        assert!(root.is_link(Path::new("/a")) && !root.is_missing(Path::new("/a")));
        let through = |links: usize| root.exists(Path::new(&format!("/{}etc", "here/".repeat(links))));
        assert!(through(MOST_LINKS) && !through(MOST_LINKS + 1));
    }

    #[test]
    fn every_part_but_the_last_must_be_a_folder() {
        let (_outer, root) = root_with_links(&[("file", "etc/name"), ("lib", "/usr/lib")]);
        for path in ["/etc/name/", "/etc/name/.", "/etc/name/..", "/file/more", "/file/"] {
            assert_eq!(error_kind(&root, path), ErrorKind::NotADirectory, "{path}");
        }
        for path in ["", "/missing/../etc"] {
            assert_eq!(error_kind(&root, path), ErrorKind::NotFound, "{path}");
        }
        assert!(root.is_link(Path::new("/lib")) && !root.is_link(Path::new("/lib/")));
    }

    #[test]
    fn it_has_a_working_folder_and_variables_of_its_own() {
        let (_outer, root) = root_with_links(&[("settings", "/etc")]);
        assert!(root.clone().with_working_folder(Path::new("/etc/name")).is_err());
        let root = root.with_working_folder(Path::new("settings")).unwrap();
        let root = root.with_variables([("HOME".into(), "/usr".into())].into());
        assert_eq!(root.working_folder().unwrap(), Path::new("/etc"));
        assert_eq!(root.read_start(Path::new("name"), 2).unwrap(), b"in");
        assert_eq!((root.variable("HOME"), root.variable("PATH")), (Some("/usr".into()), None));
    }

    #[test]
    fn a_walk_gives_paths_inside_the_root_and_ends_at_a_loop() {
        let (_outer, root) = root_with_links(&[("usr/lib/back", "/usr"), ("usr/settings", "/etc")]);
        let paths = |walk: FolderWalk| -> Vec<_> { walk.flatten().map(|entry| entry.path).collect() };
        let walk = || FolderWalk::new(&root, Path::new("/usr"));
        let all =
            ["/usr", "/usr/lib", "/usr/lib/back", "/usr/settings", "/usr/settings/name"].map(PathBuf::from);
        assert_eq!(paths(walk()), all[..4]);
        assert_eq!(paths(walk().follow_links()), all);
        assert_eq!(paths(walk().max_depth(1)).len(), 3);
    }
}
