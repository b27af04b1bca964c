"""The one error that users are meant to see."""


class AffectscopeError(Exception):
    """A problem that the user can fix. The message gives the cause, then the remedy."""
