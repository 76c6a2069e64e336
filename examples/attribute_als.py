"""What does implicit's ALS owe to popularity, trends and taste?  python attribute_als.py [FILE]"""

import sys

import aftertaste as at
from aftertaste.recommenders.adapters import ALS

log = at.read(sys.argv[1]) if sys.argv[1:] else at.planted(taste=0.6)  # or a simulated log
result = at.attribute(log, ALS(factors=16, regularization=0.1))
print(result)
at.plot(result).savefig("attribution.png")
