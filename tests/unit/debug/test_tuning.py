"""Tuning a Kernel. Where a test needs a setting to be fast, it scripts the clock."""

import itertools
import json
import math
import re

import numpy as np
import pytest
from click.testing import CliRunner
from user_kernels import small_kernel

import wgpulab as wl
from wgpulab.cli import main
from wgpulab.speed import tournament
from wgpulab.speed.search import Search

# It reverses each run of 64 through workgroup memory, and is right only if BARRIER is defined and SIZE is 64.
REVERSE = """
#define ROOM 64
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
override SIZE = 64u;
const SPARE: u32 = 0;
var<workgroup> tile: array<f32, ROOM>;
@compute @workgroup_size(SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32) {
    let knobs = vec3(ROOM, SPARE, SIZE);
    tile[t] = x[id.x];
#ifdef BARRIER
    workgroupBarrier();
#endif
    y[id.x] = x[id.x - t + SIZE - 1 - t] + 0 * tile[SIZE - 1 - t];
}"""


def reverse(x):
    return x.reshape(-1, 64)[:, ::-1].reshape(x.shape)


def launch(x, SIZE):
    return {"workgroups": x.size // SIZE}


KERNEL = wl.Kernel(REVERSE, defines={"BARRIER": True}).against(reverse, launch)


@pytest.fixture
def clock(monkeypatch):
    """Takes the seconds of a setting as a function of its SPARE, its ROOM, and whether it has a barrier."""

    def script(seconds):
        def sampled(launch, samples):
            launch.executor.compile(source := launch.passes[0].source)
            spare, room = (int(re.search(x, source)[1]) for x in (r"SPARE: u32 = \D*(?:32\()?(\d+)", r"vec3\((\d+)"))
            return [seconds(spare, room, "Barrier" in source)] * samples

        monkeypatch.setattr(tournament, "sampled", sampled)

    return script


def tune(space, kernel=KERNEL, **keywords):
    return wl.tune(kernel, space=space, progress=False, **({} if "shapes" in keywords else {"shape": 128}) | keywords)


def test_a_setting_that_fails_in_any_way_cannot_win_and_says_why(clock):
    clock(lambda spare, room, barrier: 1 if room == 64 and barrier else 0.5)
    space = {"BARRIER": [True, False], "SIZE": [64, 32], "ROOM": [64, 2**20, "64 64"]}
    tuning = tune(space, where=lambda BARRIER, SIZE, ROOM: BARRIER + (SIZE == 64) + (ROOM == 64) >= 2)
    assert tuning.best == {"BARRIER": True, "SIZE": 64, "ROOM": 64} and len(tuning.ranking) == 1
    why = tuning.unranked
    assert re.match("wrong: .*race", why["BARRIER=False SIZE=64 ROOM=64"], re.I)
    assert re.match("wrong: .* elements", why["BARRIER=True SIZE=32 ROOM=64"])
    assert "exceeds a limit: maxComputeWorkgroupStorageSize" in why["BARRIER=True SIZE=64 ROOM=1048576"]
    assert "at line 7" in why["BARRIER=True SIZE=64 ROOM=64 64"]
    assert "cannot win" in repr(tuning) and "<img" in tuning._repr_html_()


def test_in_a_large_space_a_fast_setting_with_a_hazard_loses_too(clock):
    clock(lambda spare, room, barrier: (2 if barrier else 1) + abs(spare - 5) / 20)
    tuning = tune({"BARRIER": [True, False], "SPARE": range(9)})
    assert tuning.best == {"BARRIER": True, "SPARE": 5} and tuning.gain == pytest.approx(2.25 / 2)
    assert wl.check(tuning.kernel, shape=64).ok and "u32(5)" in wl.check(tuning.kernel, shape=64).wgsl


def test_a_clock_that_speeds_up_cannot_choose(clock):
    calls = itertools.count()
    clock(lambda *_: 0.5 + 0.5 ** next(calls))
    tuning = tune({"SPARE": [0, 1, 2]})
    assert (tuning.best, tuning.gain, tuning.is_tie) == ({"SPARE": 0}, 1, True) and "tie" in tuning.summary


def test_a_gain_inside_the_noise_is_a_tie(clock):
    rng = np.random.default_rng(1)
    clock(lambda spare, *_: (1 - spare / 100) * rng.uniform(0.9, 1.1))
    assert tune({"SPARE": [0, 1, 2]}).is_tie


def test_the_best_that_fits_a_default_device_is_given_too(clock):
    clock(lambda spare, room, barrier: 1 / room)
    tuning = tune({"ROOM": [64, 4096, 4100]}, shapes=[64, 128], adapter=wl.adapters()[0])
    assert tuning.best_portable == {"ROOM": 4096} and tuning.best == {"ROOM": 4100}
    assert "On a default device, ROOM=4096" in repr(tuning)


def test_a_starting_setting_outside_the_space_is_only_compared_with(clock):
    clock(lambda spare, *_: 1 + spare)
    tuning = tune({"SPARE": [1, 3]})
    assert tuning.best == {"SPARE": 1} and tuning.gain == pytest.approx(0.5) and "as slow as" in tuning.summary


def test_a_winner_must_be_right_at_every_shape(clock):
    clock(lambda *_: 1)
    kernel = wl.Kernel(REVERSE, defines=["BARRIER"]).against(reverse, lambda x, groups: {"workgroups": groups})
    tuning = tune({"groups": [1, 2]}, kernel, shapes=[64, 128])
    assert tuning.best is None and tuning.unranked["groups=1"].startswith("wrong at 128")
    assert tuning.summary == "No setting has passed a whole check."


@pytest.mark.parametrize("stop", [1, 3, 9])
def test_an_interrupted_tuning_resumes(stop, clock):
    calls = itertools.count()

    def seconds(spare, *_):
        if next(calls) == stop:
            raise KeyboardInterrupt
        return 3 - spare / 2

    clock(seconds)
    tuning = tune({"SPARE": [0, 1, 2]})
    assert not tuning.is_running and "resume()" in repr(tuning)
    tuning.resume()
    tuning.advance()
    assert tuning.best == {"SPARE": 2} and tuning.progress == (3, 3)


def test_a_setting_that_was_not_wholly_examined_cannot_win(clock):
    clock(lambda *_: 1)
    tuning = tune({"SPARE": [101, 102]}, shape=2**16, hazards=1e-9)
    assert tuning.best is None and tuning.unranked["SPARE=101"].startswith("incomplete")


def test_the_time_limit_ends_the_search():
    tuning = tune({"SPARE": range(1000)}, seconds=0.5)
    assert tuning.progress[0] < 1000 and wl.check(tuning.kernel, shape=128).ok


def test_launch_gets_the_values_that_it_names_in_any_check():
    seen = []
    kernel = KERNEL.against(reverse, lambda x, *, ROOM, SIZE, SPARE: seen.append((ROOM, SIZE, SPARE)) or {"SIZE": 64})
    wl.check(kernel, shape=64)
    assert not wl.check(kernel.with_setting(ROOM=80, SIZE=np.int64(32), SPARE=2), shape=64).ok
    assert (seen[0], seen[-1]) == ((64, 64, 0), (80, 32, 2))


def test_a_define_keeps_its_suffix():
    kernel = wl.Kernel(REVERSE, defines={"ROOM": "64u"}).with_setting(ROOM=128)
    assert "128u" in kernel.files[0].shader.source and kernel.value_of("ROOM") == 128


def test_a_dispatch_is_tuned_against_its_own_first_result(clock):
    clock(lambda *_: 1)
    x = np.arange(64, dtype=np.float32)
    dispatch = wl.Kernel(REVERSE, defines=["BARRIER"]).dispatch(x=x, y=0 * x, workgroups=1)
    tuning = wl.tune(dispatch, space={"SIZE": [64, 32]}, progress=False)
    assert tuning.best == {"SIZE": 64} and tuning.unranked["SIZE=32"].startswith("wrong")


@pytest.mark.parametrize("body", ["y[i] = abs(x[i]);", "y[i] = max(y[i], x[i]);"])
def test_a_dispatch_whose_output_holds_the_answer_already_must_still_write_it(body):
    x = np.arange(128, dtype=np.float32)
    dispatch = small_kernel("x:f32 +y:f32", body, "SIZE", "override SIZE = 64;").dispatch(x=x, y=x, workgroups=2)
    tuning = wl.tune(dispatch, space={"SIZE": [8, 64]}, progress=False)
    assert tuning.best == {"SIZE": 64} and "448 of the 512 bytes of `y` unwritten" in tuning.unranked["SIZE=8"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"space": None}, "space gives the values"),
        ({"space": {"TILE": [1]}}, "parameter named TILE"),
        ({"space": {"knobs": [1]}}, "is a variable"),
        ({"space": {"SIZE": []}}, "no values for SIZE"),
        ({"space": {"SIZE": [(1, 2)]}}, "a number or a line of text"),
        ({"space": {"SIZE": itertools.count()}}, "Give fewer values"),
        ({"space": {"SIZE": [64]}, "where": lambda SIZ: True}, "Did you mean 'SIZE'"),
        ({"space": {"SIZE": [64]}, "where": lambda SIZE: False}, "allows none"),
        ({"space": {"SIZE": [64]}, "where": lambda SIZE: 1 / 0}, "ZeroDivisionError"),
        ({"space": {"SIZE": [64]}, "shape": 0}, "some elements"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises(wl.Error, match=message):
        tune(**keywords)


def test_the_search_finds_a_smooth_optimum_in_a_tenth_of_the_space():
    settings = [dict(zip("abcd", each, strict=True)) for each in itertools.product(range(5), repeat=4)]

    def seconds(a, b, c, d):
        return None if a + b > 6 else math.exp(((a - 3) ** 2 + (b - 1) ** 2 + (c + d - 5) ** 2 + (c - d) ** 2 / 2) / 8)

    search, times = Search(settings), {0: seconds(0, 0, 0, 0)}
    while len(times) < len(settings) // 10:
        at = search.next(times)
        times[at] = seconds(**settings[at])
    assert min(filter(None, times.values())) == min(filter(None, (seconds(**each) for each in settings)))


def test_the_command_and_the_widget_tune_a_kernel(tmp_path):
    script = f"import wgpulab as wl\nk = wl.Kernel({REVERSE!r}, defines=['BARRIER'])\n"
    script += "k = k.against(lambda x: x[::-1], lambda x, SIZE: {'workgroups': x.size // SIZE})"
    (path := tmp_path / "kernels.py").write_text(script)
    words = ["tune", str(path), "--shape=64", "--try", "SIZE=16, 32,64", "--json", "--where"]
    result = CliRunner().invoke(main, [*words, "SIZE > 16"])
    document = json.loads(result.stdout)
    assert (result.exit_code, document["best"], len(document["settings"])) == (0, {"SIZE": 64}, 2)
    assert [CliRunner().invoke(main, [*words, where]).exit_code for where in ("SIZE < 64", "SIZE >")] == [1, 2]

    explorer = wl.RaceExplorer(KERNEL, shape=64, space={"SIZE": [32, 64]})
    assert explorer.race.best == {"SIZE": 64}
    explorer._on_message(None, {"name": "open", "value": "1"}, None)
    assert explorer.children[1].report.verdict == "wrong"
