"""The endpoint `fitted`: the rotation, translation and scale that best fit what was captured."""
