"""The fit's compiled parts. They use only + - * / and roots, which every processor rounds alike.

Lengths are in scan extents. A *pose* is a row of 13: the rotation, the centre and the scale that
take a body's point p to `centre + scale * rotation p`. A *cloud* has a row a point: its position,
then its outward normal. A *system* is the (8, 8) sum of `weight * row row^T`, where a row is a
residual's slopes in turn, shift and growth, and then the residual.
"""
