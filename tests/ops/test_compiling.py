"""How kernels are chosen, compiled, kept and loaded."""

import os

import numpy as np
import pytest
from support import FIXTURES, python

from tiercnn import TiercnnError
from tiercnn.arrays import Ids
from tiercnn.ops import instructions, kernel_cache, rows
from tiercnn.ops.cpu import training_kernels
from tiercnn.ops.kernel import Kernel, kernel


@pytest.mark.parametrize(
    ("features", "name"),
    [
        ("avx2 fma bmi bmi2 avx512f avx512bw avx512dq avx512vl avx512vnni avxvnni", "avx512-vnni"),
        ("avx2 fma bmi bmi2 avx512f avx512bw avx512dq avx512vl", "avx512"),
        ("avx2 fma bmi bmi2 avxvnni", "avx-vnni"),
        ("avx2 fma bmi bmi2", "avx2"),
        ("avx avx2", "sse2"),
    ],
)
def test_the_processors_features_choose_the_instructions(monkeypatch, features, name):
    monkeypatch.setattr("platform.machine", lambda: "AMD64")
    found = dict.fromkeys(features.split(), True)
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", lambda: found)
    assert instructions.supported()[0].name == name


def test_instructions_that_the_processor_lacks_are_refused(monkeypatch):
    monkeypatch.setenv("TIERCNN_INSTRUCTIONS", "mmx")
    with pytest.raises(TiercnnError, match="'mmx', but this processor has only"):
        instructions.chosen.__wrapped__()


@pytest.mark.parametrize("wrong", [np.zeros((2, 3)), np.zeros((3, 2), "f4").T, np.zeros(6, "f4")])
def test_a_kernel_refuses_an_array_that_it_would_misread(wrong):
    with pytest.raises(TypeError, match="gather"):
        rows.gather(wrong, np.zeros(1, np.int32), np.zeros((1, 3), np.float32), 0, 1)


@kernel
def element(numbers: Ids, place: int) -> int:
    return numbers[place]


def test_bounds_can_be_checked(tmp_path):
    code = (
        "import numpy as np; from tiercnn.ops.rows import gather; x = np.zeros((1, 1), 'f4')\n"
        "try: gather(x, np.ones(1, 'i4'), x, 0, 1)\nexcept IndexError as error: print(error)"
    )
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert python(code, env=checked) == "gather went out of bounds\n"


@pytest.mark.parametrize("damage", [lambda x: x[:-9], lambda x: x[:99] + b"?" + x[100:]])
def test_a_damaged_file_is_compiled_anew(tmp_path, monkeypatch, damage):
    monkeypatch.setattr(kernel_cache, "folders", lambda: [tmp_path])
    kernel_cache.object_code(element.function, instructions.chosen())
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert kernel_cache.read(path.name) is None
    code = kernel_cache.object_code(element.function, instructions.chosen())
    assert kernel_cache.read(path.name) == code
    assert Kernel(element.function)(np.arange(5, dtype=np.int32), 3) == 3


def test_a_model_gives_the_same_answers_with_every_instruction_set():
    code = (
        "import sys, tiercnn; texts = ['A ripe one. It was juicy!', 'crisp', 'We had a smoothie.'];"
        "print(*tiercnn.load(sys.argv[1]).predict_proba(texts).ravel())"
    )
    answers = [
        python(
            code, FIXTURES / "v1-two-tiers.tiercnn", env=os.environ | {"TIERCNN_INSTRUCTIONS": x}
        )
        for x in {each.name for each in instructions.supported()}
    ]
    assert np.ptp(np.array([answer.split() for answer in answers], float), axis=0).max() < 1e-4


def test_a_training_step_runs_the_kernels_that_are_compiled_for_it():
    code = (
        "from tiercnn import TextClassifier; from tiercnn.ops.kernel import KERNELS;"
        "TextClassifier(vectors='random', epochs=1).fit(['A. B.', 'C. D.'] * 5, [0, 1] * 5);"
        "used = [each.function for each in KERNELS if each._entry];"
        "print(*(each.__name__ for each in used if '.ops.' in each.__module__))"
    )
    listed = {each.function.__name__ for each in training_kernels("adam", True)}
    assert set(python(code).split()) - {"_round_to_shorts"} == listed
