// TensorFlow.js in headless Chromium, as an outside engine. docs/adapters.md has the options.

import {existsSync} from 'node:fs';
import {createInterface} from 'node:readline';
import {fileURLToPath} from 'node:url';
import {parseArgs} from 'node:util';

/** @param {string} path */
const here = path => fileURLToPath(new URL(path, import.meta.url));

function readOptions() {
  const {values} = parseArgs({
    options: {
      backend: {type: 'string', default: 'webgl'},
      bundle: {type: 'string', default: here('node_modules/@tensorflow/tfjs/dist/tf.min.js')},
      driver: {type: 'string', default: 'swiftshader'},
      'special-values': {type: 'boolean', default: false},
    },
  });
  const {backend, bundle, driver} = values;
  if (backend !== 'webgl' && backend !== 'cpu') throw new Error('--backend takes webgl or cpu');
  if (driver !== 'egl' && driver !== 'swiftshader') {
    throw new Error('--driver takes egl or swiftshader');
  }
  if (!existsSync(here('node_modules'))) throw new Error(`first run: npm ci --prefix ${here('.')}`);
  if (!existsSync(bundle)) throw new Error(`there is no bundle ${bundle}`);
  return {backend, bundle, driver, specialValues: values['special-values']};
}

async function main() {
  const options = readOptions();
  // Only now, since these need the packages whose absence readOptions() explains.
  const {Browser} = await import('./browser.mjs');
  const {Engine} = await import('./engine.mjs');
  const browser = await Browser.launch(options.bundle, options.driver);
  try {
    const engine = new Engine(browser, options.backend, options.specialValues);
    for await (const line of createInterface({input: process.stdin})) {
      process.stdout.write(JSON.stringify(await engine.answer(JSON.parse(line))) + '\n');
    }
  } finally {
    await browser.close();
  }
}

main().catch(error => {
  console.error(`tfjs adapter: ${error.message}`);
  process.exit(1);
});
