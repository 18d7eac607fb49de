// Times the named workloads in TensorFlow.js WebGL on llvmpipe, and prints {name: median_ms}.

import {execFileSync} from 'node:child_process';
import http from 'node:http';
import {fileURLToPath} from 'node:url';
import {chromium} from 'playwright-core';

/** @param {string} path */
const here = path => fileURLToPath(new URL(path, import.meta.url));

/** Cross-origin isolation gives the page a fine-grained clock. */
const server = http.createServer((_, response) => response.writeHead(200, {
  'Content-Type': 'text/html',
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
}).end('<!doctype html>'));
await new Promise(listening => server.listen(0, '127.0.0.1', () => listening(null)));

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync('which', ['chromium']).toString().trim(),
  args: [
    '--use-gl=angle', '--use-angle=gles-egl', '--ignore-gpu-blocklist', '--disable-gpu-watchdog',
    '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'
  ],
  // With Mesa's disk cache, a second cold run would be warm.
  env: {...process.env, EGL_PLATFORM: 'surfaceless', MESA_SHADER_CACHE_DISABLE: 'true'},
});
try {
  const page = await browser.newPage();
  const {port} = /** @type {import('node:net').AddressInfo} */ (server.address());
  await page.goto(`http://127.0.0.1:${port}/`);
  for (const part of ['core', 'backend-cpu', 'backend-webgl']) {
    await page.addScriptTag(
        {path: here(`node_modules/@tensorflow/tfjs-${part}/dist/tf-${part}.es2017.js`)});
  }
  await page.addScriptTag({path: here('tfjs_workloads.js')});
  console.log(
      JSON.stringify(await page.evaluate(names => timeWorkloads(names), process.argv.slice(2))));
} finally {
  await browser.close();
  server.close();
}
