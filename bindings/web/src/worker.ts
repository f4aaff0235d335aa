// Runs the library off the page's thread, so that no input can freeze the page.

import type { Answer, Catalog, FromWorker, Question, ToWorker } from "./types";

/** The exports of the WebAssembly module. Questions and replies pass through one buffer in its memory. */
interface Library {
  memory: WebAssembly.Memory;
  gpugate_buffer(length: number): number;
  gpugate_catalog(): number;
  gpugate_answer(): number;
}

let library: Library;
let catalog: Catalog;

/** Gives a view of the library's buffer. The memory can grow in any call, which voids earlier views of it. */
function buffer(length: number): Uint8Array {
  const address = library.gpugate_buffer(length) >>> 0;
  return new Uint8Array(library.memory.buffer, address, length);
}

const reply = <T>(length: number): T => JSON.parse(new TextDecoder().decode(buffer(length)));

/** Sends the library a line of JSON followed by the files' bytes, and gives its answer. */
function call(question: Omit<Question, "files">, files: [name: string, bytes: Uint8Array][]): Answer {
  // Half a surrogate pair, as an escape in JSON, is no text to Rust.
  const replaceSurrogates = (_: string, value: unknown) =>
    typeof value === "string" ? value.replace(/\p{Cs}/gu, "\ufffd") : value;
  const line = JSON.stringify({ ...question, files: files.map(([name, bytes]) => [name, bytes.length]) }, replaceSurrogates);
  const parts = [new TextEncoder().encode(`${line}\n`), ...files.map(([, bytes]) => bytes)];
  const room = buffer(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    room.set(part, offset);
    offset += part.length;
  }
  return reply(library.gpugate_answer());
}

async function answer(question: Question): Promise<Answer> {
  const refuse = (unreadable: string) => ({ ...call(question, []), unreadable });
  if (question.files.reduce((size, file) => size + file.size, 0) > catalog.most_bytes) {
    return refuse(`it is larger than the limit of ${catalog.most_bytes / 2 ** 20} MiB`);
  }
  const files: [string, Uint8Array][] = [];
  for (const file of question.files) {
    try {
      files.push([file.name, new Uint8Array(await file.arrayBuffer())]);
    } catch {
      return refuse(`cannot read ${file.name}: it is a folder, or it has changed since it was chosen`);
    }
  }
  return call(question, files);
}

/** Judges the samples, so that the library has compiled its patterns before the visitor has a report. */
function warmUp([sample, ...rest]: string[]): void {
  if (sample === undefined) return;
  call({ profile: null, machine: null }, [["sample", new TextEncoder().encode(sample)]]);
  setTimeout(() => warmUp(rest));
}

async function handle(message: ToWorker): Promise<FromWorker> {
  if (!("library" in message)) return { answer: await answer(message) };
  library = (await WebAssembly.instantiate(message.library)).exports as unknown as Library;
  catalog = reply(library.gpugate_catalog());
  setTimeout(() => warmUp(message.samples));
  return { catalog };
}

self.onmessage = async ({ data }: MessageEvent<ToWorker>) => {
  postMessage(await handle(data).catch((error): FromWorker => ({ fault: String(error) })));
};
