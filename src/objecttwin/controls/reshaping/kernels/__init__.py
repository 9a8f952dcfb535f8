"""The compiled parts. They use only + - * / and roots, which every processor rounds alike.

A *cloud* has a row a point: its position, then its outward normal. A *pull* is a row of 6 that
asks a point of the body to move: the way, how far, the weight, and the point's number.
"""
