// Jest adds each file's result to its totals with addResult, whatever its reporters and workers are.
{
  let record;
  const statuses = { passed: "passed", failed: "failed" };

  // Jest's exports are getters that cannot be replaced, so its modules get copies.
  const listen = (module, method, listener) => {
    module.exports = { __esModule: true, ...module.exports };
    before(module.exports, method, listener);
  };

  onLoad(/\/@jest\/core\/build\/(index|jest)\.js$/, (module) =>
    listen(module, "runCLI", () => {
      record = record || begin("jest");
    }),
  );

  onLoad(/\/@jest\/test-result\/build\/index\.js$/, (module) =>
    listen(module, "addResult", (_, totals, file) => {
      const variant = file.displayName && file.displayName.name;
      if (file.testExecError) {
        record(file.testFilePath, [variant], "broken", file.failureMessage || explain(file.testExecError));
      }
      for (const test of file.testResults) {
        const output = test.status === "todo" ? "todo" : test.failureMessages.join("\n");
        const titles = [variant, ...test.ancestorTitles, test.title];
        record(file.testFilePath, titles, statuses[test.status] || "skipped", output);
      }
    }),
  );
}
