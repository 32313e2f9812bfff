// npm install --prefix examples/node
// equivalence check o200k_base --against 'cmd:node examples/node/adapter.mjs'
import { createInterface } from "node:readline";

const encodings = ["r50k_base", "p50k_base", "cl100k_base", "o200k_base"];
let tokenizer;

async function answer({ op, model, texts }) {
  if (op === "load" && encodings.includes(model)) {
    tokenizer = await import(`gpt-tokenizer/encoding/${model}`);
    return { name: "gpt-tokenizer", version: "4.1.2", features: [] };
  }
  if (op !== "encode") return { unsupported: `only ${encodings.join(", ")} are built in` };
  return { results: texts.map((text) => tokenizer.encode(text, { disallowedSpecial: new Set() })) };
}

// readline may also end a line at U+2028, but a request is ASCII and holds it only as an escape.
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await answer(JSON.parse(line))));
}
