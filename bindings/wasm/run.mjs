// node run.mjs MODEL [NAME=1,3,640,640]...

import { readFile } from "node:fs/promises";
import { report } from "./report.mjs";

const [path, ...shapes] = process.argv.slice(2);
try {
  if (!path) throw new Error("usage: node run.mjs MODEL [NAME=1,3,640,640]...");
  console.log(await report(await readFile(path), shapes));
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
