// ONNX Runtime Web in headless Chromium, by protocol 2.
// Usage: node adapter.mjs [webgpu | jsep | webgl | egl | wasm]

import {readFileSync} from 'node:fs';
import {createInterface} from 'node:readline';

import {Browser} from './browser.mjs';
import {run} from './in_page.mjs';

/** The least accurate of WGSL's functions: sin and cos, and atan. GLSL ES promises no more. */
const ON_A_GPU = {atol: 2 ** -11, rtol: 2 ** -11};
const ON_THE_CPU = {atol: 2 ** -20, rtol: 2 ** -18};

/** @type {Record<string, {bundle: string, provider: string, models: object}>} */
const VARIANTS = {
  webgpu: {bundle: 'ort.webgpu.min.js', provider: 'webgpu', models: {optimiser: true}},
  // The WebGPU provider of the default bundle, whose kernels are in JavaScript.
  jsep: {bundle: 'ort.min.js', provider: 'webgpu', models: {optimiser: true}},
  wasm: {bundle: 'ort.wasm.min.js', provider: 'wasm', models: {optimiser: true}},
  webgl: {
    bundle: 'ort.webgl.min.js',
    provider: 'webgl',
    models: {
      types: ['float32', 'bool'],
      ops: `Abs Acos Add And Asin Atan AveragePool BatchNormalization Cast Ceil Clip Concat Conv
        ConvTranspose Cos DepthToSpace Div Dropout Elu Equal Exp Flatten Floor Gather Gemm
        GlobalAveragePool GlobalMaxPool Greater Identity InstanceNormalization LRN LeakyRelu Less
        Log MatMul MaxPool Mul Neg Not Or PRelu Pad Pow ReduceLogSum ReduceMax ReduceMean ReduceMin
        ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize Sigmoid Sin Slice Softmax Split
        Sqrt Squeeze Sub Sum Tan Tanh Tile Transpose Unsqueeze Upsample Xor Constant`.split(/\s+/),
    },
  },
};
// WebGL on the system's OpenGL ES driver, which is the one that our GL engine gets.
VARIANTS.egl = VARIANTS.webgl;

/** Its status NOT_IMPLEMENTED, which reaches JavaScript only as the start of a message. */
const NOT_IMPLEMENTED = /^(Can't create a session|failed to call OrtRun\(\))\. ERROR_CODE: 9,/;
/** WebGL has no statuses. This is from its table of ops, which lacks some opsets of each. */
const NOT_IN_TABLE = /^cannot resolve operator '\w+' with opsets: /;

const CPU_FALLBACK = /fallback to CPU EP has been explicitly disabled/;

/** The options of a session. @param {string} provider */
function optionsFor(provider) {
  // By default it rounds the float operand of a product with quantised weights to 8 bits.
  const exact = {qdq_matmulnbits_accuracy_level: '1'};
  // A node that it moved to the CPU would pass without having run on the GPU.
  const onDevice = provider === 'webgpu' ? {disable_cpu_ep_fallback: '1'} : {};
  // By default it sums such a product in 16 bits, if that is the type of its result.
  const named = {name: provider, enableMatmulFp32Accumulation: true};
  return {executionProviders: [named], extra: {session: {...exact, ...onDevice}}};
}

/** Without what changes from one model to the next. @param {string} message */
const gist = message =>
  message
    .replace(/^.*?ERROR_MESSAGE: /s, '')
    .replace(/\S*\/(\w+\.(?:cc|h):\d+) [^(]*\(.*?\)( const)?( \[.*?\])? /g, '$1 ')
    .replace(/ Name:'[^']*' Status Message:|"\[(\w+)\] [^"]*"/g, ' $1')
    .replace(/\s+/g, ' ');

/** @param {any} request @param {string} variant */
function script({comment, inputs}, variant) {
  const {bundle, provider} = VARIANTS[variant];
  const feeds = inputs.map((/** @type {any} */ {name, dtype, shape, data}) => {
    const bytes = Uint8Array.from(Buffer.from(data, 'base64'));
    // The bits of a half stand for it.
    const kind = {bool: 'uint8', float16: 'uint16'}[String(dtype)] ?? dtype;
    const big = kind.endsWith('int64');
    const array = `${big ? 'Big' : ''}${kind[0].toUpperCase()}${kind.slice(1)}Array`;
    const values = [...new /** @type {any} */ (globalThis)[array](bytes.buffer)];
    const tensor = `'${dtype}', ${array}.of(${values.map(x => x + (big ? 'n' : ''))}), [${shape}]`;
    return `  ${JSON.stringify(name).replaceAll('<', '\\u003c')}: new ort.Tensor(${tensor}),\n`;
  });
  return `<!-- ${comment.replaceAll('--', '- -')} -->
<script src="node_modules/onnxruntime-web/dist/${bundle}"></script>
<script type="module">
const model = location.pathname.replace(/html$/, 'onnx');
const session = await ort.InferenceSession.create(model, ${JSON.stringify(optionsFor(provider))});
console.log(await session.run({
${feeds.join('')}}));
</script>
`;
}

/** @param {Browser} browser @param {string} variant */
async function declaration(browser, variant) {
  await browser.page();
  const {version, device} = browser.about;
  const {atol, rtol} = variant === 'wasm' ? ON_THE_CPU : ON_A_GPU;
  return {
    lockstep_protocol: 2,
    name: `onnxruntime-web:${variant}`,
    device: `ONNX Runtime Web ${version}, ${variant} on ${device}`,
    model: `ONNX Runtime Web, ${variant} on ${device}`,
    hardware: !/swiftshader|llvmpipe|WebAssembly/i.test(device),
    language: 'html',
    atol,
    models: {opsets: [7, 26], rtol, ...VARIANTS[variant].models},
  };
}

/**
 * @param {Browser} browser @param {any} request @param {string} provider
 * @returns {Promise<object>}
 */
async function runModel(browser, request, provider) {
  if ([...request.inputs, ...request.outputs].some(({dtype}) => dtype === 'bfloat16')) {
    return {error: {kind: 'unsupported', message: 'JavaScript has no bfloat16'}};
  }
  const model = request.model ?? readFileSync(request.file, 'base64');
  const page = await browser.page();
  const reply = await page
    .evaluate(run, {...request, model, provider, options: optionsFor(provider)})
    .catch(error => ({thrown: error.message, isTrap: true, spoils: true}));
  if (!('thrown' in reply)) return reply;
  if (reply.spoils) await browser.discardPage();
  if (CPU_FALLBACK.test(reply.thrown)) {
    const message = `it would run a node on the CPU, not on ${provider}`;
    return {error: {kind: 'unsupported', message}};
  }
  const message = gist(reply.thrown);
  if (reply.isTrap) return {error: {kind: 'crash', message}};
  const isLacking = (provider === 'webgl' ? NOT_IN_TABLE : NOT_IMPLEMENTED).test(reply.thrown);
  if (isLacking && request.optimise && provider !== 'webgl') {
    // If this runs, the optimiser has made a node for which there is no kernel.
    const plain = await runModel(browser, {...request, optimise: false, seconds: 0}, provider);
    if ('error' in plain) return plain;
    return {error: {kind: 'failure', message: `once optimised: ${message}`}};
  }
  return {error: {kind: isLacking ? 'unsupported' : 'failure', message}};
}

async function main() {
  const variant = process.argv[2] ?? 'webgpu';
  if (!Object.hasOwn(VARIANTS, variant)) {
    throw new Error(`there is no variant ${variant}, but ${Object.keys(VARIANTS).join(', ')}`);
  }
  const {bundle, provider} = VARIANTS[variant];
  const browser = await Browser.launch(bundle, provider, variant === 'egl');
  try {
    for await (const line of createInterface({input: process.stdin})) {
      const request = JSON.parse(line);
      let reply;
      if (request.call === 'hello') reply = await declaration(browser, variant);
      else if (request.call === 'script') reply = {code: script(request, variant)};
      else reply = await runModel(browser, request, provider);
      process.stdout.write(JSON.stringify(reply) + '\n');
    }
  } finally {
    await browser.close();
  }
}

main().catch(error => {
  console.error(`lockstep: onnxruntime-web: ${error.message}`);
  process.exit(1);
});
