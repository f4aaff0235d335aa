// Functions that make elements. Text only ever becomes a text node, so nothing from a report or a link can be markup.

/** What an element can be given as its content. Empty and false values are left out. */
export type Child = Node | string | null | undefined | false | Child[];

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

function flatten(child: Child): (Node | string)[] {
  return Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : [];
}

/** Replaces the parent's children. */
export function fill<T extends Element>(parent: T, ...children: Child[]): T {
  parent.replaceChildren();
  for (const child of flatten(children)) parent.append(child);
  return parent;
}

/** Makes an element. A string as `properties` is its class. */
export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> | string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const assigned = typeof properties === "string" ? properties && { className: properties } : properties;
  return fill(Object.assign(document.createElement(tag), assigned), children);
}

/** Shows a message of the library, with the parts in backticks as code. */
export function prose(text: string): Child {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? make("code", "", part) : part));
}

/** Shows a clause as a sentence. A name such as `cuda_version` or `cuInit` keeps its case. */
export function sentence(text: string): Child {
  const capitalised = text.replace(/^[a-z]+(?=[ ,])/, (word) => word[0].toUpperCase() + word.slice(1));
  return prose(/[.!?]$/.test(text) ? capitalised : `${capitalised}.`);
}

const TONE_LABELS = { pass: "Passes", fail: "Fails", unknown: "Unknown", skipped: "Skipped", note: "Note" };
export type Tone = keyof typeof TONE_LABELS;

/** Makes the icon of a tone. Each has a different shape, besides its colour. */
export function mark(tone: Tone): HTMLElement {
  const icon = make("span", `mark ${tone}`);
  icon.setAttribute("role", "img");
  icon.setAttribute("aria-label", TONE_LABELS[tone]);
  return icon;
}

/** Whether the visitor left each disclosure open, by its key. */
const opened = new Map<string, boolean>();

/** Makes a section that opens and closes. When it is made again, it stays as the visitor left it. */
export function disclosure(key: string, isOpen: boolean, summary: Child, ...children: Child[]): HTMLElement {
  const heading = make("summary", {}, summary);
  const details = make("details", { id: key, open: opened.get(key) ?? isOpen }, heading, children);
  heading.onclick = () => opened.set(key, !details.open);
  return details;
}

let toastTimer = 0;

/** Shows a message for five seconds. */
export function toast(text: string): void {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => fill(byId("toast")), 5000);
}

/**
 * Copies `text`, and shows the message `done`. Where the browser refuses the clipboard, as on a plain HTTP host,
 * the text is shown for copying by hand.
 */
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
