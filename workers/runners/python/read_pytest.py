# pytest gets a plugin. Under xdist only the controller has it, and hears of every test.
class PytestPlugin(object):
    def __init__(self, run):
        self.run = run
        self.root = ""
        self.files = {}

    def name(self, report):
        file, separator, rest = report.nodeid.partition("::")
        if file not in self.files:
            self.files[file] = relative(os.path.join(self.root, file))
        return self.files[file] + separator + rest

    @quiet
    def note(self, report):
        name = self.name(report)
        if report.failed:
            printed = ["--- %s ---\n%s" % section for section in report.sections]
            status = "broken" if report.when == "collect" else "failed"
            self.run.note(name, status, "\n".join([report.longreprtext] + printed))
        elif hasattr(report, "wasxfail"):
            self.run.note(name, "skipped", report.wasxfail or "expected to fail")
        elif report.skipped:
            reason = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else report.longreprtext
            self.run.note(name, "skipped", reason.replace("Skipped: ", "", 1))
        elif report.passed and report.when == "call":
            self.run.note(name, "passed")
        if report.when in ("collect", "teardown"):
            self.run.finish(name)

    def pytest_configure(self, config):
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)

    def pytest_itemcollected(self, item):
        quiet(self.name)(item)  # now, before a test can replace the file system

    def pytest_collectreport(self, report):
        self.note(report)

    def pytest_runtest_logreport(self, report):
        self.note(report)


def patch_pytest(module):
    prepare = module._prepareconfig

    @quiet
    def failed_conftest(run, error):
        if isinstance(error, module.ConftestImportFailure):
            run.note(relative(error.path), "broken", str(error))

    def _prepareconfig(args=None, plugins=None, *rest, **options):
        run = begin("pytest")
        if not run:
            return prepare(args, plugins, *rest, **options)
        run.send()
        try:
            config = prepare(args, list(plugins or []) + [PytestPlugin(run)], *rest, **options)
        except BaseException as error:
            failed_conftest(run, error)
            run.end()
            raise
        config.add_cleanup(run.end)
        return config

    module._prepareconfig = _prepareconfig


patches["_pytest.config"] = patch_pytest
