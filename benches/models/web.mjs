// node web.mjs ours|ort MODEL INPUTS.json: times one contestant of web.py, and prints a line of JSON.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Model } from "../../bindings/wasm/isolane.mjs";

const ARRAYS = { float32: Float32Array, int64: BigInt64Array, int32: Int32Array, uint8: Uint8Array };
// The host compiles a function well only after it has been busy for a while.
const [FEWEST_RUNS, BUDGET_MILLISECONDS] = [4, 1500];

const [contestant, path, list] = process.argv.slice(2);
const inputs = JSON.parse(readFileSync(list)).map(({ name, type, shape, file }) => {
  const data = new ARRAYS[type](new Uint8Array(readFileSync(file)).buffer);
  return { name, type, shape, data };
});
const byName = (convert) => Object.fromEntries(inputs.map((input) => [input.name, convert(input)]));

const loaders = {
  async ours(file) {
    const [model, arrays] = [await Model.load(file), byName((input) => input)];
    return [() => model.run(arrays), () => ({ backend: model.backend, digest: model.digest() })];
  },
  async ort(file) {
    // Unlike `import`, this looks in NODE_PATH.
    const ort = createRequire(import.meta.url)("onnxruntime-web");
    ort.env.wasm.numThreads = 1;
    const session = await ort.InferenceSession.create(file, { logSeverityLevel: 3 });
    const tensors = byName(({ type, data, shape }) => new ort.Tensor(type, data, shape));
    return [() => session.run(tensors), () => ({})];
  },
};

const [run, describe] = await loaders[contestant](readFileSync(path));
let [best, runs] = [Infinity, 0];
for (const end = performance.now() + BUDGET_MILLISECONDS; runs < FEWEST_RUNS || performance.now() < end; runs++) {
  const start = performance.now();
  await run();
  best = Math.min(best, performance.now() - start);
}
console.log(JSON.stringify({ milliseconds: best, ...describe() }));
