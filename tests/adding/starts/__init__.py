"""A kind of study, as a newcomer would add it: do the ranks start, time after time?"""

TABLES = ("starts",)
