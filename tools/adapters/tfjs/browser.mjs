// Chromium, and its pages that have TensorFlow.js loaded.

import {execFileSync} from 'node:child_process';
import {chromium} from 'playwright-core';

import {allowSoftwareRendering} from './in_page.mjs';
import {useScratchFolder} from '../node/scratch.mjs';

/** @type {Record<string, string[]>} */
const DRIVERS = {
  egl: ['--use-angle=gles-egl'],
  swiftshader: ['--use-angle=swiftshader', '--enable-unsafe-swiftshader'],
};

/** A page never frees a program, and each holds up to a megabyte or two. */
const CASES_FOR_EACH_PAGE = 300;
const MOST_PAGES = 6;

function findChromium() {
  try {
    return process.env.CHROMIUM ?? execFileSync('which', ['chromium']).toString().trim();
  } catch {
    throw new Error('there is no chromium on the PATH; install it, or set CHROMIUM');
  }
}

export class Page {
  #page;
  #session;

  /**
   * @param {import('playwright-core').Page} page
   * @param {import('playwright-core').CDPSession} session
   */
  constructor(page, session) {
    this.#page = page;
    this.#session = session;
  }

  /**
   * Straight over the DevTools protocol, which is several times quicker than Playwright's own.
   * @param {string} expression
   */
  async evaluate(expression) {
    const {result, exceptionDetails} = await this.#session.send('Runtime.evaluate', {
      expression,
      awaitPromise: true,
      returnByValue: true,
    });
    if (exceptionDetails)
      throw new Error(exceptionDetails.exception?.description ?? exceptionDetails.text);
    return result.value;
  }

  /**
   * @template Argument, Result
   * @param {(argument: Argument) => Result} action
   * @param {Argument} [argument]
   * @returns {Promise<Result>}
   */
  call(action, argument) {
    return this.evaluate(`(${action})(${JSON.stringify(argument)})`);
  }

  close() {
    return this.#page.close();
  }
}

export class Browser {
  /**
   * By their setup code, the one used longest ago first.
   * @type {Map<string, {page: Page, uses: number}>}
   */
  #pages = new Map();
  #browser;
  #bundle;

  /** @param {import('playwright-core').Browser} browser @param {string} bundle */
  constructor(browser, bundle) {
    this.#browser = browser;
    this.#bundle = bundle;
  }

  /** @param {string} bundle @param {string} driver */
  static async launch(bundle, driver) {
    useScratchFolder();
    const browser = await chromium.launch({
      executablePath: findChromium(),
      args: [
        '--use-gl=angle',
        ...DRIVERS[driver],
        '--ignore-gpu-blocklist',
        '--disable-gpu-watchdog',
        '--disable-quic',
        '--host-resolver-rules=MAP * ~NOTFOUND',
      ],
      env: {EGL_PLATFORM: 'surfaceless', ...process.env},
    });
    return new Browser(browser, bundle);
  }

  /**
   * A page on which `setup` has run. Flags are read once and cached, so each set needs its own.
   * @param {string} setup
   */
  async pageFor(setup) {
    const known = this.#pages.get(setup);
    if (known && known.uses >= CASES_FOR_EACH_PAGE) await this.discard(setup);
    const entry = this.#pages.get(setup) ?? {page: await this.#open(setup), uses: 0};
    ++entry.uses;
    this.#pages.delete(setup);
    this.#pages.set(setup, entry);
    if (this.#pages.size > MOST_PAGES) await this.discard([...this.#pages.keys()][0]);
    return entry.page;
  }

  /** @param {string} setup */
  async discard(setup) {
    await this.#pages.get(setup)?.page.close();
    this.#pages.delete(setup);
  }

  close() {
    return this.#browser.close();
  }

  /** @param {string} setup */
  async #open(setup) {
    const tab = await this.#browser.newPage();
    const page = new Page(tab, await tab.context().newCDPSession(tab));
    await page.call(allowSoftwareRendering);
    await tab.addScriptTag({path: this.#bundle});
    if ((await page.evaluate('typeof tf')) !== 'object') {
      throw new Error(`${this.#bundle} is not a bundle of TensorFlow.js`);
    }
    await page.evaluate(`(async () => { ${setup} })()`);
    return page;
  }
}
