//! The one table of launchers. Each row's options are those of the launcher's own `--help`.

use std::path::Path;

use super::launcher::{Launch, Launcher, Next};
use super::options::Options;
use super::{parallel, pixi, plain, poetry, projects, uv};
use crate::needs::command::context::is_among;
use crate::needs::command::invocation::{Followed, Invocation, lost};

type Follow = fn(Launch<'_>) -> Followed<Next>;

/// Makes the row of a launcher that does `follow` with the words after its `options`.
const fn launcher(names: &'static str, options: &'static str, follow: Follow) -> Launcher {
    Launcher { names, modules: "", subcommand: None, options: Some(options), follow }
}

/// Makes the row of a launcher that starts the words after its `options`, and changes nothing that is judged.
const fn wrapper(names: &'static str, options: &'static str) -> Launcher {
    launcher(names, options, |launch| launch.start_rest(0))
}

/// Makes the row of a program that is a launcher only under one of its subcommands.
const fn under(
    names: &'static str,
    subcommand: &'static str,
    options: &'static str,
    follow: Follow,
) -> Launcher {
    Launcher { subcommand: Some(subcommand), ..launcher(names, options, follow) }
}

/// Makes the row of the programs at which every trail ends.
const fn dead_end(names: &'static str, follow: Follow) -> Launcher {
    Launcher { names, modules: "", subcommand: None, options: None, follow }
}

const SHELLS: &str = "ash bash dash sh";

const LAUNCHERS: [Launcher; 28] = [
    launcher(
        "env",
        "-i|--ignore-environment -u|--unset= -C|--chdir= -S|--split-string= -v|--debug -a|--argv0= \
         --block-signal --default-signal --ignore-signal",
        plain::env,
    ),
    launcher(
        SHELLS,
        "-c -e -i -l|--login -s -o= -O= -a -f -h -m -u -v -x -B -E -T --noprofile --norc --posix",
        plain::shell,
    ),
    wrapper("nohup unbuffer", ""),
    wrapper("nice", "-n|--adjustment= -0|-1|-2|-3|-4|-5|-6|-7|-8|-9"),
    wrapper("ionice", "-c|--class= -n|--classdata= -t|--ignore"),
    wrapper("setsid", "-c|--ctty -f|--fork -w|--wait"),
    wrapper("stdbuf", "-i|--input= -o|--output= -e|--error="),
    wrapper("time", "-a|--append -f|--format= -o|--output= -p|--portability -q|--quiet -v|--verbose"),
    wrapper("tini dumb-init", "-g -s -v -w -c|--single-child -p= -e="),
    wrapper(
        "numactl",
        "-a|--all -b|--balancing -l|--localalloc -i|--interleave= -w|--weighted-interleave= -p|--preferred= \
         -P|--preferred-many= -m|--membind= -N|--cpunodebind= -c|--cpubind= -C|--physcpubind= -s|--show -H|--hardware",
    ),
    wrapper("strace ltrace", "-c -C -f -q -r -t -T -v -y -e= -o= -s= -P="),
    launcher(
        "timeout",
        "-f|--foreground -p|--preserve-status -k|--kill-after= -s|--signal= -v|--verbose",
        plain::after_operand,
    ),
    launcher("taskset", "-a|--all-tasks -c|--cpu-list --pid|-p", plain::after_operand),
    launcher(
        "chrt",
        "-b|--batch -f|--fifo -i|--idle -o|--other -r|--rr -R|--reset-on-fork -v|--verbose --pid|-p",
        plain::after_operand,
    ),
    launcher(
        "flock",
        "-s|--shared -x|-e|--exclusive -n|--nb|--nonblock -o|--close -F|--no-fork -w|--wait|--timeout= -E=",
        plain::flock,
    ),
    under(
        "uv",
        "run",
        "-m|--module --script|-s --active --no-active --no-project --no-sync --frozen --locked --isolated --exact --inexact \
         --all-extras --all-groups --all-packages --dev --no-dev --no-default-groups --no-editable --no-env-file --offline \
         --upgrade|-U --reinstall --refresh -q|--quiet -v|--verbose -n|--no-cache --no-config --no-progress --native-tls \
         --managed-python --no-managed-python --no-python-downloads --compile-bytecode --no-build --no-sources --preview \
         --directory= --project= --python|-p= --extra= --group= --only-group= --no-group= --no-extra= --package= \
         --env-file= --with|-w= --with-editable= --with-requirements= --upgrade-package|-P= --reinstall-package= \
         --cache-dir= --color= --config-file= --index= --default-index= --index-url|-i= --extra-index-url= --link-mode=",
        uv::run,
    ),
    under(
        "poetry",
        "run",
        "-C|--directory= -P|--project= -q|--quiet -v|--verbose -n|--no-interaction --ansi --no-ansi --no-cache --no-plugins",
        poetry::run,
    ),
    under(
        "pixi",
        "run",
        "-e|--environment= --manifest-path|-m= --frozen --locked --as-is --no-install --no-lockfile-update --skip-deps \
         -q|--quiet -v|--verbose --color= --no-progress",
        pixi::run,
    ),
    under(
        "conda mamba micromamba",
        "run",
        "-n|--name= -p|--prefix= -r|--root-prefix= --cwd= -e|--env= -a|--attach= --label= --no-capture-output|-s \
         --live-stream --dev --debug-wrapper-scripts --no-rc --no-env -q|--quiet -v|--verbose -y|--yes",
        projects::conda_run,
    ),
    under("pyenv", "exec", "", projects::pyenv_exec),
    launcher(
        "torchrun",
        "-m|--module --no-python --run-path --standalone --use-env --virtual-local-rank --nproc-per-node|--nproc= -r= -t= --*=",
        parallel::torchrun,
    ).or_as_modules("torch.distributed.run torch.distributed.launch"),
    launcher("", "-m -o|--outfile= -s|--sort=", |launch| launch.start_python(None)).or_as_modules("cProfile profile"),
    under("accelerate", "launch", ACCELERATE, parallel::accelerate),
    launcher("accelerate-launch", ACCELERATE, parallel::accelerate).or_as_modules("accelerate.commands.launch"),
    launcher(
        "deepspeed ds",
        "-m|--module --no-python --no-local-rank --no-ssh --no-ssh-check --force-multi --save-pid --elastic-training \
         --bind-cores-to-rank -q|--quiet --hostfile|-H= --include|-i= -e= --num-gpus|--num-accelerators= --*=",
        parallel::deepspeed,
    ),
    launcher(
        "mpirun mpiexec orterun mpirun.openmpi mpiexec.hydra mpirun.mpich",
        "-n|-np|--np|--n|-c|-N|-ppn|-npernode|--npernode= --host|-H|-host|-hosts= \
         --hostfile|-hostfile|--machinefile|-machinefile|-f= -x= -genv|-env== -wdir|--wdir|-wd|--wd= \
         --mca|-mca|--gmca|--prtemca|--pmixmca== --bind-to|-bind-to= --map-by|-map-by= --rank-by= --prefix= --timeout= \
         --output-filename= --allow-run-as-root|-allow-run-as-root --oversubscribe|-oversubscribe --use-hwthread-cpus \
         --tag-output|-tag-output --report-bindings --display-map -q|--quiet -v|--verbose -l -genvall",
        parallel::mpirun,
    ),
    dead_end(
        "apptainer bsub bwrap chroot doas docker enroot gosu kubectl nsenter podman qsub runuser salloc sbatch singularity \
         srun ssh su sudo systemd-run unshare wsl",
        plain::runs_elsewhere,
    ),
    dead_end(
        "cargo cmd compute-sanitizer coverage csh ctest cuda-gdb fish gdb gunicorn hatch horovodrun ipython jupyter \
         jupyter-lab just ksh make ncu nox npm npx nsys parallel pdm perf pipenv pipx powershell pwsh py.test pytest \
         screen streamlit tcsh tmux tox uvicorn uvx valgrind watch wine xargs xvfb-run zsh",
        plain::runs_other_code,
    ).or_as_modules("IPython code coverage doctest gunicorn jupyter pdb pytest runpy streamlit timeit trace unittest uvicorn"),
];

const ACCELERATE: &str = "\
    -m|--module --no-python --cpu --multi-gpu --tpu --ipex --use-deepspeed --use-fsdp --use-megatron-lm --use-xpu \
    --use-parallelism-config --same-network --debug -q|--quiet --enable-cpu-affinity --dynamo-use-fullgraph \
    --dynamo-use-dynamic --dynamo-use-regional-compilation --downcast-bf16 --config-file= --num-processes= \
    --num-machines= --gpu-ids= -r= -t= --*=";

/// Tells whether the program of this name is a shell whose scripts are followed.
pub(in crate::needs::command) fn is_shell(name: &str) -> bool {
    is_among(name, SHELLS)
}

/// Works out what an invocation goes on to do. `program` is the file that its first word leads to.
pub(in crate::needs::command) fn follow(invocation: &Invocation, program: &Path) -> Followed<Next> {
    follow_row(|launcher| launcher.names, invocation, program)
}

/// Does the same for an invocation whose first word is a module that `interpreter` runs.
pub(in crate::needs::command) fn follow_module(
    invocation: &Invocation,
    interpreter: &Path,
) -> Followed<Next> {
    follow_row(|launcher| launcher.modules, invocation, interpreter)
}

fn follow_row(
    names_of: fn(&Launcher) -> &'static str,
    invocation: &Invocation,
    program: &Path,
) -> Followed<Next> {
    let (name, arguments) = (invocation.name(), &invocation.words[1..]);
    let asks_for_help =
        matches!(arguments, [only] if ["--help", "-h", "--version", "-V"].contains(&only.as_str()));
    let row = LAUNCHERS.iter().find(|launcher| is_among(name, names_of(launcher)));
    let Some(launcher) = row.filter(|_| !asks_for_help) else { return Ok(Next::Itself) };
    let mut words = if launcher.options.is_some() { arguments.to_vec() } else { Vec::new() };
    let syntax = launcher.options.unwrap_or_default();
    if let Some(subcommand) = launcher.subcommand {
        match Options::parse(syntax, &words) {
            Ok(options) if options.rest.first().is_some_and(|word| word == subcommand) => {
                words.remove(words.len() - options.rest.len());
            }
            Err(_) if words.iter().any(|word| word == subcommand) => {}
            _ => return Ok(Next::Itself),
        }
    }
    let options = Options::parse(syntax, &words)
        .map_err(|option| lost(format!("gpugate does not know the option {option} of {name}")))?;
    (launcher.follow)(Launch { invocation: invocation.clone(), program, options })
}
