"""Which module encodes each kind of rows. Encoding with a stored layout needs no scikit-learn."""

from typing import Any

from marginlab.features import images, sparse, tables
from marginlab.readers.images.arrays import ImageArray
from marginlab.readers.images.files import ImageFiles
from marginlab.readers.libsvm.source import SparseRows
from marginlab.readers.tables.columns import TypedColumns

ENCODINGS: dict[type, Any] = {
    TypedColumns: tables,
    SparseRows: sparse,
    ImageArray: images,
    ImageFiles: images,
}
