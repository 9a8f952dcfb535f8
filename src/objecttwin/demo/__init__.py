"""The demo's data: procedural furnished rooms, their captures and stand-in assets."""
