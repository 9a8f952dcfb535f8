"""glTF 2 and GLB.

Written here because trimesh and Assimp each misread valid files without a word: quantized
positions, GPU instances, sparse accessors or fans. Libraries decode Draco and meshopt.
"""
