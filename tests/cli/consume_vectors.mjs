// Checks a rank-file tokenizer against exported vectors: node consume_vectors.mjs VECTORS RANKS PATTERN
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";

const [vectorFile, rankFile, pattern] = process.argv.slice(2);
const lines = (content) => content.toString().trim().split("\n");
const [header, ...vectors] = lines(gunzipSync(readFileSync(vectorFile))).map((line) => JSON.parse(line));
const ranks = new Map(lines(readFileSync(rankFile)).map((line) => line.split(" ")).map(([token, rank]) => [atob(token), +rank]));

function merge(piece) {
  const bytes = Buffer.from(piece).toString("latin1");
  const parts = ranks.has(bytes) ? [bytes] : [...bytes];
  for (;;) {
    const pairs = parts.slice(1).map((part, at) => ranks.get(parts[at] + part) ?? Infinity);
    const at = pairs.indexOf(Math.min(...pairs));
    if (at < 0 || pairs[at] === Infinity) return parts.map((part) => ranks.get(part));
    parts.splice(at, 2, parts[at] + parts[at + 1]);
  }
}

const ordinary = vectors.filter((vector) => !vector.special && !vector.wrap);
const failed = ordinary.filter(({ text, pieces, ids }) => {
  const ours = text.match(new RegExp(pattern, "gu")) ?? [];
  return JSON.stringify([ours, ours.flatMap(merge)]) !== JSON.stringify([pieces, ids]);
});
console.log(JSON.stringify({ whole: vectors.length === header.cases, ran: ordinary.length, failed: failed.map((vector) => vector.text) }));
