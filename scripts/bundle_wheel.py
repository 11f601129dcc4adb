"""Copies the libraries that a wheel loads into it, with their licences. Run by `make wheel`."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

COMMON_LICENCES = Path("/usr/share/common-licenses")

# Debian's FLINT loads NTL, which loads gf2x, a GPL library.
FORBIDDEN = ("libntl", "libgf2x")

# What may come from FLINT's prefix: its pkg-config name, its owners and the home of its source.
FROM_PREFIX = {
    "libflint": ("flint", "the FLINT authors", "https://flintlib.org"),
    "libgmp": ("gmp", "the Free Software Foundation", "https://gmplib.org"),
    "libmpfr": ("mpfr", "the Free Software Foundation", "https://www.mpfr.org"),
}

PREFACE = """\
Rollyard is under the MIT licence. This wheel also holds the shared libraries below, in
rollyard.libs/, each under its own licence. Their code is unchanged; their names and search paths
were rewritten so that they load from there.

Several are used under the GNU Lesser General Public License (LGPL), among them FLINT, GMP, MPFR,
libcsv, libmicrohttpd, libunistring, GnuTLS and Nettle. Where a library offers a choice of the GPL
or the LGPL, it is used under the LGPL. The GPL's text is here because the LGPL builds on it, and
because a Debian copyright file also covers tools and build scripts that are not in this wheel.

You may replace any of these libraries with your own build: put it in rollyard.libs/ under the same
file name, or install Rollyard from source, which links to the system's. You may modify Rollyard,
and reverse-engineer it to debug such a change. Each entry says where the library's source is.
"""


@dataclass(frozen=True)
class Notice:
    text: str
    files: dict[str, Path]


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def python(module: str, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", module, *arguments], check=True)


def unpack(wheel: Path, directory: Path) -> Path:
    python("wheel", "unpack", "--dest", directory, wheel)
    (tree,) = directory.iterdir()
    return tree


def loaded_libraries(tree: Path) -> dict[str, Path]:
    """By the name of each real file."""
    binaries = [*tree.glob("rollyard/bin/*"), *tree.glob("rollyard/*.so")]
    paths = (Path(path).resolve() for path in re.findall(r"=> (/\S+)", output("ldd", *binaries)))
    return {path.name: path for path in paths}


def prefix_notice(library: Path, prefix: Path) -> Notice:
    known = FROM_PREFIX.get(library.name.split(".")[0])
    if not known:
        sys.exit(f"The licence of {library} is not known. Build FLINT without it.")
    name, owners, home = known
    version = output("pkg-config", "--modversion", prefix / f"lib/pkgconfig/{name}.pc")
    return Notice(
        f"{name.upper()} {version}, copyright {owners}\n"
        f"  Licence: LGPL, version 3 or later; see LGPL-3 and GPL-3\n  Source: {home}",
        {name: COMMON_LICENCES / name for name in ("LGPL-3", "GPL-3")},
    )


def debian_notice(library: Path) -> Notice:
    owner = output("dpkg-query", "--search", f"*/{library.parent.name}/{library.name}")
    package = owner.split(": ")[0]
    fields = "${Package} ${source:Package} ${source:Version}"
    name, source, version = output("dpkg-query", "--show", "--showformat", fields, package).split()
    terms = Path("/usr/share/doc", name, "copyright")
    cited = re.findall(r"common-licenses/([\w.-]*\w)", terms.read_text())
    files = {name: COMMON_LICENCES / name for name in cited if (COMMON_LICENCES / name).exists()}
    return Notice(
        f"{source} {version}, as Debian builds it\n  Licence: see {name}.copyright\n"
        f"  Source: apt-get source {source}={version}",
        files | {f"{name}.copyright": terms},
    )


def add_notices(tree: Path, origins: dict[str, Path], prefix: Path) -> None:
    (information,) = tree.glob("*.dist-info")
    directory = information / "licenses/bundled"
    directory.mkdir(parents=True)
    entries = [PREFACE]
    for bundled in sorted((tree / "rollyard.libs").iterdir()):
        library = origins[re.sub(r"-[0-9a-f]{8}\b", "", bundled.name)]
        is_ours = library.is_relative_to(prefix)
        notice = prefix_notice(library, prefix) if is_ours else debian_notice(library)
        entries.append(f"{bundled.name}\n  {notice.text}\n")
        for name, path in notice.files.items():
            shutil.copyfile(path, directory / name)
    (directory / "NOTICE").write_text("\n".join(entries))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("flint_prefix", type=Path)
    parser.add_argument("destination", type=Path)
    arguments = parser.parse_args()
    prefix = arguments.flint_prefix.resolve()
    # So that GnuTLS gets the same GMP as FLINT.
    os.environ["LD_LIBRARY_PATH"] = str(prefix / "lib")
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # For patchelf.

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        origins = loaded_libraries(unpack(arguments.wheel, scratch / "plain"))
        if forbidden := [name for name in origins if name.startswith(FORBIDDEN)]:
            sys.exit(f"The FLINT in {prefix} loads {', '.join(forbidden)}. Build it without NTL.")
        python("auditwheel", "repair", "--strip", "--wheel-dir", scratch, arguments.wheel)
        (repaired,) = scratch.glob("*.whl")
        tree = unpack(repaired, scratch / "repaired")
        add_notices(tree, origins, prefix)
        arguments.destination.mkdir(parents=True, exist_ok=True)
        python("wheel", "pack", "--dest-dir", arguments.destination, tree)


if __name__ == "__main__":
    main()
