"""The errors that users can act on. The command and the app show their message without a traceback."""


class PoseHubError(Exception):
    """The base class of all PoseHub errors."""


class InputError(PoseHubError, ValueError):
    """An argument, array or text file is invalid."""


class PhotoError(InputError):
    """The photo named `photo` cannot be used. `reason` is the message without that name."""

    def __init__(self, photo: str, reason: str) -> None:
        super().__init__(photo, reason)
        self.photo, self.reason = photo, reason

    def __str__(self) -> str:
        return f"{self.photo}: {self.reason}"


class NobodyError(PhotoError):
    """A photo is readable, but the requested person was not detected in it."""


class MethodError(PoseHubError):
    """A detector, lifter or matcher is unknown, raised an exception, or returned invalid output."""


class WeightsError(PoseHubError):
    """Weights cannot be downloaded, loaded or uploaded."""


class GalleryError(PoseHubError):
    """A gallery cannot be opened, read or written."""
