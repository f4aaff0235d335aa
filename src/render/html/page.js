"use strict";
// Text from the data only ever becomes a text node, so none of it can be markup.

/**
 * The data, as mod.rs writes it. A verdict that has come before is its position among those written.
 * @typedef {[name: string, word: string, lines: [text: string, hint: string | null][]]} Subject
 * @typedef {{ verdict: keyof typeof WORDS, reason: string, subjects: Subject[] }} WrittenVerdict
 * @typedef {[name: string, os: string, taken: string | null, remarks: string[], identities?: Identities[]]} About
 * @typedef {Record<number, string | undefined>} Identities For one verdict, by a device's position among its subjects.
 * @typedef {{ profiles: string[], machines: [About, ...(WrittenVerdict | number)[]][] }} Data
 *
 * `text` is what the filter searches.
 * @typedef {WrittenVerdict & { text: string }} Verdict
 * @typedef {(typeof machines)[number]} Machine
 */

const PAGE_SIZE = 100;
const WORDS = { fail: "FAILURE", unknown: "UNKNOWN", pass: "SUCCESS" };
const WORST_FIRST = Object.keys(WORDS);

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

/** @type {Data} */
const data = JSON.parse(byId("data", HTMLScriptElement).text);
const table = byId("machines", HTMLTableElement);
const headings = table.rows[0];
const textFilter = byId("filter", HTMLInputElement);
const verdictFilter = byId("verdict", HTMLSelectElement);
const count = byId("count", HTMLElement);
const previous = byId("previous", HTMLButtonElement);
const next = byId("next", HTMLButtonElement);

/** @type {Verdict[]} */
const written = [];
/** @param {WrittenVerdict | number} verdict */
function resolve(verdict) {
  if (typeof verdict === "number") return written[verdict];
  const text = [verdict.reason, verdict.subjects.map(([name, , lines]) => [name, lines.map(([text]) => text)])]
    .flat(3).join("\n").toLowerCase();
  const resolved = { ...verdict, text };
  written.push(resolved);
  return resolved;
}
const machines = data.machines.map(([[name, os, taken, remarks, identities = []], ...own]) => {
  const verdicts = own.map(resolve);
  const worst = Math.min(...verdicts.map(({ verdict }) => WORST_FIRST.indexOf(verdict)));
  const text = [name, os, ...identities.flatMap(Object.values)].join("\n").toLowerCase();
  return { name, os, taken, remarks, identities, verdicts, worst, text };
}).sort((a, b) => a.worst - b.worst);
let sorted = machines;
let shown = machines;
let first = 0;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} word */
const badge = (word) => element("b", word, word);

/** @param {Machine} machine */
function details(machine) {
  const about = [machine.os, machine.taken && `snapshot of ${machine.taken}`].filter(Boolean).join(", ");
  const cell = element("td", "", ...[about, ...machine.remarks].map((text) => element("p", "about", text)));
  cell.colSpan = data.profiles.length + 1;
  machine.verdicts.forEach(({ subjects }, index) => {
    const rows = subjects.map(([name, word, lines], position) => {
      const identity = machine.identities[index]?.[position];
      const subject = element("th", "", name, identity ? element("p", "hint", identity) : "");
      const findings = lines.flatMap(([text, hint]) =>
        [element("p", "", text), hint ? element("p", "hint", `Hint: ${hint}`) : ""]);
      return element("tr", "", subject, element("td", "", badge(word)), element("td", "", ...findings));
    });
    cell.append(element("h3", "", data.profiles[index]), element("table", "", ...rows));
  });
  return element("tr", "details", cell);
}

/** @param {Machine} machine */
function row(machine) {
  const toggle = element("button", "", machine.name);
  toggle.setAttribute("aria-expanded", "false");
  const cells = machine.verdicts.map(({ verdict, reason }) =>
    element("td", "", badge(WORDS[verdict]), " ", element("span", "reason", reason)));
  const header = element("th", "", toggle);
  header.scope = "row";
  const made = element("tr", "machine", header, ...cells);
  made.addEventListener("click", () => {
    const open = toggle.getAttribute("aria-expanded") === "true";
    toggle.setAttribute("aria-expanded", String(!open));
    if (open) made.nextSibling?.remove();
    else made.after(details(machine));
  });
  return made;
}

/** @param {number} start */
function turnTo(start) {
  first = start;
  const page = shown.slice(first, first + PAGE_SIZE);
  table.tBodies[0].replaceChildren(...page.map(row));
  count.textContent = page.length ? `${first + 1}-${first + page.length} of ${shown.length}` : "No machine matches";
  previous.disabled = first === 0;
  next.disabled = first + PAGE_SIZE >= shown.length;
}

function filter() {
  const text = textFilter.value.trim().toLowerCase();
  const verdict = verdictFilter.value;
  /** @param {Machine | Verdict} item */
  const holdsText = (item) => item.text.includes(text);
  shown = sorted.filter((machine) =>
    (!verdict || WORST_FIRST[machine.worst] === verdict) && (holdsText(machine) || machine.verdicts.some(holdsText)));
  turnTo(0);
}

/**
 * @param {string} title
 * @param {(a: Machine, b: Machine) => number} compare
 */
function heading(title, compare) {
  const made = element("th", "", element("button", "", title));
  made.scope = "col";
  made.addEventListener("click", () => {
    const sign = made.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of headings.cells) other.removeAttribute("aria-sort");
    made.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    sorted = [...machines].sort((a, b) => sign * compare(a, b));
    filter();
  });
  return made;
}

const naturally = new Intl.Collator("en", { numeric: true }).compare;
/** @type {(a: Verdict, b: Verdict) => number} */
const byVerdict = (a, b) =>
  a === b ? 0 : WORST_FIRST.indexOf(a.verdict) - WORST_FIRST.indexOf(b.verdict) || naturally(a.reason, b.reason);
headings.append(
  heading("Machine", (a, b) => naturally(a.name, b.name)),
  ...data.profiles.map((name, index) => heading(name, (a, b) => byVerdict(a.verdicts[index], b.verdicts[index]))),
);
textFilter.addEventListener("input", filter);
verdictFilter.addEventListener("change", filter);
previous.addEventListener("click", () => turnTo(first - PAGE_SIZE));
next.addEventListener("click", () => turnTo(first + PAGE_SIZE));
filter();
