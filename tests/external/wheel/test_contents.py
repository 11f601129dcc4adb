"""What the wheel holds, as it is built on Debian 12."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.cluster import ROLLYARD, ROOT

# Before adding a library, read its licence: none may be under the GPL alone.
LGPL = "csv flint gmp gnutls hogweed idn2 keyutils microhttpd mpfr nettle rtmp tasn1 unistring"
PERMISSIVE = """brotlicommon brotlidec com_err crypto curl ffi gssapi_krb5 jansson k5crypto krb5
    krb5support lber-2 ldap-2 mbedcrypto mbedtls mbedx509 nghttp2 nng p11-kit pcre2-8 protobuf-c psl
    sasl2 sqlite3 ssh2 ssl yaml-0 zstd"""

# What every manylinux system has.
SYSTEM = {"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libz"}


def bundled(wheel):
    return [path.name for path in zipfile.Path(wheel, "rollyard.libs/").iterdir()]


def test_exactly_the_reviewed_libraries_are_bundled(wheel):
    names = [re.fullmatch(r"lib(.*)-[0-9a-f]{8}\..*", name)[1] for name in bundled(wheel)]
    assert sorted(names) == sorted(f"{LGPL} {PERMISSIVE}".split())
    assert not {"ntl", "gf2x"} & set(names)


def test_each_library_has_a_notice_a_licence_and_a_source(wheel):
    (information,) = (p for p in zipfile.Path(wheel).iterdir() if p.name.endswith(".dist-info"))
    assert "MIT License" in (information / "licenses/LICENSE").read_text()
    licences = information / "licenses/bundled"
    notice = (licences / "NOTICE").read_text()
    entries = dict(re.findall(r"(?m)^(lib\S+)\n  .+\n  Licence: .*see (\S+).*\n  Source: ", notice))
    assert sorted(entries) == sorted(bundled(wheel))
    for name, file in entries.items():
        terms = (licences / file).read_text(encoding="utf-8")
        assert "copyright" in terms.lower(), name
        if name.split("-")[0].removeprefix("lib") in LGPL.split():
            assert re.search("LGPL|Lesser General", terms), name
    assert "\n  FLINT 3." in notice
    for name in "LGPL-2.1", "LGPL-3", "GPL-3":
        assert "GENERAL PUBLIC LICENSE" in (licences / name).read_text()


def test_a_flint_that_loads_ntl_is_refused(tmp_path):
    if b"libntl" not in subprocess.check_output(["ldd", ROLLYARD]):
        pytest.skip("this system's FLINT does not load NTL")
    tree = tmp_path / "tree"
    (tree / "rollyard/bin").mkdir(parents=True)
    shutil.copy(ROLLYARD, tree / "rollyard/bin")
    (tree / "rollyard-0.dist-info").mkdir()
    (tree / "rollyard-0.dist-info/WHEEL").write_text("Wheel-Version: 1.0\nTag: py3-none-any\n")
    subprocess.run([sys.executable, "-m", "wheel", "pack", "-d", tmp_path, tree], check=True)
    script = ROOT / "scripts/bundle_wheel.py"
    command = [sys.executable, script, *tmp_path.glob("*.whl"), "/usr", tmp_path / "dist"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 1
    assert "Build it without NTL" in process.stderr
    assert not (tmp_path / "dist").exists()


def test_one_wheel_serves_every_python(wheel):
    assert "-cp310-abi3-manylinux_2_" in wheel.name


def test_nothing_else_is_loaded_from_the_system(from_wheel):
    package = next(from_wheel.path.glob("lib/*/site-packages/rollyard"))
    binaries = [*package.glob("bin/*"), package / "_native.abi3.so"]
    listing = subprocess.check_output(["ldd", *binaries], text=True)
    assert "libflint" in listing
    outside = {
        name.split(".")[0]
        for name, path in re.findall(r"(\S+) => (\S+)", listing)
        if not Path(path).is_relative_to(from_wheel.path)
    }
    assert outside <= SYSTEM
