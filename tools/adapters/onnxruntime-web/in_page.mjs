// What runs in the page. Each function stands alone, since it is sent there as text.

/**
 * @typedef {{name: string, dtype: string, shape: number[], data?: string}} Tensor
 * @typedef {{provider: string, options: object, model: string, inputs: Tensor[], outputs: Tensor[],
 *   optimise: boolean, seconds: number}} Call
 */

/** Says what the provider runs on. @param {string} provider */
export async function prepare(provider) {
  const {ort, navigator, HTMLCanvasElement, document} = /** @type {any} */ (globalThis);
  const {getContext} = HTMLCanvasElement.prototype;
  // The WebGL provider would refuse a software driver.
  HTMLCanvasElement.prototype.getContext = function (
    /** @type {string} */ kind,
    /** @type {object} */ attributes,
  ) {
    return getContext.call(this, kind, {...attributes, failIfMajorPerformanceCaveat: false});
  };
  ort.env.logLevel = 'fatal';
  ort.env.wasm.numThreads = 1;
  let device = 'WebAssembly';
  if (provider === 'webgl') {
    const gl = document.createElement('canvas').getContext('webgl2');
    if (!gl) throw new Error('this browser has no WebGL 2');
    device = gl.getParameter(gl.getExtension('WEBGL_debug_renderer_info').UNMASKED_RENDERER_WEBGL);
  } else if (provider === 'webgpu') {
    const adapter = await navigator.gpu?.requestAdapter();
    if (!adapter) throw new Error('this browser has no WebGPU adapter');
    device = `${adapter.info.vendor} ${adapter.info.architecture}`;
  }
  return {version: ort.env.versions.web, device};
}

/** @param {Call} call */
export async function run({provider, options, model, inputs, outputs, optimise, seconds}) {
  const global = /** @type {any} */ (globalThis);
  const bytes = (/** @type {string} */ text) => global.Uint8Array.fromBase64(text);
  const feeds = inputs.map(({name, dtype, shape, data = ''}) => {
    const kind = dtype === 'bool' ? 'uint8' : dtype;
    const big = kind.endsWith('int64') ? 'Big' : '';
    const array = global[`${big}${kind[0].toUpperCase()}${kind.slice(1)}Array`];
    return [name, new global.ort.Tensor(dtype, new array(bytes(data).buffer), shape)];
  });
  const times = [performance.now()];
  let session;
  try {
    session = await global.ort.InferenceSession.create(bytes(model), {
      ...options,
      graphOptimizationLevel: optimise ? 'all' : 'disabled',
      logSeverityLevel: 4,
    });
    let results;
    do {
      results = await session.run(Object.fromEntries(feeds));
      times.push(performance.now());
    } while (seconds > 0 && (times.length < 4 || performance.now() - times[1] < 1000 * seconds));
    const given = outputs.map(({name}) => results[name]);
    const reply = {
      outputs: given.map(({type, dims, data}) => ({
        dtype: type,
        shape: dims,
        data: new global.Uint8Array(data.buffer, data.byteOffset, data.byteLength).toBase64(),
      })),
      milliseconds: times.slice(1).map((time, i) => time - times[i]),
    };
    await session.release();
    return reply;
  } catch (error) {
    // A kernel that throws, or a trap in WebAssembly, leaves the runtime broken.
    const isTrap = error instanceof global.WebAssembly.RuntimeError;
    const spoils = isTrap || (session !== undefined && provider === 'webgpu');
    if (!spoils) await session?.release();
    return {thrown: String(/** @type {any} */ (error)?.message ?? error), isTrap, spoils};
  }
}
