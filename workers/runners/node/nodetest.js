// node:test is read from the stream that feeds its reporters: one more reporter would change what it prints.
// Where `node --test` loads this file only in the process of each test file, each of those reports for itself.
quiet(() => {
  const isChild = Boolean(process.env.NODE_TEST_CONTEXT);
  let record = (isChild || process.execArgv.includes("--test")) && begin("node:test");
  let anyFailed = false;

  const follow = (stream) => {
    const titles = [];
    const printed = new Map();
    const locate = (file) => (file && file.startsWith("file:") ? require("url").fileURLToPath(file) : file);
    const ended = (passed, test) => {
      const file = locate(test.file);
      const error = test.details.error;
      const excuse = test.skip || test.todo;
      const ownFailure = error && !excuse && error.failureType !== "subtestsFailed";
      // A file is an entry of its own if it has no tests, or if its process fails.
      if (test.nesting === 0 && path.resolve(test.name) === file) {
        if (ownFailure) record(file, [], "failed", (printed.get(file) || "") + error.message);
        return;
      }
      if (test.details.type === "suite" && !ownFailure && !excuse) return;
      const name = [...titles.slice(0, test.nesting), test.name];
      if (excuse) return record(file, name, "skipped", excuse === true ? test.todo && "todo" : excuse);
      anyFailed = anyFailed || !passed;
      record(file, name, passed ? "passed" : "failed", error && explain(error.cause || error));
    };
    const print = ({ file, message }) => {
      const key = path.resolve(locate(file));
      printed.set(key, ((printed.get(key) || "") + message).slice(-8192));
    };
    stream.on("test:start", quiet((test) => (titles[test.nesting] = test.name)));
    stream.on("test:stderr", quiet(print));
    stream.on("test:pass", quiet((test) => ended(true, test)));
    stream.on("test:fail", quiet((test) => ended(false, test)));
  };

  let found = false;
  before(require("stream").Readable.prototype, "on", (stream) => {
    if (found || stream.constructor.name !== "TestsStream") return;
    found = true;
    record = record || begin("node:test");
    if (record) follow(stream);
  });

  if (!isChild || !record) return;
  const file = process.argv[1];
  let crash;
  process.on("uncaughtExceptionMonitor", (error) => (crash = error));
  const exited = (code) => {
    if (code && !anyFailed) record(file, [], "failed", explain(crash || `exit status ${code}`));
  };
  process.on("exit", quiet(exited));
})();
