//! The launchers that start several copies of a program, each of which is called a rank.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::launcher::{Launch, Next};
use crate::needs::command::context::{UNKNOWN, is_known};
use crate::needs::command::invocation::{Followed, known, lost, stopped};
use crate::needs::python::{RankKind, Ranks};

/// The variables in which these launchers tell each rank who it is. A wrapper may choose the rank's GPU by them.
const SET_FOR_EACH_RANK: &str = "\
    LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR MASTER_PORT MPI_LOCALRANKID OMPI_COMM_WORLD_LOCAL_RANK \
    OMPI_COMM_WORLD_LOCAL_SIZE OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE PMIX_RANK PMI_RANK PMI_SIZE RANK WORLD_SIZE";

impl Launch<'_> {
    /// Records the number of ranks on this machine, if `count` is a number.
    fn set_ranks(&mut self, count: Option<&str>, kind: RankKind) {
        SET_FOR_EACH_RANK.split_whitespace().for_each(|name| self.invocation.context.set(name, UNKNOWN));
        let launcher = self.invocation.name().to_owned();
        self.invocation.ranks =
            count.and_then(|count| count.parse().ok()).map(|count| Ranks { count, launcher, kind });
    }
}

pub(super) fn torchrun(mut launch: Launch<'_>) -> Followed<Next> {
    let given = launch.options.value("--nproc-per-node").map(str::to_owned);
    let count = given.or_else(|| launch.invocation.context.get("PET_NPROC_PER_NODE"));
    launch.set_ranks(count.as_deref(), RankKind::Torch);
    launch.start_python(Some("torch"))
}

pub(super) fn accelerate(mut launch: Launch<'_>) -> Followed<Next> {
    let config = read_accelerate_config(&launch)?;
    // The file has an option such as `--num-processes` as `num_processes`.
    let setting = |option: &str| {
        let in_file =
            config.get(&option.trim_start_matches('-').replace('-', "_")).filter(|value| !value.is_null());
        let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        launch.options.value(option).map(str::to_owned).or_else(|| in_file.map(as_text))
    };
    let is_told_to_span =
        launch.options.first_of(&["--multi-gpu", "--use-deepspeed", "--use-fsdp"]).is_some();
    let spans_gpus = !launch.options.has("--cpu")
        && (is_told_to_span
            || ["MULTI_GPU", "DEEPSPEED", "FSDP"]
                .map(|kind| Some(kind.to_owned()))
                .contains(&setting("--distributed-type")));
    let number = |option| setting(option).and_then(|value| value.parse::<usize>().ok());
    // Without a number it takes every GPU, and `--multi_gpu` refuses to run on one.
    let processes = number("--num-processes").or(launch.options.has("--multi-gpu").then_some(2));
    let count =
        processes.filter(|_| spans_gpus).map(|count| count / number("--num-machines").unwrap_or(1).max(1));
    if let Some(devices) = setting("--gpu-ids").filter(|devices| devices != "all") {
        launch.invocation.context.set("CUDA_VISIBLE_DEVICES", devices);
    }
    launch.set_ranks(count.map(|count| count.to_string()).as_deref(), RankKind::TorchWithOwnGpu);
    launch.start_python(Some("torch"))
}

/// Reads the file of settings that `--config_file` names, or else the one that `accelerate config` has written.
fn read_accelerate_config(launch: &Launch<'_>) -> Followed<BTreeMap<String, Value>> {
    let context = &launch.invocation.context;
    let cache = context.path_in_or_at_home("XDG_CACHE_HOME", ".cache");
    let home = context.path_in("HF_HOME").or(cache.map(|cache| cache.join("huggingface")));
    let usual_file = home.map(|home| home.join("accelerate/default_config.yaml"));
    let file = match (launch.options.value("--config-file"), usual_file) {
        (Some(named), _) => PathBuf::from(known(named, "which settings accelerate reads")?),
        (None, Some(usual)) if context.system.exists(&usual) => usual,
        (None, _) => return Ok(BTreeMap::new()),
    };
    let settings = format!("accelerate's file of settings {}", file.display());
    if context.system.is_missing(&context.absolute(&file)) && !launch.invocation.may_have_new_data {
        return Err(stopped(&format!("{settings} does not exist")));
    }
    let config = context.read(&file).and_then(|text| serde_saphyr::from_str(&text).ok());
    config.ok_or_else(|| lost(format!("{settings} cannot be read as YAML")))
}

pub(super) fn deepspeed(mut launch: Launch<'_>) -> Followed<Next> {
    let Launch { invocation, options, .. } = &launch;
    let hosts = invocation.context.read(options.value("--hostfile").unwrap_or("/job/hostfile").as_ref());
    if hosts.is_some_and(|hosts| !hosts.lines().all(is_this_host)) && !options.has("--no-ssh") {
        return Err(lost("deepspeed starts it on the machines of its host file"));
    }
    // With `--include localhost:2,3` or `--num_gpus 2`, deepspeed sets the variable anew, whatever it was.
    let included = options.value("--include").and_then(|hosts| Some(hosts.split_once(':')?.1.to_owned()));
    let count = options.value("--num-gpus").and_then(|count| count.parse::<u16>().ok());
    let first_few =
        count.map(|count| (0..count).map(|index| index.to_string()).collect::<Vec<_>>().join(","));
    if let Some(devices) = included.or(first_few) {
        let count = is_known(&devices).then(|| devices.split(',').count().to_string());
        launch.set_ranks(count.as_deref(), RankKind::TorchWithOwnGpu);
        launch.invocation.context.set("CUDA_VISIBLE_DEVICES", devices);
    }
    launch.start_python(Some("torch"))
}

pub(super) fn mpirun(mut launch: Launch<'_>) -> Followed<Next> {
    let Launch { invocation, options, program } = &mut launch;
    let name = invocation.name().to_owned();
    let context = &mut invocation.context;
    let listed =
        options.values("--hostfile").map(|file| context.read(file.as_ref()).unwrap_or(file.to_owned()));
    let hosts: Vec<String> =
        listed.chain(options.values("--host").map(|hosts| hosts.replace(',', "\n"))).collect();
    if !hosts.iter().flat_map(|hosts| hosts.lines()).all(is_this_host) {
        return Err(lost(format!("{name} starts it on other machines")));
    }
    if options.rest.iter().any(|word| word == ":") {
        return Err(lost(format!("{name} starts several different programs")));
    }
    let real_program = context.system.canonical_or_given(program);
    let is_open_mpi = real_program.parent().is_some_and(|folder| {
        real_program.ends_with("orterun") || context.system.is_file(&folder.join("ompi_info"))
    });
    let allowing = ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"];
    let allows_root = options.has("--allow-run-as-root")
        || allowing.iter().all(|name| context.get(name).as_deref() == Some("1"));
    if is_open_mpi && !allows_root && context.system.user().is_some_and(|user| user.id == 0) {
        let problem = stopped(&format!("Open MPI's {name} refuses to run as root"));
        return Err(Box::new(problem.with_fix("Run it as another user, or add --allow-run-as-root.")));
    }
    for (name, value) in options.values("-x").filter_map(|setting| setting.split_once('=')) {
        context.set(name, value);
    }
    // MPICH takes the name and the value as two words.
    for pair in options.values("-genv").collect::<Vec<_>>().chunks_exact(2) {
        context.set(pair[0], pair[1]);
    }
    if let Some(folder) = options.value("-wdir") {
        context.folder = context.absolute(folder);
    }
    // Both look for the program in the working folder too.
    if let Some(word) =
        options.rest.first_mut().filter(|word| is_known(word) && context.locate(word).is_none())
    {
        *word = context.folder.join(&*word).to_string_lossy().into_owned();
    }
    let count = options.value("-n").map(str::to_owned);
    launch.set_ranks(count.as_deref(), RankKind::Mpi);
    launch.start_rest(0)
}

/// Tells whether a line such as `localhost slots=4` or `localhost:4` names no other machine.
fn is_this_host(line: &str) -> bool {
    ["", "localhost", "127.0.0.1"]
        .contains(&line.trim().split([' ', '\t', ':', '#']).next().unwrap_or_default())
}
