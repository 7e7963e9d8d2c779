// What `isolane run MODEL` does, for run.mjs and index.html.

import { Model } from "./isolane.mjs";

const BUDGET_MILLISECONDS = 250;

/** Runs a model on seeded inputs, and gives the lines to show. A shape is written `NAME=1,3,640,640`. */
export async function report(file, namedShapes) {
  const shapes = Object.fromEntries(namedShapes.map(parseShape));
  const model = await Model.load(file, { shapes });
  const inputs = model.seededInputs(shapes);
  // The first runs are slow, while the host compiles what they use.
  const [times, end] = [[], performance.now() + BUDGET_MILLISECONDS];
  let outputs;
  while (times.length < 3 || performance.now() < end) {
    const start = performance.now();
    outputs = model.run(inputs);
    times.push(performance.now() - start);
  }
  const list = (kind, arrays) =>
    Object.entries(arrays).map(([name, { shape }]) => `${kind} ${JSON.stringify(name)} [${shape.join(", ")}]`);
  return [
    `back end ${model.backend}`,
    ...list("seeded input", inputs),
    ...list("output", outputs),
    `fastest run ${times.reduce((a, b) => Math.min(a, b)).toFixed(3)} ms`,
    `digest ${model.digest()}`,
  ].join("\n");
}

function parseShape(text) {
  const [, name, lengths] = /^(.*)=([\d,]*)$/s.exec(text) ?? [];
  if (name === undefined) throw new Error(`${JSON.stringify(text)} must be a name, =, and numbers between commas`);
  return [name, lengths.split(",").filter(Boolean).map(Number)];
}
