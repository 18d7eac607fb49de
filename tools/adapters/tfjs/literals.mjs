// Values as JavaScript source.

/** @typedef {import('./in_page.mjs').Encoded} Encoded */

/**
 * The protocol spells NaN and the infinities as strings.
 * @param {unknown} value
 * @returns {string}
 */
export function literal(value) {
  if (Array.isArray(value)) return `[${value.map(literal).join(', ')}]`;
  if (typeof value === 'string') return /^(NaN|-?Infinity)$/.test(value) ? value : `'${value}'`;
  return Object.is(value, -0) ? '-0' : String(value);
}

/** @param {Encoded} tensor @returns {number[]} */
export function valuesOf({dtype, data}) {
  const {buffer} = Uint8Array.from(Buffer.from(data, 'base64'));
  return [...new {float32: Float32Array, int32: Int32Array, bool: Uint8Array}[dtype](buffer)];
}

/**
 * The fewest digits that give this float32.
 * @param {number} value
 */
function shortest(value) {
  for (let digits = 1; digits < 9 && value !== 0; ++digits) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) return rounded;
  }
  return value;
}

/** @param {number[]} values @param {Encoded} tensor */
export function tensorLiteral(values, {dtype, shape}) {
  const shown = dtype === 'float32' ? values.map(shortest) : values;
  const long = values.length > 8;
  let data = literal(shown);
  if (long && values.every(value => Object.is(value, values[0]))) {
    data = `Array(${values.length}).fill(${literal(shown[0])})`;
  } else if (long && values.every((value, i) => value === i + 1)) {
    data = `Array.from({length: ${values.length}}, (_, i) => i + 1)`;
  }
  return `tf.tensor(${data}, ${literal(shape)}${dtype === 'float32' ? '' : `, '${dtype}'`})`;
}
