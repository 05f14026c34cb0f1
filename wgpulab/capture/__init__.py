"""Recording the dispatches of a running app, and checking them one by one."""

from ..runtime.native.example_app import example_app

__all__ = ["example_app"]
