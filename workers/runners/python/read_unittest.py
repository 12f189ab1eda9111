# unittest is read from the result that its text runner makes, which Django's runner uses too.
def follow_result(run, result):
    run.send()  # only now, since a runner that makes its result in another way cannot be read
    folder = relative(os.getcwd())
    prefix = "" if folder == "." else folder + "/"
    main = relative(sys.argv[0])

    def name(test):
        test = getattr(test, "test_case", test)  # a subtest counts for its test
        if type(test).__module__ == "unittest.loader":  # stands for a module that was not loaded
            return prefix + test._testMethodName
        if test.id().startswith("__main__."):
            return main + "::" + test.id()[len("__main__."):]
        return prefix + test.id()

    def failed(test, error):
        if error:
            no_test = type(test).__name__ in ("_ErrorHolder", "_FailedTest")
            run.note(name(test), "broken" if no_test else "failed", result._exc_info_to_string(error, test))

    def listen(method, listener):
        original = getattr(result, method)

        def call(*args, **kwargs):
            quiet(listener)(*args, **kwargs)
            return original(*args, **kwargs)

        setattr(result, method, call)

    listen("addSuccess", lambda test: run.note(name(test), "passed"))
    listen("addError", failed)
    listen("addFailure", failed)
    listen("addSubTest", lambda test, subtest, error: failed(test, error))
    listen("addSkip", lambda test, reason: run.note(name(test), "skipped", str(reason)))
    listen("addExpectedFailure", lambda test, error: run.note(name(test), "skipped", "expected to fail"))
    listen("addUnexpectedSuccess", lambda test: run.note(name(test), "failed", "unexpected success"))
    listen("stopTest", lambda test: run.finish(name(test)))


def patch_unittest(module):
    unread = []  # the run that has begun and has no result yet

    def as_run(method):
        def call(self, *args, **kwargs):
            run = begin("unittest")
            if not run:
                return method(self, *args, **kwargs)
            unread.append(run)
            try:
                return method(self, *args, **kwargs)
            except Exception as error:
                if unread:
                    names = getattr(self, "testNames", None) or ["unittest"]
                    run.note(" ".join(names), "broken", "%s: %s" % (type(error).__name__, error))
                raise
            finally:
                del unread[:]
                run.end()

        return call

    make = module.TextTestRunner._makeResult

    def _makeResult(self):
        result = make(self)
        if unread:
            quiet(follow_result)(unread.pop(), result)
        return result

    module.TextTestRunner._makeResult = _makeResult
    module.TextTestRunner.run = as_run(module.TextTestRunner.run)
    module.TestProgram.__init__ = as_run(module.TestProgram.__init__)


patches["unittest"] = patch_unittest
