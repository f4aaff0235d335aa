//! The JSON Schema of profiles, for completion and checking in editors.
//!
//! For each kind of fact the schema has three definitions, here those for sizes:
//!
//! | Definition | Accepts |
//! |---|---|
//! | `size` | One comparison: `">= 8 GiB"` |
//! | `size-constraint` | That, or a table such as `{ one_of = [...] }`. Conditions take these |
//! | `size-entry` | The same, with a rule's `hint` and the like in the table. Sections such as `[host]` take these |

use serde_json::{Map, Value as Json, json};

use super::pages::describe_fact;
use crate::backend::{self, BACKENDS, Backend, GpuCode};
use crate::model::{Fact, HOST, Kind, Table};
use crate::profile::Interconnect;

/// The keys that a TOML table may have, with the schema of each one's value.
type Keys = Map<String, Json>;

const KINDS: [Kind; 7] =
    [Kind::Bool, Kind::Integer, Kind::Number, Kind::Size, Kind::Version, Kind::Text, Kind::Set];

/// Builds the whole schema, which `gpugate profiles schema` prints.
pub(crate) fn profile_schema() -> Json {
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "gpugate profile",
        "type": "object",
        "additionalProperties": false,
        "properties": top_level_keys(),
        "definitions": definitions(),
    })
}

/// Lists the parts of the schema that others refer to by name.
fn definitions() -> Keys {
    let mut definitions = Keys::new();
    for kind in KINDS {
        definitions.insert(kind.name().to_owned(), comparison(kind));
        definitions.insert(format!("{}-constraint", kind.name()), constraint(kind, Keys::new()));
        definitions.insert(format!("{}-entry", kind.name()), constraint(kind, policy_keys()));
    }
    for table in backend::tables() {
        definitions.insert(table.scope.to_owned(), object(fact_keys(table, "constraint")));
    }
    definitions.insert("host-condition".to_owned(), condition("host", &[&HOST]));
    for backend in BACKENDS {
        let tables = [&HOST, backend.platform, backend.device];
        definitions.insert(format!("{}-condition", backend.key), condition(backend.key, &tables));
    }
    definitions
}

fn top_level_keys() -> Keys {
    let mut host = fact_keys(&HOST, "entry");
    host.insert("rule".to_owned(), rule_list(None));
    let mut keys = keys_of(json!({
        "schema": { "const": 1, "description": "The version of the profile language." },
        "gpugate": {
            "type": "string",
            "description": "The gpugate releases that can read this profile, such as \">= 0.1\".",
        },
        "description": { "type": "string" },
        "extends": strings("Built-in names, or paths relative to this file. Their rules hold too."),
        "backends": { "enum": ["any", "all"], "description": "Whether one or each of the backends has to pass." },
        "metadata": { "description": "Free-form, and ignored." },
        "host": object(host),
        "program": { "anyOf": [program_section(), list(&program_section())] },
        "python": { "anyOf": [python_section(), list(&python_section())] },
        "command": { "anyOf": [command_section(), list(&command_section())] },
        "lock": { "anyOf": [lock_section(), list(&lock_section())] },
    }));
    keys.extend(BACKENDS.iter().map(|backend| (backend.key.to_owned(), backend_section(backend))));
    keys
}

fn program_section() -> Json {
    let mut program = object(keys_of(json!({
        "path": { "type": "string", "minLength": 1, "description": "A program that must start, relative to this file." },
        "optional": strings("Patterns of files or kernels whose GPU code the program can do without."),
    })));
    program["required"] = json!(["path"]);
    program
}

fn command_section() -> Json {
    let mut command = object(keys_of(json!({
        "run": strings("A command that must work: a list of words, or one text that is split as a shell would split it."),
        "folder": { "type": "string", "minLength": 1, "description": "The folder that it starts in, relative to this file." },
        "packages": strings("Python packages that it needs, beside those that it is seen to import."),
    })));
    command["required"] = json!(["run"]);
    command
}

fn lock_section() -> Json {
    let mut lock = object(keys_of(json!({
        "path": { "type": "string", "minLength": 1, "description": "A lock file whose GPU packages must work, relative to this file." },
        "extras": strings("The project's extras that are installed too."),
        "groups": strings("The groups of dependencies that are installed beside the default ones."),
        "python_version": { "type": "string", "pattern": "^3\\.[0-9]+", "description": "The Python that it is installed for, such as `3.12`." },
    })));
    lock["required"] = json!(["path"]);
    lock
}

fn python_section() -> Json {
    object(keys_of(json!({
        "environment": {
            "type": "string", "minLength": 1,
            "description": "A Python environment's folder or interpreter, relative to this file. \
                If left out, that of `python3`.",
        },
        "packages": strings("The packages that must work. If left out, each GPU package that is installed."),
    })))
}

fn backend_section(backend: &Backend) -> Json {
    let condition = reference(&format!("{}-condition", backend.key));
    let mut keys = keys_of(json!({
        "select": condition,
        "min_count": { "type": "integer", "minimum": 1, "description": "Distinct devices that must pass." },
        "every": { "type": "boolean", "description": "No selected device may fail." },
        "verify_also": {
            "description": "With --verify, these devices must run a kernel even if `select` skips them.",
            "anyOf": [{ "type": "boolean" }, condition],
        },
        "platform": object(fact_keys(backend.platform, "entry")),
        "device": object(fact_keys(backend.device, "entry")),
        "rule": rule_list(Some(backend)),
    }));
    if backend.libraries.user_runtime.is_some() {
        let description =
            "The program brings the runtime, so a machine without one is unknown, not a failure.";
        keys.insert("bundled_runtime".to_owned(), json!({ "type": "boolean", "description": description }));
    }
    if let Some(code) = backend.code {
        keys.insert("build".to_owned(), build_table(code, policy_keys()));
    }
    if let Some(files) = &backend.requirement_files {
        keys.insert(files.key.to_owned(), strings(files.doc));
    }
    if let Some(links) = &backend.links {
        let words = Interconnect::choices(links).map(|(word, _)| word);
        let description = "How `min_count` passing devices, and at least two, must be connected.";
        keys.insert("interconnect".to_owned(), json!({ "enum": words, "description": description }));
    }
    object(keys)
}

/// Describes a `build` table, which has either targets or files, and may also have `keys`. `optional` goes only with
/// files, and `toolkit` only with targets.
fn build_table(code: &dyn GpuCode, mut keys: Keys) -> Json {
    let target = json!({ "type": ["string", "integer"], "minLength": 1 });
    let file = json!({ "type": "string", "minLength": 1 });
    let about_targets = format!("What the program was compiled for: {}.", code.example_targets().join(", "));
    let about_optional =
        "With `files`: the files or kernels that the program can do without. `*` matches any text.";
    keys.extend(keys_of(json!({
        "targets": one_or_many(&target, &about_targets),
        "toolkit": {
            "type": "string", "pattern": "^[0-9]+(\\.[0-9]+)+$",
            "description": "The release of the toolkit that compiled it.",
        },
        "optional": one_or_many(&file, about_optional),
        "files": one_or_many(&file, "In place of both: binaries, wheels or folders, relative to this file."),
    })));
    let mut build = object(keys);
    build["oneOf"] = json!([{ "required": ["targets"] }, { "required": ["files"] }]);
    build["anyOf"] = json!([{ "required": ["files"] }, { "not": { "required": ["optional"] } }]);
    build["not"] = json!({ "required": ["files", "toolkit"] });
    build
}

/// Describes the `rule` list of a backend's section, or that of `[host]` if there is no backend.
fn rule_list(backend: Option<&Backend>) -> Json {
    let condition = reference(&format!("{}-condition", backend.map_or("host", |backend| backend.key)));
    let mut keys = keys_of(json!({ "id": { "type": "string" }, "when": condition, "require": condition }));
    keys.extend(policy_keys());
    // A rule has exactly one of these keys.
    let mut checks = vec!["require", "build"];
    if let Some(backend) = backend {
        keys.insert("every".to_owned(), json!({ "anyOf": [{ "type": "boolean" }, condition] }));
        if let Some(code) = backend.code {
            keys.insert("build".to_owned(), build_table(code, Keys::new()));
        }
        if let Some(files) = &backend.requirement_files {
            keys.insert(files.key.to_owned(), json!({ "type": "string", "description": files.doc }));
            checks.push(files.key);
        }
    }
    let mut rule = object(keys);
    rule["oneOf"] = checks.into_iter().map(|key| json!({ "required": [key] })).collect();
    json!({ "type": "array", "items": rule })
}

/// Describes a condition on the facts of `tables`, which may nest others under `any`, `all` and `not`.
fn condition(section: &str, tables: &[&Table]) -> Json {
    let inner = reference(&format!("{section}-condition"));
    let mut keys = keys_of(json!({ "any": list(&inner), "all": list(&inner), "not": inner }));
    keys.extend(tables.iter().map(|table| (table.level.name().to_owned(), reference(table.scope))));
    let mut condition = object(keys);
    condition["minProperties"] = json!(1);
    condition
}

/// Gives a key for each fact of a table. `form` is `constraint` or `entry`, and picks the definition of its value.
fn fact_keys(table: &Table, form: &str) -> Keys {
    let schema = |fact: &Fact| {
        let definition = reference(&format!("{}-{form}", fact.kind.name()));
        // Draft 7 ignores a description that stands beside a `$ref`.
        json!({ "description": describe_fact(fact), "allOf": [definition] })
    };
    table.facts.iter().map(|fact| (fact.key.to_owned(), schema(fact))).collect()
}

/// Describes what a profile may ask of a fact: one comparison, or a table of them that may also have `keys`.
fn constraint(kind: Kind, mut keys: Keys) -> Json {
    let comparison = reference(kind.name());
    keys.extend(keys_of(
        json!({ "is": comparison, "one_of": list(&comparison), "none_of": list(&comparison) }),
    ));
    let mut table = object(keys);
    table["anyOf"] = json!([{ "required": ["is"] }, { "required": ["one_of"] }, { "required": ["none_of"] }]);
    json!({ "anyOf": [comparison, table] })
}

/// Describes how a fact of this kind is compared, as in `true`, `">= 8 GiB"` or `">= 12.0, < 13"`.
fn comparison(kind: Kind) -> Json {
    const OPERATOR: &str = "(>=|<=|!=|==?|>|<)";
    let clauses =
        |clause: String| json!({ "type": "string", "pattern": format!("^ *{clause} *(, *{clause} *)*$") });
    let text = json!({ "type": "string", "minLength": 1 });
    match kind {
        Kind::Bool => json!({ "type": "boolean" }),
        Kind::Integer => {
            let in_quotes = clauses(format!("{OPERATOR}? *([0-9]+|0x[0-9a-fA-F]+)"));
            json!({ "anyOf": [{ "type": "integer", "minimum": 0 }, in_quotes] })
        }
        Kind::Number => {
            json!({ "anyOf": [{ "type": "number" }, clauses(format!("{OPERATOR}? *-?[0-9.]+"))] })
        }
        Kind::Size => clauses(format!("{OPERATOR} *(0|[0-9.]+ *([KMGTkmgt][iI]?)?[Bb])")),
        Kind::Version => clauses(format!("({OPERATOR} *[0-9.]+|(!=|==?)? *[0-9.]+\\.[xX*])")),
        Kind::Text => text,
        Kind::Set => json!({ "anyOf": [text, list(&text)] }),
    }
}

/// Gives the keys that say what happens when a rule is not met.
fn policy_keys() -> Keys {
    keys_of(json!({
        "message": { "type": "string", "description": "Replaces the report's wording of a miss." },
        "hint": { "type": "string", "description": "What would fix a miss." },
        "severity": { "enum": ["error", "warning", "unknown"] },
        "if_unknown": { "enum": ["pass", "fail", "skip"] },
    }))
}

/// Refers to one of the [`definitions`].
fn reference(name: &str) -> Json {
    json!({ "$ref": format!("#/definitions/{name}") })
}

/// Describes a list that is not empty.
fn list(item: &Json) -> Json {
    json!({ "type": "array", "minItems": 1, "items": item })
}

/// Describes one item, or a list of them that is not empty.
fn one_or_many(item: &Json, description: &str) -> Json {
    json!({ "description": description, "anyOf": [item, list(item)] })
}

/// Describes one string, or a list of any number of them.
fn strings(description: &str) -> Json {
    json!({ "description": description, "type": ["array", "string"], "items": { "type": "string" } })
}

/// Describes a table that has no keys but these.
fn object(keys: Keys) -> Json {
    json!({ "type": "object", "additionalProperties": false, "properties": keys })
}

/// Takes the keys out of an object that was written with `json!`.
fn keys_of(literal: Json) -> Keys {
    if let Json::Object(keys) = literal { keys } else { Keys::new() }
}
