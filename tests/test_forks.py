"""A fork in the middle of another thread's first fit."""

import subprocess
import sys

PROGRAM = """
import os, signal, sys, threading, time
import numpy as np
from lavbridge.diagnostics import diagnose

draws = np.random.default_rng(1).standard_normal((2, 20, 1))
threading.Thread(target=diagnose, args=[draws]).start()
while "arviz_stats" not in sys.modules:
    time.sleep(0.001)
if os.fork() == 0:
    signal.alarm(60)
    print(diagnose(draws).rhat.shape, flush=True)
    os._exit(0)
os.wait()
"""


def test_the_child_does_not_wait_for_an_import_that_it_inherited():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.stdout == "(1,)\n", done.stderr
