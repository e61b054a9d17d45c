"""A numba pipeline that leaves optimizing and emitting machine code to the outermost function.

By default numba links every callee into each function, then optimizes and emits the lot, so code
six calls deep is compiled six times. Kernels are only ever called from an entry, and that is enough.
This overrides private methods, which is why pyproject.toml pins numba's minor version.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnly(JITCodeLibrary):
    """LLVM IR that can be linked into a caller, but never run by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        """Asked for only to store an environment in the machine code, of which there is none."""
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass


class DeferredCompiler(Compiler):
    """For numba's `pipeline_class` option."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _LinkOnly(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
