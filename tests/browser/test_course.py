"""A learner's way through a puzzle, in a real JupyterLab."""

import pytest
from browser import notebook_in_lab
from course import EXERCISES
from playwright.sync_api import expect

expect.set_options(timeout=90_000)


@pytest.mark.slow
def test_a_failed_grade_opens_in_the_debugger_and_a_pass_gets_its_tick(tmp_path):
    puzzle = EXERCISES["transpose"]
    right = puzzle.solution[0].replace("solution", "answer", 1)
    wrong = right.replace("id.x * sizes.rows + id.y", "id.y * sizes.columns + id.x")
    cells = ["\n".join(puzzle.setup[:1] + [x for x in puzzle.setup if "transpose" in x]), wrong, right, puzzle.grade]
    with notebook_in_lab(tmp_path, *cells, "from wgpulab.tutorial import contents\ncontents()", height=2000) as lab:
        page, run = lab
        run(0), run(1)
        grade = run(3)
        grade.get_by_role("button", name="Open this case in the debugger").click()
        expect(grade).to_contain_text("Your kernel on a square matrix")
        expect(grade.locator(".cm-content")).to_contain_text("y[id.y * sizes.columns + id.x]")
        expect(grade.get_by_role("slider").first).to_be_visible()
        run(2)
        expect(run(3)).to_contain_text("Your answer is kept in passed/transpose.wgsl")
        listed = run(4)
        expect(listed.get_by_role("row", name="2. Puzzles")).to_contain_text("1 of 6")
        listed.get_by_role("link", name="2. Puzzles").click()
        expect(page.get_by_role("tab", name="02_thread_puzzles.ipynb")).to_be_visible()
