"""How compiled functions are put together, so that no code is optimised or turned into machine code twice.

Numba does both for each function, and again for its copy in each caller. Here a helper stays unoptimised
until a kernel takes it in, and one kernel calls another's machine code.
"""

from types import SimpleNamespace
from typing import Any
from weakref import WeakSet

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# The libraries of the kernels that are in memory.
loaded_kernels: WeakSet[Any] = WeakSet()


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def add_linking_library(self, library: Any) -> None:
        if library not in loaded_kernels:
            super().add_linking_library(library)

    def _verify_declare_only_symbols(self) -> None:
        """Other kernels are only declared, as intended."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_Library):
    @property
    def codegen(self) -> Any:
        """Numba would store the helper's Python environment in its machine code, of which there is none."""
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        """The kernel that takes this helper in optimises it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
    def _get_module_for_linking(self) -> Any:
        """Nothing links to this code. The cache needs only its wrapper's name, and more slows each start."""
        names = [function.name for function in self.get_defined_functions() if _is_wrapper(function)]
        return llvm.parse_assembly("".join(f'define void @"{name}"() {{ ret void }}\n' for name in names))

    def _optimize_final_module(self) -> None:
        """Optimise once. Loops over lanes are wide already, so unrolling them would only add code."""
        module = self._final_module
        for function in module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_unrolling = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        # Needless counts of references go first, as they would keep loops from being simplified.
        tidying = llvm.create_new_module_pass_manager()
        tidying.add_always_inliner_pass()
        tidying.add_sroa_pass()
        tidying.add_simplify_cfg_pass()
        tidying.add_instruction_combine_pass()
        tidying.add_refprune_pass()
        tidying.run(module, builder)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(module, builder)


def _is_wrapper(function: Any) -> bool:
    """Say whether this is the function that unpacks Python's arguments for a kernel."""
    return bool(function.name.startswith("_ZN7cpython"))


class _Pipeline(Compiler):  # type: ignore[misc]
    library_class: type[_Library]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class HelperPipeline(_Pipeline):
    library_class = _HelperLibrary


class KernelPipeline(_Pipeline):
    library_class = _KernelLibrary
