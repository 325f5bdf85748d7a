import doctest
import importlib.metadata
import inspect
import logging
import pkgutil
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import python

import tercet as tc


def used(**arguments):
    with tc.record() as log:
        tc.linalg.eigh(np.eye(2), **arguments)
    return log.calls[0]


def test_the_argument_beats_the_block_which_beats_the_setting():
    assert used().backend == "cpu"
    tc.set_backend("serial")
    assert used().backend == "serial"
    with tc.use_backend("CPU"), ThreadPoolExecutor() as pool:
        assert (tc.get_backend(), used().backend) == ("cpu", "cpu")
        assert used(backend="serial").backend == "serial"
        assert pool.submit(used).result().backend == "serial"
    assert tc.get_backend() == "serial"


def test_the_environment_sets_the_start():
    assert python("print(tc.get_backend())", TERCET_BACKEND=" Serial ") == "serial"


def test_a_missing_backend_says_why_and_changes_nothing():
    missing = [info for info in tc.backends() if not info.available]
    assert missing
    for info in missing:
        with pytest.raises(tc.BackendUnavailable, match="cpu") as caught:
            tc.set_backend(info.name)
        assert str(caught.value) == info.reason
        with pytest.raises(tc.BackendUnavailable):
            used(backend=info.name)
    assert tc.get_backend() == "cpu"


def test_auto_gives_its_reason_in_the_record_and_the_log(caplog):
    with caplog.at_level(logging.INFO, "tercet"):
        call = used(backend="auto")
    assert call.backend == "cpu"
    assert call.reason in caplog.messages
    assert used().reason is None


def test_records_nest():
    with tc.record() as outer:
        tc.tb.Model([[0]], [[[1]]]).bands([0], dtype="float32")
        with tc.record() as inner:
            tc.linalg.eigvalsh(np.eye(2))
    tc.linalg.eigvalsh(np.eye(2))
    assert [(call.kernel, call.dtype) for call in outer.calls] == [
        ("bands", "complex64"),
        ("eigvalsh", "float64"),
    ]
    assert inner.calls == outer.calls[1:]
    assert (outer.uploaded_bytes, outer.downloaded_bytes, outer.waits) == (0, 0, 0)


def test_the_versions_agree():
    assert tc.__version__ == tc.build_info()["version"] == importlib.metadata.version("tercet")


def test_check_build_notices_a_mismatched_extension(monkeypatch, backend):
    tc.set_backend(backend)
    tc.check_build()
    monkeypatch.setattr("tercet._base.build.__version__", "0.0.0")
    with pytest.raises(tc.Error, match="Reinstall"):
        tc.check_build()


def test_the_wheel_lists_its_third_party_licences():
    listed = importlib.metadata.distribution("tercet").read_text("licenses/LICENSE-THIRD-PARTY")
    assert re.search(r"^faer \S+: MIT$", listed, re.MULTILINE)
    assert "== libloading, LICENSE ==" in listed


def test_the_docstrings_examples_run():
    names = ["tercet", *(module.name for module in pkgutil.walk_packages(tc.__path__, "tercet."))]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_signatures_show_short_type_names():
    modules = [tc, *(value for value in map(vars(tc).get, tc.__all__) if inspect.ismodule(value))]
    functions = [
        function
        for module in modules
        for value in map(vars(module).get, module.__all__)
        for function in (vars(value).values() if inspect.isclass(value) else [value])
        if inspect.isfunction(function)
    ]
    assert tc.integrate.solve_ivp in functions
    assert max(len(str(inspect.signature(function))) for function in functions) < 800
