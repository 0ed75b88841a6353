"""One type for each column, across files."""

from collections.abc import Sequence

import pyarrow as pa

from dedup_assets.readers.columns import common_fields, common_type
from dedup_assets.store.records import Records, Shard
from dedup_assets.store.texts import holds_strings


def common_schema(records: Records, schemas: Sequence[pa.Schema]) -> tuple[pa.Schema, list[str]]:
    """Return the columns of all shards, and those that are text because no one type holds their values."""
    kinds: dict[str, dict[pa.DataType, list[Shard]]] = {}
    for shard, schema in zip(records.shards, schemas, strict=True):
        for column in schema:
            kinds.setdefault(column.name, {}).setdefault(column.type, []).append(shard)

    def lossless_type(name: str) -> pa.DataType | None:
        common = common_type(list(kinds[name])) or common_fields(list(kinds[name]))
        try:
            for shard in (
                shard
                for kind, shards in kinds[name].items()
                if common and kind != common and not holds_strings(kind)
                for shard in shards
            ):
                records.read(shard, [name])[name].cast(common)
        except pa.ArrowException:
            return None
        return common

    types = {name: lossless_type(name) for name in kinds}
    mixed = [name for name, kind in types.items() if kind is None and not all(map(holds_strings, kinds[name]))]
    return pa.schema([(name, kind or pa.large_string()) for name, kind in types.items()]), mixed
