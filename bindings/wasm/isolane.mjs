// Runs ONNX models and saved models, in node and in a browser. docs/webassembly.md has the manual.

const ARRAYS = {
  bool: Uint8Array, u8: Uint8Array, i8: Int8Array, u16: Uint16Array, i16: Int16Array,
  u32: Uint32Array, i32: Int32Array, u64: BigUint64Array, i64: BigInt64Array,
  f16: Uint16Array, f32: Float32Array, f64: Float64Array,
};

async function read(name) {
  const url = new URL(name, import.meta.url);
  if (url.protocol === "file:") return (await import("node:fs/promises")).readFile(url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url}: ${response.status} ${response.statusText}`);
  return response.arrayBuffer();
}

// A host without relaxed SIMD rejects the whole of the first module.
async function compile() {
  const relaxed = await read("isolane-relaxed.wasm");
  return WebAssembly.compile(WebAssembly.validate(relaxed) ? relaxed : await read("isolane-simd.wasm"));
}

let compiled;

/** A planned model. It has a memory of its own, which is freed with it. */
export class Model {
  #exports;

  /** `shapes` and `literal` are the command's `--shape` and `--numerics literal`. */
  static async load(file, { shapes = {}, literal = false } = {}) {
    const model = new Model();
    model.#exports = (await WebAssembly.instantiate(await (compiled ??= compile()))).exports;
    const bytes = ArrayBuffer.isView(file)
      ? new Uint8Array(file.buffer, file.byteOffset, file.byteLength)
      : new Uint8Array(file);
    const { address } = model.#ask({ file: bytes.length });
    new Uint8Array(model.#exports.memory.buffer).set(bytes, address);
    // That sets `backend`, `inputs` and `outputs`.
    return Object.assign(model, model.#ask({ load: { shapes, literal } }));
  }

  /** Takes and gives `{ name: { data, shape } }`, where `data` is a typed array. */
  run(inputs) {
    const shapes = Object.entries(inputs).map(([name, { shape }]) => [name, shape]);
    for (const place of this.#ask({ inputs: Object.fromEntries(shapes) })) {
      const [target, { data }] = [this.#view(place), inputs[place.name]];
      if (!(data instanceof target.constructor) || data.length !== target.length) {
        const wanted = `a ${target.constructor.name} of ${target.length} elements`;
        throw new TypeError(`the data of ${JSON.stringify(place.name)} must be ${wanted}`);
      }
      target.set(data);
    }
    return this.#copies(this.#ask("run"));
  }

  /** The inputs that `isolane run` makes up when it is given none. */
  seededInputs(shapes = {}) {
    return this.#copies(this.#ask({ seed: shapes }));
  }

  /** The digest of the latest run's outputs. */
  digest() {
    return this.#ask("digest").digest;
  }

  #ask(request) {
    const text = new TextEncoder().encode(JSON.stringify(request));
    // An address above 2 GiB comes back negative, and any call may replace the memory's buffer.
    const target = this.#exports.request(text.length) >>> 0;
    if (target === 0) throw new Error("out of memory");
    new Uint8Array(this.#exports.memory.buffer).set(text, target);
    const start = this.#exports.reply() >>> 0;
    const rest = new Uint8Array(this.#exports.memory.buffer, start);
    const reply = JSON.parse(new TextDecoder().decode(rest.subarray(0, rest.indexOf(0))));
    if (reply.error) throw new Error(reply.error);
    return reply;
  }

  #view({ type, shape, address }) {
    return new ARRAYS[type](this.#exports.memory.buffer, address, shape.reduce((a, b) => a * b, 1));
  }

  #copies(places) {
    const copy = (place) => [place.name, { data: this.#view(place).slice(), shape: place.shape }];
    return Object.fromEntries(places.map(copy));
  }
}
