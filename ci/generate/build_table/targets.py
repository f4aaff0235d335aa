"""Finds the list of targets that gpugate judges as it judges a package's real libraries.

A library is many modules with different targets, and a row of the table has room for one list. So each list is
checked on the grid of machines, against the verdicts for the libraries themselves.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.version import Version

from . import gpugate
from .gpugate import Code, Verdicts
from .table import ARM

MAY_RUN = ("pass", "unknown")
RUNS = ("pass",)


@dataclass(frozen=True)
class Description:
    """The `targets` and `full_targets` of a row."""

    targets: list[str]
    full_targets: list[str]
    # A sentence for each way in which the lists and the libraries get different verdicts.
    disagreements: list[str]


def order(target: str) -> tuple[bool, int, str]:
    """Puts machine code before PTX, and older GPUs before newer ones."""
    if target.startswith("gfx"):
        # The last digit is hexadecimal, as in gfx90a. A generic target, such as gfx12-generic, comes last.
        is_generic = target.endswith("-generic")
        return is_generic, int(target.removeprefix("gfx").split("-")[0], 16), target
    return target.startswith("compute_"), number(target), target


def number(target: str) -> int:
    return int(re.sub(r"\D", "", target))


def general_targets(modules: dict[str, int]) -> set[str]:
    """The targets of the whole build. They are in most modules, while those of a specialised path are in a few."""
    loadable = {target: count for target, count in modules.items() if not target.startswith("lto_")}
    # Kernels for one GPU, such as sm_90a, can outnumber all the rest.
    most = max((count for target, count in loadable.items() if target[-1].isdigit()), default=0)
    common = {target for target, count in loadable.items() if 2 * count > most}
    return {target for target in common if target[-1].isdigit() or target[:-1] not in common}


def machines_with(verdicts: Verdicts, wanted: tuple[str, ...], among: Iterable[str]) -> set[str]:
    return {machine for machine in among if verdicts[machine] in wanted}


def choose(real: Verdicts, wanted: tuple[str, ...], toolkit: str, general: set[str], others: list[str]) -> list[str]:
    """Chooses targets that together get one of the `wanted` verdicts on the same machines as the real libraries.

    It keeps each `general` target that claims no machine wrongly, and then adds `others` to fill the gaps.
    """
    goal = machines_with(real, wanted, real)
    # A driver may refuse a library whatever the GPU, because of how it is compressed. No choice of targets says that.
    useful_drivers = {gpugate.cuda_of(machine) for machine in machines_with(real, MAY_RUN, real)}
    relevant = [machine for machine in real if gpugate.cuda_of(machine) in useful_drivers]
    served = {
        target: machines_with(gpugate.judge_described((target,), toolkit), wanted, relevant)
        for target in [*general, *others]
    }

    def count_mistakes(targets: list[str]) -> int:
        return len(goal ^ set().union(*(served[target] for target in targets)))

    chosen = [target for target in general if served[target] <= goal]
    # The first round takes only targets that are never wrong. The second takes any that does more good than harm.
    for candidates in ([target for target in others if served[target] <= goal], others):
        while candidates:
            best = min(candidates, key=lambda target: count_mistakes([*chosen, target]))
            if count_mistakes([*chosen, best]) >= count_mistakes(chosen):
                break
            chosen.append(best)
    # An empty cell would mean that nothing is in doubt.
    return sorted(chosen, key=order) or [min(served, key=lambda target: (count_mistakes([target]), order(target)))]


def judge_row(toolkit: str, targets: list[str], full_targets: list[str]) -> Verdicts:
    """The verdicts that a row of the table gives."""
    verdicts = gpugate.judge_described(tuple(targets), toolkit)
    in_full = gpugate.judge_described(tuple(full_targets or targets), toolkit)
    return {
        machine: "unknown" if verdict == "pass" and in_full[machine] != "pass" else verdict
        for machine, verdict in verdicts.items()
    }


def compare(real: Verdicts, by_row: Verdicts) -> list[str]:
    """Says on which machines a row and the real libraries get different verdicts."""
    groups: dict[tuple[str, str], list[str]] = {}
    for machine in real:
        if real[machine] != by_row[machine]:
            groups.setdefault((by_row[machine], real[machine]), []).append(machine)
    sentences = []
    for (row_verdict, real_verdict), machines in groups.items():
        capabilities = " ".join(dict.fromkeys(map(gpugate.capability_of, machines)))
        drivers = " ".join(dict.fromkeys(map(gpugate.cuda_of, machines)))
        sentences.append(
            f"the row gives {row_verdict} and the libraries {real_verdict} on {len(machines)} machines "
            f"(capability {capabilities}; CUDA {drivers})"
        )
    return sentences


def describe(code: Code, toolkit: str, machine: str, floor: str | None) -> Description:
    """Describes the code for a kind of machine. GPUs below the capability `floor` count as failing."""
    general = general_targets(code.modules)
    if not code.verdicts:
        return Description(sorted(general, key=order), [], [])

    capabilities = gpugate.CAPABILITIES + (gpugate.ARM_ONLY_CAPABILITIES if machine == ARM else [])
    real = {name: verdict for name, verdict in code.verdicts.items() if gpugate.capability_of(name) in capabilities}
    specialised = sorted((name for name in code.modules if not name.startswith("lto_")), key=order)
    if floor:
        real |= {name: "fail" for name in real if Version(gpugate.capability_of(name)) < Version(floor)}
        lowest = number(floor)
        raised = {name: f"{name.split('_')[0]}_{lowest}" for name in specialised if number(name) < lowest}
        general = {raised.get(name, name) for name in general}
        specialised = [raised.get(name, name) for name in specialised]

    targets = choose(real, MAY_RUN, toolkit, general, specialised)
    described = judge_row(toolkit, targets, [])
    full_targets = []
    if any(real[name] == "unknown" and described[name] == "pass" for name in real):
        # Where some modules are PTX, a GPU needs a driver that compiles it. PTX for that GPU alone says just that.
        as_ptx = [f"compute_{number(name)}{suffix}" for name in targets for suffix in ptx_suffixes(number(name))]
        full_targets = choose(real, RUNS, toolkit, general, [*specialised, *as_ptx])
    return Description(targets, full_targets, compare(real, judge_row(toolkit, targets, full_targets)))


def ptx_suffixes(capability: int) -> list[str]:
    """The suffixes that PTX for a capability can have, from the widest to the narrowest."""
    return ["", "f", "a"] if capability >= 100 else ["", "a"] if capability == 90 else [""]
