"""Finds a stray quote, which a CSV parser would take to open a value, and so join the rows up to the next one."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from feint.core.spelling import plain

_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?\s*")
_FEWEST_NUMBERS = 2  # prose may have a number beside a separator by chance


def stray_quote(lines: Iterable[str], separator: str, width: int, label: int | None) -> int | None:
    """The position of the first line that has one. `label` is the position of the labels' column."""
    labels: set[str] = set()
    doubtful = []
    for start, written, row in _records(lines, separator):
        # Many writers of TSV quote nothing, so a fault within one line tells too.
        is_suspect = len(written) > 1 or (separator == "\t" and '"' in written[0])
        if is_suspect and (len(row) < width or not _is_well_formed(written, separator)):
            return start
        if label is not None and label < len(row):
            labels.add(row[label])
        if len(written) > 1 and min(written[0].count(separator), written[-1].count(separator)) >= width - 1:
            is_regular = all(line.count(separator) == width - 1 for line in written if line.strip())
            if (separator == "\t" and (is_regular or label is None)) or _repeats_its_numbers(written, row, separator):
                return start
            if label is not None:
                doubtful.append((start, [_label_of(line, separator, width, label) for line in written]))
    known = set(map(plain, labels))
    return next((start for start, found in doubtful if _are_rows(found, known)), None)


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each record's first line, its lines as they are written, and its values."""
    written: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            written.append(line)
            yield line

    reader = csv.reader(noted(), delimiter=separator, skipinitialspace=True)
    for row in reader:
        yield reader.line_num - len(written), written.copy(), row
        written.clear()


def _is_well_formed(written: list[str], separator: str) -> bool:
    try:
        list(csv.reader(written, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _repeats_its_numbers(written: list[str], row: list[str], separator: str) -> bool:
    """Whether each line is as wide as the record and has numbers in the same columns, whatever its label."""
    numbers = [j for j, cell in enumerate(row) if _NUMBER.fullmatch(cell)]
    return len(numbers) >= _FEWEST_NUMBERS and all(
        len(cells) == len(row) and all(_NUMBER.fullmatch(cells[j]) for j in numbers)
        for cells in (line.split(separator) for line in written)
    )


def _label_of(line: str, separator: str, width: int, label: int) -> set[str]:
    """What would be its label, were it a row. Quoted separators may lie on either side of that."""
    cells = line.split(separator)
    return {plain(cells[j].strip().strip('"')) for j in (label, label - width)} - {""} if len(cells) >= width else set()


def _are_rows(found: list[set[str]], known: set[str]) -> bool:
    """A value may span lines, but neither most of them, nor both its first and last, hold a label where a row would."""
    if all(found):  # a label may occur only in the rows that were joined
        known = known | {
            label for label, count in Counter(each for line in found for each in line).items() if count > 1
        }
    labelled = [bool(each & known) for each in found]
    return (labelled[0] and labelled[-1]) or 2 * sum(labelled) > len(labelled)
