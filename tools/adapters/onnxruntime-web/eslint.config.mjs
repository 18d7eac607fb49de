import js from '@eslint/js';

// tsc knows which names each environment defines.
export default [js.configs.recommended, {rules: {'no-undef': 'off', 'max-len': ['error', 100]}}];
