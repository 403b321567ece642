"""If a test here fails after an upgrade of numba, mend `ops/numba_private.py`."""

import pkgutil
import re

import numba
import pytest
from support import ROOT

PARTS = """
    cgutils.alloca_once cgutils.alloca_once_value cgutils.for_range_slice cgutils.unpack_tuple
    cgutils.get_or_insert_function cgutils.get_item_pointer
    compiler.Flags compiler.compile_extra compiler_lock.global_compiler_lock
    compiler.Flags.nrt compiler.Flags.error_model compiler.Flags.no_compile
    compiler.Flags.no_cpython_wrapper compiler.Flags.no_cfunc_wrapper
    codegen.JITCPUCodegen._library_class codegen.JITCPUCodegen._add_module
    codegen.JITCPUCodegen._get_host_cpu_name codegen.JITCPUCodegen._get_host_cpu_features
    codegen.AOTCodeLibrary.emit_native_object codegen.AOTCodeLibrary.add_ir_module
    registry.cpu_target.typing_context registry.cpu_target.target_context.populate_array
    registry.cpu_target.target_context.call_conv.call_function
"""


@pytest.mark.parametrize("part", PARTS.split())
def test_numba_has_not_moved_what_the_compiler_uses(part):
    try:
        pkgutil.resolve_name("numba.core.{}:{}".format(*part.split(".", 1)))
    except (ImportError, AttributeError):
        pytest.fail(f"numba {numba.__version__} has moved numba.core.{part}.", pytrace=False)


def test_a_library_still_shows_its_module():
    from numba.core.registry import cpu_target

    library = cpu_target.target_context.codegen().create_library("empty")
    assert hasattr(library, "_final_module"), f"numba {numba.__version__} has moved _final_module."


def test_one_module_alone_uses_them():
    files = (ROOT / "src").rglob("*.py")
    users = [x.name for x in files if re.search(r"numba\.(core|np)", x.read_text("utf-8"))]
    assert users == ["numba_private.py"]
