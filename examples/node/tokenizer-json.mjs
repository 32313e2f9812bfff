// An adapter for a library that reads a tokenizer.json: here, @huggingface/tokenizers.
//
// npm install --prefix examples/node
// equivalence check tokenizer.json --against 'cmd:node examples/node/tokenizer-json.mjs'
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Tokenizer } from "@huggingface/tokenizers";

let tokenizer;

function attempt(work) {
  try {
    return work();
  } catch (error) {
    return { error: String(error) };
  }
}

function answer({ op, tokenizer_json: path, texts, wrap = false }) {
  if (op === "load") {
    if (!path) return { unsupported: "no tokenizer.json expresses this model" };
    tokenizer = new Tokenizer(JSON.parse(readFileSync(path, "utf8")), {});
    // The library has no way to encode a special token's text as ordinary text.
    return { name: "@huggingface/tokenizers", version: "0.2.0", features: ["special", "always_special", "wrap"] };
  }
  return { results: texts.map((text) => attempt(() => tokenizer.encode(text, { add_special_tokens: wrap }).ids)) };
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(attempt(() => answer(JSON.parse(line)))));
}
