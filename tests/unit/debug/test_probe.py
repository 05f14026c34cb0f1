import numpy as np
from faces import invoke_json

import wgpulab as wl


def test_the_probe_agrees_with_what_kernels_do(adapter):
    (findings,) = wl.probe(adapter)
    naive = wl.check("Hardmax", np.float32([0, 1e-40]), variant="naive", adapter=adapter)
    assert findings.behaviour["subnormal in compare"] == ("kept" if naive.ok else "flushed")
    assert findings.copy_bytes_per_second > 0 and findings.limits["max-compute-workgroups-per-dimension"] >= 65535
    assert max(findings.built_ins["1 / x"].ulps) <= 3
    if adapter.name == "swiftshader":
        assert findings.behaviour["write past the end"] == "lands on the last element"
        assert None in findings.built_ins["tanh"].ulps
    assert ("silently ends after 65,535" in findings.behaviour["loop cap"]) == adapter.driver.startswith("Mesa 22")


def test_adapters_show_side_by_side():
    code, result = invoke_json("probe", "--adapter", "all")
    assert code == 0 and [each["name"] for each in result["adapters"]] == [each.name for each in wl.adapters()]
    probe = wl.probe("all")
    assert all(str(each) in probe._repr_html_() and str(each) in repr(probe) for each in wl.adapters())
