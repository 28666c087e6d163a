"""Made-up text, and files of it."""

import csv
import io
import json
import random
import re
import zipfile
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq

_TAMIL = [consonant + vowel for consonant in "கசடதபமயரலவ" for vowel in ("", "ா", "ி", "ு", "ெ")]
_LATIN = [consonant + vowel for consonant in "bdfklmnprst" for vowel in "aeiou"]


def words(rng, count, syllables=_LATIN):
    return " ".join("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(count))


def tamil(rng, count):
    return words(rng, count, _TAMIL)


def couplets(count=30, seed=0):
    rng = random.Random(seed)
    return [f"{tamil(rng, 4)}\n{tamil(rng, 3)}." for _ in range(count)]


def poems(count=30, seed=0):
    rng = random.Random(seed)
    return [",\n".join(f"{words(rng, 5)} é" for _ in range(4)) + "." for _ in range(count)]


def names(count=40):
    rng = random.Random(0)
    return list(dict.fromkeys(words(rng, 1).title() for _ in range(count)))


def paragraphs(count=200, seed=0):
    rng = random.Random(seed)
    return ["\n".join(words(rng, 9) for _ in range(rng.randint(1, 7))) + ", né.\n\n" for _ in range(count)]


def prose(count=200, seed=0):
    return "".join(paragraphs(count, seed)).rstrip() + "\n"


def java_files(count=12):
    return {f"src/a/C{n}.java": f"package a.b;\n// note\nclass C{n} {{ }}\n" for n in range(count)}


def as_json(value):
    return json.dumps(value, ensure_ascii=False)


def as_csv(rows, delimiter=",", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting).writerows(rows)
    return text.getvalue()


def as_zip(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def as_parquet(columns):
    data = io.BytesIO()
    pq.write_table(pa.table(columns), data)
    return data.getvalue()


def as_workbook(sheets):
    """A sheet that is named "hidden" is."""
    import openpyxl

    book, data = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    for cell in (cell for sheet in book for row in sheet for cell in row if cell.data_type in "fe"):
        cell.data_type = "s"  # text, though it begins like a formula
    book.save(data)
    return data.getvalue()


def as_excel_saves(workbook, end=""):
    """With its texts in a shared table. Its sheets also state too small a range, as some other writers' do."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    strings = []

    def shared(cell):
        strings.append(f"<si>{cell[1]}</si>")
        return f't="s"><v>{len(strings) - 1}</v>'

    for name in (name for name in parts if name.startswith("xl/worksheets/")):
        sheet = re.sub(r'(?s)t="inlineStr"><is>(.*?)</is>', shared, parts[name])
        parts[name] = re.sub(r'(?<=<dimension ref=")[^"]*', "A1", sheet).replace("</sheetData>", f"{end}</sheetData>")
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        "</Types>", f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    )
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    return as_zip(parts | {"xl/sharedStrings.xml": f'<sst xmlns="{namespace}">{"".join(strings)}</sst>'})


def as_subtitles(cues, vtt=False):
    times = "00:00:01,000 --> 00:00:01,900".replace(",", "." if vtt else ",")
    return "WEBVTT\n\nNOTE by nobody\n\n" * vtt + "".join(f"{n}\n{times}\n{cue}\n\n" for n, cue in enumerate(cues, 1))


def as_tweets(texts):
    tweets = [{"id": str(10**17 + n), "full_text": escape(text), "lang": "en"} for n, text in enumerate(texts)]
    return "window.YTD.tweets.part0 = " + json.dumps([{"tweet": tweet} for tweet in tweets], indent=2)
