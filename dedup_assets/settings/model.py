"""Every setting, with its type and default."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import psutil
from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, model_validator

from dedup_assets.matching.bands import Scheme, choose_bands
from dedup_assets.settings.profiles import merged, over_profile
from dedup_assets.workers import Workers

MOST_PERMUTATIONS = 4096


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | Path) else value


Action = Literal["off", "flag", "remove"]
Count = Annotated[int, Field(ge=1, le=2**31, strict=True)]
Share = Annotated[float, Field(ge=0.05, le=1, strict=True)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Table(BaseModel):
    """A table of settings: frozen, and intolerant of unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Columns(Table):
    """The input's columns. Unset, each is found by its own name in any letter case. "" means that there is none."""

    id: str | None = None
    text: Annotated[str, Field(min_length=1)] | None = None
    source: str | None = None
    split: str | None = None


class Normalize(Table):
    """What differences in spelling count."""

    case: Literal["fold", "keep"] = "fold"
    whitespace: Literal["collapse", "keep"] = "collapse"


class Boilerplate(Table):
    """Recurring lines, which can veto a match."""

    action: Literal["off", "flag"] = "flag"
    min_records: Annotated[Count, Field(ge=2)] = 10


class Near(Table):
    """Near copies."""

    action: Action = "remove"
    shingle: Annotated[str, Field(pattern=r"^(word|char)_[1-9][0-9]?gram$")] = "word_5gram"
    threshold: Share = 0.8
    bands: Count | None = None
    rows: Count | None = None
    min_tokens: Count = 20

    @property
    def scheme(self) -> Scheme:
        """The signatures that these settings call for."""
        width = int(self.shingle.partition("_")[2].removesuffix("gram"))
        return Scheme(width, *choose_bands(self.threshold, self.bands, self.rows), self.min_tokens)

    @model_validator(mode="after")
    def _signature_fits(self) -> Self:
        scheme = self.scheme
        if scheme.bands * scheme.rows > MOST_PERMUTATIONS:
            raise ValueError(
                f"{scheme.bands} bands of {scheme.rows} rows pass the limit of {MOST_PERMUTATIONS} permutations"
            )
        return self


class NotAvailable(Table):
    """A kind of matching that this version does not do."""

    action: Literal["off"] = "off"


class Keep(Table):
    """Which record of a cluster stays."""

    rule: Annotated[tuple[Literal["longest"], ...], BeforeValidator(_listed), Field(min_length=1)] = ("longest",)


class Scope(Table):
    """What happens to copies in another source or an earlier snapshot."""

    cross_source: Action = "flag"
    cross_snapshot: Action = "flag"


class Rules(Table):
    """The settings that can differ for a source."""

    normalize: Normalize = Normalize()
    boilerplate: Boilerplate = Boilerplate()
    near: Near = Near()
    containment: NotAvailable = NotAvailable()
    passages: NotAvailable = NotAvailable()
    keep: Keep = Keep()
    scope: Scope = Scope()


class Decontam(Table):
    """Training records that are copies of evaluation items."""

    action: Action = "remove"
    eval_splits: Names = ("test", "validation", "valid", "val", "dev", "eval")


class EvaluationSet(Table):
    """A file, folder or glob of evaluation items."""

    path: Path
    columns: Columns = Columns()


class Resources(Table):
    """What a run may use. These never change its result."""

    threads: Annotated[Count, Field(le=1024)] | None = None
    memory: Annotated[ByteSize, Field(ge=256_000_000)] | None = None

    def workers(self) -> Workers:
        """Return the threads and memory: by default the cores that this process may use, and half of the RAM."""
        process = psutil.Process()
        cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
        return Workers(self.threads or cores or 1, int(self.memory or psutil.virtual_memory().total // 2))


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
    project: ProjectSettings = ProjectSettings()
    resources: Resources = Resources()
    sources: dict[str, Rules] = {}

    @model_validator(mode="before")
    @classmethod
    def _resolve(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        table = over_profile(given)
        if isinstance(table.get("sources"), Mapping):
            inherited = {key: _plain(value) for key, value in table.items() if key in Rules.model_fields}
            own = {name: _plain(rules) for name, rules in table["sources"].items()}
            table["sources"] = {
                name: merged(inherited, over_profile(rules)) if isinstance(rules, Mapping) else rules
                for name, rules in own.items()
            }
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
