//! Evaluates a profile in-process and lists the devices that pass.
//!
//! ```sh
//! gpugate snapshot | cargo run --example evaluate -- cuda-12
//! ```

use std::process::ExitCode;
use std::{env, io};

use gpugate::{Outcome, Profile, Snapshot, evaluate};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let profile = Profile::builtin(&env::args().nth(1).ok_or("name a built-in profile")?)?;
    let snapshot = Snapshot::from_json(&io::read_to_string(io::stdin())?)?;

    let verdict = evaluate(&profile, &snapshot);
    let platforms = verdict.backends.iter().flat_map(|backend| &backend.platforms);
    let devices = platforms.flat_map(|platform| &platform.devices);
    for device in devices.filter(|device| device.outcome == Outcome::Pass) {
        println!("usable: {}", device.name.as_deref().unwrap_or("a device"));
    }
    println!("{}", verdict.summary);
    Ok(if verdict.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
