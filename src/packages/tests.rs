//! Tests of the table of builds as a whole.

use super::*;

fn all_wheels() -> impl Iterator<Item = (&'static PublishedBuild, &'static Wheel)> {
    let builds = PACKAGES.iter().flat_map(Package::builds);
    builds.flat_map(|build| build.wheels.iter().map(move |wheel| (build, wheel)))
}

#[test]
fn every_row_belongs_to_a_package_and_can_be_installed() {
    let rows = crate::data::text!("builds.tsv").lines().filter(|line| !line.starts_with('#')).count() - 1;
    assert_eq!(all_wheels().count(), rows);
    for (build, wheel) in all_wheels() {
        let title = build.title();
        assert!(build.package.has_distribution(build.distribution), "{title}");
        assert!(wheel.pythons().next().is_some(), "{title}");
        assert!(std::ptr::eq(build.wheel_for(wheel.tag.platform).unwrap(), wheel), "{title} is there twice");
        assert_eq!(wheel.toolkit().is_empty(), wheel.api == Api::Cpu, "{title}");
        if build.index != Index::CondaForge {
            assert!(wheel.install().all(|word| Requirement::for_installer(word).is_some()), "{title}");
        }
    }
}

#[test]
fn every_target_and_toolkit_is_one_that_its_backend_knows() {
    for row in PACKAGES.iter().flat_map(|package| crate::data::builds::rows_of(package.name)) {
        let api = match row.api {
            "cpu" => continue,
            "cuda" => Api::Cuda,
            _ => Api::Rocm,
        };
        let code = api.backend().unwrap().code.unwrap();
        let mut targets = row.targets.split_whitespace().chain(row.full_targets.split_whitespace());
        assert!(targets.all(|target| code.check_target(target).is_ok()), "{row:?}");
        assert!(code.check_toolkit(row.toolkit).is_ok(), "{row:?}");
        assert!(row.requires.split_whitespace().all(|text| Requirement::parse(text).is_some()), "{row:?}");
    }
}

#[test]
fn every_extension_for_a_gpu_says_which_torch_it_takes() {
    for (build, wheel) in
        all_wheels().filter(|(build, wheel)| build.package.extends_torch && wheel.api != Api::Cpu)
    {
        let bounds_torch =
            wheel.requires().iter().any(|wanted| wanted.name == "torch" && !wanted.versions.is_empty());
        assert!(bounds_torch && !wheel.torch_toolkit().is_empty(), "{}", build.title());
    }
}
