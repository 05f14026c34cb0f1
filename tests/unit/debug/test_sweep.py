import csv
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from faces import invoke, invoke_json
from user_kernels import DOUBLE

import wgpulab as wl
from wgpulab.debug import sweep_results as sweeping

SMALL = {
    "shapes": [(4, 5), ()],
    "patterns": ["random", "nan_leading"],
    "dtypes": ["float32"],
    "variants": ["default", "naive"],
}
VERDICTS = ["exact", "exact", "skipped", "skipped", "exact", "wrong", "skipped", "skipped"]


def verdicts(sweep):
    return [cell.verdict for cell in sweep.cells]


def test_every_combination_gets_a_cell_that_can_be_run_again(adapter):
    sweep = wl.sweep("Hardmax", adapter=adapter, **SMALL)
    assert verdicts(sweep) == VERDICTS and not sweep.ok and str(adapter) in sweep._repr_html_()
    (failure,) = sweep.failures
    assert wl.check(failure.case, adapter=failure.adapter).causes == [failure.causes]


def test_the_defaults_cover_the_cliffs_and_only_patterns_that_fit():
    sweep = wl.sweep("ReduceMax", dtypes=["int8", "bool"], adapters="all")
    assert sweep.ok and {"scalar", "0x4", "4x1025", "2x3x2x3x4"} < {cell.shape for cell in sweep.cells}
    assert "nan" not in {cell.pattern for cell in sweep.cells}
    assert {cell.adapter for cell in sweep.cells} == {each.name for each in wl.adapters()}


def test_a_kernel_that_cannot_run_is_an_error_and_not_a_pass():
    kernel = wl.Kernel(DOUBLE).against(lambda x: 2 * x, lambda x: {"workgroups": 1})
    assert verdicts(wl.sweep(kernel, shapes=[64, 65, 0], patterns="ramp")) == ["exact", "wrong", "exact"]
    assert verdicts(wl.sweep(kernel.with_source(DOUBLE.replace("2.0", "two")), shapes=[4], patterns="ramp")) == [
        "error"
    ]
    with pytest.raises(wl.Error, match="No case of this sweep can run"):
        wl.sweep("Hardmax", shapes=[()])
    with pytest.raises(wl.Error, match="Unknown pattern"):
        wl.sweep("Hardmax", patterns=["nam"])


@pytest.mark.parametrize(
    ("launch", "reason"),
    [
        (lambda x: {"workgroups": 1 if x.size == 64 else 65536}, "65,535 at most"),
        (lambda x: {"workgroups": 1} if x.size == 64 else {"workgroups": 2, "count": 128}, "count"),
        (lambda x: {"workgroups": 1 if x.size == 64 else x.size / 64}, "whole numbers"),
    ],
)
def test_a_kernel_that_cannot_launch_fails_the_sweep(launch, reason):
    sweep = wl.sweep(wl.Kernel(DOUBLE.replace("2.0 *", "-")).as_op("Neg", launch), shapes=[64, 128], patterns="ramp")
    assert verdicts(sweep) == ["exact", "error"] and not sweep.ok and reason in repr(sweep)


def test_a_kernel_is_excused_only_from_what_the_op_refuses_and_the_reason_shows():
    sweep = wl.sweep(
        wl.Kernel(DOUBLE.replace("2.0 * x[id.x]", "1.0")).as_op("Hardmax"), shapes=["3x1", ()], patterns="ramp"
    )
    assert verdicts(sweep) == ["exact", "skipped"] and sweep.ok and sweep.cells[1].summary in repr(sweep)


@pytest.mark.parametrize(("op", "shape"), [("Relu", "0x4"), ("Add", "0x4;4"), ("MatMul", "2x0;0x2")])
def test_empty_tensors_alone_are_no_pass(op, shape, tmp_path):
    sweep = wl.sweep(op, shapes=[shape], patterns="ramp", dtypes="float32")
    assert verdicts(sweep) == ["exact"] and not sweep.ok and "Only empty tensors" in repr(sweep)
    assert not wl.load(wl.save(sweep, tmp_path / "run.csv")).ok


def test_an_interrupt_keeps_what_has_run_and_the_rest_can_resume(monkeypatch, tmp_path):
    run, calls = sweeping.run_cell, []

    def interrupted(*arguments):
        if calls:
            raise KeyboardInterrupt
        calls.append(arguments)
        return run(*arguments)

    monkeypatch.setattr(sweeping, "run_cell", interrupted)
    sweep = wl.sweep("Hardmax", **SMALL)
    assert sweep.counts == {"exact": 1, "pending": 7} and not sweep.ok and "cancelled with 7 to go" in repr(sweep)
    monkeypatch.undo()
    for each in (wl.load(wl.save(sweep, tmp_path / "run.json")), sweep):
        each.resume()
        each.advance(600)
        assert verdicts(each) == VERDICTS and not each.is_running


@pytest.mark.slow
def test_threads_and_a_dask_cluster_give_the_same_matrix():
    from distributed import Client

    with ThreadPoolExecutor(3) as threads:
        assert verdicts(wl.sweep("Hardmax", executor=threads, **SMALL)) == VERDICTS
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        assert verdicts(wl.sweep("Hardmax", executor=client.get_executor(), **SMALL)) == VERDICTS
        kernel = wl.Kernel(DOUBLE).against(lambda x: 2 * x)
        assert wl.sweep(kernel, executor=client, shapes=[70], patterns="ramp").ok


@pytest.mark.parametrize("ending", [".json", ".csv"])
def test_a_saved_sweep_loads_whole_and_compares(ending, tmp_path):
    sweep = wl.sweep("Hardmax", **SMALL)
    sweep.cells[0] = replace(sweep.cells[0], summary='=1+1, "x"\né', causes="'-")
    path = wl.save(sweep, tmp_path / f"run{ending}")
    loaded = wl.load(path)
    assert loaded.cells == sweep.cells and loaded.compare(sweep) == []
    if ending == ".csv":
        assert next(csv.DictReader(path.open()))["summary"].startswith("'=")
    loaded.cells = [replace(cell, adapter="another machine's") for cell in loaded.cells[1:]]
    loaded.cells[4] = replace(loaded.cells[4], verdict="close")
    assert [str(change).partition(":")[0] for change in sweep.compare(loaded)] == ["exact -> absent", "wrong -> close"]


def test_a_sweep_says_where_adapters_differ():
    verdicts = {("A", "one"): "exact", ("A", "two"): "close", ("B", "one"): "exact", ("B", "two"): "wrong"}
    sweep = sweeping.Sweep(sweeping.Cell("4", "", "", "", on, case, x) for (case, on), x in verdicts.items())
    assert sweep.differences == {"B": {"one": "exact", "two": "wrong"}}
    assert "B on two" in repr(sweep) and "differ on B: exact on one, wrong on two" in repr(sweep)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 2, "cells": []}))
    with pytest.raises(wl.Error, match="format version 2"):
        wl.load(tmp_path / "run.json")


def test_the_command(tmp_path):
    words = ["sweep", "Hardmax", "axis=0", "--shapes", "4x5 3", "--patterns", "random,nan_leading", "--dtypes", "f32"]
    assert invoke(*words, "--save", tmp_path / "a.csv").exit_code == 0
    assert invoke(*words, "--save", tmp_path / "a.csv").exit_code == 2
    code, result = invoke_json(*words, "--variants", "default,naive", "--compare", tmp_path / "a.csv")
    assert (code, result["counts"], len(result["changes"])) == (1, {"exact": 6, "wrong": 2}, 4)
