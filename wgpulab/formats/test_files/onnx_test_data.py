"""ONNX's test-data layout: model.onnx, test_data_set_N/ with input_N.pb and output_N.pb, and data.json."""

import itertools
from functools import partial
from pathlib import Path

from ...check.checking import compared
from ...check.results.report import Report
from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...models.graph import Graph
from ...models.running import Runner
from ...numerics import bounds, verdicts
from ..files import read_json
from ..tensor_files import read_arrays, read_model
from .fixture_tensors import tolerance
from .suite import Options, Test

MODEL = "model.onnx"
# What ONNX's own test runner allows where there is no data.json.
_DEFAULT_TOLERANCES = {"rtol": 1e-3, "atol": 1e-7}


def read(folder: Path, options: Options) -> list[Test]:
    data_sets = sorted(folder.glob("test_data_set_*"))
    if not data_sets:
        raise InputError(f"{folder} has a {MODEL}, but no test_data_set_0.")
    name = folder.absolute().name
    return [
        Test(folder, name if len(data_sets) == 1 else f"{name}/{each.name}", partial(_run, each, options))
        for each in data_sets
    ]


def _run(data_set: Path, options: Options) -> Report:
    if options.criterion.bound or options.criterion.precision:
        raise InputError("A model's stored outputs have no bound. Use --atol, --rtol or --ulps.", "bound")
    model = read_model(data_set.parent / MODEL)
    runner = Runner(Graph(model, options.opset), options.variant, options.adapter)
    settings = data_set.parent / "data.json"
    stated = read_json(settings) if settings.exists() else {}
    try:
        rtol, atol = (tolerance(stated, key, default) or 0 for key, default in _DEFAULT_TOLERANCES.items())
    except InputError as error:
        raise InputError(f"{settings}: {error}.") from None
    wanted, outputs = _tensors(data_set, "output"), runner.run(_tensors(data_set, "input"))
    if not wanted or [(x.dtype, x.shape) for x in wanted] != [(x.dtype, x.shape) for x in outputs]:
        found, given = ([f"{x.dtype.name} {x.shape}" for x in side] for side in (wanted, outputs))
        raise InputError(f"{data_set.name} holds outputs {found}, but the model gives {given}.")
    limits = options.criterion.tolerances or {"atol": atol, "rtol": rtol}
    expected = [
        bounds.tolerating(want, **limits) if dtypes.of(want).is_float else bounds.Expected(want) for want in wanted
    ]
    return compared(list(map(verdicts.compare, outputs, expected)), adapter=options.adapter)


def _tensors(data_set: Path, prefix: str) -> list[Array]:
    paths = itertools.takewhile(Path.exists, (data_set / f"{prefix}_{number}.pb" for number in itertools.count()))
    return [array for path in paths for array in read_arrays(path).values()]
