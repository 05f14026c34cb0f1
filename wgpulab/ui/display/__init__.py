"""Results as static HTML, which reads the same with or without a live kernel. Importing this registers how."""

from ...capture.results import CaptureReport
from ...check.results.report import Report
from ...core.drawing import html_of
from ...debug.probe import Probe
from ...debug.sweep_results import Sweep
from ...models.results import ModelReport
from ...speed.profile import Profile, ProfileChange
from ...speed.race import Race
from ...speed.tuning import Tuning
from .capture_page import capture_html
from .model_page import model_html
from .probe_page import probe_html
from .profile_page import change_html, profile_html
from .race_page import race_html
from .report_page import report_html
from .sweep_page import sweep_html
from .trace_page import DRAWINGS
from .tuning_page import tuning_html

html_of.register(Report, report_html)
html_of.register(Sweep, sweep_html)
html_of.register(Race, race_html)
html_of.register(Tuning, tuning_html)
html_of.register(Profile, profile_html)
html_of.register(ProfileChange, change_html)
html_of.register(ModelReport, model_html)
html_of.register(CaptureReport, capture_html)
html_of.register(Probe, probe_html)
for kind, draw in DRAWINGS.items():
    html_of.register(kind, draw)
