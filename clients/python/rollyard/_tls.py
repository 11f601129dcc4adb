"""HTTPS by the variables that the commands read. See docs/security.md."""

import http.client
import ssl
from dataclasses import dataclass
from typing import NoReturn

from rollyard._environment import variable


@dataclass(frozen=True)
class Tls:
    """Paths only: it can be pickled, and a new connection takes renewed files."""

    ca: str | None
    certificate: str | None
    key: str | None
    name: str | None  # What the server's certificate must have in place of the URL's host.

    @classmethod
    def of_environment(cls) -> "Tls":
        ca = variable("TLS_CA")
        name = (variable("TLS_NAME") or "rollyard") if ca else None
        return cls(ca, variable("TLS_CERT"), variable("TLS_KEY"), name)

    def default_scheme(self) -> str:
        return (
            "https" if (self.ca or self.certificate) and variable("TLS_ONLY") != "nng" else "http"
        )

    def _refuse_password(self) -> NoReturn:
        raise ValueError(f"the TLS key {self.key} is encrypted; `openssl pkey` decrypts it")

    def context(self) -> ssl.SSLContext:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("ROLLYARD_TLS_CERT and ROLLYARD_TLS_KEY go together")
        try:
            context = ssl.create_default_context(cafile=self.ca)
        except OSError as fault:
            raise ValueError(f"cannot use the TLS CA {self.ca}: {fault}") from fault
        try:
            if self.certificate:
                context.load_cert_chain(self.certificate, self.key, self._refuse_password)
        except OSError as fault:
            files = f"the TLS certificate {self.certificate} with the key {self.key}"
            raise ValueError(f"cannot use {files}: {fault}") from fault
        return context


class SecureConnection(http.client.HTTPConnection):
    default_port = http.client.HTTPS_PORT

    def __init__(self, host: str, port: int, timeout: float, tls: Tls) -> None:
        super().__init__(host, port, timeout)
        self._tls = tls

    def connect(self) -> None:
        context = self._tls.context()
        super().connect()
        try:
            self.sock = context.wrap_socket(self.sock, server_hostname=self._tls.name or self.host)
        except ssl.SSLCertVerificationError:
            raise
        except (ssl.SSLError, ConnectionError) as fault:  # A proxy without its service does so too.
            raise ConnectionError(f"{fault}; does it serve HTTPS?") from fault
