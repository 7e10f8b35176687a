"""Errors that are the user's to fix. The command line prints them without a traceback and exits 2."""


class UsageError(Exception):
    """Bad input: a config, a flag, a file or a folder."""


class MissingToolError(UsageError):
    """Something asked for cannot be built or run here."""


class BuildError(MissingToolError):
    """A kernel library did not compile; the message holds the compiler's own."""
