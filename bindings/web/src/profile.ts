// The list of built-in profiles, and the editor of a profile.

import { byId, copy, fill, make, sentence, toast } from "./dom";
import { fragmentOf } from "./link";
import type { Builtin, Choice, Mistake } from "./types";

/** The list's value for a profile that the visitor writes. No built-in's name holds a space. */
const CUSTOM = "own profile";
const LONGEST_PROFILE = 2 ** 20;

const list = byId<HTMLSelectElement>("program");
const editor = byId<HTMLTextAreaElement>("editor");
let builtins: Builtin[] = [];
let choice: Choice = null;
/** The text that the visitor wrote, which is kept while they look at a built-in. */
let draft = 'description = "My program"\n\n[host]\nos = { one_of = ["linux", "windows"] }\n';

export const chosenProfile = (): Choice => choice;

export function chosenBuiltin(): Builtin | undefined {
  return builtins.find(({ name }) => choice && "name" in choice && name === choice.name);
}

function numberLines(): void {
  byId("numbers").textContent = Array.from(editor.value.split("\n"), (_, index) => index + 1).join("\n");
}

/** Shows a profile in the list and the editor. */
export function choose(next: Choice): void {
  choice = next;
  if (next && "text" in next) draft = next.text;
  list.value = !next ? "" : "name" in next ? next.name : CUSTOM;
  const text = next && "text" in next ? next.text : (chosenBuiltin()?.text ?? "");
  if (editor.value !== text) editor.value = text.length > LONGEST_PROFILE ? "" : text;
  byId("profile").hidden = byId("copy-link").hidden = !next;
  numberLines();
}

export function listBuiltins(all: Builtin[]): void {
  builtins = all;
  const option = ({ name }: Builtin) => make("option", { value: name }, name);
  const group = (label: string, isProgram: boolean) =>
    make("optgroup", { label }, all.filter((builtin) => builtin.is_program === isProgram).map(option));
  fill(
    list,
    make("option", { value: "" }, "Any: just check my GPU"),
    make("option", { value: CUSTOM }, "A profile of my own…"),
    group("Programs", true),
    group("APIs and features", false),
  );
  choose(choice);
}

/** Selects a line of the editor, and scrolls to it. */
function goToLine(line: number): void {
  const lines = editor.value.split("\n", line);
  const end = lines.join("\n").length;
  editor.focus();
  editor.setSelectionRange(end - (lines.at(-1)?.length ?? 0), end);
  editor.scrollTop = (line - 3) * Number.parseFloat(getComputedStyle(editor).lineHeight);
}

/** Lists the mistakes, and marks their lines in the editor. */
export function showMistakes(mistakes: Mistake[]): void {
  const row = ({ line, message, help }: Mistake) =>
    make(
      "li",
      "",
      line !== null && make("button", { className: "link", onclick: () => goToLine(line) }, `Line ${line}`),
      make("span", "", sentence(message), help && make("small", "", sentence(help))),
    );
  const stripe = (line: number) => {
    const element = make("i", "");
    element.style.setProperty("--row", `${line}`);
    return element;
  };
  fill(byId("mistakes"), mistakes.map(row));
  fill(byId("stripes"), [...new Set(mistakes.flatMap(({ line }) => line ?? []))].map(stripe));
  editor.setAttribute("aria-invalid", `${mistakes.length > 0}`);
  if (mistakes.some(({ line }) => line !== null)) byId<HTMLDetailsElement>("profile").open = true;
}

export function setUpProfile(changed: (choice: Choice) => void): void {
  list.onchange = () => {
    if (list.value === CUSTOM) byId<HTMLDetailsElement>("profile").open = true;
    changed(list.value === CUSTOM ? { text: draft } : list.value ? { name: list.value } : null);
  };
  editor.oninput = () => changed({ text: editor.value });
  editor.onscroll = () => byId("behind").style.setProperty("top", `${-editor.scrollTop}px`);
  editor.onpaste = (event) => {
    if ((event.clipboardData?.getData("text/plain").length ?? 0) <= LONGEST_PROFILE) return;
    event.preventDefault();
    toast("Nothing was pasted: it is larger than the limit of 1 MiB for a profile.");
  };
  byId("copy-link").onclick = () =>
    copy(location.href.split("#")[0] + fragmentOf(choice), "The link is copied. It holds the profile, and no report.");
}
