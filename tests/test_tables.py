"""Each kind that a recipe can name has its entry, with all that the table's protocol asks for."""

from typing import get_args

import pytest

from olai.corpus.readers import Reader, reader_for
from olai.forms import Form, make_form
from olai.inference.cells import Cell, cell_class
from olai.schemas.corpus import READER_SETTINGS
from olai.schemas.kinds import CellKind, FormName
from olai.training.cells import TrainableCell, trainable_cell


def members(protocol):
    return {name for name in (*vars(protocol), *getattr(protocol, "__annotations__", ())) if name[0] != "_"}


@pytest.mark.parametrize("kind", get_args(CellKind))
def test_cells(kind):
    assert members(Cell) <= set(dir(cell_class(kind)))
    assert members(TrainableCell) <= set(dir(trainable_cell(kind)))


@pytest.mark.parametrize("kind", READER_SETTINGS)
def test_readers(kind):
    assert members(Reader) <= set(dir(reader_for(kind)))


@pytest.mark.parametrize("name", get_args(FormName))
def test_forms(name):
    assert members(Form) <= set(dir(make_form(name)))
