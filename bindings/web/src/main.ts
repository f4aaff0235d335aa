// Ties the inputs to the library, and its answers to the page.

import { setUpCommand, showCommand } from "./command";
import { byId, type Child, copy, fill, make, prose, sentence } from "./dom";
import { Engine } from "./engine";
import { choiceIn, fragmentOf } from "./link";
import { gpus, problems, programs } from "./machine";
import { choose, chosenBuiltin, chosenProfile, listBuiltins, setUpProfile, showMistakes } from "./profile";
import { isSample, reportFiles, type Sample, setUpReport } from "./report";
import type { Answer, Catalog, Choice, Result } from "./types";
import { banner, unreadableBanner, verdictBanner } from "./verdict";

/** The sample reports, which assemble.cjs fills in. */
declare const SAMPLES: Sample[];

const output = byId("result");
const machines = byId<HTMLSelectElement>("machine");
let catalog: Catalog;
/** The index of the machine that the visitor chose. With `null` the library chooses. */
let machine: number | null = null;
/** Why the link's profile cannot be read. */
let badLink: string | null = null;
let isFromLink = false;
/** What to do once the next answer is shown. */
let afterwards: (() => void) | null = null;

const titleOf = (key: string) => catalog.backends.find((backend) => backend.key === key)?.title ?? key;

const engine = new Engine(
  SAMPLES.map(({ text }) => text),
  {
    started(libraryCatalog) {
      catalog = libraryCatalog;
      listBuiltins(catalog.profiles);
      byId("version").textContent = catalog.version;
    },
    answered: show,
    failed(reason) {
      const advice = "This page needs a browser of 2023 or later, with WebAssembly. If yours is one, this is a bug in gpugate.";
      display("", banner("note", "Nothing could be judged", make("p", "", advice), make("p", "faint", reason)), null);
    },
  },
);

/** Asks the library about the present report and profile. Until it answers, the last answer is shown as out of date. */
function ask(): void {
  output.setAttribute("aria-busy", "true");
  byId<HTMLButtonElement>("copy-result").disabled = true;
  engine.ask({ files: reportFiles(), profile: chosenProfile(), machine });
}

/** Makes the sections below the banner. */
function about(result: Result): Child {
  const isSecondary = isFromLink && result.check !== null;
  return [problems(result.checkup), gpus(result.checkup, titleOf), programs(result, catalog.profiles, isSecondary, pick)];
}

/** Replaces the whole result. `top` is its banner, and `verdict` is empty if there is none. */
function display(verdict: string, top: Child, result: Result | null): void {
  output.dataset.verdict = verdict;
  output.setAttribute("aria-busy", "false");
  byId("waiting").hidden = Boolean(top);
  byId("fleet").hidden = !verdict || (result?.machines.length ?? 0) < 2;
  byId("sharing").hidden = !verdict;
  byId<HTMLButtonElement>("copy-result").disabled = false;
  fill(byId("verdict"), top);
  byId("is-sample").hidden = !result || !isSample(SAMPLES);
  fill(byId("about"), result && about(result));
  const headline = byId("headline")?.textContent ?? "";
  if (byId("spoken").textContent !== headline) byId("spoken").textContent = headline;
  afterwards?.();
  afterwards = null;
}

function showMachines(result: Result): void {
  const words = { pass: "passes", fail: "fails", unknown: "unknown" };
  const option = ({ name, verdict }: Result["machines"][number]) => make("option", {}, `${name}: ${words[verdict]}`);
  byId("tally").textContent = result.tally;
  fill(machines, result.machines.map(option)).selectedIndex = result.shown;
}

/** Shows the library's answer, or else the first thing that keeps it from being a verdict. */
function show({ profile, unreadable, readable_formats, result }: Answer): void {
  const mistakes = profile?.mistakes ?? [];
  showCommand(catalog.backends, profile?.backends ?? []);
  showMistakes(mistakes);
  const isCustom = profile !== null && !chosenBuiltin();
  const subject = profile && mistakes.length === 0 && (profile.description ?? "A profile with no description");
  fill(byId("subject"), subject && prose(subject)).hidden = !subject;
  byId("linked").hidden = !(isCustom && isFromLink && subject);
  byId("lead").hidden = Boolean(subject);

  if (badLink) {
    // So that choosing "Any" is a change too.
    byId<HTMLSelectElement>("program").selectedIndex = -1;
    const why = make("p", "", sentence(`${badLink}. Ask for it again, or choose a program in step 3`));
    display("", banner("note", "This link cannot be read", why), result);
  } else if (mistakes.length > 0) {
    const [{ line, message, help }] = mistakes;
    const first = make("p", "", line !== null && `Line ${line}: `, sentence(message), help && [" ", sentence(help)]);
    display("", banner("note", "The profile cannot be used", first), result);
  } else if (result) {
    showMachines(result);
    byId("copy-result").onclick = () => copy(result.markdown, "The result is copied, with your computer's name replaced.");
    display(result.verdict, verdictBanner(result, chosenBuiltin(), titleOf), result);
  } else {
    display("", unreadable && unreadableBanner(unreadable, readable_formats), null);
  }
}

/** Scrolls to the result, which on a narrow screen is below the steps. */
function reveal(): void {
  const { top } = output.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) output.scrollIntoView();
}

let addressTimer = 0;

/** Switches to another profile, and puts it in the address. */
function change(choice: Choice): void {
  badLink = null;
  machine = null;
  isFromLink &&= choice !== null && "text" in choice;
  choose(choice);
  // Safari throws at more than a few changes of the address a second.
  clearTimeout(addressTimer);
  addressTimer = window.setTimeout(() => history.replaceState(null, "", location.href.split("#")[0] + fragmentOf(choice)), 400);
  ask();
}

/** Switches to a program that the visitor chose from the list. */
function pick(name: string): void {
  afterwards = () => {
    reveal();
    byId("headline")?.focus({ preventScroll: true });
  };
  change({ name });
}

/** Switches to the profile that the address names. */
function followLink(): void {
  const linked = choiceIn(location);
  clearTimeout(addressTimer);
  badLink = typeof linked === "string" ? linked : null;
  machine = null;
  isFromLink = true;
  choose(typeof linked === "string" ? null : linked);
  ask();
}

machines.onchange = () => {
  machine = machines.selectedIndex;
  ask();
};
addEventListener("hashchange", followLink);
setUpCommand();
setUpProfile(change);
followLink();
setUpReport(SAMPLES, (isWhole) => {
  machine = null;
  afterwards = isWhole ? reveal : null;
  ask();
});
