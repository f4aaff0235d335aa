//! The platform that JAX computes on, as `JAX_PLATFORMS` and `JAX_PLATFORM_NAME` choose it.
//!
//! This follows `backends` and `_get_backend_uncached` in `jax/_src/xla_bridge.py`, of releases 0.4.30 and 0.12.1.

pub(super) const LIST: &str = "JAX_PLATFORMS";
pub(super) const DEFAULT: &str = "JAX_PLATFORM_NAME";

/// Why JAX does not use the GPU. Each holds the variable that is to blame.
#[derive(Debug, PartialEq)]
pub(super) enum Obstacle {
    /// The CPU is the default device.
    Cpu(&'static str),
    /// JAX raises an error for want of the platform with this name.
    Lacks(&'static str, String),
}

/// `plugin` is the GPU platform that is installed: `cuda` or `rocm`. `list` and `default` are the variables' values.
pub(super) fn obstacle(plugin: &str, list: Option<&str>, default: Option<&str>) -> Option<Obstacle> {
    // Names are taken as they are, with any spaces and capitals. `gpu` means every vendor's platform.
    let mut started: Vec<&str> = match list {
        Some(list) => list
            .split(',')
            .flat_map(|name| if name == "gpu" { vec!["cuda", "rocm"] } else { vec![name] })
            .collect(),
        None => vec![plugin, "cpu"],
    };
    // Later releases pass over CUDA on a machine with no NVIDIA GPU.
    if plugin == "rocm" && started.contains(&plugin) {
        started.retain(|name| *name != "cuda");
    }
    if let Some(name) = started.iter().find(|name| ![plugin, "cpu"].contains(name)) {
        return Some(Obstacle::Lacks(LIST, (*name).to_owned()));
    }
    let Some(default) = default.map(str::to_lowercase) else {
        return (started.first() != Some(&plugin)).then_some(Obstacle::Cpu(LIST));
    };
    match if default == "gpu" { plugin } else { &default } {
        "cpu" => Some(Obstacle::Cpu(DEFAULT)),
        name if name != plugin => Some(Obstacle::Lacks(DEFAULT, name.to_owned())),
        name => (!started.contains(&name)).then_some(Obstacle::Cpu(LIST)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_platform_has_to_start_and_the_first_is_the_default() {
        let of_list = |list| obstacle("cuda", Some(list), None);
        assert_eq!([of_list("cuda"), of_list("cuda,cpu")], [None, None]);
        assert_eq!(
            [of_list("cpu"), of_list("cpu,cuda")],
            [Some(Obstacle::Cpu(LIST)), Some(Obstacle::Cpu(LIST))]
        );
        for (list, lacking) in
            [("gpu", "rocm"), ("tpu,cuda", "tpu"), ("CUDA", "CUDA"), ("cuda, cpu", " cpu"), ("cuda,", "")]
        {
            assert_eq!(of_list(list), Some(Obstacle::Lacks(LIST, lacking.into())));
        }
        assert_eq!(obstacle("rocm", Some("cuda"), None), Some(Obstacle::Lacks(LIST, "cuda".into())));
    }

    #[test]
    fn the_older_variable_picks_among_those_that_started() {
        assert_eq!(obstacle("cuda", None, Some("GPU")), None);
        assert_eq!(obstacle("cuda", Some("cpu,cuda"), Some("cuda")), None);
        assert_eq!(obstacle("cuda", Some("cuda,cpu"), Some("cpu")), Some(Obstacle::Cpu(DEFAULT)));
        assert_eq!(obstacle("cuda", Some("cpu"), Some("gpu")), Some(Obstacle::Cpu(LIST)));
        assert_eq!(obstacle("cuda", None, Some("tpu")), Some(Obstacle::Lacks(DEFAULT, "tpu".into())));
    }
}
