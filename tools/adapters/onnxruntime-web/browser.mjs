// Chromium, with a page that has one bundle of ONNX Runtime Web loaded.

import {execFileSync} from 'node:child_process';
import {existsSync} from 'node:fs';
import {createRequire} from 'node:module';
import {dirname, join} from 'node:path';
import {pathToFileURL} from 'node:url';

import {useScratchFolder} from '../node/scratch.mjs';
import {prepare} from './in_page.mjs';

const require = createRequire(import.meta.url);
/** A page never frees its shaders. */
const MODELS_FOR_EACH_PAGE = 2000;

/** The user's own installation comes first. @param {string} name */
function locate(name) {
  const paths = [process.cwd(), import.meta.dirname, process.env.LOCKSTEP_SPARE_PACKAGES ?? '.'];
  try {
    return require.resolve(name, {paths});
  } catch {
    const script = join(dirname(import.meta.dirname), 'set-up');
    throw new Error(`there is no ${name}. Run \`npm install ${name}\`, or ${script}`);
  }
}

function findChromium() {
  try {
    return process.env.CHROMIUM ?? execFileSync('which', ['chromium']).toString().trim();
  } catch {
    throw new Error('there is no chromium on the PATH; install it, or set CHROMIUM');
  }
}

/** @param {boolean} onEgl */
function driverFlags(onEgl) {
  if (onEgl) return ['--use-gl=angle', '--use-angle=gles-egl', '--ignore-gpu-blocklist'];
  return existsSync('/dev/dri')
    ? ['--use-angle=vulkan', '--enable-features=Vulkan']
    : ['--use-angle=swiftshader', '--use-webgpu-adapter=swiftshader'];
}

export class Browser {
  /** @type {import('playwright-core').Page | undefined} */
  #page;
  #uses = 0;
  #browser;
  #bundle;
  #provider;
  about = {version: '', device: ''};

  /**
   * @param {import('playwright-core').Browser} browser
   * @param {string} bundle
   * @param {string} provider
   */
  constructor(browser, bundle, provider) {
    this.#browser = browser;
    this.#bundle = bundle;
    this.#provider = provider;
  }

  /** @param {string} bundle @param {string} provider @param {boolean} onEgl */
  static async launch(bundle, provider, onEgl) {
    const file = join(dirname(locate('onnxruntime-web')), bundle);
    /** @type {import('playwright-core')} */
    const {chromium} = require(locate('playwright-core'));
    useScratchFolder();
    const browser = await chromium.launch({
      executablePath: findChromium(),
      chromiumSandbox: process.getuid?.() !== 0,
      args: [
        ...driverFlags(onEgl),
        '--enable-unsafe-swiftshader',
        '--enable-unsafe-webgpu',
        '--disable-gpu-watchdog',
        '--allow-file-access-from-files',
        '--host-resolver-rules=MAP * ~NOTFOUND',
      ],
      env: {EGL_PLATFORM: 'surfaceless', ...process.env},
    });
    return new Browser(browser, file, provider);
  }

  async page() {
    if (++this.#uses > MODELS_FOR_EACH_PAGE) await this.discardPage();
    if (this.#page) return this.#page;
    const page = await this.#browser.newPage();
    // From a folder of files, as WebGPU needs a secure origin.
    await page.goto(pathToFileURL(dirname(this.#bundle)).href);
    await page.addScriptTag({url: pathToFileURL(this.#bundle).href});
    this.about = await page.evaluate(prepare, this.#provider);
    return (this.#page = page);
  }

  async discardPage() {
    await this.#page?.close();
    this.#page = undefined;
    this.#uses = 0;
  }

  close() {
    return this.#browser.close();
  }
}
