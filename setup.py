"""Builds the native parts of the Python package, with the Makefile. It installs nothing else."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
COMPILER = shlex.split(os.environ.get("CC", "cc"))
FLINT_PREFIX = os.environ.get("FLINT_PREFIX", "")

# Each with the Debian package that provides it.
TOOLS = {
    COMPILER[0]: "gcc",
    "make": "make",
    "protoc": "protobuf-compiler",
    "protoc-gen-c": "protobuf-c-compiler",
}
HEADERS = {
    "stdio.h": "libc6-dev",
    "Python.h": "python3-dev",
    "csv.h": "libcsv-dev",
    "curl/curl.h": "libcurl4-openssl-dev",
    "flint/flint.h": "libflint-dev",
    "gmp.h": "libgmp-dev",
    "gnutls/gnutls.h": "libgnutls28-dev",
    "jansson.h": "libjansson-dev",
    "microhttpd.h": "libmicrohttpd-dev",
    "nng/nng.h": "libnng-dev",
    "pcre2.h": "libpcre2-dev",
    "protobuf-c/protobuf-c.h": "libprotobuf-c-dev",
    "sqlite3.h": "libsqlite3-dev",
    "unistr.h": "libunistring-dev",
    "uthash.h": "uthash-dev",
    "yaml.h": "libyaml-dev",
    "zlib.h": "zlib1g-dev",
}


def has_header(name: str) -> bool:
    flags = ["-DPCRE2_CODE_UNIT_WIDTH=8", *shlex.split(os.environ.get("CPPFLAGS", ""))]
    flags += ["-isystem", sysconfig.get_path("include")]
    if FLINT_PREFIX:
        flags += ["-isystem", f"{FLINT_PREFIX}/include"]
    command = [*COMPILER, *flags, "-E", "-x", "c", "-"]
    source = f"#include <{name}>\n".encode()
    return subprocess.run(command, input=source, capture_output=True).returncode == 0


def missing_dependencies() -> dict[str, str]:
    missing = {tool: package for tool, package in TOOLS.items() if not shutil.which(tool)}
    if COMPILER[0] in missing:
        return missing
    missing |= {name: package for name, package in HEADERS.items() if not has_header(name)}
    # Before FLINT 3, Arb was a library of its own.
    if "flint/flint.h" not in missing and not (has_header("flint/acb.h") or has_header("acb.h")):
        missing["acb.h"] = "libflint-arb-dev"
    return missing


def check_dependencies() -> None:
    if missing := missing_dependencies():
        lines = "".join(f"  {name}, from {package}\n" for name, package in missing.items())
        sys.exit(
            f"Rollyard cannot be built without:\n{lines}"
            f"On Debian or Ubuntu: sudo apt-get install {' '.join(missing.values())}"
        )


class BuildWithMake(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        check_dependencies()
        subprocess.run(["scripts/onnxruntime", "try"], cwd=ROOT, check=True)
        # Objects for one FLINT cannot be linked with another.
        out = Path("build/pip-flint" if FLINT_PREFIX else "build/pip")
        extension = Path(self.get_ext_fullpath("rollyard._native"))
        settings = {"OUT": out, "BIN": out / "bin", "EXTENSION": out / extension.name}
        subprocess.run(
            ["make", "--silent", f"--jobs={len(os.sched_getaffinity(0))}", "programs", "extension"]
            + [f"{name}={value}" for name, value in settings.items()]
            # Another compiler's new warning must not stop an install, even where CI is set.
            + [f"PYTHON={sys.executable}", "CI=", "FOR_PIP=1"],
            cwd=ROOT,
            env={"CFLAGS": "-O2", "LDFLAGS": "-s"} | dict(os.environ),
            check=True,
        )
        programs = extension.parent / "bin"
        shutil.rmtree(programs, ignore_errors=True)
        shutil.copytree(ROOT / settings["BIN"], programs)
        extension.unlink(missing_ok=True)
        shutil.copy(ROOT / settings["EXTENSION"], extension)


setup(
    version=re.findall(r'RY_VERSION "(.*)"', (ROOT / "common/base/version.h").read_text())[0],
    ext_modules=[Extension("rollyard._native", sources=[], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithMake},
    options={
        "bdist_wheel": {"py_limited_api": "cp310"},
        "build": {"build_base": "build/setuptools"},
    },
)
