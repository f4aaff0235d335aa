//! A launcher's first step: probe this machine, pick the best build that it can run, and say why not.
//!
//! ```sh
//! cargo run --example launcher -- llama.cpp-ggml-0.21-cu130 llama.cpp-ggml-0.21-vulkan
//! ```

use std::process::ExitCode;

use gpugate::{Format, Pick, Prober, Profile, pick, render};

fn main() -> ExitCode {
    // Before anything else: the drivers are loaded in copies of this program, which end here.
    let prober = Prober::own_program();
    choose(&prober).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::from(2)
    })
}

/// Prints the first build named on the command line that runs here, with its brief report.
fn choose(prober: &Prober) -> Result<ExitCode, Box<dyn std::error::Error>> {
    let builds: Vec<Profile> =
        std::env::args().skip(1).map(|name| Profile::builtin(&name)).collect::<Result<_, _>>()?;
    let least_demanding = builds.last().ok_or("name built-in profiles, the most wanted first")?;
    let snapshot = prober.probe(&builds)?;

    let (lead, build, exit) = match pick(&builds, &snapshot) {
        Pick::Passes(build) => ("Picked", build, 0),
        Pick::Undecided(build) => ("Undecided", build, 3),
        _ => ("Nothing runs, not even", least_demanding, 1),
    };
    print!("{lead}: {}\n{}", build.name(), render(build, &snapshot, Format::Brief));
    Ok(ExitCode::from(exit))
}
