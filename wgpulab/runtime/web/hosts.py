"""The programs that have Dawn in them, and how each is started on headless.js."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...core.errors import AdapterError
from ..native import drivers
from ..native.adapter import native_adapter

FOLDER = Path(__file__).parent
# Subgroup matrices are experimental, and Dawn keeps f16 from NVIDIA's Vulkan driver unless it is asked.
_TOGGLES = "allow_unsafe_apis,vulkan_enable_f16_on_nvidia,use_vulkan_memory_model"
_BROWSERS = (
    *("google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "chrome"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"$ProgramFiles\Google\Chrome\Application\chrome.exe",
    r"$LocalAppData\Google\Chrome\Application\chrome.exe",
    *("microsoft-edge", "microsoft-edge-stable", "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge"),
    r"${ProgramFiles(x86)}\Microsoft\Edge\Application\msedge.exe",
    r"$ProgramFiles\Microsoft\Edge\Application\msedge.exe",
)
_ADVICE = {
    "node": "Node.js and then run `npm install webgpu`, in this folder or one above it, or with --global",
    "chrome": "Chrome, Chromium or Edge (WGPULAB_CHROME names one that is in an unusual place)",
}
KINDS = tuple(_ADVICE)


@dataclass(frozen=True)
class Node:
    program: str
    package: Path
    toggles: str = _TOGGLES
    title = "Node"

    def command(self, address: str, scratch: Path) -> list[str]:
        return [
            self.program,
            str(FOLDER / "headless.js"),
            f"{address}next",
            (self.package / "index.js").as_uri(),
            self.toggles,
        ]

    def environment(self) -> Mapping[str, str]:
        """Point Dawn at SwiftShader if there is no GPU, as Chrome would. It rejects older versions of Mesa's driver."""
        found = list(map(native_adapter, drivers.handles()))
        swiftshader = next((each for each in found if "swiftshader" in each.name), None)
        return drivers.only(swiftshader) if swiftshader and found[0].software else {}


@dataclass(frozen=True)
class Chrome:
    program: str
    title: str = field(default="Chrome")
    toggles: str = _TOGGLES

    def command(self, address: str, scratch: Path, offline: bool = True) -> list[str]:
        flags = [
            *("--headless=new", f"--user-data-dir={scratch / 'profile'}", "--no-first-run", "--use-mock-keychain"),
            *(
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--disable-extensions",
            ),
            *("--disable-dev-shm-usage", "--password-store=basic", "--disable-breakpad"),
            *(("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server") if offline else ()),
            *(
                "--enable-unsafe-webgpu",
                "--enable-gpu",
                "--ignore-gpu-blocklist",
                f"--enable-dawn-features={self.toggles}",
            ),
            "--enable-webgpu-developer-features",  # the device's name, and exact timestamps
            "--disable-gpu-watchdog",  # the time limit is ours
        ]
        if sys.platform == "linux":
            has_gpu = any(not native_adapter(name).software for name in drivers.handles())
            on_gpu = ["--use-angle=vulkan", "--enable-features=Vulkan", "--disable-vulkan-surface"]
            flags += on_gpu if has_gpu else ["--use-angle=swiftshader", "--use-webgpu-adapter=swiftshader"]
        if os.name != "posix":
            return [self.program, *flags, address]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []  # it refuses to start otherwise
        # It exits when the pipe on its descriptor 3 closes, so it cannot outlive a Python that was killed.
        return [
            "sh",
            "-c",
            'exec "$@" 3<&0 4>&1 >&2',
            "sh",
            self.program,
            *flags,
            "--remote-debugging-pipe",
            address,
        ]

    def environment(self) -> Mapping[str, str]:
        return {}


Host = Node | Chrome


def without_checks(host: Host) -> Host:
    return replace(host, toggles=f"{host.toggles},disable_robustness,disable_workgroup_init")


def installed(kind: str = "") -> list[Host]:
    """Node comes first, since it starts sooner."""
    found = [*(_nodes() if kind != "chrome" else ()), *(_chromes() if kind != "node" else ())]
    if not found:
        advice = _ADVICE[kind] if kind else ", or ".join(reversed(_ADVICE.values()))
        raise AdapterError(f"Dawn was not found. Install {advice}.", "adapter")
    return found


def _nodes() -> Iterator[Host]:
    if program := shutil.which("node"):
        folders = [each / "node_modules" for each in (Path.cwd(), *Path.cwd().parents, *_npm_prefixes(Path(program)))]
        folders += map(Path, filter(None, os.environ.get("NODE_PATH", "").split(os.pathsep)))
        packages = (folder.absolute() / "webgpu" for folder in folders)
        yield from [Node(program, each) for each in packages if (each / "index.js").is_file()][:1]


def _npm_prefixes(node: Path) -> Iterator[Path]:
    """The folders whose node_modules may be the global one. Homebrew's is beside its link to Node, not beside Node."""
    for folder in (node.parent, node.resolve().parent):
        yield from (folder.parent / "lib", folder)
    if roaming := os.environ.get("APPDATA"):
        yield Path(roaming, "npm")
    if chosen := os.environ.get("NPM_CONFIG_PREFIX"):
        yield from (Path(chosen, "lib"), Path(chosen))


def _chromes() -> Iterator[Host]:
    names = [chosen] if (chosen := os.environ.get("WGPULAB_CHROME")) else map(os.path.expandvars, _BROWSERS)
    if program := next(filter(None, map(shutil.which, names)), None):
        yield Chrome(
            program, next((x for x in ("Chromium", "Edge") if x.lower() in Path(program).name.lower()), "Chrome")
        )
