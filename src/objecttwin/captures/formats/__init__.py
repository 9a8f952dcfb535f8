"""The capture formats, each a module or a folder that `format` names, and what some share."""
