// Every Node process loads this file, so it does little until a runner starts.
"use strict";
const Module = require("module");
const path = require("path");
const { openSync, writeSync } = require("fs"); // taken now, since tests may replace them

const results = process.env.LOOPX_TEST_RESULTS;
const project = process.env.LOOPX_TEST_PROJECT;
if (!results || !project || !require("worker_threads").isMainThread) return;

const quiet = (action) => (...args) => {
  try {
    return action(...args);
  } catch {}
};

// A runner outside the project is some test's fixture, and its names would not be stable.
if (!quiet(() => (process.cwd() + path.sep).startsWith(project + path.sep))()) return;

let descriptor;
const send = quiet((line) => {
  descriptor = descriptor || openSync(results, "a");
  writeSync(descriptor, JSON.stringify(line) + "\n");
});

// begin gives the process to its first runner, and returns how to record a test; later callers get nothing.
// Children lose the variable and this file, so runners that tests start are not read.
function begin(runner) {
  if (!process.env.LOOPX_TEST_RESULTS) return undefined;
  delete process.env.LOOPX_TEST_RESULTS;
  const options = (process.env.NODE_OPTIONS || "").replace(/--require "[^"]*loopx-tests-[^"]*"/g, "").trim();
  if (options) process.env.NODE_OPTIONS = options;
  else delete process.env.NODE_OPTIONS;
  send({ runner });
  return (file, titles, status, output) => {
    const parts = [file && path.relative(project, file), ...titles].filter(Boolean);
    send({ runner, name: parts.join(" > ").split(project + path.sep).join(""), status, output });
  };
}

function explain(error) {
  const message = String((error && error.message) || error);
  const stack = String((error && error.stack) || "");
  return stack.includes(message) ? stack : message + "\n" + stack;
}

// before has listener see the receiver and the arguments of each call of a method.
function before(object, method, listener) {
  const original = object[method];
  object[method] = function (...args) {
    quiet(listener)(this, ...args);
    return original.apply(this, args);
  };
}

// onLoad has patch see each CommonJS module whose path matches, once it has run.
const patches = [];
const onLoad = (pattern, patch) => patches.push({ pattern, patch: quiet(patch) });
const load = Module.prototype.load;
Module.prototype.load = function (file, ...rest) {
  const result = load.call(this, file, ...rest);
  for (const { pattern, patch } of patches) if (pattern.test(file)) patch(this);
  return result;
};
