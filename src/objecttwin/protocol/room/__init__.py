"""What stands still in a scene, and what holds each instance."""
