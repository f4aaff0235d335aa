//! Random graphs of libraries, with random paths, tags and variables. The model must agree with the
//! real loader on whether each step works, on the reason if not, and on every file and its order.
//!
//! `GPUGATE_LOADER_SEEDS=0..2000` tries more graphs, and `7..8` repeats one.

use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::workshop::{Workshop, starts};
use crate::loader::{FailureKind, FileId, Flaw, Load, LoadFailure};

const LIBRARIES: usize = 5;
const FOLDERS: [&str; 4] = ["a", "b", "c", "d"];
const SUBFOLDERS: [&str; 6] =
    ["glibc-hwcaps/x86-64-v2", "glibc-hwcaps/x86-64-v4", "tls", "x86_64", "tls/haswell", "haswell/x86_64"];
const STARTS_PER_GRAPH: usize = 12;

#[test]
fn the_model_agrees_with_glibc() {
    compare_with_real_loader("cc");
}

#[test]
#[ignore = "needs musl-gcc"]
fn the_model_agrees_with_musl() {
    compare_with_real_loader("musl-gcc");
}

/// One start of the program of a graph. The workshop holds its files and variables.
#[derive(Debug)]
struct Start {
    program: &'static str,
    loads: Vec<LaterLoad>,
}

/// A call of `dlopen` that the program makes once it has started.
#[derive(Debug)]
struct LaterLoad {
    /// The index of the earlier load whose library makes the call. Without one, the program makes it.
    caller: Option<usize>,
    name: String,
    global: bool,
    lazy: bool,
}

/// The result of one start, for real or in the model.
#[derive(Debug, PartialEq)]
struct Behaviour {
    /// The result of the start and then of each load, which is `done` or the kind of failure.
    steps: Vec<&'static str>,
    /// The libraries of the workshop that end up loaded.
    files: Vec<PathBuf>,
}

fn compare_with_real_loader(compiler: &str) {
    let seeds = std::env::var("GPUGATE_LOADER_SEEDS").unwrap_or("0..20".into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..100");
    let parts = build_parts(compiler);
    let mut seen = std::collections::BTreeMap::<_, usize>::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut graph =
            Graph { shop: Workshop::new(), parts: &parts.folder, rng: Rng::with_seed(seed), log: Vec::new() };
        graph.build(compiler);
        for _ in 0..STARTS_PER_GRAPH {
            let start = graph.next_start();
            let (real, printed) = observe(&graph.shop, &start);
            let (variables, log) = (&graph.shop.variables, graph.log.join("\n"));
            assert_eq!(
                predict(&graph.shop, &start),
                real,
                "seed {seed}\n{log}\n{variables:?}\n{start:?}\n{printed}"
            );
            for step in real.steps {
                *seen.entry(step).or_default() += 1;
            }
        }
    }
    println!("steps: {seen:?}");
    let total: usize = seen.values().sum();
    assert!(total < 400 || (seen.len() >= 4 && seen["done"] > total / 3), "the graphs are too much alike");
}

/// Starts the program for real. Returns what it did, and all that it printed.
fn observe(shop: &Workshop, start: &Start) -> (Behaviour, String) {
    let arguments = start.loads.iter().flat_map(|load| {
        let binding = if load.lazy { libc::RTLD_LAZY } else { libc::RTLD_NOW };
        let mode = if load.global { binding | libc::RTLD_GLOBAL } else { binding };
        [load.caller.map_or("-1".into(), |caller| caller.to_string()), load.name.clone(), mode.to_string()]
    });
    let output = shop.run(start.program, &arguments.collect::<Vec<_>>());
    let (out, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let classify = |message: &str| match message {
        "done" => "done",
        _ if message.contains("undefined symbol") || message.contains("symbol not found") => "symbol",
        _ if message.contains("version `") => "version",
        _ if message.contains("No such file") || message.contains("wrong ELF class") => "missing",
        _ => "unusable",
    };
    let first_error = errors.lines().find(|line| !line.contains("cannot be preloaded")).unwrap_or_default();
    let mut steps = vec![if output.status.success() { "done" } else { classify(first_error) }];
    steps.extend(out.lines().filter_map(|line| line.strip_prefix("load ")).map(classify));
    let files =
        graph_libraries(shop, out.lines().filter_map(|line| line.strip_prefix("file ")).map(Path::new));
    (Behaviour { steps, files }, format!("{out}{errors}"))
}

/// Starts the program in the model.
fn predict(shop: &Workshop, start: &Start) -> Behaviour {
    let classify = |failure: &LoadFailure| match &failure.kind {
        FailureKind::SymbolsMissing { .. } => "symbol",
        FailureKind::VersionMissing { .. } => "version",
        FailureKind::LibraryMissing { .. } => "missing",
        // glibc reports a file for another machine as absent, even when it is given the path.
        FailureKind::LibraryUnusable { flaw: Flaw::OtherArchitecture(_), .. } => "missing",
        FailureKind::LibraryUnusable { .. } => "unusable",
        other => panic!("{other:?}"),
    };
    let mut process = shop.model(start.program).unwrap();
    if !starts(&process) {
        return Behaviour { steps: vec![classify(&process.problems()[0])], files: Vec::new() };
    }
    let (mut steps, mut handles) = (vec!["done"], Vec::<Option<FileId>>::new());
    for load in &start.loads {
        let by = load.caller.and_then(|caller| handles[caller]).unwrap_or(FileId::PROGRAM);
        let outcome =
            process.load(&Load { by, global: load.global, lazy: load.lazy, ..Load::new(&load.name) });
        steps.push(if outcome.file.is_some() { "done" } else { classify(&outcome.problems[0]) });
        handles.push(outcome.file);
    }
    Behaviour { steps, files: graph_libraries(shop, process.files().iter().map(|file| file.path.as_path())) }
}

/// Keeps the paths of the graph's own libraries, and makes them absolute.
fn graph_libraries<'a>(shop: &Workshop, paths: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
    let ours =
        paths.filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libn")));
    ours.map(|path| shop.folder.join(path).components().collect()).collect()
}

/// Builds the object files that every graph links in its own way, since linking is far quicker than compiling.
fn build_parts(compiler: &str) -> Workshop {
    let shop = Workshop::new();
    let object =
        |name: String, source: String| shop.compile(compiler, &format!("{name}.o"), &source, "-c -fPIC");
    object("opener".into(), include_str!("opener.c").into());
    let open =
        "void *dlopen(const char *, int); void *open_from_here(char *n, int m) { return dlopen(n, m); }";
    object("open".into(), open.into());
    for n in 0..LIBRARIES {
        object(format!("old{n}"), format!("void old{n}(void) {{}}"));
        object(format!("new{n}"), format!("void new{n}(void) {{}} int data{n} = 1;"));
        object(format!("calls_old{n}"), format!("void old{n}(void); static void f(void) {{ old{n}(); }}"));
        object(format!("calls_new{n}"), format!("void new{n}(void); static void f(void) {{ new{n}(); }}"));
        object(format!("reads{n}"), format!("extern int data{n}; static int f(void) {{ return data{n}; }}"));
        shop.write(&format!("old{n}.map"), format!("N{n}_1 {{ old{n}; }};"));
        shop.write(&format!("new{n}.map"), format!("N{n}_1 {{ old{n}; }}; N{n}_2 {{ new{n}; data{n}; }};"));
        let stub = format!("ld -shared -soname libn{n}.so old{n}.o new{n}.o");
        shop.tool(&format!("{stub} -o plain{n}.so"));
        shop.tool(&format!("{stub} -o versioned{n}.so --version-script new{n}.map"));
    }
    shop
}

/// A program and copies of its libraries in several folders, all made at random.
struct Graph<'a> {
    shop: Workshop,
    /// The folder that [`build_parts`] has filled.
    parts: &'a Path,
    rng: Rng,
    /// How the files were made, for the message of a failed test.
    log: Vec<String>,
}

impl Graph<'_> {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    /// Runs and logs a command, in which `@` stands for the folder of the parts.
    fn tool(&mut self, command: String) {
        self.shop.tool(&command.replace('@', &format!("{}/", self.parts.display())));
        self.log.push(command);
    }

    fn build(&mut self, compiler: &str) {
        for n in 0..LIBRARIES {
            let mut earlier = None;
            for folder in FOLDERS {
                let subfolder = if self.chance(12) { self.pick(&SUBFOLDERS) } else { "." };
                let path = format!("{folder}/{subfolder}/libn{n}.so");
                self.shop.path(&path);
                match (self.rng.u32(..100), &earlier) {
                    (0..20, _) => continue,
                    (20..22, _) => self.shop.write(&path, ""),
                    // musl does not pass over such a file, and what it does with it varies.
                    (22..28, _) if compiler == "cc" => self.foreign_library(&path),
                    (28..40, Some(earlier)) => self.tool(format!("ln -sr {earlier} {path}")),
                    _ => self.library(n, &path),
                }
                earlier = Some(path);
            }
        }
        self.shop.path("bin/program");
        let (options, pie) = (self.options(None), self.pick(&["-pie", "-no-pie"]));
        let options = options.iter().map(|option| format!(" -Wl,{option}")).collect::<String>();
        let lenient = "-Wl,--no-as-needed,--unresolved-symbols=ignore-in-shared-libs";
        self.tool(format!("{compiler} -o bin/program {pie} {lenient} @opener.o {options} -ldl"));
        self.shop.link("far/away/program", "../../bin/program");
    }

    /// Writes a library that is marked as built for another architecture.
    fn foreign_library(&mut self, path: &str) {
        let mut bytes = std::fs::read(self.parts.join("plain0.so")).unwrap();
        // Byte 4 is the class, and byte 18 the machine.
        bytes[if self.rng.bool() { 4 } else { 18 }] = 1;
        self.shop.write(path, bytes);
        self.log.push(format!("{path} is foreign"));
    }

    /// Links a random copy of the library with the number `n`.
    fn library(&mut self, n: usize, path: &str) {
        let (age, objects) =
            if self.chance(90) { ("new", format!("@new{n}.o")) } else { ("old", String::new()) };
        let mut options = self.options(Some(n));
        // Without any table of versions glibc may abort, which would end the sequence of loads.
        if self.chance(92) {
            options.push(format!("--version-script=@{age}{n}.map"));
        } else {
            options.push("--default-symver".into());
        }
        match self.rng.u32(..10) {
            0 => {}
            1 => options.push(format!("-soname=libother{n}.so")),
            _ => options.push(format!("-soname=libn{n}.so")),
        }
        options.push(self.pick(&["--hash-style=gnu", "--hash-style=sysv", "--hash-style=both"]).into());
        self.tool(format!("ld -shared -o {path} @open.o @old{n}.o {objects} {}", options.join(" ")));
    }

    /// Chooses what a library links and uses, and its tags. Without a library's number, it chooses for the program.
    fn options(&mut self, library: Option<usize>) -> Vec<String> {
        let mut options = Vec::new();
        for n in (0..LIBRARIES).filter(|n| Some(*n) != library) {
            let links = self.chance(22);
            if links || (library.is_some() && self.chance(6)) {
                options.push(format!("@{}{n}.o", self.pick(&["calls_old", "calls_new", "reads"])));
            }
            if links {
                options.push(format!("@{}{n}.so", self.pick(&["plain", "versioned"])));
            }
        }
        if self.chance(70) {
            options.push(self.pick(&["--enable-new-dtags", "--disable-new-dtags"]).into());
            options.push(format!("-rpath={}", self.folders(":")));
        }
        options.push(self.pick(&["-zlazy", "-zlazy", "-znow"]).into());
        options
    }

    /// Makes a list of folders to search, in the many forms that a tag or variable can have.
    fn folders(&mut self, separator: &str) -> String {
        let entries = (0..self.rng.usize(2..7)).map(|_| {
            let folder = self.pick(&FOLDERS);
            match self.rng.u32(..24) {
                0..6 => format!("$ORIGIN/../{folder}"),
                6..8 => format!("${{ORIGIN}}/../{folder}/"),
                8..10 => "$ORIGIN".into(),
                10..13 => folder.into(),
                13 => format!("{folder}/$PLATFORM"),
                14 => "absent".into(),
                15 => "bin/program".into(),
                _ => self.shop.folder.join(folder).display().to_string(),
            }
        });
        entries.collect::<Vec<_>>().join(separator)
    }

    fn library_name(&mut self) -> String {
        let (n, folder) = (self.rng.usize(..LIBRARIES), self.pick(&FOLDERS));
        match self.rng.u32(..12) {
            0..4 => format!("{folder}/libn{n}.so"),
            4 => format!("$ORIGIN/../{folder}/libn{n}.so"),
            5 => format!("libother{n}.so"),
            _ => format!("libn{n}.so"),
        }
    }

    /// Sets new variables in the workshop, and chooses the program's path and its later loads.
    fn next_start(&mut self) -> Start {
        self.shop.variables.clear();
        if self.chance(75) {
            let separator = self.pick(&[":", ":", ":", ";", "::"]);
            let folders = self.folders(separator);
            self.shop.set("LD_LIBRARY_PATH", &folders);
        }
        if self.chance(25) {
            let names = [self.library_name(), self.library_name()];
            let names = names[..self.rng.usize(1..3)].join(self.pick(&[":", " "]));
            self.shop.set("LD_PRELOAD", &names);
        }
        if self.chance(20) {
            self.shop.set("LD_BIND_NOW", "1");
        }
        let loads = (0..self.rng.usize(..6)).map(|index| LaterLoad {
            caller: (index > 0 && self.rng.bool()).then(|| self.rng.usize(..index)),
            name: self.library_name(),
            global: self.rng.bool(),
            lazy: self.rng.bool(),
        });
        Start { loads: loads.collect(), program: self.pick(&["bin/program", "far/away/program"]) }
    }
}
