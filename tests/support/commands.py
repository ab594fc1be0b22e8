"""Running `hf-video` and Python programs."""

import io
import json
import os
import signal
import subprocess
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from hf_video_cli.main import main
from tests.support.shared import ROOT

# Hides the package, as on a machine where only transformers and its like are installed.
WITHOUT_THE_PACKAGE = "import sys; sys.modules['hf_video_models'] = sys.modules['hf_video_cli'] = None\n"


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


def words(arguments, settings):
    return [*map(str, arguments), *(word for name, value in settings.items() for word in ("--set", f"{name}={value}"))]


def hf_video(*arguments, status=0, **settings):
    """In this process. Keywords become --set options. Any exception that gets out would be a traceback."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main(words(arguments, settings))
        except SystemExit as stop:
            code = stop.code or 0
    assert code == status, err.getvalue()
    return Outcome(code, out.getvalue(), err.getvalue())


def python(*arguments, status=0, **environment):
    """In a new process."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=600,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
    )
    assert done.returncode == status, done.stderr[-4000:]
    return Outcome(done.returncode, done.stdout, done.stderr)


def succeeds_in_a_fork(work):
    """Whether `work` returns without an error in a forked process, where a crash or a hang harms nothing."""
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            work()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0
