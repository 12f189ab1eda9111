// Mocha is read from the events of its runner, beside the person's reporter.
onLoad(/\/mocha\/lib\/mocha\.c?js$/, ({ exports: { prototype } }) => {
  // The command may find no file, or hand over to a child, so it is named without beginning.
  if (/\/_?mocha(\.js)?$/.test(process.argv[1])) send({ runner: "mocha" });

  let first, record;
  const isFirst = (mocha) => {
    first = first || mocha;
    record = record || begin("mocha");
    return record && mocha === first;
  };

  // A file that cannot be loaded ends the process.
  const followLoading = (mocha) => {
    if (!isFirst(mocha)) return;
    let loading;
    mocha.suite.on("pre-require", (_, file) => (loading = file));
    return quiet((error) => record(loading, [], "broken", explain(error)));
  };
  const { loadFilesAsync, run } = prototype;
  prototype.loadFilesAsync = function (...args) {
    const failed = quiet(followLoading)(this);
    const loaded = loadFilesAsync.apply(this, args);
    if (failed) loaded.catch(failed);
    return loaded;
  };

  const follow = (runner) => {
    const listener = (status) =>
      quiet((test, error) => {
        record(test.file, test.titlePath(), test.type === "hook" ? "broken" : status, error && explain(error));
      });
    runner.on("pass", listener("passed")).on("fail", listener("failed")).on("pending", listener("skipped"));
  };
  prototype.run = function (...args) {
    const read = quiet(isFirst)(this);
    const runner = run.apply(this, args);
    if (read) quiet(follow)(runner);
    return runner;
  };
});
