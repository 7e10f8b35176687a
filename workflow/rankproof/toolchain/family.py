"""What a family of SoCs must tell the build and the planner."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple


class Finding(NamedTuple):
    """One line of `rankproof doctor`."""

    subject: str
    found: bool
    detail: str  # the version and path, or how to get it


class Family(ABC):
    """Methods are cheap: they import no framework and start no device."""

    name: ClassVar[str]
    default_soc: ClassVar[str]  # what a simulation models when no SoC is named
    known_socs: ClassVar[str]  # for the message that refuses an unknown name
    libraries: ClassVar[dict[str, tuple[str, ...]]]  # folders under kernels/ that each is built from, its own first

    @abstractmethod
    def canonical(self, soc: str) -> str | None:
        """The SoC's proper spelling, or None if it is not of this family."""

    @abstractmethod
    def devices(self) -> list[str]:
        """The SoC of each device on this machine."""

    def device_names(self) -> list[str]:
        """The product that each device is."""
        return self.devices()

    def require_for_command(self, backend: str, soc: str, local_ranks: int) -> None:  # noqa: B027
        """As `require`, for another tool's program, which needs nothing that we build or import."""

    def device_compiler(self, backend: str) -> list[str]:
        """The command that builds a C program against the backend's library, if it has reproducers in C."""
        return []

    @abstractmethod
    def require(self, backend: str, soc: str, local_ranks: int) -> None:
        """Raise MissingToolError unless the backend can be built and run here, with so many ranks per node."""

    @abstractmethod
    def cmake_arguments(self, library: str, soc: str) -> list[str]: ...

    @abstractmethod
    def versions(self, backend: str) -> dict[str, str]:
        """The drivers and toolkits under the backend. A change in them rebuilds and reruns it."""

    @abstractmethod
    def findings(self) -> list[Finding]: ...
