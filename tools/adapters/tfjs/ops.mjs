// Each of lockstep's ops as the one TensorFlow.js call that does the same. Where the two mean
// different things, the call is unsupported; nothing is worked around.

import {literal} from './literals.mjs';

/** @typedef {import('./in_page.mjs').Release} Release */
/** @typedef {{name: string, shape: number[], uploaded?: number[]}} Operand */
/**
 * @typedef {object} Translation
 * @property {string} needs The function that a release must have.
 * @property {(operands: Operand[], attrs: any) => string} code An optional operand may be
 *   undefined.
 * @property {object} [support] For the declaration.
 */

export class Unsupported extends Error {}

/** @param {unknown} holds @param {string} what */
function only(holds, what) {
  if (!holds) throw new Unsupported(`TensorFlow.js takes only ${what}`);
}

/** @param {string} name @param {(string | undefined)[]} words */
function call(name, ...words) {
  while (words.length > 0 && words.at(-1) === undefined) words.pop();
  return `tf.${name}(${words.map(String).join(', ')})`;
}

/** @param {string[]} names */
const any = (...names) => Object.fromEntries(names.map(name => [name, true]));
/** @param {number} axis @param {Operand} x */
const fromFront = (axis, x) => (axis < 0 ? axis + x.shape.length : axis);
/** @param {number[]} shape */
const same = (shape, /** @type {number[]} */ other) => String(shape) === String(other);

/**
 * A call of the operands, and then of some attributes.
 * @param {string} needs @param {string[]} attributes @param {object} support @returns {Translation}
 */
function plain(needs, attributes = [], support = {}) {
  return {
    needs,
    code: (operands, attrs) =>
      call(needs, ...operands.map(x => x.name), ...attributes.map(name => literal(attrs[name]))),
    support: {attributes: any(...attributes), ...support},
  };
}

/** @param {{padding: string | number[], layout: string}} attrs */
function padding({padding: cells, layout}) {
  if (typeof cells === 'string') return literal(cells);
  const border = [cells.slice(0, 2), cells.slice(2)];
  return literal(layout === 'nchw' ? [[0, 0], [0, 0], ...border] : [[0, 0], ...border, [0, 0]]);
}

/** @param {Release} release */
const windowAttributes = release => ({
  strides: true,
  padding: release.hasExplicitPadding || ['valid', 'same'],
});
/** @param {Release} release */
const fusedAttributes = release => ({activation: release.activations, alpha: true});

/**
 * The members that the fused ops share, or none if nothing is fused.
 * @param {Operand[]} operands
 * @param {any} attrs
 */
function fusedMembers([, , bias, slope], {activation, alpha}) {
  only(activation !== 'elu' || (alpha ?? 1) === 1, 'an elu whose alpha is 1');
  return [
    bias && `bias: ${bias.name}`,
    activation !== 'linear' && `activation: '${activation.replace('_', '')}'`,
    activation === 'prelu' && `preluActivationWeights: ${slope.name}`,
    activation === 'leaky_relu' && `leakyreluAlpha: ${literal(alpha ?? 0.2)}`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** @param {Release} release @returns {Translation} */
function matmul(release) {
  return {
    needs: 'matMul',
    code(operands, attrs) {
      const [a, b] = operands;
      const flags = [attrs.transpose_a, attrs.transpose_b];
      const fused = fusedMembers(operands, attrs);
      if (a.shape.length === 1 || b.shape.length === 1) {
        only(!fused && !flags.includes(true), 'a plain dot product of vectors');
        return call('dot', a.name, b.name);
      }
      if (!fused) return call('matMul', a.name, b.name, ...(flags.includes(true) ? flags : []));
      only(release.fusesByName, 'a plain matmul in this release');
      const transposes = `transposeA: ${flags[0]}, transposeB: ${flags[1]}`;
      return `tf.fused.matMul({a: ${a.name}, b: ${b.name}, ${transposes}, ${fused}})`;
    },
    support: {
      attributes: {
        ...any('transpose_a', 'transpose_b'),
        ...(release.fusesByName && fusedAttributes(release)),
      },
      ...(release.fusesByName ? {} : {operands: 2}),
    },
  };
}

/**
 * @param {string} needs
 * @param {Release} release
 * @param {string[]} more
 * @returns {Translation}
 */
function convolution(needs, release, ...more) {
  const fuses = release.functions.includes(`fused.${needs}`);
  return {
    needs,
    code(operands, attrs) {
      const [x, w] = operands;
      const [strides, dilations, format] = [
        attrs.strides,
        attrs.dilations,
        attrs.layout.toUpperCase(),
      ].map(literal);
      const fused = fusedMembers(operands, attrs);
      if (!fused) return call(needs, x.name, w.name, strides, padding(attrs), format, dilations);
      return (
        `tf.fused.${needs}({x: ${x.name}, filter: ${w.name}, strides: ${strides}, ` +
        `pad: ${padding(attrs)}, dataFormat: ${format}, dilations: ${dilations}, ${fused}})`
      );
    },
    support: {
      attributes: {
        ...any('dilations', ...more),
        ...windowAttributes(release),
        ...(fuses && fusedAttributes(release)),
      },
      not_together: ['strides', 'dilations'],
      ...(fuses ? {} : {operands: 2}),
    },
  };
}

/**
 * @param {string} name
 * @param {string} x
 * @param {any} attrs
 */
const pool = (name, x, attrs) =>
  call(name, x, literal(attrs.window), literal(attrs.strides), padding(attrs));
/**
 * Gradient kernels are reached through the tape.
 * @param {string} body
 * @param {string} at
 * @param {Operand} dy
 */
const gradient = (body, at, dy) => `tf.tidy(() => tf.grad(v => ${body})(${at}, ${dy.name}))`;

/** @type {Translation['code']} */
function slice([x], {begin, end, steps}) {
  /** @type {(number | null)[][]} */
  const [starts, stops, strides] = [begin, end, steps ?? begin.map(() => 1)];
  if (strides.every(step => (step ?? 1) === 1)) {
    /** @type {(bound: number, axis: number) => number} */
    const place = (bound, axis) =>
      Math.min(Math.max(bound < 0 ? bound + x.shape[axis] : bound, 0), x.shape[axis]);
    const first = starts.map((bound, axis) => place(bound ?? 0, axis));
    const sizes = stops.map((bound, axis) =>
      Math.max(place(bound ?? Infinity, axis) - first[axis], 0),
    );
    return call('slice', x.name, literal(first), literal(sizes));
  }
  /** @param {(number | null)[]} bounds */
  const mask = bounds =>
    String(
      bounds.reduce(
        (/** @type {number} */ bits, bound, axis) => (bound === null ? bits | (1 << axis) : bits),
        0,
      ),
    );
  return call(
    'stridedSlice',
    x.name,
    literal(starts.map(bound => bound ?? 0)),
    literal(stops.map(bound => bound ?? 0)),
    literal(strides.map(step => step ?? 1)),
    mask(starts),
    mask(stops),
  );
}

/** @type {Translation['code']} */
function gather([x, indices], {axis}) {
  const length = x.shape[fromFront(axis, x)];
  only(
    indices.uploaded?.every(index => index >= 0 && index < length),
    'indices known to be in range',
  );
  return call('gather', x.name, indices.name, literal(axis));
}

/** @type {Translation['code']} */
function batchNorm([x, mean, variance, scale, offset], {epsilon}) {
  only(x.shape.length <= 4, 'up to rank 4');
  return call(
    'batchNorm',
    x.name,
    mean.name,
    variance.name,
    offset?.name,
    scale?.name,
    literal(epsilon),
  );
}

/** @param {string} needs @returns {Translation} */
function alongTheLastAxis(needs) {
  return {
    needs,
    code([x], {axis}) {
      only(fromFront(axis, x) === x.shape.length - 1, 'the last axis');
      return call(needs, x.name);
    },
    support: {attributes: any('axis')},
  };
}

const SAME_NAME = `
  abs neg sign square ceil floor round sqrt rsqrt reciprocal exp expm1 log log1p sin cos tan asin
  acos atan sinh cosh tanh asinh acosh atanh erf sigmoid softplus relu relu6 elu prelu add sub mul
  div minimum maximum squared_difference mod pow atan2 equal not_equal less less_equal greater
  greater_equal logical_not logical_and logical_or logical_xor is_inf is_finite
`.trim().split(/\s+/);

/**
 * The ops that a release has, by lockstep's names.
 * @param {Release} release
 * @returns {Map<string, Translation>}
 */
export function translationsFor(release) {
  const has = (/** @type {string} */ name) => release.functions.includes(name);
  /** @type {(needs: string, code: Translation['code']) => Translation} */
  const windowed = (needs, code) => ({
    needs,
    code,
    support: {attributes: windowAttributes(release)},
  });
  const resizing = [
    'size',
    'align_corners',
    ...(release.hasHalfPixelCenters ? ['half_pixel_centers'] : []),
  ];
  /** @type {Record<string, Translation>} */
  const all = {
    ...Object.fromEntries(
      SAME_NAME.map(op => [op, plain(op.replace(/_(.)/g, (_, letter) => letter.toUpperCase()))]),
    ),
    ...Object.fromEntries(
      ['sum', 'prod', 'min', 'max', 'mean', 'any', 'all'].map(op => [
        op,
        plain(op, ['axes', 'keep_dims']),
      ]),
    ),
    floor_div: plain('floorDiv', [], {dtypes: ['int32']}), // Its result is always int32.
    is_nan: plain('isNaN'),
    leaky_relu: plain('leakyRelu', ['alpha']),
    cast: plain('cast', ['dtype']),
    clip: {
      needs: 'clipByValue',
      code: ([x], {min, max}) =>
        call('clipByValue', x.name, literal(min ?? -Infinity), literal(max ?? Infinity)),
      support: {attributes: any('min', 'max')},
    },
    where: {
      needs: 'where',
      code([condition, a, b]) {
        only(has('broadcastTo') || same(condition.shape, a.shape), 'a condition of the same shape');
        return call('where', condition.name, a.name, b.name);
      },
    },
    logsumexp: plain('logSumExp', ['axes', 'keep_dims']),
    argmin: plain('argMin', ['axis']),
    argmax: plain('argMax', ['axis']),
    cumsum: plain('cumsum', ['axis', 'exclusive', 'reverse']),
    softmax: alongTheLastAxis('softmax'),
    log_softmax: alongTheLastAxis('logSoftmax'),
    batch_norm: {needs: 'batchNorm', code: batchNorm, support: {attributes: any('epsilon')}},
    matmul: matmul(release),
    conv2d: convolution('conv2d', release, ...(release.hasChannelsFirst ? ['layout'] : [])),
    depthwise_conv2d: convolution('depthwiseConv2d', release),
    conv2d_transpose: windowed('conv2dTranspose', ([dy, w], attrs) =>
      call(
        'conv2dTranspose',
        dy.name,
        w.name,
        literal(attrs.output_shape),
        literal(attrs.strides),
        padding(attrs),
      ),
    ),
    conv2d_backprop_filter: windowed('grad', ([x, dy], attrs) =>
      gradient(
        call('conv2d', x.name, 'v', literal(attrs.strides), padding(attrs)),
        call('zeros', literal(attrs.filter_shape)),
        dy,
      ),
    ),
    max_pool: windowed('maxPool', ([x], attrs) => pool('maxPool', x.name, attrs)),
    avg_pool: windowed('avgPool', ([x], attrs) => pool('avgPool', x.name, attrs)),
    max_pool_backprop: windowed('grad', ([dy, x], attrs) =>
      gradient(pool('maxPool', 'v', attrs), x.name, dy),
    ),
    avg_pool_backprop: windowed('grad', ([dy], attrs) =>
      gradient(pool('avgPool', 'v', attrs), call('zeros', literal(attrs.input_shape)), dy),
    ),
    resize_bilinear: plain('image.resizeBilinear', resizing),
    resize_nearest: plain('image.resizeNearestNeighbor', resizing),
    reshape: plain('reshape', ['shape']),
    tile: plain('tile', ['reps']),
    broadcast_to: plain('broadcastTo', ['shape']),
    reverse: plain('reverse', ['axes']),
    transpose: {
      needs: 'transpose',
      code: ([x], {perm}) =>
        call(
          'transpose',
          x.name,
          perm ? literal(perm.map((/** @type {number} */ axis) => fromFront(axis, x))) : undefined,
        ),
      support: {attributes: any('perm')},
    },
    slice: {needs: 'stridedSlice', code: slice, support: {attributes: any('steps'), min_rank: 1}},
    concat: {
      needs: 'concat',
      code: (parts, {axis}) =>
        call('concat', `[${parts.map(part => part.name).join(', ')}]`, literal(axis)),
      support: {attributes: any('axis')},
    },
    pad: {
      needs: 'pad',
      code: ([x], {paddings, mode, value}) =>
        call(
          mode === 'constant' ? 'pad' : 'mirrorPad',
          x.name,
          literal(paddings),
          literal(mode === 'constant' ? value : mode),
        ),
      support: {
        attributes: {
          value: true,
          mode: ['constant', ...(has('mirrorPad') ? ['reflect', 'symmetric'] : [])],
        },
        min_rank: 1,
      },
    },
    gather: {needs: 'gather', code: gather, support: {attributes: any('axis')}},
  };
  return new Map(Object.entries(all).filter(([, translation]) => has(translation.needs)));
}
