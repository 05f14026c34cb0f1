"""Driving the command line and the Explorer without a terminal or a browser."""

import json

from click.testing import CliRunner

from wgpulab.cli import main


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def invoke_json(*arguments):
    result = invoke(*arguments, "--json")
    return result.exit_code, json.loads(result.stdout)


def act(explorer, name, value=None):
    explorer._on_message(explorer, {"name": name, "value": value, "is_action": True}, [])
    return explorer._state.panel["error"]


def change(explorer, **values):
    for name, value in values.items():
        explorer._on_message(explorer, {"name": name, "value": value}, [])
    return explorer._state.panel["error"]


def edit(explorer, old, new):
    text = explorer._state.panel["shaders"][0]["text"]
    assert old in text
    return act(explorer, "edit", [[0, text.replace(old, new)]])
