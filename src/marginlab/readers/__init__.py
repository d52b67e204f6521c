"""The one layer that reads users' files.

`formats.load` turns a file into a `Source`: its rows as written. A `Schema` is learned from the training rows
of one source, and turns any source into arrays. Libraries are imported only when a file needs them.

A table passes through `text`, its format's module, `grid` and `cells` to `table`. Arrow parses regular lines
in `blocks` and undecorated numbers in `plain`; `notation` reads all other numbers, and dates. What is learned
of one column is in `measures` and `categories`, and the checks against wrong answers are in `codes` and
`leaks`.
"""

from marginlab.readers.data import Data, read
from marginlab.readers.files import files_of

__all__ = ["Data", "files_of", "read"]
