// Vitest is made of ES modules, so a loader adds a line to the one with its main class. Its state is read as it exits.
quiet(() => {
  if (!/\/vitest(\.mjs|\/dist\/cli\.js)?$/.test(process.argv[1])) return;
  let record;

  const read = (file, task, titles) => {
    const { state, errors = [], note } = task.result || {};
    const output = errors.map((error) => [explain(error), error.diff].filter(Boolean).join("\n")).join("\n");
    if (task.tasks) {
      if (errors.length) record(file, titles, "broken", output);
      for (const child of task.tasks) read(file, child, [...titles, child.name]);
    } else if (state === "fail") record(file, titles, "failed", output);
    else if (state === "pass") record(file, titles, task.fails ? "skipped" : "passed", "expected to fail");
    else record(file, titles, "skipped", task.mode === "todo" ? "todo" : note);
  };
  const readAll = ({ state }) => {
    for (const file of state.getFiles()) read(file.filepath, file, [file.projectName]);
    const errors = state.getUnhandledErrors();
    if (errors.length && process.exitCode) record("", ["unhandled errors"], "broken", errors.map(explain).join("\n"));
  };
  globalThis[Symbol.for("loopx.vitest")] = quiet((Vitest) =>
    before(Vitest.prototype, "start", (vitest) => {
      if (record) return;
      record = begin("vitest");
      process.on("exit", () => quiet(readAll)(vitest));
    }),
  );

  function extend(url, loaded) {
    if (!url.includes("/vitest/dist/") || !/^(class Vitest|var Vitest = class) \{/m.test(loaded.source)) return loaded;
    return { ...loaded, source: loaded.source + '\n;globalThis[Symbol.for("loopx.vitest")]?.(Vitest);' };
  }
  // Newer versions of Node warn of register, and older ones have nothing else that is safe beside other loaders.
  if (parseInt(process.versions.node, 10) >= 24) {
    Module.registerHooks({ load: (url, context, next) => extend(url, next(url, context)) });
  } else {
    const loader = `${extend}; export const load = async (url, context, next) => extend(url, await next(url, context))`;
    Module.register("data:text/javascript," + encodeURIComponent(loader));
  }
})();
