"""Finding the tests in files and folders."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NoReturn

from ...check.arguments import make_case
from ...check.checking import check_case
from ...core.errors import Error, InputError
from .. import saving
from . import fixtures, onnx_test_data
from .suite import Options, Test


def collect(paths: Iterable[Path], options: Options) -> list[Test]:
    """Every test. A file that cannot be read counts as one that fails with the reason."""
    tests = []
    for path in paths:
        for source in list(_sources(path)) or [path]:
            try:
                tests += _read(source, options)
            except Error as error:
                tests.append(Test(source, source.name, partial(_fail, error)))
    return tests


def _sources(path: Path) -> Iterator[Path]:
    if path.is_dir():
        # macOS leaves a ._NAME beside each file that it copies to another system.
        files = (file for file in path.rglob("*test.json") if not file.name.startswith("._"))
        yield from sorted([*files, *(model.parent for model in path.rglob(onnx_test_data.MODEL))])
    else:
        yield path.parent if path.name == onnx_test_data.MODEL else path


def _read(source: Path, options: Options) -> list[Test]:
    if options.variant is None and (case := saving.case_of_users_code(source)):
        case = make_case(case, [], options.criterion.keywords())
        return [Test(source, source.name, partial(check_case, case, options.adapter))]
    if not source.is_dir():
        return fixtures.read(source, options)
    if not (source / onnx_test_data.MODEL).exists():
        raise InputError(f"{source} holds no *test.json and no {onnx_test_data.MODEL}.")
    return onnx_test_data.read(source, options)


def _fail(error: Error) -> NoReturn:
    raise error
