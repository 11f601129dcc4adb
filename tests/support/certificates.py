"""Certificates from scripts/test-certificates, and spoilt ones, as ROLLYARD_TLS_* variables."""

import subprocess
import time
from pathlib import Path

from tests.support.cluster import ENVIRONMENT, ROOT

# Only `openssl ca` can backdate a certificate.
BACKDATING = """
[ca]
default_ca = own
[own]
database = index.txt
new_certs_dir = .
rand_serial = yes
default_md = sha256
policy = anything
x509_extensions = service
[anything]
commonName = supplied
[service]
subjectAltName = DNS:rollyard
"""


class Authority:
    def __init__(self, folder: Path, *hosts: str) -> None:
        self.folder = folder
        self.hosts = hosts
        self.trust = {"ROLLYARD_TLS_CA": str(folder / "ca.crt")}
        self.service = self.holder("service")
        self.client = self.holder("client")
        self.renew()

    def renew(self, days: int = 90) -> None:
        script = [f"{ROOT}/scripts/test-certificates", str(self.folder), *self.hosts]
        variables = ENVIRONMENT | {"DAYS": str(days)}
        subprocess.run(script, env=variables, check=True, stdout=subprocess.DEVNULL)

    def holder(self, certificate: str, key: str | None = None) -> dict[str, str]:
        return self.trust | {
            "ROLLYARD_TLS_CERT": str(self.folder / f"{certificate}.crt"),
            "ROLLYARD_TLS_KEY": str(self.folder / f"{key or certificate}.key"),
        }

    def _openssl(self, words: str) -> None:
        command = ["openssl", *words.split()]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def ending(self, end: int, name: str = "ending") -> dict[str, str]:
        """A service's certificate that is valid until this Unix time."""
        (self.folder / "ca.conf").write_text(BACKDATING)
        (self.folder / "index.txt").write_text("")
        self._openssl("req -new -key service.key -subj /CN=dated -out dated.csr")
        self._openssl(
            "ca -batch -notext -config ca.conf -cert ca.crt -keyfile ca.key -in dated.csr"
            f" -startdate 200101000000Z -enddate {time.strftime('%y%m%d%H%M%SZ', time.gmtime(end))}"
            f" -out {name}.crt"
        )
        return self.holder(name, "service")

    def expired(self) -> dict[str, str]:
        return self.ending(int(time.time()) - 86400, "expired")

    def saved_on_windows(self, holder: dict[str, str]) -> dict[str, str]:
        """The same files with a BOM, CRLF and a blank line."""
        for path in holder.values():
            text = Path(path).read_text() + "\n"
            Path(f"{path}.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return {variable: f"{path}.txt" for variable, path in holder.items()}

    def encrypted(self) -> dict[str, str]:
        self._openssl("pkey -in service.key -aes256 -passout pass:secret -out encrypted.key")
        return self.holder("service", "encrypted")
