"""Prints one of the files that gpugate makes from Khronos's registries. ci/generate/all runs it.

vulkan.py PREFIX table|limits|functions        PREFIX has the Vulkan and SPIR-V headers
"""

import json
import re
import sys
import textwrap
import xml.etree.ElementTree as ET
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PREFIX = Path(sys.argv[1])
ROOT = ET.parse(PREFIX / "share/vulkan/registry/vk.xml").getroot()
TYPES = {element.get("name") or element.findtext("name") or "": element for element in ROOT.findall("types/type")}
# Endings that are no part of a value's word. `GPU` makes `discrete` of DISCRETE_GPU.
TAGS = ["KHR", "EXT", "NV", "AMD", "ARM", "IMG", "QCOM", "MSFT", "GPU"]
# The table's name for each of Vulkan's scalar types.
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
# The role of each struct that Vulkan 1.0 fills in directly.
BASE = {
    "VkPhysicalDeviceFeatures": "features",
    "VkPhysicalDeviceProperties": "properties",
    "VkPhysicalDeviceLimits": "properties",
    "VkPhysicalDeviceSparseProperties": "properties",
    "VkQueueFamilyProperties": "queue",
}
# The role of any other struct, by the struct to whose chain it is added.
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
    """One value in a struct. A member that is an array, a range or a struct has a field for each of its parts."""

    struct: str
    member: str
    # Such as `x` or `min`. It is empty for a member that is one value.
    part: str
    type: str
    # The registry's `limittype`, which says whether more or less is better.
    limit: str
    # The name that gpugate knows it by, which is not always the member's.
    name: str


def is_for_vulkan(element: ET.Element) -> bool:
    """The registry also describes Vulkan SC, and extensions that are disabled."""
    return "vulkan" in element.get("api", element.get("supported", "vulkan")).split(",")


def require_blocks() -> Iterator[tuple[ET.Element, ET.Element]]:
    """Yields each core version or extension with each of its lists of what it provides."""
    for owner in filter(is_for_vulkan, ROOT.findall("feature") + ROOT.findall("extensions/extension")):
        yield from ((owner, block) for block in owner.findall("require") if is_for_vulkan(block))


def provider(owner: ET.Element) -> str:
    """Gives the number of a core version, or the name of an extension."""
    return owner.attrib["number" if owner.tag == "feature" else "name"]


def resolve_alias(name: str) -> str:
    alias = TYPES[name].get("alias") if name in TYPES else None
    return resolve_alias(alias) if alias else name


# The core versions and extensions that provide each type or value.
PROVIDERS: dict[str, set[str]] = defaultdict(set)
# For each value's name, its enumeration, and either its number or the name that it is an alias of.
VALUES: dict[str, tuple[str, int | str]] = {}


def add_value(enumeration: str, value: ET.Element, extension_number: str) -> None:
    name = value.attrib["name"]
    if "alias" in value.attrib:
        VALUES.setdefault(name, (enumeration, value.attrib["alias"]))
    elif "offset" in value.attrib:
        block = int(value.get("extnumber", extension_number)) - 1
        number = 1_000_000_000 + block * 1000 + int(value.attrib["offset"])
        VALUES[name] = (enumeration, -number if "dir" in value.attrib else number)
    elif "bitpos" in value.attrib:
        VALUES[name] = (enumeration, 1 << int(value.attrib["bitpos"]))
    else:
        VALUES[name] = (enumeration, int(value.attrib["value"], 0))


def number_of(name: str) -> int:
    value = VALUES[name][1]
    return value if isinstance(value, int) else number_of(value)


def read_registry() -> None:
    """Fills PROVIDERS and VALUES. A provider with a condition counts only for a type that has no other."""
    for group in ROOT.findall("enums"):
        if group.get("type") in ("enum", "bitmask"):
            for value in group.findall("enum"):
                add_value(group.attrib["name"], value, "")
    conditional: dict[str, set[str]] = defaultdict(set)
    for owner, block in require_blocks():
        providers_by_type = conditional if "depends" in block.attrib else PROVIDERS
        for provided in block.findall("type"):
            providers_by_type[resolve_alias(provided.attrib["name"])].add(provider(owner))
        for value in block.findall("enum[@extends]"):
            add_value(value.attrib["extends"], value, owner.attrib["number"])
            PROVIDERS[value.get("alias", value.attrib["name"])].add(provider(owner))
    for name, providers in conditional.items():
        PROVIDERS.setdefault(name, providers)


def role(struct: str) -> str | None:
    """Gives `features`, `properties` or `queue`, or None for a type that does not describe a device."""
    if struct not in PROVIDERS:
        return None
    chained = (CHAINS[head] for head in TYPES[struct].get("structextends", "").split(",") if head in CHAINS)
    return BASE.get(struct) or next(chained, None)


def is_core(struct: str) -> bool:
    return any(name[0].isdigit() for name in PROVIDERS[struct])


def scalar_type(name: str) -> str:
    """Gives the table's name for a type, such as `u32` or `flags:VkQueueFlagBits`."""
    definition = TYPES[resolve_alias(name)]
    if definition.get("category") == "bitmask":
        bits = definition.get("requires") or definition.get("bitvalues")
        return f"{'flags' if definition.findtext('type') == 'VkFlags' else 'flags64'}:{resolve_alias(bits or '')}"
    return f"enum:{resolve_alias(name)}" if definition.get("category") == "enum" else SCALARS[name]


def member_parts(member: ET.Element) -> list[tuple[str, str, str]]:
    """Gives the name, type and kind of limit of each value in a member."""
    kind = member.findtext("type", "")
    limit = member.get("limittype", "max").replace("bits", "max").replace("noauto", "exact")
    declaration = "".join(member.itertext()).removesuffix(member.findtext("comment", ""))
    if "*" in declaration:
        return [("", "pointer", limit)]
    if opaque := re.search(r"\[VK_(UUID|LUID|MAX)_", declaration):
        return [("", {"UUID": "uuid", "LUID": "luid", "MAX": "text"}[opaque[1]], limit)]
    if limit == "range":
        return [(end, scalar_type(kind), end) for end in ("min", "max")]
    if length := re.search(r"\[([23])\]", declaration):
        return [(axis, scalar_type(kind), limit) for axis in "xyz"[: int(length[1])]]
    if TYPES[kind].get("category") == "struct":
        parts = TYPES[kind].findall("member")
        return [(part.findtext("name", ""), scalar_type(part.findtext("type", "")), limit) for part in parts]
    assert "[" not in declaration, declaration
    return [("", scalar_type(kind), limit)]


def fields_of(struct: str) -> Iterator[Field]:
    for member in filter(is_for_vulkan, TYPES[struct].findall("member")):
        name = member.findtext("name", "")
        if name not in ("sType", "pNext") and member.findtext("type", "") not in BASE:
            public_name = RENAMED.get((struct, name)) or member.get("featurelink") or name
            yield from (Field(struct, name, *part, public_name) for part in member_parts(member))


def fields_by_struct() -> dict[str, list[Field]]:
    """A promoted member keeps one name. Any other whose name is taken gets its struct's name too."""
    structs = {name: list(fields_of(name)) for name in TYPES if role(name)}
    all_fields = [field for fields in structs.values() for field in fields]
    holders = Counter(name for name, _ in {(field.name, field.struct) for field in all_fields})
    for field in all_fields:
        if holders[field.name] > 1 and not is_core(field.struct) and (field.struct, field.member) not in RENAMED:
            assert role(field.struct) != "features", f"{field.name} names two features"
            field.name = f"{field.struct.removeprefix('VkPhysicalDevice')}.{field.name}"
    return structs


def snake_case(name: str) -> str:
    name = re.sub(r"([123])D(?![a-z])", r"_\1d", name).replace("4x8", "_4x8")
    name = re.sub(r"(?<=[a-z])(?<!4x)(\d+Bit)", r"_\1", name)
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def prefix_of(enumeration: str) -> str:
    """Gives `BUFFER_USAGE_` for VkBufferUsageFlagBits: what the names of its values have after `VK_`."""
    stem = re.sub(r"(FlagBits2?)?([A-Z]{2,})?$", "", enumeration.removeprefix("Vk"), count=1)
    return snake_case(stem).upper() + "_"


def word_for(enumeration: str, name: str) -> str:
    """Gives `transfer_src` for VK_BUFFER_USAGE_TRANSFER_SRC_BIT. The Rust code that reads the table does the same."""
    name = name.removeprefix("VK_").removeprefix(prefix_of(enumeration))
    name = name.removeprefix("2_") if enumeration.endswith("FlagBits2") else name
    return re.sub(f"(_BIT)?(_({'|'.join(TAGS)}))?$", "", name, count=1).lower()


def print_enumeration(enumeration: str) -> None:
    print("enum", enumeration, prefix_of(enumeration))
    names = [name for name, (holder, _) in VALUES.items() if holder == enumeration]
    printed: dict[str, int] = {}
    # Aliases come last, so that a number's first word is its real name's.
    for name in sorted(names, key=lambda name: isinstance(VALUES[name][1], str)):
        word, number = word_for(enumeration, name), number_of(name)
        if word not in printed:
            print("", word, number, *(sorted(PROVIDERS.get(name, [])) if enumeration == "VkFormat" else []))
        assert printed.setdefault(word, number) == number, name


def print_struct(struct: str, fields: list[Field]) -> None:
    names = [struct, *(alias for alias in TYPES if alias != struct and resolve_alias(alias) == struct)]
    tag = 0 if struct in BASE else number_of(TYPES[struct].findall("member")[0].attrib["values"])
    print(role(struct), ",".join(name.removeprefix("Vk") for name in names), tag, *sorted(PROVIDERS[struct]))
    for field in fields:
        part = f".{field.part}" if field.part else ""
        renamed = f"={field.name}{part}" if field.name != field.member else ""
        print(f" {field.member}{part}{renamed}", *([] if role(struct) == "features" else [field.type, field.limit]))


def describe_enabler(enable: dict[str, str], structs: dict[str, list[Field]]) -> str:
    """Names one way to get a SPIR-V capability: a version, an extension, a feature, or `property&bits`.

    The text is empty if the struct is not in the table.
    """
    if "version" in enable or "extension" in enable:
        return enable.get("extension") or enable["version"].removeprefix("VK_VERSION_").replace("_", ".")
    fields = structs.get(resolve_alias(enable.get("struct") or enable["property"]), [])
    field = next((field for field in fields if field.member == (enable.get("feature") or enable["member"])), None)
    if field is None:
        return ""
    if "feature" in enable:
        return field.name
    return f"{field.name}&{1 if enable['value'] == 'VK_TRUE' else number_of(enable['value'])}"


def capability_numbers() -> dict[str, int]:
    """Gives the number of each SPIR-V capability, under its name and its aliases."""
    grammar = json.loads((PREFIX / "include/spirv/unified1/spirv.core.grammar.json").read_text())
    capabilities = next(kind for kind in grammar["operand_kinds"] if kind["kind"] == "Capability")["enumerants"]
    return {name: entry["value"] for entry in capabilities for name in [entry["enumerant"], *entry.get("aliases", [])]}


def print_spirv(structs: dict[str, list[Field]]) -> None:
    """Prints what enables each SPIR-V capability and extension. Capabilities with one number share a line."""
    numbers = capability_numbers()
    rows: dict[int | str, tuple[str, list[str]]] = {}
    for element in ROOT.findall("spirvcapabilities/*") + ROOT.findall("spirvextensions/*"):
        name = element.attrib["name"]
        _, enablers = rows.setdefault(numbers.get(name, name), (name, []))
        enablers.extend(describe_enabler(enable.attrib, structs) for enable in element)
    for key, (name, enablers) in rows.items():
        print("spirv", name, key if isinstance(key, int) else "-", *dict.fromkeys(filter(None, enablers)))


def print_table() -> None:
    structs = fields_by_struct()
    print("tags", *TAGS)
    instance_extensions = filter(is_for_vulkan, ROOT.findall(".//extension[@type='instance']"))
    print("instance", *(extension.get("name") for extension in instance_extensions))
    used = {field.type.partition(":")[2] for fields in structs.values() for field in fields} - {""}
    for enumeration in sorted(used | {"VkFormat", "VkFormatFeatureFlagBits2", "VkResult"}):
        print_enumeration(enumeration)
    for struct, fields in structs.items():
        print_struct(struct, fields)
    print_spirv(structs)


def print_limits() -> None:
    print("\n/// The given rows, and then one for each limit and property of the core versions.")
    print("#[rustfmt::skip]\nmacro_rules! with_limits {\n    ($($row:expr,)*) => { &[\n        $($row,)*")
    core = [fields for struct, fields in fields_by_struct().items() if role(struct) == "properties" and is_core(struct)]
    kinds = {"bool": "Bool", "f32": "Number", "i32": "Number", "flags": "Set", "enum": "Text"}
    for field in {(field.name, field.part): field for fields in core for field in fields}.values():
        if field.type != "pointer" and not NO_LIMITS.match(field.name):
            key = "_".join(filter(None, [snake_case(field.name), field.part]))
            name = f"{field.name}.{field.part}".strip(".")
            print(f'        limit!("{key}", {kinds.get(field.type.split(":")[0], "Integer")}, "{name}"),')
    print("    ] };\n}\npub(super) use with_limits;")


def print_functions() -> None:
    print("# The functions that each version of Vulkan after 1.0 added to the loader.")
    added: dict[str, set[str]] = defaultdict(set)
    for owner, block in require_blocks():
        if owner.tag == "feature" and provider(owner) != "1.0":
            added[provider(owner)].update(command.attrib["name"] for command in block.findall("command"))
    for version, functions in sorted(added.items()):
        print(f"\n{version}\n{textwrap.fill(' '.join(sorted(functions)), 110)}")


def main() -> None:
    read_registry()
    outputs = {"table": ("#", print_table), "limits": ("//!", print_limits), "functions": ("#", print_functions)}
    comment, print_body = outputs[sys.argv[2]]
    defines = (element for element in ROOT.iter("type") if element.findtext("name") == "VK_HEADER_VERSION")
    revision = "".join(next(defines).itertext()).split()[-1]
    print(comment, f"Written by ci/generate from Khronos's vk.xml, revision {revision} (Apache-2.0 OR MIT).")
    print_body()


if __name__ == "__main__":
    main()
