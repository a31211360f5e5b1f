"""Expected failures. Each carries the exit status that the command line gives it."""


class BiasvarError(Exception):
    """Any failure that is not a bug in biasvar."""

    exit_status = 2


class InputError(BiasvarError, ValueError):
    """A study, table, option or store that cannot be used as given."""


class DamagedStoreError(BiasvarError):
    """A store whose contents do not match their checksums."""

    exit_status = 1


class StoppedError(BiasvarError):
    """The environment stopped the work. What had finished is kept."""

    exit_status = 3


class UnfinishedStoreError(StoppedError):
    """A store whose run has not reached its end."""


class BiasvarWarning(UserWarning):
    """Something that the user should know about a result that is still given."""
