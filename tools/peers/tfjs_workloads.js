// Runs in the page. Warm workloads keep their inputs on the device, and end by reading one texel.
// Cold ones upload, compile, run and download, on a shape not seen before.

/* exported timeWorkloads */

/** @typedef {any} Tensor */
/** @typedef {() => () => Tensor} Workload */

/** @type {any} */
const tfjs = Reflect.get(globalThis, 'tf');

/** @param {number[]} shape */
function random(shape, scale = 1) {
  const values = Float32Array.from(
      {length: tfjs.util.sizeFromShape(shape)}, () => (2 * Math.random() - 1) * scale);
  return tfjs.tensor(values, shape);
}

/** @type {(run: (...inputs: Tensor[]) => Tensor, ...shapes: number[][]) => Workload} */
const oneOp = (run, ...shapes) => () => {
  const inputs = shapes.map(shape => random(shape));
  return () => run(...inputs);
};

/** @type {(x: Tensor, w: Tensor) => Tensor} */
const conv = (x, w) => tfjs.conv2d(x, w, 1, 'same');

/** @type {Workload} */
function mobilenet() {
  /** @type {((x: Tensor) => Tensor)[]} */
  const layers = [];
  /**
   * @type {(op: Function, shape: number[], fanIn: number, outputs: number, strides: number) =>
   *     void}
   */
  const layer = (op, shape, fanIn, outputs, strides) => {
    const filter = random(shape, Math.sqrt(6 / fanIn));
    const bias = random([outputs], 0.1);
    layers.push(x => op({x, filter, strides, pad: 'same', bias, activation: 'relu6'}));
  };
  layer(tfjs.fused.conv2d, [3, 3, 3, 32], 27, 32, 2);
  let channels = 32;
  for (const [outputs, stride] of [[64, 1], [128, 2], [128, 1], [256, 2], [256, 1], [512, 2],
    ...Array(5).fill([512, 1]), [1024, 2], [1024, 1]]) {
    layer(tfjs.fused.depthwiseConv2d, [3, 3, channels, 1], 9, channels, stride);
    layer(tfjs.fused.conv2d, [1, 1, channels, outputs], channels, outputs, 1);
    channels = outputs;
  }
  const image = random([1, 224, 224, 3]);
  const b = random([1024, 1000], Math.sqrt(6 / 1024));
  const bias = random([1000], 0.1);
  return () => {
    const pooled = tfjs.avgPool(layers.reduce((x, apply) => apply(x), image), 7, 1, 'valid');
    return tfjs.fused.matMul({a: tfjs.reshape(pooled, [1, 1024]), b, bias});
  };
}

/** @type {Record<string, Workload>} */
const warm = {
  matmul256: oneOp(tfjs.matMul, [256, 256], [256, 256]),
  matmul512: oneOp(tfjs.matMul, [512, 512], [512, 512]),
  matmul1024: oneOp(tfjs.matMul, [1024, 1024], [1024, 1024]),
  vecmat: oneOp(tfjs.matMul, [1, 4096], [4096, 1024]),
  bmm: oneOp(tfjs.matMul, [12, 197, 64], [12, 64, 197]),
  conv3x3: oneOp(conv, [1, 56, 56, 64], [3, 3, 64, 64]),
  pointwise() {
    const x = tfjs.relu(random([1, 57, 57, 127]));  // This leaves x packed.
    const w = random([1, 1, 127, 128]);
    return () => conv(x, w);
  },
  depthwise:
      oneOp((x, w) => tfjs.depthwiseConv2d(x, w, 1, 'same'), [1, 112, 112, 32], [3, 3, 32, 1]),
  maxpool: oneOp(x => tfjs.maxPool(x, 3, 2, 'same'), [1, 112, 112, 64]),
  chain: oneOp((a, b) => tfjs.exp(tfjs.relu(tfjs.add(a, b))), [2048, 2048], [2048, 2048]),
  sum: oneOp(tfjs.sum, [2048, 2048]),
  softmax: oneOp(tfjs.softmax, [512, 1000]),
  transpose: oneOp(tfjs.transpose, [1024, 1024]),
  mobilenet,
};

/** @type {Record<string, (i: number) => Tensor>} */
const cold = {
  cold_unary: i => tfjs.exp(random([3 + i, 5 + 2 * i])),
  cold_matmul: i => tfjs.matMul(random([4 + i, 7 + i]), random([7 + i, 9 + i])),
  cold_conv: i => conv(random([1, 5 + i, 6 + i, 3 + i]), random([3, 3, 3 + i, 4 + i])),
};

/** @type {(gl: WebGL2RenderingContext, framebuffer: WebGLFramebuffer, result: Tensor) => void} */
function waitFor(gl, framebuffer, result) {
  const bound = gl.getParameter(gl.READ_FRAMEBUFFER_BINDING);
  /** @param {WebGLTexture | null} texture */
  const attach = texture =>
      gl.framebufferTexture2D(gl.READ_FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
  gl.bindFramebuffer(gl.READ_FRAMEBUFFER, framebuffer);
  attach(tfjs.backend().texData.get(result.dataId).texture.texture);
  gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.FLOAT, new Float32Array(4));
  attach(null);
  gl.bindFramebuffer(gl.READ_FRAMEBUFFER, bound);
}

/** @param {() => void} action */
function milliseconds(action) {
  const start = performance.now();
  tfjs.tidy(action);
  return performance.now() - start;
}

/** @type {(gl: WebGL2RenderingContext, name: string) => number[]} */
function samplesOf(gl, name) {
  if (name in cold) {
    return Array.from({length: 22}, (_, i) => milliseconds(() => void cold[name](i).dataSync()))
        .slice(1);
  }
  if (!(name in warm)) throw new Error(`there is no workload ${name}`);
  const framebuffer = gl.createFramebuffer();
  return tfjs.tidy(() => {
    const run = warm[name]();
    const once = () => milliseconds(() => waitFor(gl, framebuffer, run()));
    if (once() < 1000) once();
    /** @type {number[]} */
    const samples = [];
    for (let spent = 0; samples.length < 5 || (spent < 1500 && samples.length < 200);) {
      const time = once();
      samples.push(time);
      spent += time;
    }
    return samples;
  });
}

/** @param {string[]} names */
async function timeWorkloads(names) {
  tfjs.env().set('SOFTWARE_WEBGL_ENABLED', true);
  tfjs.env().set('WEBGL_CPU_FORWARD', false);
  if (!await tfjs.setBackend('webgl')) throw new Error('the WebGL backend did not start');
  const {gl} = tfjs.backend().gpgpu;
  const renderer =
      gl.getParameter(gl.getExtension('WEBGL_debug_renderer_info').UNMASKED_RENDERER_WEBGL);
  if (!renderer.includes('llvmpipe')) throw new Error(`wanted llvmpipe, got ${renderer}`);

  return Object.fromEntries(names.map(name => {
    const samples = samplesOf(gl, name).sort((a, b) => a - b);
    if (gl.isContextLost() || gl.getError()) throw new Error(`a GL error in ${name}`);
    return [name, samples[samples.length >> 1]];
  }));
}
