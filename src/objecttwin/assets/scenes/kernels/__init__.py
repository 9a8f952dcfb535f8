"""The alignment's compiled parts. They use only + - * / and roots, which round alike everywhere.

A *cloud* has a row a point: its position, then its normal, whose sign may be wrong. A *pose* is a
(4, 4) similarity from the scene to the capture.
"""
