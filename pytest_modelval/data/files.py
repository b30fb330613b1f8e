"""Opens data files by their suffix."""

import codecs
import io
import warnings
from collections.abc import Sequence
from dataclasses import replace

from pytest_modelval.data import compression, parquet
from pytest_modelval.data.arff import read_arff
from pytest_modelval.data.cells import as_text, mask_missing_numbers
from pytest_modelval.data.delimited import read_delimited
from pytest_modelval.data.header import FileSettings
from pytest_modelval.data.json_records import read_json
from pytest_modelval.data.lists import split_lists
from pytest_modelval.data.mapped import mapped_if_plain
from pytest_modelval.data.table import Table, folded, is_numeric
from pytest_modelval.data.totals import drop_totals_row
from pytest_modelval.data.unsupported_formats import check_format_is_supported
from pytest_modelval.data.workbook import read_workbook
from pytest_modelval.records.job import DataFile
from pytest_modelval.spec.problems import GateError, shown_path
from pytest_modelval.spec.tables import Read

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_files(
    files: Sequence[DataFile],
    folder: str,
    options: Read,
    anchor: str | None,
    text_columns: tuple[str, ...] = (),
    beside: Sequence[Table] = (),
    keeps_leading_zeros: bool = False,
) -> list[Table]:
    """Read each file. A column that is text in any of them, or in a table `beside`, keeps its spelling in all."""
    has_list_target = anchor is not None and folded(anchor) in map(folded, options.lists)

    def read(file: DataFile, as_typed: Sequence[str], budget: compression.ExpansionBudget) -> Table:
        settings = FileSettings(
            shown_path(file.path, folder),
            options,
            anchor,
            (*text_columns, *options.lists, *as_typed),
            may_lack_anchor=file.may_lack_target,
            keeps_empty_rows=file.may_have_empty_rows or has_list_target,
            keeps_leading_zeros=keeps_leading_zeros,
        )
        # What a reader says of its own future is no concern of a user's, and must not fail a run with -W error.
        with warnings.catch_warnings(action="ignore"):
            return _with_partition(drop_totals_row(_read_file(file.path, settings, budget), options), file)

    budget = compression.ExpansionBudget()
    tables = [read(file, (), budget) for file in files]
    if len(tables) + len(beside) < 2:
        return tables
    text = {folded(name) for table in [*beside, *tables] for name in table.frame if not is_numeric(table.frame[name])}
    for index, table in enumerate(tables):
        respelt = [name for name in table.frame if folded(name) in text and is_numeric(table.frame[name])]
        if any(table.frame[name].notna().any() for name in respelt):
            tables[index] = read(files[index], respelt, compression.ExpansionBudget())
    return tables


def apply_options(table: Table, options: Read) -> None:
    """Settle `text`, `lists` and `missing`, whatever the table's source."""
    for name in options.text:
        column = table.find(name, "`dataset.read.text`")
        table.frame[column] = as_text(table, column, options)
        table.untyped.discard(column)
    for name, separator in options.lists.items():
        if found := table.lookup(name):  # it may be in a file of predictions
            split_lists(table, found, separator, options)
    mask_missing_numbers(table, options)


def _with_partition(table: Table, file: DataFile) -> Table:
    for name, value in file.partition:
        if table.lookup(name) is None:
            table.frame[name] = value
            table.untyped.add(name)
    return table


def _read_file(file: str, settings: FileSettings, budget: compression.ExpansionBudget) -> Table:
    if parquet.is_parquet(file):  # which is read column by column, and need not be held twice
        return parquet.read_parquet(file, settings, budget)
    is_delimited = file.lower().endswith((".csv", ".tsv", ".txt")) and settings.options.encoding == "utf-8"
    if is_delimited and (mapped := mapped_if_plain(file)):
        return read_delimited(mapped, replace(settings, plain_file=file))
    content, suffix = compression.read_decompressed(file, settings.name, budget)
    is_compressed = file.lower().endswith(compression.SUFFIXES)
    if content.startswith(b"version https://git-lfs"):
        raise GateError(f"{settings.name} is a Git LFS pointer, not the data", "Run `git lfs pull`.")
    if suffix in (".parquet", ".pq") or content[:4] == content[-4:] == parquet.MAGIC:
        return parquet.read_parquet(io.BytesIO(content), settings, budget)
    if suffix in _WORKBOOKS:
        return read_workbook(content, settings, budget)
    check_format_is_supported(content, suffix, settings.name)
    content = _as_utf8(content, settings)
    if suffix == ".arff":
        return read_arff(content.decode(), settings)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return read_json(content, settings, may_be_array=suffix == ".json")
    is_plain = settings.options.encoding == "utf-8" and not is_compressed
    return read_delimited(content, replace(settings, plain_file=file if is_plain else None))


def _as_utf8(content: bytes, settings: FileSettings) -> bytes:
    encoding = settings.options.encoding
    advice = 'Set `encoding` in [dataset.read]: "cp1252" for most files from Windows, "utf-16" for Unicode text.'
    if not (content.isascii() and encoding == "utf-8"):
        try:
            content = content.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
        except LookupError:
            raise GateError(f"there is no encoding `{encoding}`", advice) from None
        except UnicodeError as error:
            line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise GateError(f"{settings.name} line {line} is not valid in the encoding {encoding}", advice) from None
    if b"\0" in content:
        raise GateError(f"{settings.name} holds zero bytes, so it is not text in the encoding {encoding}", advice)
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content
