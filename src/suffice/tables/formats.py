"""Telling a file's format by its first bytes, so that pipes and odd names work too."""

import re
import zipfile

from suffice.core.errors import InputError, listing
from suffice.tables.arrays import ArrayReader, open_member
from suffice.tables.columnar import FeatherReader, ParquetReader
from suffice.tables.delimited import COMPRESSION_DAMAGE, COMPRESSIONS, DelimitedReader, Opener
from suffice.tables.options import ReadError, ReadOptions
from suffice.tables.reader import InputFile, Reader, check_not_forked, reading
from suffice.tables.root import RootReader

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_BINARY_ENDINGS = (".parquet", ".root", ".npy", ".npz", ".xlsx", ".feather", ".arrow")
_begins_as_json = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[\[{])').match
_NOT_READ = {
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it first, or pipe it in from zstdcat",
    b"\x89HDF": "an HDF5 file. Save the table as Parquet or CSV",
    b"FEA1": "in the first version of Feather. Save it again, as Feather or Parquet",
    b"\xff\xff\xff\xff": "an Arrow stream. Save the table as Feather or Parquet",
    b"\x80\x04\x95": "a pickle, which is never loaded. Save the table as Parquet or CSV",
    b"\x80\x05\x95": "a pickle, which is never loaded. Save the table as Parquet or CSV",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with git lfs pull",
}


def open_reader(file: InputFile, options: ReadOptions) -> Reader:
    check_not_forked()
    file.check_unchanged()
    reader = _open_by_signature(file, options)
    if file.tree and not reader.tree:
        raise InputError(f"{file.name} names a tree, but is not a ROOT file.")
    for option in ("sheet", "tree", "separator", "header", "encoding"):
        if getattr(options, option) is not None and option not in reader.options_used:
            raise ReadError(f"--{option} does not apply to the format of {file.name}. Leave it out.")
    return reader


def _open_by_signature(file: InputFile, options: ReadOptions) -> Reader:
    with reading(file.name), file.path.open("rb") as stream:
        start = stream.read(32)
    if not start:
        raise InputError(f"{file.name} is empty.")
    if start.startswith(b"PAR1\x15"):
        return ParquetReader(file)
    if start.startswith(b"ARROW1"):
        return FeatherReader(file)
    if start.startswith(b"root\0"):
        return RootReader(file, options.tree)
    if start.startswith(b"\x93NUMPY"):
        return ArrayReader(file)
    if start.startswith(b"PK\x03\x04"):
        return _open_archive(file, options)
    if start.startswith(_OLD_WORKBOOK):
        return _open_workbook(file, options)
    for signature, opener in COMPRESSIONS.values():
        if start.startswith(signature):
            return _open_text(file, options, opener)
    for signature, reason in _NOT_READ.items():
        if start.startswith(signature):
            raise InputError(f"{file.name} is {reason}.")
    if (ending := file.path.suffix.lower()) in _BINARY_ENDINGS:
        raise InputError(f"{file.name} does not begin as a {ending} file does: it is damaged or misnamed.")
    return _open_text(file, options)


def _open_text(file: InputFile, options: ReadOptions, opener: Opener = open) -> Reader:
    with reading(file.name, "compressed text", *COMPRESSION_DAMAGE), opener(file.path, "rb") as stream:
        start = stream.read(256)
    is_named_json = file.path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if _begins_as_json(start) or (is_named_json and (b"{" in start or start.lstrip().startswith(b"["))):
        from suffice.tables.records import JsonReader

        return JsonReader(file, opener)
    return DelimitedReader(file, options, opener)


def _open_archive(file: InputFile, options: ReadOptions) -> Reader:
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
        return ArrayReader(file, members)
    if len(members) != 1:
        raise InputError(f"{file.name} is an archive of {listing(members)}. Unpack it, and name the table.")
    return _open_text(file, options, lambda path, _: open_member(path, members[0]))


def _open_workbook(file: InputFile, options: ReadOptions) -> Reader:
    from suffice.tables.workbook import WorkbookReader

    return WorkbookReader(file, options)
