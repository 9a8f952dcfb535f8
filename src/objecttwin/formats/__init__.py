"""What is stored or typed: tables, frozen scenes, the results folder, and a study's values."""
