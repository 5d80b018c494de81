"""Prints the rows of an Iceberg or a Delta table. The arguments are the format, and its metadata file or location;
or the format, a REST catalog's URL and the table's name.

It fails if a filter on any value of a column or a struct's field finds other rows than the scan did.
"""

import json
import sys
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import wire
from deltalake import DeltaTable, QueryBuilder
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.expressions import AlwaysTrue, EqualTo, IsNull
from pyiceberg.table import StaticTable

Path = tuple[str, ...]


class Iceberg:
    def __init__(self, place: str, name: str = "") -> None:
        self.table = RestCatalog("rest", uri=place).load_table(name) if name else StaticTable.from_metadata(place)

    def scan(self) -> pa.Table:
        return self.table.scan(AlwaysTrue()).to_arrow()

    def count(self, path: Path, value: Any) -> int:
        name = ".".join(path)
        return len(self.table.scan(IsNull(name) if value is None else EqualTo(name, value)).to_arrow())


class Delta:
    def __init__(self, location: str) -> None:
        self.session = QueryBuilder().register("t", DeltaTable(location))

    def scan(self, where: str = "true") -> pa.Table:
        return pa.table(self.session.execute(f"SELECT * FROM t WHERE {where}").read_all())

    def count(self, path: Path, value: Any) -> int:
        name = ".".join(f'"{part}"' for part in path)
        literal = value if isinstance(value, bool) else "'" + str(value).replace("'", "''") + "'"
        if isinstance(value, datetime) and value.year > 2261:  # Text would be read as nanoseconds, which end in 2262.
            micros = int(value.timestamp()) * 10**6 + value.microsecond
            literal = f"arrow_cast({micros}, 'Timestamp(Microsecond, Some(\"UTC\"))')"
        return len(self.scan(f"{name} IS NULL" if value is None else f"{name} = {literal}"))


def leaves(path: Path, column: pa.ChunkedArray) -> Iterator[tuple[Path, list[Any]]]:
    """Leaves out bytes, and names with a dot, for which the filters have no spelling."""
    if pa.types.is_struct(column.type):
        for field in column.type:
            yield from leaves((*path, field.name), pc.struct_field(column, field.name))
    elif not pa.types.is_nested(column.type) and "binary" not in str(column.type) and "." not in path[-1]:
        yield path, column.to_pylist()


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key).lower(): plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode()
    return value if isinstance(value, float) else wire.encode(value)


def main(table: Iceberg | Delta) -> None:
    found = table.scan()
    for name in found.column_names:
        for path, values in leaves((name,), found[name]):
            for value in set(values):
                if (count := table.count(path, value)) != values.count(value):
                    sys.exit(f"{path} = {value} finds {count} rows, and the scan has {values.count(value)}")
    print(json.dumps([[plain(value) for value in row.values()] for row in found.to_pylist(maps_as_pydicts="strict")]))


if __name__ == "__main__":
    main(Iceberg(*sys.argv[2:]) if sys.argv[1] == "iceberg" else Delta(sys.argv[2]))
