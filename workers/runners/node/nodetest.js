// node:test is read from the stream that feeds its reporters: one more reporter would change what it prints.
quiet(() => {
  let record;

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
        if (passed) record(file, [], "passed");
        else if (ownFailure) record(file, [], "broken", (printed.get(file) || "") + error.message);
        return;
      }
      if (test.details.type === "suite" && !ownFailure && !excuse) return;
      const name = [...titles.slice(0, test.nesting), test.name];
      if (excuse) return record(file, name, "skipped", excuse === true ? test.todo && "todo" : excuse);
      const failure = test.details.type === "suite" ? "broken" : "failed";
      record(file, name, passed ? "passed" : failure, error && explain(error.cause || error));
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

  const notice = (stream) => {
    if (record || stream.constructor.name !== "TestsStream") return;
    record = begin("node:test");
    if (record) follow(stream);
  };
  const { prototype } = require("stream").Readable;
  before(prototype, "on", notice);
  // Without isolation, the reporters are listening before this file is loaded.
  if (process.execArgv.includes("--test")) before(prototype, "push", notice);
})();
