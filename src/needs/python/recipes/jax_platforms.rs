//! Works out the platform that JAX computes on, as `JAX_PLATFORMS` and `JAX_PLATFORM_NAME` choose it.
//!
//! This follows `backends` and `_get_backend_uncached` in `jax/_src/xla_bridge.py`, of releases 0.4.30 and 0.12.1.

/// The variable that lists the platforms to start, such as `cuda,cpu`. The first of them is the default.
pub(super) const LIST_VARIABLE: &str = "JAX_PLATFORMS";

/// The older variable, which picks the default among the platforms that have started.
pub(super) const DEFAULT_VARIABLE: &str = "JAX_PLATFORM_NAME";

/// The reason why JAX does not use the GPU. Each kind holds the variable that is to blame.
#[derive(Debug, PartialEq)]
pub(super) enum Obstacle {
    /// The CPU is the default device.
    CpuIsDefault(&'static str),
    /// JAX raises an error, because it cannot start the platform with this name.
    MissingPlatform(&'static str, String),
}

/// Finds what keeps JAX off the GPU. `gpu_platform` is the one whose plugin is installed, `cuda` or `rocm`. `list` and
/// `default` are the values of the two variables.
pub(super) fn find_obstacle(
    gpu_platform: &str,
    list: Option<&str>,
    default: Option<&str>,
) -> Option<Obstacle> {
    // Names are taken as they are, with any spaces and capitals. `gpu` means every vendor's platform.
    let mut started: Vec<&str> = match list {
        Some(list) => list
            .split(',')
            .flat_map(|name| if name == "gpu" { vec!["cuda", "rocm"] } else { vec![name] })
            .collect(),
        None => vec![gpu_platform, "cpu"],
    };
    // Later releases pass over CUDA on a machine with no NVIDIA GPU.
    if gpu_platform == "rocm" && started.contains(&gpu_platform) {
        started.retain(|name| *name != "cuda");
    }
    if let Some(name) = started.iter().find(|name| ![gpu_platform, "cpu"].contains(name)) {
        return Some(Obstacle::MissingPlatform(LIST_VARIABLE, (*name).to_owned()));
    }
    let Some(default) = default.map(str::to_lowercase) else {
        return (started.first() != Some(&gpu_platform)).then_some(Obstacle::CpuIsDefault(LIST_VARIABLE));
    };
    let default = if default == "gpu" { gpu_platform } else { &default };
    match default {
        "cpu" => Some(Obstacle::CpuIsDefault(DEFAULT_VARIABLE)),
        name if name != gpu_platform => Some(Obstacle::MissingPlatform(DEFAULT_VARIABLE, name.to_owned())),
        name => (!started.contains(&name)).then_some(Obstacle::CpuIsDefault(LIST_VARIABLE)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_platform_has_to_start_and_the_first_is_the_default() {
        let of_list = |list| find_obstacle("cuda", Some(list), None);
        assert_eq!([of_list("cuda"), of_list("cuda,cpu")], [None, None]);
        assert_eq!(
            [of_list("cpu"), of_list("cpu,cuda")],
            [Some(Obstacle::CpuIsDefault(LIST_VARIABLE)), Some(Obstacle::CpuIsDefault(LIST_VARIABLE))]
        );
        for (list, lacking) in
            [("gpu", "rocm"), ("tpu,cuda", "tpu"), ("CUDA", "CUDA"), ("cuda, cpu", " cpu"), ("cuda,", "")]
        {
            assert_eq!(of_list(list), Some(Obstacle::MissingPlatform(LIST_VARIABLE, lacking.into())));
        }
        assert_eq!(
            find_obstacle("rocm", Some("cuda"), None),
            Some(Obstacle::MissingPlatform(LIST_VARIABLE, "cuda".into()))
        );
    }

    #[test]
    fn the_older_variable_picks_among_those_that_started() {
        assert_eq!(find_obstacle("cuda", None, Some("GPU")), None);
        assert_eq!(find_obstacle("cuda", Some("cpu,cuda"), Some("cuda")), None);
        assert_eq!(
            find_obstacle("cuda", Some("cuda,cpu"), Some("cpu")),
            Some(Obstacle::CpuIsDefault(DEFAULT_VARIABLE))
        );
        assert_eq!(
            find_obstacle("cuda", Some("cpu"), Some("gpu")),
            Some(Obstacle::CpuIsDefault(LIST_VARIABLE))
        );
        assert_eq!(
            find_obstacle("cuda", None, Some("tpu")),
            Some(Obstacle::MissingPlatform(DEFAULT_VARIABLE, "tpu".into()))
        );
    }
}
