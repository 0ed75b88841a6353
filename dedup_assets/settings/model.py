"""Every setting, with its type and default."""

import math
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, HttpUrl, model_validator
from w3lib.encoding import resolve_encoding

from dedup_assets.matching.bands import Scheme, choose_bands
from dedup_assets.settings.profiles import over_profile
from dedup_assets.workers import Workers, allowance

LAST_RESORT = "smallest id"
MOST_PERMUTATIONS = 4096
DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
Location = Path | str
Format = Literal[
    "parquet", "json", "csv", "tsv", "arrow", "xlsx", "duckdb",
    "text", "markdown", "html", "xml", "pdf", "epub", "docx", "idml", "eml", "mbox", "warc", "other",
]  # fmt: skip
NAMED_KEEP_RULES = ("earliest", "latest", "longest", "most_complete", "best_ocr", "random")


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


def _unless_false(value: object) -> object:
    """TOML has no null, and a later layer must be able to take a setting away."""
    return None if value is False else value


def _encoding(name: str) -> str:
    """As in browsers, Latin-1 means Windows' superset of it."""
    try:
        "".encode(found := resolve_encoding(name) or name)
    except LookupError:
        raise ValueError("there is no such encoding") from None
    return found.removesuffix("-sig")


def _by_bare_suffix(formats: dict[str, str]) -> dict[str, str]:
    return {suffix.lower().lstrip("."): name for suffix, name in formats.items()}


def location(value: str | Path) -> Location:
    """Keep a URL as the string that it is, and make a path of anything else."""
    return value if isinstance(value, str) and re.match(r"[a-z][a-z0-9+]+://", value) else Path(value)


def _as_text(value: object) -> object:
    """A number would be taken for a Unix time."""
    if isinstance(value, int | float) or (isinstance(value, str) and "-" not in value):
        raise ValueError("it takes a date such as 2024-06-30")
    return value


def _without_secrets(url: HttpUrl) -> HttpUrl:
    if url.username or url.password or url.query:
        raise ValueError("settings are stored with the result, so a key belongs in the environment, not in the URL")
    return url


def _keep_rule(rule: str) -> str:
    if rule.removesuffix("?") not in NAMED_KEEP_RULES and not re.fullmatch(r"(min|max):.+|[^=]+=.*", rule):
        raise ValueError(f"a rule is {', '.join(NAMED_KEEP_RULES)}, COLUMN=VALUE, min:COLUMN or max:COLUMN")
    return rule


def _enough_memory(size: int) -> int:
    if size < 256_000_000:
        raise ValueError("it must be a size such as 2GB, and 256MB or more")
    return size


def _condition(condition: str) -> str:
    if not re.fullmatch(r"[^=]+=.*", condition):
        raise ValueError("it takes COLUMN=VALUE")
    return condition


Action = Literal["off", "flag", "remove"]
Count = Annotated[int, Field(ge=1, le=2**31, strict=True)]
Share = Annotated[float, Field(ge=0.05, le=1, strict=True)]
Part = Annotated[float, Field(ge=0, lt=1, strict=True)]
Weight = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Table(BaseModel):
    """A table of settings: frozen, and intolerant of unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Columns(Table):
    """The input's columns. Unset, each is found by its own name in any letter case. "" means that there is none."""

    id: str | None = None
    text: (
        Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(_listed), Field(min_length=1)] | None
    ) = None
    source: str | None = None
    split: str | None = None
    time: str | None = None
    time_format: str | None = None


class Input(Table):
    """How files are read."""

    on_error: Literal["fail", "skip"] = "fail"
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    formats: Annotated[tuple[Format, ...], BeforeValidator(_listed)] = ()
    read_as: Annotated[dict[str, Format], AfterValidator(_by_bare_suffix)] = {}
    unit: Literal["file", "page", "chapter"] = "file"
    source: Literal["column", "folder"] = "column"
    table: str | None = None
    quotes: bool | None = None
    furniture: Literal["drop", "keep"] = "drop"


class Normalize(Table):
    """What differences in spelling count."""

    case: Literal["fold", "keep"] = "fold"
    whitespace: Literal["collapse", "keep"] = "collapse"
    tokens: Literal["words", "code"] = "words"


class Boilerplate(Table):
    """Recurring lines and passages, which can veto a match."""

    action: Action = "flag"
    min_records: Annotated[Count, Field(ge=2)] = 10


class Confirmation(Table):
    """A fitted decision: a pair passes when its measures, each times its weight, add up to `cut` or more."""

    cut: Weight
    cosine: Weight = 0
    words: Weight = 0
    word_pairs: Weight = 0
    characters: Weight = 0
    characters_held: Weight = 0
    stems: Weight = 0
    stems_held: Weight = 0
    figures: Weight = 0
    figures_held: Weight = 0
    figures_agree: Weight = 0
    negations: Weight = 0
    length: Weight = 0
    alignment: Weight = 0


class Near(Table):
    """Near copies."""

    action: Action = "remove"
    shingle: Annotated[str, Field(pattern=r"^(word|char)_[1-9][0-9]?gram$")] = "word_5gram"
    threshold: Share = 0.8
    bands: Annotated[Count | None, BeforeValidator(_unless_false)] = None
    rows: Annotated[Count | None, BeforeValidator(_unless_false)] = None
    min_tokens: Count = 20
    edit_similarity: Share | None = None
    must_agree: Annotated[tuple[Literal["numbers", "negations"], ...], BeforeValidator(_listed)] = ()
    differences: Literal["any", "noise"] = "any"
    turns: bool = False
    confirmation: Annotated[Confirmation | None, BeforeValidator(_unless_false)] = None

    @property
    def scheme(self) -> Scheme:
        """The signatures that these settings call for."""
        width = int(self.shingle.partition("_")[2].removesuffix("gram"))
        return Scheme(width, *choose_bands(self.threshold, self.bands, self.rows), self.min_tokens)

    @model_validator(mode="after")
    def _weighs_no_cosine(self) -> Self:
        if self.confirmation and self.confirmation.cosine:
            raise ValueError("only the semantic stage has a cosine to weigh")
        return self

    @model_validator(mode="after")
    def _signature_fits(self) -> Self:
        scheme = self.scheme
        if scheme.bands * scheme.rows > MOST_PERMUTATIONS:
            raise ValueError(
                f"{scheme.bands} bands of {scheme.rows} rows pass the limit of {MOST_PERMUTATIONS} permutations"
            )
        return self


class Containment(Table):
    """Records that lie inside larger ones."""

    action: Action = "flag"
    threshold: Annotated[Share, Field(ge=0.5)] = 0.9


class Passages(Table):
    """Stretches of text that occur more than once."""

    action: Action = "flag"
    min_tokens: Annotated[Count, Field(ge=8, le=1000)] = 50


class Calibration(Table):
    """What `dedup calibrate` found for one model, which `revision` identifies."""

    revision: str
    threshold: Share
    pairs: Count
    max_characters: Count
    precision: Annotated[float, Field(ge=0, le=1)]
    recall: Annotated[float, Field(ge=0, le=1)]
    confirmation: Confirmation


class Semantic(Table):
    """Duplicates in meaning."""

    action: Action = "off"
    model: Annotated[str, Field(min_length=1)] = DEFAULT_MODEL
    prefix: str | None = None
    column: str | None = None
    threshold: Share | None = None
    calibration: Annotated[Calibration | None, BeforeValidator(_unless_false)] = None

    @property
    def column_revision(self) -> str | None:
        """What identifies ready vectors, if those are used."""
        return f"the column {self.column}" if self.column else None


class Keep(Table):
    """Which records of a cluster stay."""

    rule: Annotated[
        tuple[Annotated[str, AfterValidator(_keep_rule)], ...], BeforeValidator(_listed), Field(min_length=1)
    ] = ("longest",)
    copies: Annotated[Count, Field(le=1000)] = 1
    protect: Annotated[tuple[Annotated[str, AfterValidator(_condition)], ...], BeforeValidator(_listed)] = ()
    may_lose: Literal["anything", "heading", "nothing"] = "anything"
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    @property
    def order(self) -> list[str]:
        """The rules by name, with the one that settles every tie."""
        return [*(each.removesuffix("?") for each in self.rule), LAST_RESORT]


class Scope(Table):
    """Which records can be duplicates of each other at all."""

    time_slice: Literal["none", "year", "quarter", "month"] = "none"
    max_time_gap: Annotated[float, Field(ge=0, le=1e6, strict=True)] | None = None
    match_columns: Names = ()
    match_unless_quoted: Names = ()
    match_subjects: Names = ()
    cross_source: Action = "flag"
    cross_snapshot: Action = "flag"


class Rules(Table):
    """The settings that can differ for a source."""

    normalize: Normalize = Normalize()
    boilerplate: Boilerplate = Boilerplate()
    near: Near = Near()
    containment: Containment = Containment()
    passages: Passages = Passages()
    semantic: Semantic = Semantic()
    keep: Keep = Keep()
    scope: Scope = Scope()


class Judge(Table):
    """A model behind an OpenAI-compatible endpoint."""

    url: Annotated[HttpUrl, AfterValidator(_without_secrets)] | None = None
    model: Annotated[str, Field(min_length=1)] | None = None
    key_variable: Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*$")] = "DEDUP_JUDGE_KEY"
    max_calls: Annotated[int, Field(ge=0, strict=True)] = 1000
    max_tokens: Count = 16
    timeout: Annotated[float, Field(gt=0, le=3600, strict=True)] = 60
    retries: Annotated[int, Field(ge=0, le=10, strict=True)] = 3
    parallel: Annotated[Count, Field(le=64)] = 4

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.url is None) != (self.model is None):
            raise ValueError("it needs both url and model")
        return self


class Decontam(Table):
    """Training records that leak evaluation items."""

    action: Literal["off", "flag", "remove", "cut"] = "remove"
    overlap: bool = True
    max_families: Count = 10
    allowlist: Path | None = None
    semantic: Action = "off"
    judge: Judge = Judge()
    eval_splits: Names = ("test", "validation", "valid", "val", "dev", "eval", "testing", "evaluation", "holdout")

    @property
    def by_meaning(self) -> bool:
        """Whether rewritten items are looked for."""
        return self.action != "off" and self.semantic != "off"

    @model_validator(mode="after")
    def _judge_has_candidates(self) -> Self:
        if self.judge.url and self.semantic == "off":
            raise ValueError("a model judges what decontam.semantic finds, so set that to flag or remove")
        return self


class Split(Table):
    """Train, validation and test sets."""

    test: Part = 0
    validation: Part = 0
    entity: Names = ()
    after: Annotated[date, BeforeValidator(_as_text)] | None = None
    by_time: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    @property
    def asked(self) -> bool:
        """Whether there is a split to make."""
        return bool(self.test or self.validation or self.after)

    @property
    def first_day(self) -> float:
        """`after`, in days since 1970."""
        return (self.after - date(1970, 1, 1)).days if self.after else math.inf

    @model_validator(mode="after")
    def _leaves_training(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("the test and validation shares leave nothing for training")
        if (self.entity or self.by_time) and not self.asked:
            raise ValueError("it needs a test share or a date")
        return self


class EvaluationSet(Table):
    """A file, folder or glob of evaluation items. One that the library is given as a frame has no path."""

    path: Annotated[Location, AfterValidator(location)] | None = None
    columns: Columns = Columns()


class Report(Table):
    """What the reports show."""

    text: bool = True
    label: str = "label?"


class Resources(Table):
    """What a run may use. These never change its result."""

    threads: Annotated[Count, Field(le=1024)] | None = None
    memory: Annotated[ByteSize, AfterValidator(_enough_memory)] | None = None
    engine: Literal["local", "ray"] = "local"
    address: str | None = None

    @model_validator(mode="after")
    def _names_a_cluster(self) -> Self:
        if self.engine == "ray" and not re.fullmatch(r"[^/\s]+:\d{1,5}", self.address or ""):
            raise ValueError("The engine ray needs resources.address: the HOST:PORT of a running cluster's head")
        return self

    def workers(self) -> Workers:
        """Return the threads and memory: by default the cores that this process may use, and half of its RAM."""
        cores, memory = allowance()
        return Workers(self.threads or cores, int(self.memory or memory // 2))


class ProjectSettings(Table):
    """Where snapshots arrive, where results go, and when Dagster runs them."""

    landing: Path | None = None
    out: Path | None = None
    cron: str = "0 * * * *"
    timezone: str = "UTC"
    on_arrival: Literal["run", "wait"] = "run"
    settle_seconds: Annotated[float, Field(ge=0)] = 120
    marker: str | None = None


class Settings(Rules):
    """All settings of a run. `profile` lies under the other keys; a table in `sources` lies over them."""

    columns: Columns = Columns()
    decontam: Decontam = Decontam()
    eval: dict[str, EvaluationSet] = {}
    input: Input = Input()
    project: ProjectSettings = ProjectSettings()
    report: Report = Report()
    resources: Resources = Resources()
    sources: dict[str, Rules] = {}
    split: Split = Split()

    @model_validator(mode="before")
    @classmethod
    def _resolve(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        table = over_profile(given, {})

        def resolved(own: object) -> object:
            """A source's own profile takes the place of the top-level one."""
            if not isinstance(own := _plain(own), Mapping):
                return own
            above = given if "profile" in own else table
            return over_profile(own, {key: _plain(value) for key, value in above.items() if key in Rules.model_fields})

        if isinstance(table.get("sources"), Mapping):
            table["sources"] = {name: resolved(own) for name, own in table["sources"].items()}
        return table

    @property
    def rules(self) -> Rules:
        """The rules of a source that has none of its own."""
        return Rules(**{name: getattr(self, name) for name in Rules.model_fields})

    def rules_for(self, source: str | None) -> Rules:
        """Return the rules in force for a source."""
        return self.sources.get(source or "") or self.rules

    def stated(self) -> dict[str, Any]:
        """Return, as JSON values, the settings that a result depends on."""
        return self.model_dump(mode="json", exclude={"project", "resources"})


def _plain(value: object) -> object:
    return value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else value
