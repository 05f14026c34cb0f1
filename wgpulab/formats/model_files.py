"""wl.check_model, and the files that it reads: a model with its external data, and feeds."""

import inspect
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .. import engines
from ..check.arguments import engine_subject, parse_seed, reference_of
from ..check.judging.criterion import Criterion
from ..check.library.subject import DEFAULT
from ..core.errors import InputError, brief, unknown
from ..core.progress import run_to_end
from ..models import feeds as model_feeds
from ..models import fusion
from ..models.checking import ModelCheck
from ..models.graph import Graph
from ..models.judging import NodeChecker
from ..models.results import ModelReport
from ..models.variants import Variants
from ..runtime.executor import Adapter
from .tensor_files import read_arrays, read_model


def as_model(model: Any) -> onnx.ModelProto:
    if isinstance(model, onnx.ModelProto):
        if not model.HasField("graph"):
            raise InputError("This ModelProto has no graph.", "model")
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"Expected an onnx.ModelProto or a path, not {brief(model)}.", "model")
    return read_model(Path(model).expanduser())


def _read_feeds(feeds: Any, graph: Graph) -> Any:
    """Arrays go by the names that their files give them, or in order if no name is an input's."""
    paths = [feeds] if isinstance(feeds, str | os.PathLike) else feeds
    if not (isinstance(paths, list | tuple) and paths and all(isinstance(each, str | os.PathLike) for each in paths)):
        return feeds
    files = [file for each in paths for file in _input_files(Path(each).expanduser())]
    found = [pair for file in files for pair in read_arrays(file).items()]
    names = [name for name, _ in found]
    if graph.inputs.keys().isdisjoint(names):
        if len(names) != len(graph.input_names):
            raise InputError(f"The model takes inputs {graph.input_names}, but these files hold {names}.", "feeds")
        return [array for _, array in found]
    if len(set(names)) < len(names):
        raise InputError(f"These files give an input twice: {', '.join(names)}.", "feeds")
    return dict(found)


def _input_files(path: Path) -> list[Path]:
    """A folder stands for its input_N.pb, as in ONNX's test data."""
    if not path.is_dir():
        return [path]
    if not (files := sorted(path.glob("input_*.pb"), key=lambda file: (len(file.name), file.name))):
        raise InputError(f"The folder {path} holds no input_N.pb.", "feeds")
    return files


def plan_model_check(
    model: Any,
    feeds: Any = None,
    *,
    float16: bool = False,
    optimized: bool = False,
    sizes: Mapping[str, int] | None = None,
    seed: int = 0,
    opset: int | None = None,
    variant: Any = None,
    adapter: str | int | Adapter | None = None,
    engine: Any = None,
    reference: Any = None,
    atol: float | None = None,
    rtol: float | None = None,
    ulps: int | None = None,
    bound: str | None = None,
    precision: Any = None,
    accept: Any = None,
    **others: Any,
) -> ModelReport:
    for name in others:
        raise unknown("argument", name, list(inspect.signature(plan_model_check).parameters)[:-1], name)
    graph = Graph(model := as_model(model), opset, strict=False)
    if sizes is not None and (feeds is not None or not isinstance(sizes, Mapping)):
        raise InputError("sizes is a dict of axis lengths for generated inputs, and cannot go with feeds.", "sizes")
    given = model_feeds.generated(graph, sizes or {}, parse_seed(seed)) if feeds is None else _read_feeds(feeds, graph)
    arrays = {name: x if isinstance(x, list) else np.array(x) for name, x in model_feeds.by_name(graph, given).items()}
    other, trusted = engine_subject(engine), reference_of(reference)
    chosen = (other if other and other.engine.uses_gpu else trusted).adapter_for(adapter)
    criterion = Criterion.parse(
        {"atol": atol, "rtol": rtol, "ulps": ulps, "bound": bound, "precision": precision, "accept": accept}
    )
    second = engines.find(getattr(reference, "engine", reference), "reference") if trusted.text else None
    both = (other.engine, second) if other and second else None
    checker = NodeChecker(
        Variants(variant, graph, other), other or DEFAULT, trusted, both, criterion, bool(float16), chosen
    )
    if not optimized:
        return ModelCheck(graph, arrays, checker).start()
    if not (other and other.engine.optimizer) or float16:
        raise InputError(
            'optimized=True needs engine="ort-webgpu" or "ort-cpu", and cannot go with float16.', "optimized"
        )
    return ModelCheck(
        graph, arrays, checker, partial(fusion.faults, other.engine, model, graph, arrays, chosen)
    ).start()


def check_model(model: Any, feeds: Any = None, *, progress: bool = True, **options: Any) -> ModelReport:
    """Check every node of an ONNX model, and find the first that goes wrong.

    Each node runs twice. Alone, it gets the reference's inputs, which shows whether its kernel is wrong. In the graph,
    it gets what the earlier kernels gave, which shows where error builds up and where a NaN starts. A node that
    wgpulab cannot run is "not checked", and the check goes on. An interrupt keeps the nodes so far.

    Parameters:
        model: An `onnx.ModelProto`, or the path of a model.
        feeds: The model's inputs. They are arrays by name or in order, `.npz`, `.npy` or `.pb` files, or a folder of
            `input_N.pb` files. Without feeds, inputs are generated: floats are normal, masks and speeds are ones,
            lengths are full, and ids stay inside the table that they index.
        sizes: The lengths of the model's open axes in generated inputs, such as `{"batch": 4}`. By default an open
            axis is 1 long if it is the first, and otherwise 16. A decoder's mask and positions agree with its cache,
            which `{"past_sequence_length": 0}` empties.
        seed: The seed of the generated inputs.
        float16: If true, each float32 node runs in float16, where its op takes that. The running graph is still
            compared with the float32 one, and an output fails if it is off by a tenth of its largest value.
        optimized: If true, the whole graph also runs with and without ONNX Runtime's optimisations, and the first
            value that differs is named. It needs `engine="ort-webgpu"` or `"ort-cpu"`, and cannot go with `float16`.
        variant: The kernels to run. It is one name for every node, a Kernel for the nodes of its op, or a dict of
            either by a node's name or by op.
        progress: Whether to show a progress bar.
        **options: `engine`, `reference`, `adapter`, `opset`, `atol`, `rtol`, `ulps`, `bound`, `precision` and
            `accept`, as in `wl.check`. They hold for every node, so give one node's `accept` to its Kernel's `as_op`.

    Returns:
        A ModelReport, with a result for each node.

    Examples:
        >>> model = onnx.parser.parse_model('''
        ...     <ir_version: 10, opset_import: ["": 18]>
        ...     energy (float[batch, 8] x) => (float[1, 1] y) {
        ...         gain = Constant<value_float = 300.0>()
        ...         [scale] loud = Mul(x, gain)
        ...         [square] power = Mul(loud, loud)
        ...         [pool] y = ReduceLogSumExp(power)
        ...     }''')
        >>> wl.check_model(model).ok
        True
        >>> wl.check_model(model, variant="naive").first_wrong.name
        'pool'
        >>> wl.check_model(model, float16=True).first_nonfinite.name
        'square'
    """
    report = plan_model_check(model, feeds, **options)
    run_to_end(report, "node", progress)
    return report
