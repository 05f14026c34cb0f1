"""A Report in forms that others can run or read. Each holds the input's every bit, and a stamp to load it by."""

from .browser_page import browser_page
from .common import CASE_FILE, SHADER_STAMP, STAMP
from .data_files import fixture, onnx_folder
from .texts import bug_report, pytest_function

__all__ = [
    "CASE_FILE",
    "SHADER_STAMP",
    "STAMP",
    "browser_page",
    "bug_report",
    "fixture",
    "onnx_folder",
    "pytest_function",
]
