"""`objecttwin check`: tests a study's inputs and their calibration, and changes no result."""
