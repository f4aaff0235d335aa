"""Prints one of the two files that gpugate makes from Khronos's registries. ci/generate runs it.

vulkan.py PREFIX table|limits        PREFIX has the Vulkan and SPIR-V headers
"""

import json
import re
import sys
import xml.etree.ElementTree as ET
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PREFIX = Path(sys.argv[1])
ROOT = ET.parse(PREFIX / "share/vulkan/registry/vk.xml").getroot()
TYPES = {own.get("name") or own.findtext("name") or "": own for own in ROOT.findall("types/type")}
# Endings that are no part of a value's word. `GPU` makes `discrete` of DISCRETE_GPU.
TAGS = ["KHR", "EXT", "NV", "AMD", "ARM", "IMG", "QCOM", "MSFT", "GPU"]
SCALARS = {
    "VkBool32": "bool",
    "uint8_t": "u8",
    "uint32_t": "u32",
    "int32_t": "i32",
    "uint64_t": "u64",
    "int64_t": "u64",
    "VkDeviceSize": "u64",
    "size_t": "usize",
    "float": "f32",
}
BASE = {
    "VkPhysicalDeviceFeatures": "features",
    "VkPhysicalDeviceProperties": "properties",
    "VkPhysicalDeviceLimits": "properties",
    "VkPhysicalDeviceSparseProperties": "properties",
    "VkQueueFamilyProperties": "queue",
}
CHAINS = {"VkPhysicalDeviceFeatures2": "features", "VkPhysicalDeviceProperties2": "properties"}
# Promotion renamed these, and vk.xml does not record it.
RENAMED = {
    ("VkPhysicalDeviceSubgroupProperties", "supportedStages"): "subgroupSupportedStages",
    ("VkPhysicalDeviceSubgroupProperties", "supportedOperations"): "subgroupSupportedOperations",
    ("VkPhysicalDeviceSubgroupProperties", "quadOperationsInAllStages"): "subgroupQuadOperationsInAllStages",
    ("VkPhysicalDeviceVertexAttributeDivisorPropertiesEXT", "maxVertexAttribDivisor"): "maxVertexAttribDivisor",
}
# These have a row in facts.rs, or identify a device and limit nothing.
NO_LIMITS = re.compile(r"(api|conformance)Version|driver|vendorID|device|subgroupSize$|.*(UUID|LayoutCount)")


@dataclass
class Field:
    struct: str
    member: str
    part: str
    type: str
    limit: str
    name: str


def for_vulkan(element: ET.Element) -> bool:
    return "vulkan" in element.get("api", element.get("supported", "vulkan")).split(",")


def requirements() -> Iterator[tuple[ET.Element, ET.Element]]:
    for owner in ROOT.findall("feature") + ROOT.findall("extensions/extension"):
        yield from ((owner, block) for block in owner.findall("require") if for_vulkan(owner) and for_vulkan(block))


def provider(owner: ET.Element) -> str:
    return owner.attrib["number" if owner.tag == "feature" else "name"]


def real(name: str) -> str:
    alias = TYPES[name].get("alias") if name in TYPES else None
    return real(alias) if alias else name


PROVIDERS: dict[str, set[str]] = defaultdict(set)
# Name to enumeration and value, or to enumeration and the name that it is an alias of.
VALUES: dict[str, tuple[str, int | str]] = {}


def add_value(enumeration: str, value: ET.Element, extension: str) -> None:
    own = value.attrib
    if "alias" in own:
        VALUES.setdefault(own["name"], (enumeration, own["alias"]))
    elif "offset" in own:
        number = 1_000_000_000 + (int(own.get("extnumber", extension)) - 1) * 1000 + int(own["offset"])
        VALUES[own["name"]] = (enumeration, -number if "dir" in own else number)
    else:
        VALUES[own["name"]] = (enumeration, 1 << int(own["bitpos"]) if "bitpos" in own else int(own["value"], 0))


def number_of(name: str) -> int:
    value = VALUES[name][1]
    return value if isinstance(value, int) else number_of(value)


def read_registry() -> None:
    for group in ROOT.findall("enums"):
        for value in group.findall("enum") if group.get("type") in ("enum", "bitmask") else []:
            add_value(group.attrib["name"], value, "")
    conditional: dict[str, set[str]] = defaultdict(set)
    for owner, block in requirements():
        for named in block.findall("type"):
            (conditional if "depends" in block.attrib else PROVIDERS)[real(named.attrib["name"])].add(provider(owner))
        for value in block.findall("enum[@extends]"):
            add_value(value.attrib["extends"], value, owner.attrib["number"])
            PROVIDERS[value.get("alias", value.attrib["name"])].add(provider(owner))
    for name, providers in conditional.items():
        PROVIDERS.setdefault(name, providers)


def role(name: str) -> str | None:
    chained = (CHAINS[own] for own in TYPES[name].get("structextends", "").split(",") if own in CHAINS)
    return BASE.get(name) or next(chained, None) if name in PROVIDERS else None


def is_core(struct: str) -> bool:
    return any(own[0].isdigit() for own in PROVIDERS[struct])


def scalar(name: str) -> str:
    own = TYPES[real(name)]
    if own.get("category") == "bitmask":
        bits = own.get("requires") or own.get("bitvalues")
        return f"{'flags' if own.findtext('type') == 'VkFlags' else 'flags64'}:{real(bits or '')}"
    return f"enum:{real(name)}" if own.get("category") == "enum" else SCALARS[name]


def fields(struct: str) -> Iterator[Field]:
    for member in filter(for_vulkan, TYPES[struct].findall("member")):
        name, kind, limit = member.findtext("name", ""), member.findtext("type", ""), member.get("limittype", "max")
        limit = limit.replace("bits", "max").replace("noauto", "exact")
        declaration = "".join(member.itertext()).removesuffix(member.findtext("comment", ""))
        if name in ("sType", "pNext") or kind in BASE:
            continue
        if "*" in declaration:
            parts = [("", "pointer", limit)]
        elif opaque := re.search(r"\[VK_(UUID|LUID|MAX)_", declaration):
            parts = [("", {"UUID": "uuid", "LUID": "luid", "MAX": "text"}[opaque[1]], limit)]
        elif limit == "range":
            parts = [(end, scalar(kind), end) for end in ("min", "max")]
        elif length := re.search(r"\[([23])\]", declaration):
            parts = [(axis, scalar(kind), limit) for axis in "xyz"[: int(length[1])]]
        elif TYPES[kind].get("category") == "struct":
            inner = TYPES[kind].findall("member")
            parts = [(own.findtext("name", ""), scalar(own.findtext("type", "")), limit) for own in inner]
        else:
            assert "[" not in declaration, declaration
            parts = [("", scalar(kind), limit)]
        public = RENAMED.get((struct, name)) or member.get("featurelink") or name
        yield from (Field(struct, name, *part, public) for part in parts)


def all_fields() -> dict[str, list[Field]]:
    """A promoted member keeps one name. Any other whose name is taken gets its struct's name too."""
    structs = {name: list(fields(name)) for name in TYPES if role(name)}
    flat = [field for own in structs.values() for field in own]
    holders = Counter(name for name, _ in {(field.name, field.struct) for field in flat})
    for field in flat:
        if holders[field.name] > 1 and not is_core(field.struct) and (field.struct, field.member) not in RENAMED:
            assert role(field.struct) != "features", f"{field.name} names two features"
            field.name = f"{field.struct.removeprefix('VkPhysicalDevice')}.{field.name}"
    return structs


def snake(name: str) -> str:
    name = re.sub(r"([123])D(?![a-z])", r"_\1d", name).replace("4x8", "_4x8")
    name = re.sub(r"(?<=[a-z])(?<!4x)(\d+Bit)", r"_\1", name)
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def prefix_of(enumeration: str) -> str:
    stem = re.sub(r"(FlagBits2?)?([A-Z]{2,})?$", "", enumeration.removeprefix("Vk"), count=1)
    return snake(stem).upper() + "_"


def word(enumeration: str, name: str) -> str:
    """`Enumeration::value` in registry/mod.rs does the same."""
    name = name.removeprefix("VK_").removeprefix(prefix_of(enumeration))
    name = name.removeprefix("2_") if enumeration.endswith("FlagBits2") else name
    return re.sub(f"(_BIT)?(_({'|'.join(TAGS)}))?$", "", name, count=1).lower()


def print_enumeration(enumeration: str) -> None:
    print("enum", enumeration, prefix_of(enumeration))
    names = [name for name, (own, _) in VALUES.items() if own == enumeration]
    seen: dict[str, int] = {}
    for name in sorted(names, key=lambda name: isinstance(VALUES[name][1], str)):
        own, number = word(enumeration, name), number_of(name)
        if own not in seen:
            print("", own, number, *(sorted(PROVIDERS.get(name, [])) if enumeration == "VkFormat" else []))
        assert seen.setdefault(own, number) == number, name


def enable(own: dict[str, str], structs: dict[str, list[Field]]) -> str:
    if "version" in own or "extension" in own:
        return own.get("extension") or own["version"].removeprefix("VK_VERSION_").replace("_", ".")
    struct = structs.get(real(own.get("struct") or own["property"]), [])
    field = next((field for field in struct if field.member == (own.get("feature") or own["member"])), None)
    if field is None or "feature" in own:
        return field.name if field else ""
    return f"{field.name}&{1 if own['value'] == 'VK_TRUE' else number_of(own['value'])}"


def print_table(structs: dict[str, list[Field]]) -> None:
    print("tags", *TAGS)
    print("instance", *(own.get("name") for own in ROOT.findall(".//extension[@type='instance']") if for_vulkan(own)))
    used = {field.type.partition(":")[2] for own in structs.values() for field in own} - {""}
    for enumeration in sorted(used | {"VkFormat", "VkFormatFeatureFlagBits2", "VkResult"}):
        print_enumeration(enumeration)
    for name, own in structs.items():
        names = [name, *(alias for alias in TYPES if alias != name and real(alias) == name)]
        tag = 0 if name in BASE else number_of(TYPES[name].findall("member")[0].attrib["values"])
        print(role(name), ",".join(alias.removeprefix("Vk") for alias in names), tag, *sorted(PROVIDERS[name]))
        for field in own:
            part = f".{field.part}" if field.part else ""
            renamed = f"={field.name}{part}" if field.name != field.member else ""
            print(f" {field.member}{part}{renamed}", *([] if role(name) == "features" else [field.type, field.limit]))
    grammar = json.loads((PREFIX / "include/spirv/unified1/spirv.core.grammar.json").read_text())
    capabilities = next(kind for kind in grammar["operand_kinds"] if kind["kind"] == "Capability")["enumerants"]
    numbers = {name: own["value"] for own in capabilities for name in [own["enumerant"], *own.get("aliases", [])]}
    rows: dict[int | str, tuple[str, list[str]]] = {}
    for row in ROOT.findall("spirvcapabilities/*") + ROOT.findall("spirvextensions/*"):
        name = row.attrib["name"]
        rows.setdefault(numbers.get(name, name), (name, []))[1].extend(enable(own.attrib, structs) for own in row)
    for key, (name, enables) in rows.items():
        print("spirv", name, key if isinstance(key, int) else "-", *dict.fromkeys(filter(None, enables)))


def print_limits(structs: dict[str, list[Field]]) -> None:
    print("\n/// The given rows, and then one for each limit and property of the core versions.")
    print("#[rustfmt::skip]\nmacro_rules! with_limits {\n    ($($row:expr,)*) => { &[\n        $($row,)*")
    core = (field for name, own in structs.items() if role(name) == "properties" and is_core(name) for field in own)
    kinds = {"bool": "Bool", "f32": "Number", "i32": "Number", "flags": "Set", "enum": "Text"}
    for field in {(field.name, field.part): field for field in core}.values():
        if field.type != "pointer" and not NO_LIMITS.match(field.name):
            key, name = "_".join(filter(None, [snake(field.name), field.part])), f"{field.name}.{field.part}".strip(".")
            print(f'        limit!("{key}", {kinds.get(field.type.split(":")[0], "Integer")}, "{name}"),')
    print("    ] };\n}\npub(super) use with_limits;")


def main() -> None:
    read_registry()
    revision = "".join(next(own for own in ROOT.iter("type") if own.findtext("name") == "VK_HEADER_VERSION").itertext())
    comment, write = {"table": ("#", print_table), "limits": ("//!", print_limits)}[sys.argv[2]]
    source = f"Khronos's vk.xml, revision {revision.split()[-1]} (Apache-2.0 OR MIT)"
    print(comment, f"Written by ci/generate from {source}.")
    write(all_fields())


if __name__ == "__main__":
    main()
