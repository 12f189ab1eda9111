import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';

// The tests say what the program prints, and leave the choice of library open.
function run(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, ['cli.js', ...args], { encoding: 'utf8' });
  return { status, stdout: records(stdout), stderr: records(stderr) };
}

function records(output) {
  return output.split('\n').filter(Boolean).map((line) => {
    const { context, message } = JSON.parse(line);
    return { command: context.command, logLevel: context.logLevel, message };
  });
}

const completed = { status: 0, stdout: [{ command: 'status', logLevel: 30, message: 'completed' }], stderr: [] };
const failed = { status: 1, stdout: [], stderr: [{ command: 'fail', logLevel: 50, message: 'failed' }] };

test('status logs one JSON line on stdout', () => assert.deepEqual(run('status'), completed));
test('no command means status', () => assert.deepEqual(run(), completed));
test('fail logs one JSON line on stderr', () => assert.deepEqual(run('fail'), failed));
