def fit(sighting, mesh, is_mirrored):
    return None, "no fit yet"
