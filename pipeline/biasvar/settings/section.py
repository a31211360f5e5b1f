"""The base of every table in a study file, and the wording of what is wrong with one."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from biasvar.errors import InputError

T = TypeVar("T", bound=BaseModel)


class SettingError(InputError):
    """A fault in one setting. The text continues a sentence that starts with the key."""

    def __init__(self, key: str, text: str) -> None:
        super().__init__(key, text)
        self.key, self.text = key, text

    def __str__(self) -> str:
        return f"{self.key} {self.text}"


@contextmanager
def naming(origin: str) -> Iterator[None]:
    """Say in which file a faulty setting is."""
    try:
        yield
    except SettingError as error:
        raise InputError(f"{origin}: {error}") from None


@contextmanager
def within(prefix: str) -> Iterator[None]:
    """Say to which table a faulty setting belongs."""
    try:
        yield
    except SettingError as error:
        raise SettingError(".".join(filter(None, [prefix, error.key])), error.text) from None


def suggest(word: object, choices: Iterable[str]) -> str:
    options = list(choices)
    close = difflib.get_close_matches(str(word).lower(), [option.lower() for option in options], n=1)
    if close:
        return f"Did you mean {next(option for option in options if option.lower() == close[0])}?"
    return (
        f"Choose from: {', '.join(options[:30])}{', …' if len(options) > 30 else ''}."
        if options
        else "Remove it."
    )


_SYNONYMS = {
    "sigma": "sd",
    "std": "sd",
    "lambda": "lam",
    "alpha": "lam",
    "min": "low",
    "max": "high",
    "type": "kind",
}


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, strict=True, allow_inf_nan=False, defer_build=True, serialize_by_alias=True
    )
    noun: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                hint = _SYNONYMS[key] if _SYNONYMS.get(key) in known else key
                noun = f"{given['kind']} {cls.noun}" if "kind" in known and "kind" in given else cls.noun
                raise SettingError(
                    str(key),
                    f"is not a setting of {noun}. {suggest(hint, (k for k in known if k != 'kind'))}",
                )
        return given


def optional(default: Any = None) -> Any:
    """A setting that a study's record leaves out unless it is used, so that older records stay equal."""
    return Field(default, exclude_if=lambda value: value == default)


class Kind(Section):
    """One of several variants, chosen by name."""

    kind: str


def one_of(kinds: Mapping[str, type[T]]) -> Callable[[Any], T]:
    """A validator that picks the variant. A bare string stands for `{ kind = "..." }`."""

    def pick(given: Any) -> T:
        table = {"kind": given} if isinstance(given, str) else given
        if not isinstance(table, dict) or not isinstance(table.get("kind"), str):
            example = f'{{ kind = "{next(iter(kinds))}", ... }}'
            raise SettingError("", f"needs a kind, as in {example}. {suggest('', kinds)}")
        if table["kind"] not in kinds:
            raise SettingError("", f"has no kind {table['kind']!r}. {suggest(table['kind'], kinds)}")
        return kinds[table["kind"]].model_validate(table)

    return pick


def _whole(number: Any) -> Any:
    return int(number) if isinstance(number, float) and number.is_integer() else number


Whole = Annotated[int, BeforeValidator(_whole)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]

_COMPLAINTS = {
    "missing": "is missing. Add it.",
    "greater_than": "must be greater than {gt:g}, not {input!r}.",
    "greater_than_equal": "must be at least {ge:g}, not {input!r}.",
    "less_than": "must be less than {lt:g}, not {input!r}.",
    "less_than_equal": "is {input!r}, past the limit. Use {le:,} or less.",
    "finite_number": "must be a finite number, not {input!r}.",
    "float_type": "must be a number without quotes, not {input!r}.",
    "int_type": "must be a whole number without quotes, not {input!r}.",
    "bool_type": "must be true or false without quotes, not {input!r}.",
    "string_type": "must be text in quotes, not {input!r}.",
    "list_type": "must be a list in square brackets, not {input!r}.",
    "dict_type": "must be a table of settings, not {input!r}.",
    "model_type": "must be a table of settings, not {input!r}.",
    "literal_error": "must be {expected}, not {input!r}.",
    "too_short": "is empty. Give at least one value.",
}


def _explain(error: ErrorDetails) -> SettingError:
    path, context = [str(part) for part in error["loc"] if not isinstance(part, int)], error.get("ctx", {})
    if isinstance(cause := context.get("error"), SettingError):
        return SettingError(".".join(filter(None, [*path, cause.key])), cause.text)
    template = _COMPLAINTS.get(error["type"], "is not valid: {message}.")
    return SettingError(
        ".".join(path), template.format(input=error["input"], message=error["msg"], **context)
    )


def validate(section: type[T], given: Any) -> T:
    try:
        return section.model_validate(given)
    except ValidationError as invalid:
        raise _explain(invalid.errors()[0]) from None
