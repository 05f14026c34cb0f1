# wgpulab case, format 1: Hardmax input=float32:2x3:nan,1.0,2.0,0.0,1e-40,-0.0 variant=naive axis=-1
import wgpulab as wl


def test_hardmax():
    # When saved, it was wrong on llvmpipe (software adapter, Mesa 22.3.6, Vulkan).
    report = wl.check('Hardmax input=float32:2x3:nan,1.0,2.0,0.0,1e-40,-0.0 variant=naive axis=-1')
    assert report.ok, report
