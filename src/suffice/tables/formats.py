"""Telling a file's format by its first bytes, so that pipes and odd names work too."""

import zipfile

from suffice.core.errors import InputError, listing
from suffice.tables.arrays import ArraySource, open_member
from suffice.tables.delimited import COMPRESSIONS, DelimitedSource
from suffice.tables.options import ReadError, ReadOptions
from suffice.tables.parquet import ParquetSource
from suffice.tables.root import RootSource
from suffice.tables.source import Input, Source, reading

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_BINARY_ENDINGS = (".parquet", ".root", ".npy", ".npz", ".xlsx")
_NOT_READ = {
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it first, or pipe it in from zstdcat",
    b"\x89HDF": "an HDF5 file. Save the table as Parquet or CSV",
    b"ARROW1": "an Arrow or Feather file. Save the table as Parquet or CSV",
    b"\x80\x04\x95": "a pickle, which is never loaded. Save the table as Parquet or CSV",
    b"\x80\x05\x95": "a pickle, which is never loaded. Save the table as Parquet or CSV",
    b'{"': "JSON, not a table. Give a table, such as a CSV or Parquet file",
    b"{\n": "JSON, not a table. Give a table, such as a CSV or Parquet file",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with git lfs pull",
}


def open_source(file: Input, options: ReadOptions) -> Source:
    source = _open_by_signature(file, options)
    for option in ("sheet", "tree", "separator", "header", "encoding"):
        if getattr(options, option) is not None and option not in source.options_used:
            raise ReadError(f"--{option} does not apply to the format of {file.name}. Leave it out.")
    return source


def _open_by_signature(file: Input, options: ReadOptions) -> Source:
    with reading(file.name), file.path.open("rb") as stream:
        start = stream.read(32)
    if not start:
        raise InputError(f"{file.name} is empty.")
    if start.startswith(b"PAR1\x15"):
        return ParquetSource(file)
    if start.startswith(b"root\0"):
        return RootSource(file, options.tree)
    if start.startswith(b"\x93NUMPY"):
        return ArraySource(file)
    if start.startswith(b"PK\x03\x04"):
        return _open_archive(file, options)
    if start.startswith(_OLD_WORKBOOK):
        return _open_workbook(file, options)
    for signature, opener in COMPRESSIONS.values():
        if start.startswith(signature):
            return DelimitedSource(file, options, opener)
    for signature, reason in _NOT_READ.items():
        if start.startswith(signature):
            raise InputError(f"{file.name} is {reason}.")
    if (ending := file.path.suffix.lower()) in _BINARY_ENDINGS:
        raise InputError(f"{file.name} does not begin as a {ending} file does: it is damaged or misnamed.")
    return DelimitedSource(file, options)


def _open_archive(file: Input, options: ReadOptions) -> Source:
    with (
        reading(file.name, "a workbook or archive", zipfile.BadZipFile),
        zipfile.ZipFile(file.path) as archive,
    ):
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError(f"{file.name} is protected by a password. Unpack it first.")
    if _WORKBOOK_MEMBERS.intersection(members):
        return _open_workbook(file, options)
    if members and all(member.endswith(".npy") for member in members):
        return ArraySource(file, members)
    if len(members) != 1:
        raise InputError(f"{file.name} is an archive of {listing(members)}. Unpack it, and name the table.")
    return DelimitedSource(file, options, lambda path, _: open_member(path, members[0]))


def _open_workbook(file: Input, options: ReadOptions) -> Source:
    from suffice.tables.workbook import WorkbookSource

    return WorkbookSource(file, options)
