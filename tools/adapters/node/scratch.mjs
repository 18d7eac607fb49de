// The temporary files of Playwright and Chromium. A process that is killed for a hang cannot remove
// its own, so the next one does.

import {mkdtempSync, readdirSync, rmSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';

/** @param {number} id */
function hasEnded(id) {
  try {
    return !process.kill(id, 0);
  } catch (error) {
    return /** @type {NodeJS.ErrnoException} */ (error).code === 'ESRCH';
  }
}

/** @param {string} folder */
function remove(folder) {
  try {
    rmSync(folder, {recursive: true, force: true});
  } catch {
    // It is another user's.
  }
}

/** Points TMPDIR at a folder that goes when this process does. */
export function useScratchFolder() {
  for (const name of readdirSync(tmpdir())) {
    const owner = /^lockstep-chromium-(\d+)-\w{6}$/.exec(name)?.[1];
    if (owner && hasEnded(Number(owner))) remove(join(tmpdir(), name));
  }
  const folder = mkdtempSync(join(tmpdir(), `lockstep-chromium-${process.pid}-`));
  process.env.TMPDIR = folder;
  process.on('exit', () => remove(folder));
}
