"""Makes numba safe against a fork or a Ctrl-C in the middle of compiling, or of loading from disk."""

import os

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock

from lavbridge.interrupts import interrupts_held

if hasattr(os, "register_at_fork"):
    # A child would wait for ever for a lock that another thread held.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )

# LLVM hands over machine code in a callback. An exception there is dropped, and the code with it.
JITCodeLibrary._finalize_specific = interrupts_held()(JITCodeLibrary._finalize_specific)
