# Every Python process loads this as sitecustomize, so it imports little, and even Python 2 can parse it.
import os
import sys

RESULTS = "LOOPX_TEST_RESULTS"
PROJECT = os.environ.get("LOOPX_TEST_PROJECT", "")
patches = {}  # by a module's name, what to do to it once it is imported


def quiet(function):
    def call(*args, **kwargs):
        try:
            function(*args, **kwargs)
        except Exception:
            pass

    return call


def relative(path):
    return os.path.relpath(os.path.realpath(str(path)), PROJECT)


class Run(object):
    """One run of a runner. It holds the variable until it ends, so runners that its tests start are not read."""

    def __init__(self, runner):
        # Tests may replace any of these, as a fake file system does.
        from json import dumps

        self.dumps, self.write = dumps, os.write
        self.runner = runner
        self.pending = {}
        self.file = os.open(os.environ[RESULTS], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self.path = os.environ.pop(RESULTS)

    @quiet
    def send(self, **fields):
        self.write(self.file, (self.dumps(dict(fields, runner=self.runner)) + "\n").encode())

    def note(self, name, status, output=""):
        """Notes one part of a test, such as its setup or a subtest. A failure of any part stands."""
        before, earlier = self.pending.get(name, ("", ""))
        if before not in ("failed", "broken"):
            self.pending[name] = (status, output)
        elif status == "failed":
            self.pending[name] = (status, earlier + "\n" + output)

    def finish(self, name):
        if name in self.pending:
            status, output = self.pending.pop(name)
            self.send(name=name.replace(PROJECT + os.sep, ""), status=status, output=output)

    @quiet
    def end(self):
        os.environ[RESULTS] = self.path
        for name in list(self.pending):
            self.finish(name)
        os.close(self.file)


def begin(runner):
    try:
        # A runner outside the project is some test's fixture, and its names would not be stable.
        return None if relative(".").split(os.sep)[0] == ".." else Run(runner)
    except Exception:
        return None


class Finder(object):
    def find_spec(self, name, path=None, target=None):
        patch = patches.pop(name, None)
        if not patch:
            return None
        from importlib.util import find_spec

        spec = find_spec(name)
        patches[name] = patch  # the caller may only be asking whether the module exists
        quiet(self.follow)(spec, patch)
        return spec

    def follow(self, spec, patch):
        execute = spec.loader.exec_module

        def exec_module(module):
            execute(module)
            if module.__name__ == spec.name:
                quiet(patch)(module)

        spec.loader.exec_module = exec_module


def chain():
    """Leaves the search path as it was, and loads the sitecustomize that this one hides."""
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    this = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if sys.version_info[0] > 2 and RESULTS in os.environ:
    sys.meta_path.insert(0, Finder())
chain()
