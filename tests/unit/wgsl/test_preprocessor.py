"""Where llama.cpp's preprocessor differs from C's, and macros that run away."""

import pytest

import wgpulab as wl
from wgpulab.wgsl.preprocessor import preprocess


def words(text, folder=None, **defines):
    return preprocess(text, None, defines, [folder] if folder else []).text.split()


def test_a_literals_suffix_is_no_macro():
    assert words("7.0h 2h 1e3h 0x1p4f 3i h\n#define X 1.h\nX", h="4", i="5", f="6", p4f="7") == [
        *("7.0h", "2h", "1e3h", "0x1p4f", "3i", "4", "1.h")
    ]


def test_a_macro_without_a_value_is_true_in_a_condition_and_empty_elsewhere():
    assert words("#define ON\n#define TOO ON\n#if ON && TOO == 1\nyes ON\n#else\nno\n#endif") == ["yes"]


def test_a_guarded_file_is_read_again_after_undef(tmp_path):
    (tmp_path / "part.wgsl").write_text("#ifndef PART\n#define PART\nbody\n#endif\n")
    include = '#include "part.wgsl"\n'
    assert words(f"{include}{include}#undef PART\n{include}", tmp_path) == ["body", "body"]


@pytest.mark.parametrize(
    ("first", "next_"), [(" 1", " A{0}+A{0}"), ("", " A{0} A{0}"), ("(x) x x", "(x) A{0}(A{0}(x))")]
)
def test_a_runaway_macro_is_refused(first, next_):
    text = f"#define A0{first}\n" + "".join(f"#define A{at + 1}{next_.format(at)}\n" for at in range(30))
    with pytest.raises(wl.Error, match="the macro A.* grows too large"):
        words(f"{text}A30(1)")
