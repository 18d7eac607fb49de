// The protocol's calls, answered on a page.

import {forgetEarlierCases, inspectRelease, inspectRenderer, perform} from './in_page.mjs';
import {literal, tensorLiteral, valuesOf} from './literals.mjs';
import {translationsFor, Unsupported} from './ops.mjs';

/** @typedef {import('./ops.mjs').Operand & {dtype: string}} Operand */

/** The flags worth varying, where a release has them. */
const SETTINGS = {
  WEBGL_PACK: {values: [false], share: 0.08},
  WEBGL_USE_SHAPES_UNIFORMS: {values: [true], share: 0.3},
  WEBGL_EXP_CONV: {values: [true], share: 0},
};
const CPU_SETUP = "await tf.setBackend('cpu');";
/** Its shaders for these ops stop short of rank 6. */
const WEBGL_MAX_RANKS = new Map(Object.entries({cumsum: 4, reverse: 4, where: 4, tile: 5}));

export class Engine {
  /** @type {import('./in_page.mjs').Release} */ #release = /** @type {any} */ (undefined);
  /** @type {import('./browser.mjs').Page} */ #page = /** @type {any} */ (undefined);
  /** @type {Map<string, import('./ops.mjs').Translation>} */ #translations = new Map();
  /** @type {Map<string, Operand>} */ #live = new Map();
  #currentSetup = '';
  /** Whether the page can no longer be trusted with another case. */
  #spoilt = false;
  #browser;
  #backend;
  #specialValues;

  /**
   * @param {import('./browser.mjs').Browser} browser
   * @param {string} backend
   * @param {boolean} specialValues
   */
  constructor(browser, backend, specialValues) {
    this.#browser = browser;
    this.#backend = backend;
    this.#specialValues = specialValues;
  }

  /** @param {any} request @returns {Promise<object>} */
  answer(request) {
    switch (request.call) {
      case 'hello':
        return this.#hello();
      case 'begin':
        return this.#begin(request.settings);
      case 'upload':
        return this.#upload(request.name, request);
      case 'run':
        return this.#run(request);
      case 'read':
        return this.#reply(
          request,
          `console.log(${request.name}.dtype, ${request.name}.shape, ${request.name}.dataSync());`,
        );
      case 'dispose':
        return this.#reply(request, `${request.name}.dispose();`);
      default:
        throw new Error(`there is no call ${request.call}`);
    }
  }

  async #hello() {
    const release = (this.#release = await (
      await this.#browser.pageFor(CPU_SETUP)
    ).call(inspectRelease));
    this.#translations = translationsFor(release);
    const webgl = this.#backend === 'webgl';
    const renderer = webgl
      ? await this.#rendererOf(await this.#browser.pageFor(this.#setup({})))
      : 'JavaScript';
    return {
      lockstep_protocol: 1,
      name: `tfjs-${this.#backend}`,
      device: `TensorFlow.js ${release.version} on ${renderer}`,
      model: renderer.replace(/\d+(\.\d+)+|\d+ bits/g, ''),
      hardware: webgl && !/llvmpipe|softpipe|SwiftShader/.test(renderer),
      ops: Object.fromEntries(
        [...this.#translations].map(([op, {support}]) => [
          op,
          {partial: true, max_rank: webgl ? WEBGL_MAX_RANKS.get(op) : undefined, ...support},
        ]),
      ),
      thresholds: webgl
        ? {vector_matmul: 1000, reduce_window: 30, samplers: 16}
        : {matmul_block: 48},
      settings: Object.fromEntries(
        Object.entries(SETTINGS).filter(([flag]) => webgl && release.flags.includes(flag)),
      ),
      memory: {
        tensors: true,
        bytes: true,
        views: release.countsViews,
        allocations: release.countsAllocations,
      },
      bounds: 'glsl',
      atol: webgl ? 2e-15 : 0, // Packed convolutions start their sums at 1e-15, on purpose.
      special_values: this.#specialValues,
      large_integers: this.#specialValues,
      language: 'js',
    };
  }

  /** @param {import('./browser.mjs').Page} page */
  async #rendererOf(page) {
    const renderer = await page.call(inspectRenderer);
    if (renderer === null) throw new Error('WebGL did not start');
    return renderer;
  }

  /**
   * With CPU forwarding on, no small tensor would reach a shader.
   * @param {object} settings
   */
  #setup(settings) {
    if (this.#backend === 'cpu') return CPU_SETUP;
    const environment = this.#release.hasEnv ? 'tf.env()' : 'tf.ENV';
    return (
      Object.entries({WEBGL_CPU_FORWARD: false, ...settings})
        .map(([flag, value]) => `${environment}.set('${flag}', ${literal(value)});\n`)
        .join('') + "await tf.setBackend('webgl');"
    );
  }

  /** @param {object} settings */
  async #begin(settings) {
    if (this.#spoilt) await this.#browser.discard(this.#currentSetup);
    this.#spoilt = false;
    const setup = (this.#currentSetup = this.#setup(settings));
    this.#page = await this.#browser.pageFor(setup);
    this.#live.clear();
    const reply = await this.#reply({call: 'begin'}, setup);
    if (this.#backend === 'webgl') await this.#page.call(forgetEarlierCases);
    return reply;
  }

  /** @param {string} name @param {import('./in_page.mjs').Encoded} tensor */
  #upload(name, {dtype, shape, data}) {
    const tensor = {dtype, shape, data};
    const uploaded = valuesOf(tensor);
    this.#live.set(name, {name, dtype, shape, uploaded});
    return this.#reply(
      {call: 'upload', name, tensor},
      `const ${name} = ${tensorLiteral(uploaded, tensor)};`,
    );
  }

  /**
   * @param {{op: string, in: (string | null)[], attrs: object, out: string, result: {dtype:
   *   string, shape: number[]}}} request
   */
  async #run({op, in: names, attrs, out, result}) {
    const operands = /** @type {Operand[]} */ (names.map(name => this.#live.get(name ?? '')));
    let expression;
    try {
      expression = this.#translations.get(op)?.code(operands, attrs) ?? '';
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      return {error: {kind: 'unsupported', message: error.message}};
    }
    this.#live.set(out, {name: out, ...result});
    const reply = await this.#reply(
      {call: 'run', name: out, expression},
      `const ${out} = ${expression};`,
    );
    const {error} = reply;
    if (error?.kind === 'failure' && (await this.#isRuledOut(expression, operands, error.message)))
      error.kind = 'unsupported';
    return reply;
  }

  /**
   * An exception is a fault, unless the API has no such call. That shows in the CPU backend
   * refusing it too, and on purpose.
   * @param {string} expression @param {Operand[]} operands @param {string} message
   */
  async #isRuledOut(expression, operands, message) {
    if (this.#backend === 'cpu') return message.startsWith('Error: ');
    const given = [...new Set(operands)].filter(Boolean);
    const zeros = given.map(({shape, dtype}) => `tf.zeros(${literal(shape)}, '${dtype}')`);
    const attempt = `tf.tidy(() => { ((${given.map(x => x.name)}) => ${expression})(${zeros}); })`;
    const cpu = await this.#browser.pageFor(CPU_SETUP);
    return cpu.evaluate(attempt).then(
      () => false,
      () => true,
    );
  }

  /** @param {Parameters<typeof perform>[0]} request @param {string} code */
  async #reply(request, code) {
    const counts = this.#release.countsAllocations;
    const outcome = await this.#page.call(perform, {...request, counts});
    const {memory, tensor, thrown, spoilt, onCpu} = outcome;
    this.#spoilt ||= Boolean(spoilt);
    const error = onCpu
      ? {kind: 'unsupported', message: 'it computed the result on the CPU, not in a shader'}
      : thrown && {kind: 'failure', message: `${thrown.name}: ${thrown.message}`};
    return {...tensor, memory, code, error};
  }
}
