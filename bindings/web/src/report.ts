// Takes a report in each way that it can come: typed, pasted, dropped, chosen or as a sample.

import { byId, fill, make } from "./dom";

export interface Sample {
  title: string;
  text: string;
}

/** The most characters that the field shows. Laying out more would hold up the page, so more is attached as a file. */
const LONGEST_SHOWN = 50_000;

const field = byId<HTMLTextAreaElement>("report");
let attached: File[] = [];

const asFile = (text: string) => new File([text], "pasted text");

/** Gives the attached files, or else the text of the field as one file. */
export function reportFiles(): File[] {
  return attached.length > 0 || field.value.trim() === "" ? attached : [asFile(field.value)];
}

export const isSample = (samples: Sample[]) => samples.some(({ text }) => text === field.value);

function size(bytes: number): string {
  return bytes < 2 ** 20 ? `${Math.ceil(bytes / 2 ** 10)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** Connects the inputs. `changed` is told whether a whole report has come, rather than a keystroke. */
export function setUpReport(samples: Sample[], changed: (isWhole: boolean) => void): void {
  const update = (isWhole: boolean) => {
    const row = (file: File) => make("li", "", make("span", "", file.name), make("small", "", size(file.size)));
    fill(byId("attached"), attached.map(row)).hidden = attached.length === 0;
    field.hidden = attached.length > 0;
    byId("clear").hidden = attached.length === 0 && field.value === "";
    changed(isWhole);
  };
  // Files stay bytes: the library knows their encodings.
  const takeFiles = (files: Iterable<File>) => {
    attached = [...files];
    field.value = "";
    update(true);
  };
  const takeText = (text: string) => {
    if (text.length > LONGEST_SHOWN) return takeFiles([asFile(text)]);
    attached = [];
    field.value = text;
    field.scrollTop = 0;
    update(text !== "");
  };
  /**
   * Takes pasted or dropped data, and says whether it did. Text for a field that the visitor is in is left to the
   * browser.
   */
  const take = (data: DataTransfer | null, target: EventTarget | null): boolean => {
    const text = data?.getData("text/plain") ?? "";
    if (data?.files.length) takeFiles(data.files);
    // Added to a sample, a report would be judged with the sample's GPU.
    else if (target === field && text !== "" && isSample(samples)) takeText(text);
    else if (target === field && text.length > LONGEST_SHOWN) {
      takeText(field.value.slice(0, field.selectionStart) + text + field.value.slice(field.selectionEnd));
    } else if (text === "" || target instanceof HTMLTextAreaElement) return false;
    else takeText(text);
    return true;
  };

  field.oninput = (event) => {
    if (field.value.length > LONGEST_SHOWN) takeText(field.value);
    else update(/^insertFrom/.test((event as InputEvent).inputType));
  };
  document.addEventListener("paste", (event) => take(event.clipboardData, event.target) && event.preventDefault());
  document.addEventListener("drop", (event) => {
    document.body.classList.remove("dragging");
    if (take(event.dataTransfer, event.target)) event.preventDefault();
  });
  document.addEventListener("dragover", (event) => {
    const hasFiles = event.dataTransfer?.types.includes("Files") ?? false;
    document.body.classList.toggle("dragging", hasFiles);
    if (hasFiles || !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
  });
  document.addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dragging"));

  const chooser = byId<HTMLInputElement>("files");
  byId("choose").onclick = () => chooser.click();
  chooser.onchange = () => {
    if (chooser.files?.length) takeFiles(chooser.files);
    // Or else the same file, written anew, could not be chosen again.
    chooser.value = "";
  };
  byId("clear").onclick = () => {
    takeText("");
    field.focus();
  };
  fill(
    byId("samples"),
    samples.map(({ title, text }) => make("button", { className: "chip", onclick: () => takeText(text) }, title)),
  );
  // Something may have been pasted while the page was loading.
  update(false);
}
