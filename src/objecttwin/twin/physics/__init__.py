"""The twin in a simulator: rigid bodies in a static room, in metres and with z up."""
