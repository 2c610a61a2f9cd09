"""The exceptions of the offline stages.

* OsdcError
  * ConfigError
  * UnknownClusterError
  * DeployError (and its subclasses, in osdc_deploy)
"""

from collections.abc import Iterable

from ._findings import Finding, group_findings


class OsdcError(Exception):
    """The root of every error that OSDC raises on purpose."""


class ConfigError(OsdcError):
    """The files hold mistakes. `findings` has all that were found, warnings included."""

    def __init__(self, *findings: Finding) -> None:
        self.findings = group_findings(findings)
        super().__init__(*self.findings)

    def __str__(self) -> str:
        return "\n".join(str(finding) for finding in self.findings)


class UnknownClusterError(OsdcError):
    """No cluster has this id."""

    def __init__(self, cluster_id: str, known: Iterable[str]) -> None:
        self.cluster_id = cluster_id
        self.known = tuple(known)
        listed = ", ".join(self.known) or "none, as the file has nothing under 'clusters'"
        super().__init__(f"unknown cluster '{cluster_id}'. Known: {listed}")


def raise_for_errors(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Raise ConfigError if any finding is an error; otherwise return the warnings, each once."""
    unique = group_findings(findings)
    if any(finding.severity == "error" for finding in unique):
        raise ConfigError(*unique)
    return unique
