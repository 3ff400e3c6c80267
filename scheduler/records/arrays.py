"""Names for the kinds of numpy array, so that a signature says what each one holds.

An array with one item for each mother is in the order of the roster, unless its comment gives another order.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # only for code that works with every type of item
Flags = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.signedinteger[Any]]  # counts, or codes such as a group's number

WeekMasks = NDArray[np.int64]  # one bit for each past week; see bits.py
Days = NDArray[np.signedinteger[Any]]  # days since 1 January 1970, or days.NEVER

# The three kinds of row number.
RosterRows = NDArray[np.signedinteger[Any]]  # mothers, by their rows in the roster
EnrolledRows = NDArray[np.signedinteger[Any]]  # mothers, by their places among those who are enrolled this week
Positions = NDArray[np.signedinteger[Any]]  # places in another array or table, which the docstring names
