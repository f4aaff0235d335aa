// Making elements. Text only ever becomes a text node, so nothing from a report or a link can be markup.

export type Child = Node | string | null | undefined | false | Child[];

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

function flatten(child: Child): (Node | string)[] {
  return Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : [];
}

export function fill<T extends Element>(parent: T, ...children: Child[]): T {
  parent.replaceChildren();
  for (const child of flatten(children)) parent.append(child);
  return parent;
}

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> | string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const own = typeof properties === "string" ? properties && { className: properties } : properties;
  return fill(Object.assign(document.createElement(tag), own), children);
}

/** A message of the library, with what it has in backticks as code. */
export function prose(text: string): Child {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? make("code", "", part) : part));
}

/** A clause as a sentence. A name such as `cuda_version` or `cuInit` keeps its case. */
export function sentence(text: string): Child {
  const capitalised = text.replace(/^[a-z]+(?=[ ,])/, (word) => word[0].toUpperCase() + word.slice(1));
  return prose(/[.!?]$/.test(text) ? capitalised : `${capitalised}.`);
}

const WORDS = { pass: "Passes", fail: "Fails", unknown: "Unknown", skipped: "Skipped", note: "Note" };
export type Tone = keyof typeof WORDS;

/** Each tone has a shape of its own, besides its colour. */
export function mark(tone: Tone): HTMLElement {
  const own = make("span", `mark ${tone}`);
  own.setAttribute("role", "img");
  own.setAttribute("aria-label", WORDS[tone]);
  return own;
}

const opened = new Map<string, boolean>();

/** It stays as the visitor left it when it is made again. */
export function disclosure(key: string, isOpen: boolean, summary: Child, ...children: Child[]): HTMLElement {
  const heading = make("summary", {}, summary);
  const details = make("details", { id: key, open: opened.get(key) ?? isOpen }, heading, children);
  heading.onclick = () => opened.set(key, !details.open);
  return details;
}

let toastTimer = 0;

export function toast(text: string): void {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => fill(byId("toast")), 5000);
}

/** Where the browser refuses the clipboard, as on a plain HTTP host, the text is shown instead. */
export async function copy(text: string, done: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    toast(done);
  } catch {
    const field = byId<HTMLTextAreaElement>("by-hand-text");
    field.value = text;
    byId<HTMLDialogElement>("by-hand").showModal();
    field.select();
  }
}
