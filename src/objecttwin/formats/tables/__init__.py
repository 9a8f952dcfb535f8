"""The result tables: their names, schemas and files."""
