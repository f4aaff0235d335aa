// Shows what is known of one machine whatever the profile: its problems, its GPUs, and what would run on it.

import { type Child, disclosure, make, mark, prose, sentence, type Tone } from "./dom";
import type { Builtin, Checkup, Line, Outcome, Result } from "./types";
import { briefList } from "./verdict";

const section = (id: string, title: string, ...children: Child[]) =>
  make("section", { id }, make("h3", "", title), children);

/** Makes the section that lists doctor's problems and notes, with their fixes. */
export function problems({ causes, certain, undecided, notes }: Checkup): Child {
  const row = (tone: Tone, { message, hint }: Line) => {
    const fix = hint && make("p", "fix", make("strong", "", tone === "fail" ? "Fix: " : "Try: "), prose(hint));
    return make("li", "", mark(tone), make("div", "", make("p", "", sentence(message)), fix));
  };
  const rows = [
    ...causes.map((cause, index) => row(index < certain ? "fail" : "unknown", cause)),
    ...undecided.map((line) => row("unknown", line)),
    ...notes.map((line) => row("note", line)),
  ];
  const title = rows.length > notes.length ? "Problems" : "Notes";
  return rows.length > 0 && section("problems", title, make("ul", "rows card", rows));
}

/** Makes the section that lists the GPUs, the drivers and the packages. */
export function gpus(checkup: Checkup, titleOf: (backend: string) => string): Child {
  const row = ({ name, details, backends, usable }: Checkup["gpus"][number]) =>
    make(
      "li",
      "",
      make("div", "", make("strong", "", name), make("p", "faint", details.join(" · "))),
      make(
        "div",
        "tags",
        backends.map((key) => make("span", "", titleOf(key))),
        !usable && make("span", "unknown", "Not known to be usable"),
      ),
    );
  const packages = checkup.packages.map(({ name, version }) => (version ? `${name} ${version}` : name)).join(", ");
  const drivers = checkup.drivers.map(({ api, state }) => [api, state]);
  const facts = [["System", checkup.system], ...drivers, ["Packages", packages]];
  const known = facts.map(([label, text]) => text && [make("dt", "", label), make("dd", "", text)]).filter(Boolean);
  return section(
    "gpus",
    checkup.gpus.length > 1 ? `Your ${checkup.gpus.length} GPUs` : "Your GPU",
    make(
      "div",
      "card",
      make("ul", "gpus", checkup.gpus.length > 0 ? checkup.gpus.map(row) : make("li", "faint", "The report lists none.")),
      known.length > 0 && make("dl", "brief drivers", known),
    ),
  );
}

const GROUPS: [Outcome, string][] = [
  ["pass", "Will run"],
  ["fail", "Will not run"],
  ["unknown", "This report does not tell"],
];

/**
 * Makes the section that lists the programs by their verdict. Programs with the same reasons share a row.
 * `isSecondary` is for a visitor who came about one program, and makes the groups start closed.
 */
export function programs(result: Result, builtins: Builtin[], isSecondary: boolean, pick: (name: string) => void): Child {
  const chip = ({ name, description }: Builtin) => {
    const [program, ...release] = name.split(/(?=-[0-9])/);
    const label = [make("strong", "", program), release];
    return make("button", { className: "chip", title: description, onclick: () => pick(name) }, label);
  };
  const group = ([outcome, title]: [Outcome, string]) => {
    const byReasons = new Map<string, Builtin[]>();
    for (const { name, brief } of result.programs.filter(({ verdict }) => verdict === outcome)) {
      const reasons = JSON.stringify(brief.filter(([label]) => label !== "Found"));
      const program = builtins.filter((builtin) => builtin.name === name && builtin.is_program);
      if (program.length > 0) byReasons.set(reasons, [...(byReasons.get(reasons) ?? []), ...program]);
    }
    const sorted = [...byReasons].sort(([, left], [, right]) => right.length - left.length);
    const rows = sorted.map(([reasons, alike]) =>
      make("li", "", make("div", "chips", alike.map(chip)), briefList(JSON.parse(reasons))),
    );
    const count = make("span", "count", `${[...byReasons.values()].flat().length}`);
    const summary = [mark(outcome), make("strong", "", title), count];
    const isOpen = !isSecondary && outcome !== "unknown";
    return rows.length > 0 && disclosure(`programs-${outcome}`, isOpen, summary, make("ul", "", rows));
  };
  const lead = result.has_program_error
    ? "This list leaves aside the error in the report: it asks which builds suit the GPU and its driver."
    : "By what each is known to need. Choose one for its details.";
  if (result.programs.length === 0) return null;
  const title = isSecondary ? "Other programs" : "Programs";
  return section("programs", title, make("p", "faint", lead), make("div", "card", GROUPS.map(group)));
}
