"""Runs `trackdown arena serve` as a process of its own, on loopback."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serving(path, *options, **environment):
    line = [sys.executable, "-m", "trackdown", "arena", "serve", "--db", path, "--port", "0", *options]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            yield process, next(match[0] for said in process.stderr if (match := re.search(r"http://\S+", said)))
        finally:
            process.terminate()
