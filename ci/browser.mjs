// node browser.mjs CHROMIUM MODEL [SHAPE]...: serves this folder, runs the model in its page, and prints what that shows.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { basename, extname } from "node:path";

const TYPES = { ".html": "text/html", ".mjs": "text/javascript", ".wasm": "application/wasm" };

const [executablePath, model, ...shapes] = process.argv.slice(2);
const server = createServer(async ({ url }, response) => {
  const file = await readFile(basename(url)).catch(() => null);
  response.writeHead(file ? 200 : 404, { "content-type": TYPES[extname(url)] ?? "text/plain" }).end(file);
});
await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));

// Unlike `import`, this looks in NODE_PATH.
const { chromium } = createRequire(import.meta.url)("playwright-core");
const browser = await chromium.launch({ executablePath });
try {
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/index.html`);
  await page.locator("[name=model]").setInputFiles(model);
  await page.locator("[name=shapes]").fill(shapes.join(" "));
  await page.getByRole("button", { name: "Run" }).click();
  const output = page.locator("output").filter({ hasText: /digest |error: / });
  console.log(await output.textContent({ timeout: 300_000 }));
} finally {
  await browser.close();
  server.close();
}
