// Runs findings' snippets with nothing of lockstep around them, and prints what each backend says.
// Usage: node replay.mjs [--bundle FILE] [--driver NAME] SNIPPET...

import {readFileSync} from 'node:fs';
import {fileURLToPath} from 'node:url';
import {parseArgs} from 'node:util';

import {Browser} from './browser.mjs';

const bundle = fileURLToPath(
  new URL('node_modules/@tensorflow/tfjs/dist/tf.min.js', import.meta.url),
);
const {values, positionals} = parseArgs({
  options: {
    bundle: {type: 'string', default: bundle},
    driver: {type: 'string', default: 'swiftshader'},
  },
  allowPositionals: true,
});

/** @param {string} snippet */
const capturing = snippet => `(async () => {
  const said = [];
  const shown = part => part.join ? '[' + part + ']' : part;
  const console = {log: (...parts) => said.push(parts.map(shown).join(' '))};
  try {
    ${snippet}
  } catch (error) {
    said.push(error);
  }
  return said.join('; ');
})()`;

const browser = await Browser.launch(values.bundle, values.driver);
try {
  for (const file of positionals) {
    console.log(file);
    for (const backend of ['webgl', 'cpu']) {
      const snippet = readFileSync(file, 'utf8').replace(
        /setBackend\('\w+'\)/,
        `setBackend('${backend}')`,
      );
      const said = await (await browser.pageFor('')).evaluate(capturing(snippet));
      console.log(`  ${backend.padEnd(5)} ${said.slice(0, 200)}`);
      await browser.discard('');
    }
  }
} finally {
  await browser.close();
}
