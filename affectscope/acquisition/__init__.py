"""Everything that brings samples in or stores them: LSL, files, the simulator and the joystick."""
