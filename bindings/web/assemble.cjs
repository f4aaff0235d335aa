// Puts the style, the script, the samples and the library into one HTML file.
// Run by ./build: assemble.cjs WASM PAGE
"use strict";
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");
const { gzipSync } = require("node:zlib");
const { buildSync } = require("esbuild");

const SIZE_LIMIT = 3 * 2 ** 20;
const SAMPLES = [
  ["A desktop", "samples/desktop.txt"],
  ["A laptop", "../../fixtures/reports/vulkan-gpu-and-cpu.txt"],
  ["A server", "../../fixtures/reports/h100/smi-q.txt"],
  ["A broken driver", "../../fixtures/reports/smi-mismatch.txt"],
  ["A PyTorch error", "samples/pytorch-error.txt"],
];

const [wasm, page] = process.argv.slice(2);
/** @param {string} name */
const read = (name) => fs.readFileSync(path.join(__dirname, name), "utf8");
/** @param {string} text */
const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/**
 * Bundles and minifies a file of src/. esbuild escapes what would end an inline script or style.
 * @param {string} entry
 * @param {Record<string, string>} define
 */
function bundle(entry, define = {}) {
  const entryPoints = [path.join(__dirname, "src", entry)];
  const options = { entryPoints, define, bundle: true, minify: true, target: "es2022" };
  return buildSync({ ...options, write: false }).outputFiles[0].text;
}

const style = bundle("page.css");
const script = bundle("main.ts", {
  WORKER: JSON.stringify(bundle("worker.ts")),
  SAMPLES: JSON.stringify(SAMPLES.map(([title, file]) => ({ title, text: read(file) }))),
});
// The browser itself then refuses any request, and any script or style but these.
const policy = `default-src 'none'; script-src ${hash(script)} 'wasm-unsafe-eval'; style-src ${hash(style)}; \
worker-src blob:; img-src data:; base-uri 'none'; form-action 'none'`;
const library = gzipSync(new Uint8Array(fs.readFileSync(wasm)), { level: 9 }).toString("base64");

/** @type {Record<string, string>} */
const parts = {
  policy: `<meta http-equiv="Content-Security-Policy" content="${policy}">`,
  style: `<style>${style}</style>`,
  script: `<script type="application/gzip" id="library">${library}</script>\n<script>${script}</script>`,
};
const html = read("src/page.html").replace(/<!-- (policy|style|script) -->/g, (_, name) => parts[name]);
const size = Buffer.byteLength(html);
if (size > SIZE_LIMIT) throw new Error(`the page has ${size} bytes, which is past the limit of 3 MiB`);
fs.mkdirSync(path.dirname(page), { recursive: true });
fs.writeFileSync(page, html);
console.log(`${page}: ${size} bytes`);
