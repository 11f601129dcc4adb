"""What the package raises, beside ValueError and TypeError for a wrong argument."""


class RollyardError(Exception):
    """The base of the others."""


class ScoringError(RollyardError):
    """A row could not be scored, through no fault of the model."""


class ServiceError(RollyardError):
    """A service refused a request. `status` is the HTTP status, or None if no reply came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ToolOutage(RollyardError):
    """For a tool to raise when it cannot work, through no fault of the model."""


class PlanError(RollyardError):
    """The request for a plan is wrong, or nothing fits."""
