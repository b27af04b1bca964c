"""The participant's rating, from a joystick on this computer or from their window."""
