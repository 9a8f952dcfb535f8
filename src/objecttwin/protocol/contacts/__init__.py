"""How placed assets meet each other and the room, and setting them down."""
