// Functions that run in the page. Each is sent as text, and so may use nothing outside itself.

/** @typedef {{dtype: 'float32' | 'int32' | 'bool', shape: number[], data: string}} Encoded */
/** @typedef {{tensors: number, bytes: number, allocations: number}} Memory */
/**
 * @typedef {{memory?: Memory, tensor?: Encoded, thrown?: {name: string, message: string}, spoilt?:
 *   boolean, onCpu?: boolean}} Outcome
 */
/**
 * What this release has.
 * @typedef {object} Release
 * @property {string} version
 * @property {string[]} functions As `add` and `fused.matMul`.
 * @property {string[]} flags
 * @property {boolean} hasEnv Before 1.3, flags are in `tf.ENV`.
 * @property {boolean} fusesByName Early releases take `fused.matMul`'s operands by position.
 * @property {string[]} activations Those that it can fuse, by lockstep's names.
 * @property {boolean} hasHalfPixelCenters
 * @property {boolean} hasExplicitPadding
 * @property {boolean} hasChannelsFirst
 * @property {boolean} countsViews
 * @property {boolean} countsAllocations
 */

/** TensorFlow.js turns down a software renderer, and early releases have no flag against that. */
export function allowSoftwareRendering() {
  const prototype = /** @type {any} */ (HTMLCanvasElement.prototype);
  const {getContext} = prototype;
  prototype.getContext = function (/** @type {string} */ kind, /** @type {object} */ attributes) {
    return getContext.call(this, kind, {...attributes, failIfMajorPerformanceCaveat: false});
  };
}

/**
 * Runs on the CPU backend.
 * @returns {Release}
 */
export function inspectRelease() {
  const {tf} = /** @type {any} */ (globalThis);
  /** @param {() => unknown} attempt */
  const works = attempt => {
    try {
      return Boolean(attempt());
    } catch {
      return false;
    }
  };
  const image = tf.tensor([0, 1], [1, 1, 2, 1]);
  const one = tf.ones([1, 1]);
  const bytes = tf.memory().numBytes;
  tf.reshape(image, [2]);
  const countsViews = tf.memory().numBytes > bytes;
  return {
    version: tf.version?.tfjs ?? tf.version_core,
    functions: ['', 'fused', 'image'].flatMap(space =>
      Object.keys((space ? tf[space] : tf) ?? {}).map(name => (space ? `${space}.${name}` : name)),
    ),
    flags: Object.keys(tf.ENV.flagRegistry ?? {WEBGL_PACK: true}),
    hasEnv: 'env' in tf,
    fusesByName: works(() => tf.fused.matMul({a: one, b: one})),
    activations: ['linear', 'relu', 'relu6', 'elu', 'leaky_relu', 'prelu', 'sigmoid'].filter(name =>
      works(() =>
        tf.fused.matMul({
          a: one,
          b: one,
          activation: name.replace('_', ''),
          preluActivationWeights: one,
        }),
      ),
    ),
    hasHalfPixelCenters: tf.image.resizeBilinear(image, [1, 1], false, true).dataSync()[0] === 0.5,
    hasExplicitPadding: works(
      () =>
        tf.maxPool(image, 1, 1, [
          [0, 0],
          [0, 1],
          [0, 0],
          [0, 0],
        ]).shape[1] === 2,
    ),
    hasChannelsFirst: works(() => tf.conv2d(image, tf.ones([1, 1, 1, 1]), 1, 'valid', 'NCHW')),
    countsViews,
    countsAllocations: works(() => tf.backend().numDataIds()),
  };
}

/**
 * The renderer behind the backend in use, or null if that is not WebGL. `tf.getBackend()` still
 * says "webgl" after a silent fall back to the CPU.
 * @returns {string | null}
 */
export function inspectRenderer() {
  const {tf} = /** @type {any} */ (globalThis);
  const gl = (tf.backend?.() ?? tf.ENV.backend).gpgpu?.gl;
  return gl
    ? gl.getParameter(gl.getExtension('WEBGL_debug_renderer_info').UNMASKED_RENDERER_WEBGL)
    : null;
}

/**
 * Empties the WebGL backend's caches, so that no case depends on an earlier one. A program is still
 * linked only once for each source.
 */
export function forgetEarlierCases() {
  const {tf} = /** @type {any} */ (globalThis);
  const backend = tf.backend?.() ?? tf.ENV.backend;
  const {gpgpu} = backend;
  if (!gpgpu.programsBySource) {
    const programs = (gpgpu.programsBySource = new Map());
    const link = gpgpu.createProgram.bind(gpgpu);
    gpgpu.createProgram = (/** @type {string | WebGLShader} */ shader) => {
      const source = typeof shader === 'string' ? shader : gpgpu.gl.getShaderSource(shader);
      if (!programs.has(source)) programs.set(source, link(shader));
      return programs.get(source);
    };
  }
  for (const key of Object.keys(backend.binaryCache)) delete backend.binaryCache[key];
  backend.textureManager.dispose();
  backend.textureManager = new backend.textureManager.constructor(backend.gpgpu);
}

/**
 * Does one thing with the page's live tensors.
 * @param {{call: string, name?: string, tensor?: Encoded, expression?: string, counts?: boolean}}
 *   request
 * @returns {Outcome}
 */
export function perform({call, name = '', tensor, expression, counts}) {
  const page = /** @type {any} */ (globalThis);
  const {tf} = page;
  const live = (page.live ??= {});
  /** @type {Record<string, any>} */
  const arrays = {float32: Float32Array, int32: Int32Array, bool: Uint8Array};
  try {
    if (call === 'read') {
      const {dtype, shape, size} = live[name];
      const values = arrays[dtype].from(live[name].dataSync());
      if (values.length !== size)
        throw new RangeError(`dataSync() gave ${values.length} values for [${shape}]`);
      const bytes = new Uint8Array(values.buffer);
      return {
        tensor: {
          dtype,
          shape,
          data: btoa(Array.from(bytes, byte => String.fromCharCode(byte)).join('')),
        },
      };
    }
    if (call === 'upload' && tensor) {
      const bytes = Uint8Array.from(atob(tensor.data), letter => letter.charCodeAt(0));
      live[name] = tf.tensor(new arrays[tensor.dtype](bytes.buffer), tensor.shape, tensor.dtype);
    } else if (call === 'run') {
      const known = Object.values(live);
      const result = new Function(...Object.keys(live), `return ${expression};`)(...known);
      // Some WebGL kernels compute in JavaScript, whatever WEBGL_CPU_FORWARD says.
      const stored = (tf.backend?.() ?? tf.ENV.backend).texData?.get(result.dataId);
      const isView = known.some(({dataId}) => dataId === result.dataId);
      if (stored?.values && !stored.texture && !isView && result.size > 0) {
        result.dispose();
        return {onCpu: true};
      }
      live[name] = result;
    } else {
      for (const each of call === 'begin' ? Object.keys(live) : [name]) {
        live[each].dispose();
        delete live[each];
      }
    }
  } catch (error) {
    const {name: kind, message} = /** @type {Error} */ (error);
    return {thrown: {name: kind, message}};
  }
  const {numTensors, numBytes} = tf.memory();
  if (Number.isNaN(numBytes) && call === 'run') {
    return {
      thrown: {name: 'NaN', message: 'tf.memory().numBytes is NaN from here on'},
      spoilt: true,
    };
  }
  return {
    memory: {
      tensors: numTensors,
      bytes: numBytes || 0,
      allocations: counts ? tf.backend().numDataIds() : 0,
    },
    spoilt: Number.isNaN(numBytes),
  };
}
