"""The result of a check. It is data: each step of `checking` makes a new one from the last."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...core.drawing import Drawable
from ...core.dtypes import Array
from ...core.errors import InputError, brief
from ...numerics import bits
from ...numerics.verdicts import Comparison, Verdict
from ...program.needs import Needs, needs_of
from ...runtime.executor import Adapter
from ...simulator.hazards import ALIASED_BINDINGS, REFUSED, Hazard
from ...simulator.lines import Line, lines_in_words
from ...simulator.sanitizer.examination import NOT_APPLICABLE, VALUES_ONLY, Examination
from ..advice import advice_for, cited_in
from ..case import Case
from ..judging.standards import Standard
from ..launch import Launch
from . import second_opinions, wording
from .causes import Cause, Diagnosis

JSON_VERSION = 1
_HAZARDS_SHOWN = 5
INCOMPLETE = "incomplete"


def one_or_tuple(arrays: Sequence[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


@dataclass(frozen=True)
class Mismatch:
    """One element of an output, on the CPU and on the GPU. The values are text, so that every bit survives JSON.

    Attributes:
        output: Which of the op's outputs it is in, counting from 0.
        index: Its index in that output.
        verdict: Its own verdict.
        cpu: The expected value.
        gpu: The value that the GPU gave.
        cpu_bits: The expected value's bits, in hexadecimal.
        gpu_bits: The bits that the GPU gave.
        ulps: How many steps of the dtype lie between the two, or None if either is NaN.
        unwritten: Whether the kernel never wrote the element.

    Examples:
        >>> mismatch = wl.diff(np.float32([1, 2]), [1.0, 3.0]).mismatches()[0]
        >>> mismatch.index, mismatch.gpu_bits, mismatch.unwritten
        ((1,), '0x40000000', False)
    """

    output: int
    index: tuple[int, ...]
    verdict: str
    cpu: str
    gpu: str
    cpu_bits: str
    gpu_bits: str
    ulps: int | None  # None where either value is NaN
    unwritten: bool

    def __str__(self) -> str:
        got = "never written" if self.unwritten else f"got {self.gpu} ({self.gpu_bits})"
        place = (f"output {self.output} " if self.output else "") + str(list(self.index))
        return f"{place}: expected {self.cpu} ({self.cpu_bits}), {got}"


@dataclass(frozen=True, eq=False, repr=False)
class Report(Drawable):
    """A result from the GPU, judged against the CPU's. `wl.check` and `wl.diff` return one.

    A Report is true when it is `ok`, so `assert wl.check(...)` is a test. In a notebook it draws itself as static
    HTML, so a saved notebook shows it without a kernel.

    Attributes:
        case: What was checked. Give it to `wl.check` to run it again. It is None for `wl.diff`.
        adapter: The adapter that it ran on.

    Examples:
        >>> report = wl.check("ReduceMax", np.int8([[-128, -5], [-7, -9]]), axes=[1], keepdims=0)
        >>> report.ok, report.verdict, report.gpu.tolist()
        (True, 'exact', [-5, -7])
        >>> report.counts
        {'exact': 2, 'close': 0, 'permitted': 0, 'wrong': 0}

        A kernel that fails says why:

        >>> report = wl.check("Softmax", [1000.0, 1000.0], variant="naive")
        >>> report.ok, report.causes
        (False, ['intermediate overflow'])
    """

    comparisons: Sequence[Comparison]
    case: Case | None = None
    launch: Launch | None = None
    adapter: Adapter | None = None
    standard: Standard | None = None
    compared_with: str = ""  # This names the reference, where it is not the case's.
    remarks: Sequence[str] = ()
    failure: str = ""  # The run went wrong in this way, whatever its values.
    unjudged: str = ""  # The reference could not judge the values, for this reason.
    examination: Examination | None = NOT_APPLICABLE  # It is None while the search for hazards is still to come.
    diagnosis: Diagnosis = field(default_factory=Diagnosis)

    @property
    def variant(self) -> str | None:
        """The name of the kernel that ran, whether it was chosen or forced."""
        return self.launch.variant if self.launch else None

    @property
    def verdict(self) -> str:
        """The worst element's verdict: `exact`, `close`, `permitted` or `wrong`. A failing hazard makes it `wrong`.

        It is `incomplete` if the values pass, but your WGSL could not be wholly examined for hazards.
        """
        if self._failing:
            return Verdict.WRONG.label
        return INCOMPLETE if self.has_right_values and not self.is_wholly_examined else self.verdict_of_values

    @property
    def verdict_of_values(self) -> str:
        """The verdict on the values alone, without the hazards."""
        verdict = Verdict.WRONG if self.failure else max(each.verdict for each in self.comparisons)
        return INCOMPLETE if self.unjudged and verdict < Verdict.WRONG else verdict.label

    @property
    def has_right_values(self) -> bool:
        return self.verdict_of_values in ("exact", "close")

    @property
    def hazards(self) -> list[Hazard]:
        """The races, out-of-bounds accesses and other hazards that the simulator finds in your WGSL, the worst first.

        The library's own kernels are not examined in a check. `wl.trace` does that.
        """
        return list(self.examination.hazards) if self.examination else []

    @property
    def examined(self) -> str:
        """How much of the run was searched for hazards, in a sentence. It is empty for the library and for engines."""
        return self.examination.extent if self.examination else "Not yet examined for hazards."

    @property
    def is_wholly_examined(self) -> bool:
        return self.examination is not None and not self.examination.left

    @property
    def unreached(self) -> list[Line]:
        """The lines of your WGSL that no thread ran, so that this case says nothing of them."""
        return list((self.examination and self.examination.unreached) or ())

    @cached_property
    def needs(self) -> Needs:
        """The features, language extensions and limits that the kernel needs beyond a default WebGPU device."""
        return needs_of(self.launch.passes if self.launch else ())

    @property
    def _failing(self) -> list[Hazard]:
        return [each for each in self.hazards if each.fails]

    @property
    def causes(self) -> list[Cause]:
        """Why it is not `ok`. The root cause comes first, and any other accounts for elements that it does not."""
        return list(self.diagnosis.causes)

    @property
    def reasons(self) -> list[str]:
        """Why the values are off, in sentences, as found by further runs in the simulator.

        A reason may name the line whose rounding spoils the result, or point to the logic or to the driver.
        """
        return list(self.diagnosis.reasons)

    @cached_property
    def buffers(self) -> dict[str, Array]:
        """Every storage buffer of your Kernel by name, scratch included. They come from another run of the same job."""
        return self.launch.buffers() if self.launch else {}

    @property
    def ok(self) -> bool:
        """Whether the verdict passes, which `exact` and `close` do."""
        return self.verdict in ("exact", "close")

    @property
    def gpu(self) -> Any:
        """The GPU's result: an array, or a tuple of arrays for an op with several outputs."""
        return one_or_tuple([each.got if each.misshapen is None else each.misshapen for each in self.comparisons])

    @property
    def cpu(self) -> Any:
        """The expected result, in the same form as `gpu`."""
        return one_or_tuple([comparison.want for comparison in self.comparisons])

    @property
    def wgsl(self) -> str:
        """The shader that ran, after the preprocessor. If there were several passes, each stands under a heading.

        With `engine="ort-webgpu"`, it is the WGSL that ONNX Runtime compiled.
        """
        passes = self.launch.passes if self.launch else ()
        # One text may hold an entry point for each pass.
        if len({each.source for each in passes}) == 1 and len({each.entry_point for each in passes}) == len(passes):
            return passes[0].source
        return "\n".join(
            f"// ======== Pass {number} of {len(passes)}: {each.name} ========\n\n{each.source}"
            for number, each in enumerate(passes, 1)
        )

    @property
    def counts(self) -> dict[str, int]:
        """How many elements have each verdict."""
        return {verdict.label: sum(each.counts[verdict] for each in self.comparisons) for verdict in Verdict}

    @property
    def summary(self) -> str:
        """The verdict in a sentence. If only a hazard is at fault, it describes that hazard."""
        if self.has_right_values and self._failing and self._failing[0].kind in (REFUSED, ALIASED_BINDINGS):
            return f"The values are right in this run. {self._failing[0]}"
        if self.has_right_values and self._failing:
            return f"The values are right in this run, but may not be on another GPU. {self._failing[0]}"
        if self.verdict_of_values == INCOMPLETE and self._failing:
            return self._failing[0].message
        if self.has_right_values and self.examination and self.examination.left:
            return f"The values are right, but the shader was not wholly examined. {self.examination.left}"
        return self.summary_of_values + " Hazards were not looked for." * (self.examination == VALUES_ONLY)

    @property
    def summary_of_values(self) -> str:
        reference = self.compared_with or (self.case.reference.name if self.case else "the expected values")
        return self.failure or self.unjudged or wording.sentence(self.comparisons, reference)

    @property
    def notes(self) -> list[str]:
        """Remarks that do not change the verdict, such as that references disagree on this input."""
        disagreements = [each.sentence for each in self._disagreements]
        unexamined = [] if self.is_wholly_examined and self.examination != VALUES_ONLY else [self.examined]
        unexamined += [f"No thread ran {lines_in_words(self.unreached)}."] if self.unreached else []
        weaknesses = wording.weaknesses(self.comparisons, self.case) if self.ok else []
        return list(dict.fromkeys([*self.remarks, *unexamined, *disagreements, *weaknesses]))

    @cached_property
    def _disagreements(self) -> list[second_opinions.Disagreement]:
        if self.case is None or self.launch is None or not self.case.declaration.is_in_onnx:
            return []
        return second_opinions.disagreements(self.case, sum(self.counts.values()), self.launch.adapter)

    @property
    def other_answers(self) -> dict[str, Any]:
        """The result of each reference that disagrees with `cpu`, by the reference's name."""
        return {
            each.alternative.source.rstrip(","): one_or_tuple(each.alternative.outputs) for each in self._disagreements
        }

    @property
    def ran_on(self) -> str:
        """The adapter and any engine that ran it, in words."""
        return self.case.subject.ran_on(self.adapter) if self.case else str(self.adapter or "")

    def mismatches(self, limit: int = 10) -> list[Mismatch]:
        """List the elements that are not exact, the worst verdicts first.

        Parameters:
            limit: The most elements to list.

        Examples:
            >>> for mismatch in wl.diff(np.int32([1, 5, 7]), np.int32([1, 2, 3])).mismatches(limit=1):
            ...     print(mismatch)
            [1]: expected 2 (0x00000002), got 5 (0x00000005)
        """
        if not isinstance(limit, int | np.integer) or limit < 0:
            raise InputError(f"limit must be a whole number, 0 or more, not {brief(limit)}.", "limit")
        found = [
            describe_element(output, comparison, index)
            for output, comparison in enumerate(self.comparisons)
            for index in comparison.first_mismatches(limit)
        ]
        return sorted(found, key=lambda each: -Verdict[each.verdict.upper()])[:limit]

    def to_json(self) -> dict[str, Any]:
        """Give the Report as plain data. This is what `wgpulab check --json` prints.

        Examples:
            >>> wl.check("Relu").to_json()["verdict"]
            'exact'
        """
        return {
            "format_version": JSON_VERSION,
            "case": self.case and str(self.case),
            "verdict": self.verdict,
            "ok": self.ok,
            "summary": self.summary,
            "counts": self.counts,
            "variant": self.variant,
            "adapter": self.adapter and self.adapter.to_json(),
            "causes": self.causes,
            "reasons": self.reasons,
            "hazards": [each.to_json() for each in self.hazards],
            "examined": self.examined,
            "unreached": [
                {"file": each.file, "line": each.line, "pass_index": each.pass_index} for each in self.unreached
            ],
            "needs": self.needs.to_json(),
            "notes": self.notes,
            "mismatches": [asdict(each) for each in self.mismatches()],
        }

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{self.verdict}: {self.summary}"]
        if self.case is not None:
            lines.append(
                f"{wording.description(self.case)}, {self.case.subject.how_it_ran(self.variant, self.adapter)}"
            )
        plain = advice_for(self.causes[0]) if self.causes and self.case else None
        why = [f"Why: {wording.causes(self.causes)} {plain.why if plain else ''}".strip()] if self.causes else []
        lines += why + self.reasons
        shown = [each for each in self.hazards if each.message not in self.summary]
        lines += [
            f"{'Hazard' if each.fails else 'Waived' if each.waived else 'Warning'}: {each}"
            for each in shown[:_HAZARDS_SHOWN]
        ]
        lines += [f"and {len(shown) - _HAZARDS_SHOWN} more in .hazards"] if len(shown) > _HAZARDS_SHOWN else []
        if job := self.launch and self.launch.shown_job:
            lines += [f"  {each.place}: {each.text}" for each in cited_in("\n".join(lines), job)]
        lines += [f"What to do: {plain.what_to_do}"] if plain else []
        lines += [*self.notes, *([str(self.needs)] if self.needs else [])]
        if not (self.has_right_values or self.failure or self.unjudged):
            lines += [f"  {each}" for each in self.mismatches(5)]
        return "\n".join(lines)


def describe_element(output: int, comparison: Comparison, index: tuple[int, ...]) -> Mismatch:
    cpu, gpu = np.asarray(comparison.want[index]), np.asarray(comparison.got[index])
    return Mismatch(
        output,
        index,
        Verdict(comparison.verdicts[index]).label,
        bits.to_text(cpu),
        bits.to_text(gpu),
        bits.to_hex(cpu),
        bits.to_hex(gpu),
        None if bits.is_nan(cpu) or bits.is_nan(gpu) else int(bits.ulps(cpu, gpu)),
        bool(comparison.unwritten[index]),
    )
